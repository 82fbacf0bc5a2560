/* Plexon's .plx: a header, a header for each channel, and then blocks in no fixed order. A block is
 * a spike, an event, or some samples of one continuous channel. */
#pragma once

#include "formats/format.h"

enum { PLX_SPIKE = 1, PLX_EVENT = 4, PLX_CONTINUOUS = 5, PLX_CHANNEL_NUMBERS = 65536 };
enum { PLX_SPIKE_HEADER = 1020, PLX_OTHER_HEADER = 296 };

struct plx {
    const struct mapped_file *contents;
    const char *header, *spike_headers, *continuous_headers;
    int version, spike_channels, continuous_channels;
    int64_t start, end; /* of the whole blocks, in bytes */
    bool has_waveforms;
};

struct plx_block {
    int type, channel, waveforms, samples;
    int64_t stamp;
    const char *values; /* int16 */
    int64_t end;        /* the byte at which the next block begins */
};

static inline int plx_int32(const char *bytes, int at)
{
    return (int32_t)little_endian_number(bytes + at, 4);
}

/* Moves on to the next block. The first call takes a block whose `end` is plx->start. */
bool plx_next(const struct plx *plx, struct plx_block *block);

/* The microvolts per count, from a channel's header. */
double plx_spike_gain(const struct plx *plx, const char *channel);
double plx_continuous_gain(const struct plx *plx, const char *channel);

bool plx_read_spikes(const struct read_request *request, const struct plx *plx, sieve_error *error);
bool plx_read_recording(const struct read_request *request, const struct plx *plx,
                        sieve_error *error);
