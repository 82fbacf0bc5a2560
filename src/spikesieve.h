/* spikesieve: automatic spike sorting. This is the library's one public header.
 *
 * The library never prints and never exits. A call that can fail returns false or NULL and fills
 * the caller's sieve_error. An object may be used by one thread at a time. */
#ifndef SPIKESIEVE_H
#define SPIKESIEVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SIEVE_API __attribute__((visibility("default")))

SIEVE_API const char *sieve_version(void);

/* ---- Errors and messages ---- */

typedef enum sieve_status {
    SIEVE_OK,
    SIEVE_BAD_SETTING, /* an unknown key, a value out of range, settings that contradict */
    SIEVE_BAD_INPUT,   /* data or a model that cannot be used */
    SIEVE_SYSTEM,      /* a file could not be opened, read or written */
    SIEVE_NO_MEMORY,
    SIEVE_DEVICE,  /* the GPU is missing or failed */
    SIEVE_STOPPED, /* by the observer */
} sieve_status;

typedef struct sieve_error {
    sieve_status status;
    char message[8192]; /* what went wrong, where, and what to do about it */
} sieve_error;

/* How a long call tells its caller what it is doing. The observer or either function may be NULL.
 * They are called on the caller's thread. */
typedef struct sieve_observer {
    void (*note)(void *context, const char *message);
    void (*progress)(void *context, const char *stage, double fraction);
    void *context;

    /* Or NULL. Once any thread or signal handler sets this to 1, a sort or a search for neighbours
     * fails at its next step, unless it has begun to write its result. */
    const volatile int *stop;
} sieve_observer;

/* ---- Settings ---- */

typedef struct sieve_settings sieve_settings;

/* Every key at its default. */
SIEVE_API sieve_settings *sieve_settings_create(sieve_error *error);
SIEVE_API void sieve_settings_free(sieve_settings *settings);

/* Reads a .prm file over the present values. Paths in it are relative to the file. */
SIEVE_API bool sieve_settings_load(sieve_settings *settings, const char *path, sieve_error *error);

/* Sets one key, such as "cluster.k", from its text. Strings need no quotes. */
SIEVE_API bool sieve_settings_set(sieve_settings *settings, const char *key, const char *value,
                                  sieve_error *error);

/* Appends a file to input.path. Each electrode's spikes are a group, and the files of a
 * recording are joined. */
SIEVE_API bool sieve_settings_add_input(sieve_settings *settings, const char *path,
                                        sieve_error *error);

typedef struct sieve_key {
    const char *name;
    const char *initial; /* the default, as sieve_settings_set takes it; empty if there is none */
    const char *allowed; /* in words, such as "a number from 0 to 1" */
    const char *help;
} sieve_key;

/* Shows `visit` the keys of `topic`: one key, a group such as "cluster", or NULL for all. A key's
 * strings last until `visit` returns. */
SIEVE_API bool sieve_keys_visit(const char *topic,
                                void (*visit)(void *context, const sieve_key *key), void *context,
                                sieve_error *error);

/* ---- Sorting ---- */

typedef struct sieve_result sieve_result;

/* The values are in no order of merit. An unsure unit may be one neuron, but too little shows it.
 */
typedef enum sieve_verdict {
    SIEVE_NOISE,
    SIEVE_MULTI_UNIT,
    SIEVE_GOOD,
    SIEVE_UNSURE
} sieve_verdict;
enum { SIEVE_VERDICT_COUNT = SIEVE_UNSURE + 1 };

/* "noise", "multi-unit", "good" or "unsure". */
SIEVE_API const char *sieve_verdict_name(sieve_verdict verdict);

/* docs/reference/quality.md defines the measures. One that is undefined is NaN. The result owns the
 * strings.
 */
typedef struct sieve_unit {
    int32_t number; /* from 1 */
    float accuracy; /* an estimate of its right spikes over its right, false and missed ones */
    int64_t spikes;
    double amplitude; /* the mean waveform's peak magnitude: microvolts if the gain is known */
    double rate;      /* Hz */
    double snr;
    const char *noise_source; /* of the SNR: "recording", "residuals" or "none" */
    double isolation_distance, l_ratio;
    double nn_hit_rate, nn_miss_rate;
    double isi_violation_ratio, presence_ratio;
    double false_positives, misses; /* shares, as the model estimates them */
    sieve_verdict verdict;
    float contamination; /* the share of false spikes, by its refractory violations */
    const char *reason;  /* a few words on why it is not good, or NULL */
} sieve_unit;

/* Sorts input.path ("-" is stdin) and writes the result into output.dir, whole or not at all. An
 * earlier result there is replaced only if `replace` is set; any other content never is. If
 * one of output.export then fails, it returns NULL, but the result stays. */
SIEVE_API sieve_result *sieve_sort(const sieve_settings *settings, bool replace,
                                   const sieve_observer *observer, sieve_error *error);
SIEVE_API void sieve_result_free(sieve_result *result);

/* Writes `count` frames from `first` on into `frames`, without gaps, or returns false. Frames are
 * asked for in any order and more than once, from any thread but from one at a time. */
typedef bool sieve_frame_reader(void *context, int64_t first, int64_t count, void *frames);

/* Waveforms, features or a recording in the caller's memory. What does not apply stays zero:
 *
 *     const sieve_array spikes = {values, "int16", .rank = 3, .shape = {count, 4, 32}};
 */
typedef struct sieve_array {
    const void *values; /* the one whose indices are all 0. They need not be aligned */
    const char *type;   /* as input.dtype names it */
    bool big_endian;
    int rank;
    int64_t shape[3];
    const int64_t *strides; /* in bytes, of any sign; or NULL for C order */
    const char *name;       /* for messages and the report */

    const double *times; /* of the spikes, in seconds */
    int64_t time_count;
    const double *microvolts; /* that a count stands for: on each channel, or one for all */
    int gain_count;

    /* A recording's samples that do not follow from the one before, rising. No spike spans one. */
    const int64_t *breaks;
    int64_t break_count;

    /* In place of `values`, for a recording of (samples, channels) that is not in memory. */
    sieve_frame_reader *read;
    void *context;
} sieve_array;

/* Sorts the array as sieve_sort would the same array in a .npy file, without copying or changing
 * it. It takes the place of input.path. With no output.dir, nothing is written. The work is never
 * shared among ranks. */
SIEVE_API sieve_result *sieve_sort_array(const sieve_array *array, const sieve_settings *settings,
                                         bool replace, const sieve_observer *observer,
                                         sieve_error *error);

/* Floats or doubles, row after row. */
typedef struct sieve_table {
    const void *values;
    int64_t rows;
    int columns;
    bool is_double;
} sieve_table;

/* The channels that were sorted together. The result owns the arrays, which
 * docs/reference/results.md describes. Of a group that another rank sorted, only the labels and the
 * units are here. */
typedef struct sieve_group {
    int number;
    int64_t spikes;
    const int32_t *labels; /* each spike's unit, or 0: in input order, or a recording's in time */
    int unit_count;
    const sieve_unit *units;

    const float *probabilities;
    const double *times; /* in seconds, or NULL */
    sieve_table features;

    const double *templates; /* units x channels x samples */
    int channels, samples;
    bool waveforms;     /* else the input was features, and the templates are their centres */
    bool in_microvolts; /* are the templates and the amplitudes, else in the input's own unit */
    const int *columns; /* a recording's channels in this group, else NULL */
} sieve_group;

/* There is always at least one group. An index out of range gives an empty one. */
SIEVE_API int sieve_result_group_count(const sieve_result *result);
SIEVE_API sieve_group sieve_result_group(const sieve_result *result, int index);

/* Where a unit lies on a dense probe. There, each template is on channels of its own, as many as
 * the group's `channels`, and the group has no `columns`. */
typedef struct sieve_place {
    double x, depth;        /* micrometres */
    int channel;            /* the recording's channel on which the unit is largest */
    const int32_t *columns; /* those of its template, nearest first, padded with -1 */
} sieve_place;

/* Of the unit with this number in the group with this index. `columns` is NULL if there is no such
 * unit, or the group is no dense probe. */
SIEVE_API sieve_place sieve_result_place(const sieve_result *result, int index, int unit);

/* The session of each spike in the group with this index, from 1. NULL unless several sessions were
 * sorted as one, and for a group that another rank sorted. */
SIEVE_API const int32_t *sieve_result_sessions(const sieve_result *result, int index);

/* Writes the result folder `result` in the formats of output.export, each into a folder of its name
 * within output.dir, or else within `result`. input.path, if set, says where the input lies now. An
 * earlier export is replaced only if `replace` is set and nothing in it was changed or added. */
SIEVE_API bool sieve_export(const char *result, const sieve_settings *settings, bool replace,
                            const sieve_observer *observer, sieve_error *error);

/* ---- Curation. docs/reference/curate.md has the rules. ---- */

typedef enum sieve_edit_kind {
    SIEVE_EDIT_FROM,  /* the path of corrections that another program saved; these come first */
    SIEVE_EDIT_MERGE, /* such as "3,5". With several groups, a unit is GROUP:UNIT */
    SIEVE_EDIT_SPLIT, /* such as "2" */
    SIEVE_EDIT_LABEL, /* such as "7=noise" */
} sieve_edit_kind;

typedef struct sieve_edit {
    sieve_edit_kind kind;
    const char *text;
} sieve_edit;

/* Makes the edits to the result in the folder `result`, in their order, and writes a new result
 * into output.dir as sieve_sort does. input.path, if set, says where the input lies now. */
SIEVE_API sieve_result *sieve_curate(const char *result, const sieve_edit *edits, int edit_count,
                                     const sieve_settings *settings, bool replace,
                                     const sieve_observer *observer, sieve_error *error);

/* ---- Following cells across sessions. docs/reference/track.md has the method. ---- */

/* A line of tracks.csv. */
typedef struct sieve_tracked_unit {
    int session; /* from 1, in the order of the results */
    int group;
    int32_t unit;
    int32_t cell;       /* from 1. The units of one neuron share it */
    double probability; /* that its link is right, or for a unit that is alone, that it has none */
} sieve_tracked_unit;

typedef struct sieve_tracks {
    int unit_count, cell_count;
    const sieve_tracked_unit *units; /* those that have spikes, by session, group and number */
} sieve_tracks;

/* Links the units of two or more result folders, which are given in the order of their recording.
 * If output.dir is set, it gets the table and a page, and is treated as sieve_sort treats it. */
SIEVE_API sieve_tracks *sieve_track(const char *const *results, int count,
                                    const sieve_settings *settings, bool replace,
                                    const sieve_observer *observer, sieve_error *error);
SIEVE_API void sieve_tracks_free(sieve_tracks *tracks);

/* ---- What an input holds, and what the machine offers ---- */

typedef enum sieve_kind { SIEVE_WAVEFORMS, SIEVE_FEATURES, SIEVE_RECORDING } sieve_kind;

/* One group of an input. */
typedef struct sieve_content {
    const char *name, *format;
    const char *label; /* the electrode's name, or NULL */
    int group; /* -1 for a recording that cannot be sorted until the settings give its groups */
    sieve_kind kind;
    int64_t rows;                 /* spikes, or a recording's samples */
    int channels, samples;        /* of a spike; a recording has only channels */
    const int *columns;           /* a recording's channels in this group, else NULL */
    const char *type;             /* of the values, such as "int16" */
    double sample_rate;           /* Hz, or 0 */
    const double *microvolts;     /* a count, for each channel, or NULL; negative if inverted */
    double first_time, last_time; /* of the spikes, in seconds, or NaN */
} sieve_content;

/* What the content points to lasts until this returns. */
typedef void sieve_content_visitor(void *context, const sieve_content *content);

/* Reads input.path as sieve_sort would, and shows `visit` each group. With no path there is none.
 */
SIEVE_API bool sieve_contents_visit(const sieve_settings *settings, sieve_content_visitor *visit,
                                    void *context, const sieve_observer *observer,
                                    sieve_error *error);

typedef struct sieve_machine {
    char instructions[128];
    int threads;
    char gpu_module[4096]; /* its path, or empty */
    char gpu[512];         /* the name of what compute.device = gpu would use, or empty */
    sieve_error no_gpu;    /* and then why */
} sieve_machine;

/* Starts the GPU, if there is one, which can take a second. */
SIEVE_API bool sieve_machine_describe(const sieve_settings *settings, sieve_machine *machine,
                                      sieve_error *error);

/* ---- Live sorting. See docs/reference/stream.md, and the program in docs/examples. ---- */

typedef struct sieve_stream sieve_stream;

enum { SIEVE_MOST_GROUPS = 1024 };
#define SIEVE_NO_SAMPLE INT64_MIN

/* Also the binary record of stream.output. */
typedef struct sieve_answer {
    int64_t index;  /* from 0, or from where a resumed run ended */
    int64_t sample; /* a binary record's time as it came, or SIEVE_NO_SAMPLE */
    double seconds; /* NaN where unknown */
    int32_t group;  /* -1 if the record's was bad */
    int32_t unit;   /* 0 is none */
    float probability;
    int32_t bad; /* 1 if the record could not be used, else 0 */
} sieve_answer;

/* Answers in input order, and the same as stream.output writes them. */
typedef struct sieve_answers {
    const sieve_answer *answers;
    int count;
    const void *bytes;
    size_t size;
} sieve_answers;

/* Called within push, pull and close, on their thread. The answers last until it returns. */
typedef void sieve_receiver(void *context, const sieve_answers *answers);

enum {
    SIEVE_STREAM_REPLACE = 1,  /* an earlier result in output.dir may be replaced */
    SIEVE_STREAM_RECORDED = 2, /* the input can wait, so stream.replay = auto means on */
};

typedef struct sieve_stream_counts {
    int64_t spikes, bad; /* answered by this stream; the bad are among the spikes */
    int units;           /* in all groups */
} sieve_stream_counts;

/* The settings and the observer must stay as they are until the stream is closed. */
SIEVE_API sieve_stream *sieve_stream_open(const sieve_settings *settings, unsigned flags,
                                          sieve_receiver *receive, void *context,
                                          const sieve_observer *observer, sieve_error *error);

/* Takes input that is cut anywhere, and answers every spike that it completes. A push of no bytes
 * lets an idle stream save its models. After a failure the stream can only be closed. */
SIEVE_API bool sieve_stream_push(sieve_stream *stream, const void *bytes, size_t size,
                                 sieve_error *error);

/* Whether stream.source is a rig. Its input is then pulled, and not pushed: each call waits about
 * so many seconds for the next samples, and answers their spikes. A rig that is away is no failure.
 */
SIEVE_API bool sieve_stream_has_rig(const sieve_stream *stream);
SIEVE_API bool sieve_stream_pull(sieve_stream *stream, double seconds, sieve_error *error);

SIEVE_API sieve_stream_counts sieve_stream_count(const sieve_stream *stream);

/* Answers a last line that has no newline, saves into output.dir, and frees the stream even if that
 * fails. `counts` may be NULL. */
SIEVE_API bool sieve_stream_close(sieve_stream *stream, sieve_stream_counts *counts,
                                  sieve_error *error);

/* Makes the result of a closed stream's output.dir, in the folder "result" there, and returns it as
 * sieve_sort does. sieve_export and sieve_curate do so themselves when they are given such a
 * folder.
 */
SIEVE_API sieve_result *sieve_stream_report(const char *folder, const sieve_settings *settings,
                                            const sieve_observer *observer, sieve_error *error);

/* ---- Comparison ---- */

typedef struct sieve_score {
    double accuracy, recall, precision;
} sieve_score;

typedef struct sieve_true_unit {
    int32_t number;
    int32_t partner; /* the found unit that it is paired with, or 0 */
    int64_t spikes;
    int64_t missed, extra; /* its spikes that the partner lacks, and the partner's others */
    sieve_score score;     /* all 0 without a partner */
} sieve_true_unit;

typedef enum sieve_match {
    SIEVE_WELL_DETECTED,  /* paired, with an agreement of 0.8 or more */
    SIEVE_DETECTED,       /* paired, with less */
    SIEVE_PARTIAL,        /* unpaired, yet the best match of its nearest true unit */
    SIEVE_REDUNDANT,      /* unpaired, and that unit has a better match */
    SIEVE_FALSE_POSITIVE, /* no agreement reaches 0.2 */
} sieve_match;

typedef struct sieve_found_unit {
    int32_t number;
    int32_t nearest; /* its partner, else the true unit that it agrees with most, else 0 */
    int64_t spikes;
    double agreement; /* with that unit: the spikes in both over the spikes in either */
    sieve_match match;
    bool overmerged; /* whether it agrees by over 0.2 with several true units */
} sieve_found_unit;

typedef struct sieve_comparison {
    bool by_rows;     /* else spikes were matched by their times */
    sieve_score mean; /* over the true units */
    int true_count, found_count;
    const sieve_true_unit *true_units;
    const sieve_found_unit *found_units;
} sieve_comparison;

/* Scores compare.sorting against compare.truth. */
SIEVE_API sieve_comparison *sieve_compare(const sieve_settings *settings,
                                          const sieve_observer *observer, sieve_error *error);
SIEVE_API void sieve_comparison_free(sieve_comparison *comparison);

/* ---- Nearest neighbours. docs/reference/knn.md has the rules. ---- */

typedef struct sieve_neighbours {
    int64_t queries;
    int count;               /* knn.k */
    const int32_t *indices;  /* queries x count: rows of the references, from 0, nearest first */
    const double *distances; /* the same shape, by cluster.metric */
    const int32_t *labels;   /* each query's, by vote. NULL if the references have none */
    const float *votes;      /* the share of its neighbours that have that label, or NULL */
    bool on_gpu;
} sieve_neighbours;

/* Searches knn.references for the neighbours of knn.queries, and writes them into output.dir. The
 * folder is treated as sieve_sort treats it. */
SIEVE_API sieve_neighbours *sieve_knn(const sieve_settings *settings, bool replace,
                                      const sieve_observer *observer, sieve_error *error);

/* The same on the caller's arrays, with no files. `labels` has one for each reference, or is NULL.
 * With NULL for `queries`, each reference's neighbours are found among the others. */
SIEVE_API sieve_neighbours *sieve_knn_tables(const sieve_settings *settings,
                                             const sieve_table *references, const int32_t *labels,
                                             const sieve_table *queries,
                                             const sieve_observer *observer, sieve_error *error);
SIEVE_API void sieve_neighbours_free(sieve_neighbours *neighbours);

/* ---- Simulation ---- */

/* Writes the data that the simulate.* keys describe, with its truth, into output.dir. The folder is
 * treated as sieve_sort treats it. If it is "-", the spikes are played to stdout instead. */
SIEVE_API bool sieve_simulate(const sieve_settings *settings, bool replace,
                              const sieve_observer *observer, sieve_error *error);

/* ---- Experiments ---- */

/* Runs the grid in the `sweep` group of a .prm file, and writes sweep.csv and sweep.html into
 * output.dir. Runs that were finished there before are kept, unless `replace` is set. `brief`,
 * which may be NULL, gets the table's main columns. If a run fails, the rest go on, the table is
 * written, and then the call fails. */
SIEVE_API bool sieve_sweep(const sieve_settings *settings, bool replace, FILE *brief,
                           const sieve_observer *observer, sieve_error *error);

/* ---- Several processes, through MPI. docs/reference/parallel.md has more. ---- */

typedef struct sieve_ranks sieve_ranks;

typedef struct sieve_launch {
    int rank, count;
} sieve_launch;

/* How mpirun or srun started this process, as its environment says: else it is 0 of 1. */
SIEVE_API sieve_launch sieve_launch_find(void);

/* Loads and starts MPI, which a process can do once. */
SIEVE_API sieve_ranks *sieve_ranks_join(sieve_error *error);
SIEVE_API void sieve_ranks_leave(sieve_ranks *ranks);

/* With these settings, every rank must call sieve_sort or sieve_sweep, and they share the work. The
 * result is rank 0's. */
SIEVE_API void sieve_settings_share(sieve_settings *settings, sieve_ranks *ranks);

/* Waits for all ranks, and gives each the error of the first that has not succeeded, now and from
 * then on. A rank that fails on its own calls this, so that no other waits for it. NULL is one
 * rank.
 */
SIEVE_API bool sieve_ranks_agree(sieve_ranks *ranks, bool succeeded, sieve_error *error);

#ifdef __cplusplus
}
#endif

#endif
