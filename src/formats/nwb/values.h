/* Reading an NWB file's attributes and datasets. Except for nwb_ask, this is for the child process,
 * so nothing is freed. An item is the id of an attribute or a dataset, or negative if it is absent.
 */
#pragma once

#include "formats/nwb/hdf5_library.h"

/* Has `run` fill `answer` in a child process, and takes a crash or a hang for a damaged file. */
bool nwb_ask(bool (*run)(const void *context, void *answer, sieve_error *error),
             const void *context, void *answer, size_t size, sieve_error *error);

bool nwb_open(const char *path, hid_t *file, sieve_error *error);

/* Always false. */
bool nwb_refuse_damaged(const char *part, sieve_error *error);

/* How many values the item holds, or -1. */
int64_t nwb_count(hid_t item);

/* All of an item's values. False unless there are just `count` of them, and they are numbers. */
bool nwb_numbers(hid_t item, int64_t count, double *numbers);

/* The same for strings of fixed or variable length. */
bool nwb_texts(hid_t item, int64_t count, const char **texts);

/* The one value of an item, or else `otherwise` or "". */
double nwb_number(hid_t item, double otherwise);
const char *nwb_text(hid_t item);
