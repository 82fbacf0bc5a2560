/* Where a group's channels lie, and which of them a waveform is cut from. It is on the host, and
 * is part of the model.
 *
 * A site is the set of channels that one waveform is cut from. A wire or a tetrode is one site. A
 * dense probe has many, and they overlap. */
#pragma once

#include "base/memory.h"

enum { PROBE_NO_CHANNEL = -1 };

struct probe {
    int channels, sites, width;
    const float *positions;    /* channels x 2: across and along, in micrometres; or NULL */
    const int32_t *neighbours; /* sites x width channels, from 0, padded with PROBE_NO_CHANNEL */
};

/* The probe that has all its channels in one site. It refers to `positions`, which may be NULL.
 * Like the next, it is usable once the pool is checked. */
struct probe probe_single_site(int channels, const float *positions, struct pool *pool);

/* A copy whose arrays belong to the pool. */
struct probe probe_copy(const struct probe *probe, struct pool *pool);
