/* The one way in: any input, as rows with what the file says about them. */
#pragma once

#include "base/settings.h"
#include "io/contents.h"

struct dataset {
    const char *name; /* for messages: the path, or "stdin" */
    struct rows rows;

    /* Whether the file or the settings fix which axis holds the channels. If not, a matrix is given
     * as one channel, and a 3-D array as (spikes, channels, samples). */
    bool layout_known;

    double sample_rate; /* Hz, or 0 */
    double *times;      /* seconds, one per row, or NULL */

    struct contents contents;
    struct pool pool;
};

/* Opens settings->path ("-" is stdin) and, if given, settings->times. Every value is checked to be
 * finite. An array with a header and no rows is valid; a file with nothing in it is not. */
bool dataset_open(const struct input_settings *settings, const sieve_observer *observer,
                  struct dataset *dataset, sieve_error *error);
void dataset_free(struct dataset *dataset);

/* If the table names a .npy or text file, reads its values into `pool` and forgets the path. */
bool table_read(struct table_setting *table, struct pool *pool, sieve_error *error);
