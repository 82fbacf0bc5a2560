#include "cluster/search/refractory.h"

#include <math.h>

static const double REFRACTORY_PERIOD = 0.002, LONGEST_LAG = 0.03;

/* The share of the chance pairs that a neuron may still show, through others' stray spikes. */
static const double CONTAMINATION = 0.25;

/* The ordered pairs whose second spike, in `b`, follows the first, in `a`, within `lag`. */
static int64_t count_pairs(const double *times, struct members a, struct members b, double lag)
{
    int64_t pairs = 0;
    for (int64_t i = 0, first = 0, last = 0; i < a.count; i++) {
        while (first < b.count && b.rows[first] <= a.rows[i])
            first++;
        while (last < b.count && times[b.rows[last]] < times[a.rows[i]] + lag)
            last++;
        pairs += larger(last - first, 0);
    }
    return pairs;
}

/* The log of the odds that the gap is there: the ratio of two Poisson likelihoods. */
static double odds_of_gap(const double *times, double dead_time, struct members a, struct members b)
{
    const double close = (double)count_pairs(times, a, b, REFRACTORY_PERIOD);
    const double rate =
        ((double)count_pairs(times, a, b, LONGEST_LAG) - close) / (LONGEST_LAG - REFRACTORY_PERIOD);
    const double expected = rate * fmax(REFRACTORY_PERIOD - dead_time, 0);
    return close * log(CONTAMINATION) + expected * (1 - CONTAMINATION);
}

/* Real trains are not Poisson, so no count is allowed to be conclusive. */
static double tempered(double log_odds)
{
    return exp(6 * tanh(log_odds / 6));
}

struct kinship refractory_kinship(const double *times, double dead_time, struct members a,
                                  struct members b)
{
    const double in_a = tempered(odds_of_gap(times, dead_time, a, a));
    const double in_b = tempered(odds_of_gap(times, dead_time, b, b));
    const double across =
        tempered(odds_of_gap(times, dead_time, a, b) + odds_of_gap(times, dead_time, b, a));
    const double one_neuron = in_a * in_b * across, distinct = (in_a + in_b + in_a * in_b) / 3;
    const double total = one_neuron + distinct + 1;
    return (struct kinship){one_neuron / total, distinct / total, 1 / total};
}
