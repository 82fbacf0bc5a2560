#include "output/report/correlogram.h"

#include "output/report/page.h"
#include "types/matrix.h"

#include <math.h>

enum { STRETCHES = 32, MOST_SPIKES = 1000000, MOST_SPIKES_A_UNIT = 50000, MOST_PAIRS = 16000000 };

struct correlogram_budget correlogram_budget(int units, int correlograms)
{
    return (struct correlogram_budget){smaller(MOST_SPIKES / units, MOST_SPIKES_A_UNIT),
                                       MOST_PAIRS / (units * correlograms)};
}

int64_t correlogram_used_spike(const struct members *unit, int64_t used, int64_t i)
{
    return i + (unit->count - used) * (i * STRETCHES / used) / STRETCHES;
}

/* Moves on to the first spike that is not before `time`, which is mostly near. */
static int64_t skip_to(const struct members *unit, int64_t spike, double time)
{
    enum { NEAR = 16 };
    for (const int64_t end = smaller(spike + NEAR, unit->count); spike < end; spike++)
        if (unit->times[spike] >= time)
            return spike;
    return spike + times_find(unit->times + spike, unit->count - spike, time);
}

struct correlogram correlogram_count(const struct members *from, const struct members *to,
                                     double bin, struct correlogram_budget budget)
{
    struct correlogram correlogram = {.bin = bin};
    const double reach = BINS_A_SIDE * bin, bins_a_second = 1 / bin;
    const int64_t used = smaller(from->count, budget.spikes);
    int64_t pairs = budget.pairs, done = 0;
    for (int64_t first = 0; done < used && pairs > 0; done++) {
        const int64_t spike = correlogram_used_spike(from, used, done);
        const double time = from->times[spike];
        first = skip_to(to, first, time - reach);
        for (int64_t i = first; i < to->count && to->times[i] - time < reach; i++, pairs--) {
            const double lag = to->times[i] - time, place = fabs(lag) * bins_a_second + EDGE_MARGIN;
            if (place < BINS_A_SIDE && (from != to || i != spike))
                correlogram
                    .counts[lag < 0 ? BINS_A_SIDE - 1 - (int)place : BINS_A_SIDE + (int)place]++;
        }
    }
    correlogram.whole = done == from->count;
    return correlogram;
}

json_t *correlogram_pack(const struct correlogram *correlogram)
{
    if (correlogram->bin == 0)
        return json_null();
    return json_pack("{s:o, s:f, s:b}", "counts",
                     page_counts(correlogram->counts, LENGTH(correlogram->counts)), "binMs",
                     1e3 * correlogram->bin, "whole", correlogram->whole);
}
