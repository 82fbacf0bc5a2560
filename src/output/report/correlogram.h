/* Counting the lags between spikes, at a bounded cost. */
#pragma once

#include "base/json_build.h"
#include "stages/quality/members.h"

enum { BINS_A_SIDE = 50 };

/* In seconds. */
static const double NARROW_BIN = 0.001, WIDE_BIN = 0.01;

/* In bins. Times are whole samples, so many lags lie on an edge, where rounding must not decide. */
static const double EDGE_MARGIN = 1e-3;

struct correlogram {
    int32_t counts[2 * BINS_A_SIDE];
    double bin; /* 0 if it was never counted, for want of times */
    bool whole; /* whether every pair was counted */
};

/* Of a unit with too many spikes, only some evenly spaced stretches are used as the first spikes
 * of pairs. And the counting stops after so many pairs. */
struct correlogram_budget {
    int64_t spikes, pairs;
};

/* The budget of one correlogram, on a page of `units` units with `correlograms` each. */
struct correlogram_budget correlogram_budget(int units, int correlograms);

/* The place in a train of the i-th of the `used` spikes. */
int64_t correlogram_used_spike(const struct members *unit, int64_t used, int64_t i);

/* Counts the lags of `to`'s spikes after `from`'s. A lag on an edge goes to the outer bin. */
struct correlogram correlogram_count(const struct members *from, const struct members *to,
                                     double bin, struct correlogram_budget budget);

json_t *correlogram_pack(const struct correlogram *correlogram);
