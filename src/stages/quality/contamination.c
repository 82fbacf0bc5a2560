/* How many of a unit's spikes are other neurons', from its pairs of spikes that are too close for
 * one neuron.
 *
 * If a share c of the spikes come at random, the unit keeps 1 - (1 - c)^2 of the close pairs that
 * random times would give (Llobet, Wyngaard and Barbour 2022). The count of such pairs is Poisson,
 * which with a prior gives a distribution for c. Neurons differ in their refractory periods, and a
 * period that is too long takes in the neuron's own pairs. So several are tried, and the one that
 * leaves the least doubt counts. */
#include "stages/quality/measures.h"

#include <math.h>

/* In seconds. */
static const double PERIODS[] = {0.0015, 0.00175, 0.002, 0.0025, 0.003, 0.004, 0.006, 0.01};
enum { PERIOD_COUNT = LENGTH(PERIODS), USUAL = 2, TWICE_USUAL = 5 };

/* A period is tried only if this much of it follows the blind time, unless it is as long as nearly
 * every neuron's. A shorter window would hold no pairs, and so would clear any unit. */
static const double LEAST_WINDOW = 0.00045;

/* Times are whole samples, so many lags equal a period, and rounding must not decide for them. */
static const double ROUNDING = 1e-7;

/* The prior: most units are nearly clean, with an exponential c, and the rest have any c. Few
 * neurons need a period under the usual one, so with such a period the prior is weaker, and the
 * counts must show that a unit is clean. */
static const double CLEAN_SHARE = 0.85, CLEAN_SHARE_IF_BRIEF = 0.25, CLEAN_MEAN = 0.01;

/* Even a clean unit has some close pairs, where a spike's own tail sets off the detector. */
static const double STRAY_PAIRS = 0.25, STRAY_PAIRS_A_SPIKE = 0.0002;

/* The shortest intervals of bursts trail into the usual period, at up to this share of their
 * density between it and twice as much. */
static const double BURST_TAIL = 0.25;

static const double CAUTIOUS_QUANTILE = 0.75;

enum { STEPS = 64, MOST_FIRST_SPIKES = 1 << 17, MOST_PAIRS = 1 << 21 };

struct close_pairs {
    double first_spikes;         /* that were looked at */
    double within[PERIOD_COUNT]; /* each period, and beyond the blind time */
};

static struct close_pairs count_pairs(const struct members *unit, double blind_time)
{
    struct close_pairs pairs = {0};
    const int64_t step = unit->count / MOST_FIRST_SPIKES + 1;
    for (int64_t first = 0, seen = 0; first < unit->count && seen < MOST_PAIRS; first += step) {
        pairs.first_spikes++;
        for (int64_t second = first + 1; second < unit->count; second++, seen++) {
            const double lag = unit->times[second] - unit->times[first] + ROUNDING;
            if (lag >= PERIODS[PERIOD_COUNT - 1])
                break;
            for (int i = 0; i < PERIOD_COUNT; i++)
                pairs.within[i] += lag >= blind_time && lag < PERIODS[i];
        }
    }
    return pairs;
}

/* The steps of c are even in its root, since most units lie near 0. */
static double share_at(double step)
{
    return step * step / (STEPS * STEPS);
}

static double prior_below(double share, double clean)
{
    return clean * -expm1(-share / CLEAN_MEAN) + (1 - clean) * share;
}

/* `below` holds the unscaled probability below each step. */
static double quantile(const double *below, double share)
{
    const double wanted = share * below[STEPS];
    int step = 0;
    while (below[step + 1] < wanted)
        step++;
    return share_at(step + (wanted - below[step]) / (below[step + 1] - below[step]));
}

/* `own` pairs are expected even if c is 0, and `clean` is the prior's share of clean units. */
static struct error_share posterior(double seen, double by_chance, double own, double clean)
{
    double logs[STEPS], highest = -INFINITY, below[STEPS + 1] = {0};
    for (int step = 0; step < STEPS; step++) {
        const double share = share_at(step + 0.5);
        const double expected = share * (2 - share) * by_chance + own;
        logs[step] = seen * log(expected) - expected;
        highest = fmax(highest, logs[step]);
    }
    for (int step = 0; step < STEPS; step++)
        below[step + 1] =
            below[step] + exp(logs[step] - highest) * (prior_below(share_at(step + 1), clean) -
                                                       prior_below(share_at(step), clean));
    return (struct error_share){quantile(below, 0.5), quantile(below, CAUTIOUS_QUANTILE)};
}

struct error_share contamination_estimate(const struct members *unit, double rate,
                                          double blind_time)
{
    const struct close_pairs pairs = count_pairs(unit, blind_time);
    const double chance_density = fmin(pairs.first_spikes * rate, 1e18); /* pairs a second of lag */
    const double burst_density = fmax(
        (pairs.within[TWICE_USUAL] - pairs.within[USUAL]) / PERIODS[USUAL] - chance_density, 0);
    struct error_share least = {1, 1};
    for (int i = 0; i < PERIOD_COUNT; i++) {
        const double window = fmax(PERIODS[i] - blind_time, 0);
        if (window < LEAST_WINDOW && i < USUAL)
            continue;
        const int64_t last = smaller(i, USUAL);
        const double in_bursts = fmin(BURST_TAIL * burst_density * (PERIODS[last] - PERIODS[0]),
                                      pairs.within[last] - pairs.within[0]);
        const double own = STRAY_PAIRS + STRAY_PAIRS_A_SPIKE * pairs.first_spikes + in_bursts;
        const struct error_share share = posterior(pairs.within[i], chance_density * window, own,
                                                   i < USUAL ? CLEAN_SHARE_IF_BRIEF : CLEAN_SHARE);
        if (share.cautious < least.cautious)
            least = share;
    }
    return least;
}
