/* What a format gives the reader, and what the formats share. A new format is one file that
 * defines a `struct format`, and one entry in the table in reader.c. */
#pragma once

#include "input/reader.h"

enum { COLUMN_LIMIT = 65536 };

enum purpose { READ_SPIKES, READ_TIMES, READ_TABLE, READ_LABELS };

struct read_request {
    enum purpose purpose;
    const struct input_settings *settings;
    const sieve_observer *observer;
    struct dataset *dataset; /* comes with its name and contents */
};

/* What a file is to one who names its folder. Only the files of the last kind there are read. */
enum file_kind {
    FILE_HOLDS_OTHER,
    FILE_HOLDS_COMPANION, /* read along with another file, or a poorer copy of it */
    FILE_HOLDS_RECORDING,
    FILE_HOLDS_SPIKES,
};

struct format {
    const char *name; /* as `info` prints it */

    /* Patterns for the end of a file's name, in any letter case, as fnmatch takes them with
     * FNM_EXTMATCH. Ends with NULL. */
    const char *const *extensions;
    bool vague_extensions; /* they are put on other files too, so the contents speak first */
    bool spikes_only;      /* no table, times or labels come from it */

    /* Whether the first bytes, or else the settings, speak for this format. May be NULL. */
    bool (*recognise)(const struct read_request *request);

    /* It may know a file of bare frames by a header beside it, whatever the settings say. */
    bool describes_raw;

    /* Fills in the dataset, with finite values only. The reader adds the file's name to errors. */
    bool (*read)(const struct read_request *request, sieve_error *error);

    /* What a file in a folder holds, if it has one of the extensions. Where that takes a look at
     * the file, `look` decides instead. */
    enum file_kind holding;
    enum file_kind (*look)(const char *path);
};

enum file_kind format_file_kind(const char *path);

/* Makes room for `count` parts, which then stand for the file. Each must own its values. */
bool read_request_divide(const struct read_request *request, int count, sieve_error *error);

extern const struct format intan_format, neuralynx_trace_format, open_ephys_format;
extern const struct format npy_format, text_format, binary_format, raw_format;
extern const struct format neuralynx_spikes_format, axona_format, blackrock_format, klusters_format,
    matlab_format;

/* An array of the library's caller stands for a file, though no table lists its format. */
extern const struct format caller_array_format;
bool caller_array_read(const struct read_request *asked, const sieve_array *given,
                       sieve_error *error);
bool caller_array_add_breaks(const sieve_array *given, struct recording *recording,
                             sieve_error *error);

/* Read settings->path into the dataset, and then settings->times, one for each of its rows. */
bool read_request_open(const struct read_request *request, sieve_error *error);
bool read_request_add_times(const struct read_request *spikes, sieve_error *error);

/* The dataset's path with `ending` in place of all from `cut` on: in capitals, if only such a file
 * exists. It is taken from the dataset's pool. */
const char *read_request_companion(struct dataset *dataset, const char *cut, const char *ending);

/* Refuses rows with no values or too many. */
bool layout_check_size(int64_t channels, int64_t samples, sieve_error *error);

/* Apply input.channels and input.samples, and with either of them input.layout. The first divides a
 * matrix's one channel, and the second tells the last two axes of a 3-D array apart. */
bool layout_divide(const struct read_request *request, sieve_error *error);
bool layout_choose_axes(const struct read_request *request, sieve_error *error);

/* For a shape that the file fixes: refuses settings that contradict it. */
bool layout_confirm(const struct read_request *request, sieve_error *error);

/* As in "4 x 40 x 2491". */
struct shape_text {
    char text[72];
};
struct shape_text layout_shape(int rank, const int64_t *shape);

/* Two or three axes. Strides are in bytes. */
struct strided_array {
    const void *data;
    enum dtype dtype;
    bool big_endian;
    int rank;
    int64_t shape[3], strides[3];
};

/* The array as rows along one axis. The other axes keep their order. */
bool orientation_rows(const struct strided_array *array, int axis, struct rows *rows,
                      sieve_error *error);

/* Apply input.spike_axis, and without it fail where the values speak against the axis. The first
 * makes the dataset's rows from an array, along its longest axis. The second is for rows that are
 * spikes by convention, and layout_divide and layout_choose_axes call it. */
bool orientation_choose(const struct read_request *request, const struct strided_array *array,
                        sieve_error *error);
bool orientation_check(const struct read_request *request, int rank, sieve_error *error);

/* A matrix without gaps. A vector is one with a single column. */
struct plain_array {
    const void *data;
    enum dtype dtype;
    bool big_endian, column_major;
    int64_t shape[2];
};

/* If the values or the settings show the array to be a recording, makes the dataset continuous,
 * with the longer axis as time, and says so. Else leaves it as it is. A rate that the file gives
 * must be in the dataset by then. */
bool trace_array_try(const struct read_request *request, const struct plain_array *array,
                     sieve_error *error);
bool trace_strided_try(const struct read_request *request, const struct strided_array *array,
                       sieve_error *error);

/* Names the first value that is NaN or infinite. A stretch begins at the frame `first`. */
bool finite_check(const struct rows *rows, sieve_error *error);
bool finite_check_stretch(const struct rows *frames, int64_t first, sieve_error *error);
bool finite_check_frames(const struct dataset *dataset, sieve_error *error);
