#include "stages/quality/coincidence.h"

#include "base/select.h"
#include "stages/quality/members.h"
#include "types/matrix.h"

#include <math.h>

/* In seconds: how far two timings of one event may differ from their usual lag. */
static const double JITTER = 0.00015;

/* Lags at which the other list has spikes only by chance, even if both follow a stimulus. */
static const double CONTROL_LAGS[] = {-0.0013, 0.0013};

/* Most pairs of units have nothing in common, which a few spikes show. */
enum { FIRST_LOOK = 16, FEWEST_AT_FIRST_LOOK = 3 };

/* The index of the spike that is nearest to `time` if it is within reach, and otherwise -1. */
static int64_t nearest_spike(struct train train, double time, double reach)
{
    int64_t index = times_find(train.times, train.count, time);
    if (index == train.count ||
        (index > 0 && time - train.times[index - 1] < train.times[index] - time))
        index--;
    return index >= 0 && fabs(train.times[index] - time) <= reach ? index : -1;
}

static double sampled_time(struct train unit, int64_t index, int64_t sampled)
{
    return unit.times[index * unit.count / sampled];
}

/* Fills in the lags of the sampled spikes that have a partner, and returns how many do. */
static int find_lags(struct train unit, struct train other, double reach, int most, double *lags)
{
    const int64_t sampled = smaller(unit.count, most);
    int count = 0;
    for (int64_t i = 0; i < sampled; i++) {
        const double time = sampled_time(unit, i, sampled);
        const int64_t partner = nearest_spike(other, time, reach);
        if (partner >= 0)
            lags[count++] = other.times[partner] - time;
    }
    return count;
}

void coincidences_find(struct train unit, struct train other, double reach,
                       struct coincidences *found)
{
    double lags[COINCIDENCE_SAMPLE];
    found->tried = (int)smaller(unit.count, COINCIDENCE_SAMPLE);
    found->count = 0;
    if (find_lags(unit, other, reach, FIRST_LOOK, lags) < FEWEST_AT_FIRST_LOOK)
        return;
    const int near = find_lags(unit, other, reach, COINCIDENCE_SAMPLE, lags);
    if (near == 0)
        return;
    const double lag = select_median(lags, near);
    int by_chance = 0;
    for (int i = 0; i < found->tried; i++) {
        const double time = sampled_time(unit, i, found->tried) + lag;
        const int64_t partner = nearest_spike(other, time, JITTER);
        if (partner >= 0)
            found->partners[found->count++] = partner;
        for (int j = 0; j < LENGTH(CONTROL_LAGS); j++)
            by_chance += nearest_spike(other, time + CONTROL_LAGS[j], JITTER) >= 0;
    }
    if (found->count < 2 * by_chance)
        found->count = 0;
}

int coincidence_compare_units(const sieve_unit *a, const sieve_unit *b)
{
    static const int RANKS[SIEVE_VERDICT_COUNT] = {
        [SIEVE_GOOD] = 0, [SIEVE_UNSURE] = 1, [SIEVE_MULTI_UNIT] = 2, [SIEVE_NOISE] = 3};
    if (a->verdict != b->verdict)
        return RANKS[a->verdict] - RANKS[b->verdict];
    /* In single precision, so that a unit that was read back from units.csv compares the same. */
    const float of_a = (float)((double)a->spikes * fmax(a->snr, 1));
    const float of_b = (float)((double)b->spikes * fmax(b->snr, 1));
    return (of_a < of_b) - (of_a > of_b);
}
