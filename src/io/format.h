/* What a format gives the reader, and what the formats share. A new format is one file that
 * defines a `struct format`, and one entry in the table in reader.c. */
#pragma once

#include "io/reader.h"

enum { COLUMN_LIMIT = 65536 };

enum purpose { READ_SPIKES, READ_TIMES, READ_TABLE, READ_LABELS };

struct reading {
    enum purpose purpose;
    const struct input_settings *settings;
    const sieve_observer *observer;
    struct dataset *dataset; /* comes with its name and contents */
};

struct format {
    const char *const *extensions; /* ends with NULL */

    /* Whether the first bytes, or else the settings, speak for this format. */
    bool (*recognise)(const struct reading *reading);

    /* Fills in the dataset, with finite values only. The reader adds the file's name to errors. */
    bool (*read)(const struct reading *reading, sieve_error *error);
};

extern const struct format npy_format, text_format, binary_format, raw_format;

/* Read settings->path into the dataset, and then settings->times, one for each of its rows. */
bool reading_open(const struct reading *reading, sieve_error *error);
bool reading_add_times(const struct reading *spikes, sieve_error *error);

/* Refuses rows with no values or too many. */
bool layout_check_size(int64_t channels, int64_t samples, sieve_error *error);

/* Apply input.channels and input.samples, and with either of them input.layout. The first divides a
 * matrix's one channel, and the second tells the last two axes of a 3-D array apart. */
bool layout_divide(const struct reading *reading, sieve_error *error);
bool layout_choose_axes(const struct reading *reading, sieve_error *error);

/* Names the first value that is NaN or infinite. The rows must fill their bytes without gaps. */
bool finite_check(const struct rows *rows, sieve_error *error);
bool finite_check_frames(const struct dataset *dataset, sieve_error *error);
