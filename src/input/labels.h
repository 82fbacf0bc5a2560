/* Files that give each spike a unit, and perhaps a time. */
#pragma once

#include "input/reader.h"

struct labels {
    struct dataset dataset; /* its name, count of rows and times, and the pool */
    int32_t *values;

    /* Times that are all whole numbers count samples. This is set if no rate made them seconds. */
    bool times_lack_rate;
    bool in_time_order; /* whether the file lists the spikes by their times, as Klusters does */
};

/* A folder stands for its labels.npy, or else its truth.npy, and any times.npy. */
bool labels_locate(struct input_settings *files, struct pool *pool, sieve_error *error);

/* settings->path holds one column of labels, a column of times and one of labels, or a table whose
 * header names them; or it is a Klusters .clu or a Tint .cut. settings->times, if given, overrides
 * its times. */
bool labels_open(const struct input_settings *settings, const sieve_observer *observer,
                 struct labels *labels, sieve_error *error);
void labels_free(struct labels *labels);

/* Puts labels that are in time order, and have no times, in the order of the spikes that have these
 * times. It does nothing if the times are NULL or their count is another. */
bool labels_follow_times(struct labels *labels, const double *times, int64_t count,
                         sieve_error *error);

/* ---- cluster_file.c ---- */

bool cluster_file_is_named(const char *path);
bool cluster_file_read(const char *path, struct labels *labels, sieve_error *error);
