#include "stages/search/refractory.h"

#include "stages/search/parameters.h"

#include <math.h>

static const struct refractory_parameters *const parameters = &search_parameters.refractory;

/* Pairs of spikes within each of the lags. */
struct pairs {
    double within[REFRACTORY_GAPS + 1];
};

/* Adds the pairs whose first spike is in `a` and whose second is in `b`. */
static void count_pairs(const double *times, struct members a, struct members b,
                        struct pairs *pairs)
{
    int64_t first = 0, ends[REFRACTORY_GAPS + 1] = {0};
    for (int64_t i = 0; i < a.count; i++) {
        while (first < b.count && b.rows[first] <= a.rows[i])
            first++;
        if (first == b.count ||
            times[b.rows[first]] >= times[a.rows[i]] + parameters->lags[REFRACTORY_GAPS])
            continue;
        for (int lag = 0; lag <= REFRACTORY_GAPS; lag++) {
            ends[lag] = larger(ends[lag], first);
            while (ends[lag] < b.count &&
                   times[b.rows[ends[lag]]] < times[a.rows[i]] + parameters->lags[lag])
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
    const double rate = (pairs->within[REFRACTORY_GAPS] - seen) /
                        (parameters->lags[REFRACTORY_GAPS] - parameters->lags[gap]);
    const double expected = rate * fmax(parameters->lags[gap] - dead_time, 0);
    const double log_odds = seen * log(share) + expected * (1 - share);
    return exp(parameters->most_log_odds * tanh(log_odds / parameters->most_log_odds));
}

static double odds_of_neuron(const struct pairs *pairs, int gap, double dead_time)
{
    return (odds(pairs, gap, dead_time, parameters->clean_share) +
            odds(pairs, gap, dead_time, parameters->contaminated_share)) /
           2;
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
    for (int gap = 0; gap < REFRACTORY_GAPS; gap++) {
        const double prior = parameters->gap_priors[gap];
        const double of_a = odds_of_neuron(&in_a, gap, dead_time);
        const double of_b = odds_of_neuron(&in_b, gap, dead_time);
        only_a += prior * of_a;
        only_b += prior * of_b;
        one_neuron += prior * of_a * of_b * odds(&across, gap, dead_time, parameters->clean_share);
    }
    const double distinct = (only_a + only_b + only_a * only_b) / 3;
    return distinct / (one_neuron + distinct + 1);
}
