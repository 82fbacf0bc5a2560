/* Appending to one group's file of spikes in a stream's folder; see formats/stream_spikes.h. They
 * are gathered in memory, so that no answer waits for the disk and no file stays open. */
#pragma once

#include "formats/stream_spikes.h"
#include "model/model.h"
#include "output/stream_directory.h"

struct spike_log {
    const struct stream_directory *folder;
    int group_folder; /* or negative, for the top */
    struct stream_spikes_header header;
    char *bytes; /* NULL until it is open */
    size_t held, room;
    struct pool pool;
};

/* Goes on with the file that an earlier run left, less a record that a kill has torn. */
bool spike_log_open(const struct stream_directory *folder, bool grouped, int group,
                    const struct model *model, double sample_rate, struct spike_log *log,
                    sieve_error *error);
void spike_log_free(struct spike_log *log);

/* `values` are as many as the model takes. */
bool spike_log_add(struct spike_log *log, struct stream_spike spike, const float *values,
                   sieve_error *error);
bool spike_log_flush(struct spike_log *log, sieve_error *error);
