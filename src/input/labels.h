/* Files that give each spike a unit, and perhaps a time. */
#pragma once

#include "input/reader.h"

struct labels {
    struct dataset dataset; /* its name, count of rows and times, and the pool */
    int32_t *values;

    /* Times that are all whole numbers count samples. This is set if no rate made them seconds. */
    bool times_lack_rate;
};

/* A folder stands for its labels.npy, or else its truth.npy, and any times.npy. */
bool labels_locate(struct input_settings *files, struct pool *pool, sieve_error *error);

/* settings->path holds one column of labels, a column of times and one of labels, or a table whose
 * header names them. settings->times, if given, overrides its times. */
bool labels_open(const struct input_settings *settings, const sieve_observer *observer,
                 struct labels *labels, sieve_error *error);
void labels_free(struct labels *labels);
