#include "stages/search/refractory.h"

#include <math.h>

/* Every neuron has the first gap, and those that do not burst have longer ones. The chance rate of
 * pairs is taken from the lags between a gap and the last entry. In seconds. */
enum { GAPS = 3 };
static const double LAGS[GAPS + 1] = {0.002, 0.004, 0.008, 0.04};
static const double GAP_PRIORS[GAPS] = {0.6, 0.2, 0.2};

/* The share of the chance pairs that is left in the gap of a clean neuron, and of one with others'
 * spikes among its own. */
static const double CLEAN = 0.15, CONTAMINATED = 0.5;

/* Real trains are not Poisson, so no count is conclusive: log odds are kept within this. */
static const double MOST_LOG_ODDS = 6;

/* Pairs of spikes within each of the lags. */
struct pairs {
    double within[GAPS + 1];
};

/* Adds the pairs whose first spike is in `a` and whose second is in `b`. */
static void count_pairs(const double *times, struct members a, struct members b,
                        struct pairs *pairs)
{
    int64_t first = 0, ends[GAPS + 1] = {0};
    for (int64_t i = 0; i < a.count; i++) {
        while (first < b.count && b.rows[first] <= a.rows[i])
            first++;
        if (first == b.count || times[b.rows[first]] >= times[a.rows[i]] + LAGS[GAPS])
            continue;
        for (int lag = 0; lag <= GAPS; lag++) {
            ends[lag] = larger(ends[lag], first);
            while (ends[lag] < b.count && times[b.rows[ends[lag]]] < times[a.rows[i]] + LAGS[lag])
                ends[lag]++;
            pairs->within[lag] += (double)(ends[lag] - first);
        }
    }
}

/* The odds that only this share of the chance pairs lies in a gap, against all of them: a ratio of
 * Poisson likelihoods. */
static double odds(const struct pairs *pairs, int gap, double dead_time, double share)
{
    const double seen = pairs->within[gap];
    const double rate = (pairs->within[GAPS] - seen) / (LAGS[GAPS] - LAGS[gap]);
    const double expected = rate * fmax(LAGS[gap] - dead_time, 0);
    const double log_odds = seen * log(share) + expected * (1 - share);
    return exp(MOST_LOG_ODDS * tanh(log_odds / MOST_LOG_ODDS));
}

static double odds_of_neuron(const struct pairs *pairs, int gap, double dead_time)
{
    return (odds(pairs, gap, dead_time, CLEAN) + odds(pairs, gap, dead_time, CONTAMINATED)) / 2;
}

double refractory_distinctness(const double *times, double dead_time, struct members a,
                               struct members b)
{
    struct pairs in_a = {0}, in_b = {0}, across = {0};
    count_pairs(times, a, a, &in_a);
    count_pairs(times, b, b, &in_b);
    count_pairs(times, a, b, &across);
    count_pairs(times, b, a, &across);

    double only_a = 0, only_b = 0, one_neuron = 0;
    for (int gap = 0; gap < GAPS; gap++) {
        const double prior = GAP_PRIORS[gap];
        const double of_a = odds_of_neuron(&in_a, gap, dead_time);
        const double of_b = odds_of_neuron(&in_b, gap, dead_time);
        only_a += prior * of_a;
        only_b += prior * of_b;
        one_neuron += prior * of_a * of_b * odds(&across, gap, dead_time, CLEAN);
    }
    const double distinct = (only_a + only_b + only_a * only_b) / 3;
    return distinct / (one_neuron + distinct + 1);
}
