/* The file in which a stream keeps one group's spikes, so that they can be reported on, exported,
 * curated or sorted again. After its header and each channel's microvolts, as doubles that are 0 if
 * unknown, come the records. Each is followed by its values as floats, channel after channel. */
#pragma once

#include "formats/dataset.h"

#define STREAM_SPIKES_NAME "spikes.live"
#define STREAM_SPIKES_MAGIC "spikesieve live"

struct stream_spikes_header {
    char magic[sizeof STREAM_SPIKES_MAGIC];
    int32_t group, channels, samples;
    int32_t are_features;
    double sample_rate; /* or 0 */
};

/* As in sieve_answer. */
struct stream_spike {
    int64_t sample;
    double seconds;
    int32_t unit;
    float probability;
};

static inline size_t stream_spikes_header_bytes(const struct stream_spikes_header *header)
{
    return sizeof *header + sizeof(double) * header->channels;
}

static inline size_t stream_spikes_record_bytes(const struct stream_spikes_header *header)
{
    return sizeof(struct stream_spike) + sizeof(float) * header->channels * header->samples;
}

/* Of a dataset that was read from such a file. */
struct stream_spike stream_spikes_record(const struct dataset *dataset, int64_t row);
