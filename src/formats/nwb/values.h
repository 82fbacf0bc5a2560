/* Reading an NWB file's attributes and datasets. Except for nwb_ask, this is for the child process,
 * so nothing is freed. An item is the id of an attribute or a dataset, or negative if it is
 * absent. */
#pragma once

#include "formats/nwb/hdf5_library.h"

/* Calls `run` in a child process to fill `answer`, and reports a crash or a hang as a damaged file.
 * `extra_bytes` is how much the child must decode besides its answer. */
bool nwb_ask(const char *path, bool (*run)(const void *context, void *answer, sieve_error *error),
             const void *context, void *answer, size_t size, double extra_bytes,
             sieve_error *error);

bool nwb_open(const char *path, hid_t *file, sieve_error *error);
bool nwb_open_series(const char *path, const char *series, hid_t *group, sieve_error *error);

hid_t nwb_dataset(hid_t group, const char *name);
hid_t nwb_attribute(hid_t owner, const char *name);

/* Always false. */
bool nwb_refuse_damaged(const char *part, sieve_error *error);

/* How many values the item holds, or -1. */
int64_t nwb_count(hid_t item);

/* The length of a dataset's first axis, or -1. */
int64_t nwb_row_count(hid_t dataset);

/* Part of a dataset along its first axis, as packed little-endian values. */
bool nwb_read_rows(hid_t dataset, enum dtype dtype, int64_t first, int64_t count, void *values);

/* All of an item's values. False unless there are just `count` of them, and they are numbers. */
bool nwb_numbers(hid_t item, int64_t count, double *numbers);

/* The same for strings of fixed or variable length. */
bool nwb_texts(hid_t item, int64_t count, const char **texts);

/* The one value of an item, or else `otherwise` or "". */
double nwb_number(hid_t item, double otherwise);
const char *nwb_text(hid_t item);
