/* What one file holds, as its format describes it. */
#pragma once

#include "base/mapped_file.h"
#include "formats/segments.h"
#include "types/recording.h"
#include "types/sessions.h"
#include "types/spikes.h"

#include <math.h>

/* In Hz. A slower stream holds field potentials. */
enum { LOWEST_SPIKE_RATE = 5000 };

enum { NO_SHANK = -1, NO_GROUP = -1, HIGHEST_GROUP = 999999 };

/* An array of one to three axes whose file does not say what it holds. Strides are in bytes. */
struct strided_array {
    const void *data;
    enum dtype dtype;
    bool big_endian;
    int rank;
    int64_t shape[3], strides[3]; /* a vector has the shape of a single column */

    enum array_convention {
        ARRAY_TABLE,      /* a row is a spike, and never a frame of a recording */
        ARRAY_ROWS_FIRST, /* the first axis counts the spikes, unless it is a recording */
        ARRAY_ANY_ORDER,  /* any axis may count them */
    } convention;
    int samples;             /* on each channel, if the file says; else 0 */
    const char *name;        /* for messages, if the file has several arrays; else NULL */
    const int *file_columns; /* for messages: where each column is, if a table has others too */
};

/* Gives the array the strides of values that lie without gaps, in C's order or in Fortran's. */
void strided_array_pack(struct strided_array *array, bool column_major);

/* As in "4 x 40 x 2491". */
struct shape_text {
    char text[72];
};
struct shape_text shape_to_text(int rank, const int64_t *shape);

/* Where an electrode lies, in micrometres: across the probe and along it. */
struct contact {
    float x, y;
    int shank; /* NO_SHANK for a channel that is not on the probe */
};

/* Supplies the frames of a recording that cannot be read where they lie. */
struct frame_reader {
    /* Writes them packed, in the type of the dataset's rows. Threads may call it at once. */
    bool (*read)(void *context, int64_t first, int64_t count, void *frames, sieve_error *error);
    void (*close)(void *context); /* may be NULL */
    void *context;                /* it must not refer to the dataset, which may move */
};

struct dataset {
    const char *name; /* for messages: the path or "stdin", and the label if the file has parts */
    const char *path;
    const struct format *format; /* that read it */

    /* The electrode's number and name, such as 3 and "TT3". A format that knows neither leaves
     * NO_GROUP and NULL, and input_open fills them in. */
    int group;
    const char *label;
    bool named_by_file; /* whether the label comes from a rig or from within the file */

    /* A format fills in either the rows or the array. input/infer turns an array into rows. */
    struct strided_array array;
    struct rows rows;
    bool continuous; /* a row is a frame of a recording, not a spike */
    struct segments segments;
    struct frame_reader reader; /* for a recording whose rows have no data */

    /* What else the file of a recording may say. Each is NULL if it does not. */
    const struct contact *contacts; /* for each column */
    const float *delays;            /* for each column, the share of a frame by which it is late */
    const char *stream;             /* of several that the rig saves at once, such as "imec1" */
    struct exclusion *marks;        /* frames that are spoilt, as by a stimulus */
    int64_t mark_count;

    /* Whether the file or the settings fix which axis holds the channels. If not, a matrix is given
     * as one channel, and a 3-D array as (spikes, channels, samples). */
    bool layout_known;
    enum input_kind kind; /* if the format says */

    /* For each channel, the microvolts at the electrode that one count stands for: negative if the
     * rig inverted the signal. NULL if unknown. The rows stay in counts. */
    const double *microvolts;

    double sample_rate; /* Hz, or 0 */
    double *times;      /* seconds, one per row, or NULL */

    /* The times as the rig counted them, one per row, or NULL. */
    int64_t *timestamps;
    double timestamp_rate; /* ticks a second, or 0 if unknown */
    int timestamp_bits;    /* of a clock that is short enough to run over, or 0 */

    /* When the rig began, in ISO 8601, with a Z only if the format says that it is UTC; or NULL. */
    const char *start_time;

    /* Of the recording that the spikes were cut from, or 0. */
    const int64_t *frames; /* at which they lie in it */
    double duration;
    struct intervals excluded; /* what was left out of it, on the clock of `times` */

    /* If it joins several sessions. For files of spikes, each one's own dataset, or NULL. */
    struct sessions sessions;
    const struct dataset *const *session_files;

    /* A rig's file and those that continue it, which this one joins. It does not own them. */
    int piece_count;
    const struct dataset *const *pieces;

    /* Only within the reader: the electrodes of a file that has several. A rig's format makes the
     * parts, and a table only gives their labels. `row_parts` has the part of each of the file's
     * spikes, in the order in which they were written, or is NULL. */
    struct dataset *parts;
    const char **part_labels;
    int part_count;
    int32_t *row_parts;

    struct mapped_file contents;
    struct pool pool;
};

void dataset_free(struct dataset *dataset);

/* Makes room for `count` parts, which then replace the file's own dataset. Each must own its
 * values. `spikes` is the number of calls to dataset_add_to_part that will follow, or 0. */
bool dataset_divide(struct dataset *file, int count, int64_t spikes, sieve_error *error);

/* Makes a part the electrode with this number, with room for rows of this shape and count. */
bool dataset_prepare_part(struct dataset *part, int number, struct rows shape, sieve_error *error);

/* Counts the part's next row, which has been written, as the file's next spike. */
void dataset_add_to_part(struct dataset *file, struct dataset *part, int64_t timestamp);

/* Puts a table's row in the part with this label, which is copied. `row_parts` must have room. */
bool dataset_assign_row(struct dataset *table, int64_t row, const char *label, sieve_error *error);

/* A contact for each column, none of them on a shank yet. NULL if the pool fails. */
struct contact *dataset_take_contacts(struct dataset *dataset);

/* Returns the dataset's path with everything from `cut` on replaced by `ending`. The ending is put
 * in capitals if only that file exists. The string belongs to the dataset's pool. */
const char *dataset_companion(struct dataset *dataset, const char *cut, const char *ending);

bool dataset_is_beside(struct dataset *dataset, const char *name);

/* Makes another file the dataset's contents, because it holds the frames. `path` is NULL if the
 * dataset's pool failed. */
bool dataset_open_frames(struct dataset *dataset, const char *path, sieve_error *error);

/* Sets the start from a year, month, day, hour, minute and second, if they are valid. */
void dataset_set_start(struct dataset *dataset, const double date[6], bool utc);

/* Sets the sample rate from a header, if it is valid and input.sample_rate is not given. */
void dataset_set_rate(struct dataset *dataset, double rate);

/* Refuses an input.sample_rate that contradicts a header's rate. Either may be 0, for none. They
 * may differ by 0.1%, since one may be the nominal rate and the other a calibrated one. */
bool sample_rate_check(double given, double stated, const char *remedy, sieve_error *error);

/* Takes the rate of a recording whose timestamps count real time. Any other would make false gaps,
 * so input.sample_rate may only agree with it. */
bool dataset_fix_rate(struct dataset *dataset, double rate, sieve_error *error);

static inline bool gain_is_possible(double microvolts)
{
    return fabs(microvolts) >= 1e-9 && fabs(microvolts) <= 1e6;
}

/* Gives every channel the same gain, if it is valid. */
bool dataset_set_gain(struct dataset *dataset, double microvolts, sieve_error *error);

/* A dataset of spikes as the pipeline takes it. The view lasts as long as the dataset. */
static inline struct spikes dataset_spikes(const struct dataset *dataset)
{
    return (struct spikes){.name = dataset->name,
                           .rows = dataset->rows,
                           .times = dataset->times,
                           .microvolts = dataset->microvolts,
                           .sample_rate = dataset->sample_rate,
                           .excluded = dataset->excluded,
                           .duration = dataset->duration};
}
