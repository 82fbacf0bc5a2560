/* Appending to one group's file of spikes in a stream's folder; see formats/stream_spikes.h. They
 * are gathered in memory, so that no answer waits for the disk and no file stays open. */
#pragma once

#include "formats/stream_spikes.h"
#include "output/stream_directory.h"

struct spike_log {
    /* The caller sets these. */
    const struct stream_directory *folder;
    int group_folder; /* or negative, for the top */
    const char *name;
    struct stream_spikes_header header;

    int64_t count; /* of the records, with those of earlier runs */
    char *bytes;   /* NULL until it is open */
    size_t held, room;
    struct pool pool;
};

/* Continues the file that an earlier run left, less a last record that a kill left incomplete.
 * `microvolts` has each channel's gain, or is NULL. */
bool spike_log_open(struct spike_log *log, const double *microvolts, sieve_error *error);
void spike_log_free(struct spike_log *log);

/* `values` are as many floats as the header says. */
bool spike_log_add(struct spike_log *log, const sieve_answer *answer, const void *values,
                   sieve_error *error);
bool spike_log_flush(struct spike_log *log, sieve_error *error);
