/* What a format gives the reader, and what the formats share. A new format is one file that
 * defines a `struct format`, and one entry in the table in format.c. */
#pragma once

#include "base/observer.h"
#include "formats/dataset.h"

/* Deflate never compresses by more than this ratio, so a file that claims more is damaged. */
enum { DEFLATE_BEST_RATIO = 1032 };

enum purpose { READ_SPIKES, READ_TIMES, READ_TABLE, READ_LABELS };

struct read_request {
    enum purpose purpose;
    const struct input_settings *settings;
    const sieve_observer *observer;
    struct dataset *dataset; /* comes with its name and contents */
};

/* What a file in a folder holds. If a folder has several kinds, only the kind that comes last in
 * this list is read. */
enum file_kind {
    FILE_HOLDS_OTHER,
    FILE_HOLDS_COMPANION, /* read along with another file, or a poorer copy of it */
    FILE_HOLDS_UNSUPPORTED,
    FILE_HOLDS_NO_SPIKES, /* an electrode's header alone: it is read with any files of spikes */
    FILE_HOLDS_RECORDING,
    FILE_HOLDS_SPIKES,
};

struct format {
    const char *name; /* as `info` prints it */
    enum input_format key;

    /* Patterns for the end of a file's name, in any letter case, as fnmatch takes them with
     * FNM_EXTMATCH. Ends with NULL. */
    const char *const *extensions;
    bool vague_extensions; /* other files use them too, so the contents decide first */
    bool from_rig;         /* it gives spikes or a recording, and never a table, times or labels */

    /* Whether the file's first bytes, or else the settings, indicate this format. May be NULL. */
    bool (*recognise)(const struct read_request *request);

    /* Whether the files beside this one show that it belongs to the format, as a header does for
     * bare frames. This counts for more than the extension. May be NULL. */
    bool (*claims)(const char *path);

    /* Fills in the dataset with what the file holds. The caller checks the values, compares the
     * shape with the settings, and adds the file's name to errors. */
    bool (*read)(const struct read_request *request, sieve_error *error);

    /* What a file in a folder holds, if the format claims it or it has one of the extensions. Where
     * that takes a look at the file, `inspect` decides instead. */
    enum file_kind kind;
    enum file_kind (*inspect)(const char *path);
};

/* Ends with NULL. */
extern const struct format *const FORMATS[];

extern const struct format npy_format, text_format, binary_format, raw_format, matlab_format,
    nwb_format;
extern const struct format axona_format, klusters_format, plexon_format, intan_format;
extern const struct format blackrock_spikes_format, blackrock_recording_format;
extern const struct format neuralynx_spikes_format, neuralynx_recording_format;
extern const struct format open_ephys_spikes_format, open_ephys_recording_format;
extern const struct format spikeglx_format, mtscomp_format, stream_spikes_format,
    unsupported_format;

bool path_has_extension(const char *path, const char *pattern);
bool format_has_extension(const struct format *format, const char *path);

/* The number after the name's last dot, as in base.3, or NO_GROUP. */
int format_numeric_extension(const char *path);

/* How many whole records `size` bytes hold. One that is cut short is reported. */
int64_t format_count_records(const struct read_request *request, size_t size, size_t record_size);

/* Checks a recording's frames against the file that has a timestamp for each. After a crash either
 * may be the shorter, but one that is far off means that the header's channels are wrong. */
bool format_check_clock_length(const struct read_request *request, const char *clock,
                               int64_t stamps, sieve_error *error);

/* A little-endian unsigned number of up to 8 bytes. */
uint64_t little_endian_number(const void *bytes, int size);
