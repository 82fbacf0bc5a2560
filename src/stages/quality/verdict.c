/* The verdict. What is not noise is judged by one figure, its estimated accuracy. */
#include "stages/quality/measures.h"

#include <math.h>

enum { FEWEST_TO_JUDGE = 50 };

static const double LEAST_SNR = 1.5;

/* A unit is well sorted from this accuracy on. It is called good only if even the cautious estimate
 * clears that by a wide margin, since errors that the model knows nothing of come on top. */
static const double WELL_SORTED = 0.8, LEAST_CAUTIOUS_ACCURACY = 0.885;

static const char *why_noise(const struct findings *findings, const sieve_unit *unit)
{
    if (unit->spikes < FEWEST_OF_A_NEURON)
        return "too few spikes";
    if (findings->identical)
        return "identical spikes";
    if (unit->snr < LEAST_SNR)
        return "no signal";
    if (findings->clock_like)
        return "clock-like times";
    if (findings->common_signal == COMMON_YES)
        return "one shape on every wire";
    return findings->misshapen ? "not a spike's shape" : NULL;
}

/* What keeps a unit from being good, however well it is sorted. */
static const char *why_unsure(const struct findings *findings, const sieve_unit *unit)
{
    if (findings->common_signal == COMMON_PERHAPS)
        return "may be an artefact";
    if (findings->faint)
        return "too faint to judge";
    return unit->spikes < FEWEST_TO_JUDGE ? "too few spikes to judge" : NULL;
}

/* The shares of a unit that are false, and of its neuron that are missed, by cause. */
struct errors {
    double overlap_false, overlap_missed, contamination, undetected, in_other_units;
};

/* Both estimates of the false share count the same spikes, whereas the causes of a miss differ. */
static double accuracy_of(struct errors errors)
{
    const double precision = 1 - fmax(errors.overlap_false, errors.contamination);
    const double recall =
        (1 - errors.overlap_missed) * (1 - errors.undetected) * (1 - errors.in_other_units);
    return precision > 0 && recall > 0 ? 1 / (1 / precision + 1 / recall - 1) : 0;
}

static struct errors likely_errors(const struct findings *findings, const sieve_unit *unit)
{
    return (struct errors){fmax(unit->false_positives, 0), fmax(unit->misses, 0),
                           findings->contamination.likely, findings->undetected.likely, 0};
}

/* A covariance that is fitted to few spikes makes them look better isolated than they are, so for a
 * small unit the nearest neighbours are used too. Such a unit is also the likeliest to be cut
 * differently with another seed. */
static double overlap_by_neighbours(const struct findings *findings, const sieve_unit *unit)
{
    enum { FEW_SPIKES = 200 };
    static const double ERRORS_A_WRONG_NEIGHBOUR = 1.5;
    return unit->spikes < FEW_SPIKES ? ERRORS_A_WRONG_NEIGHBOUR * findings->foreign_neighbours : 0;
}

/* The model's errors are a count of spikes near the unit's borders. The root of a Poisson count
 * varies by 1/2, and it is taken two standard deviations higher. */
static struct errors cautious_errors(const struct findings *findings, const sieve_unit *unit)
{
    const struct errors likely = likely_errors(findings, unit);
    const double spikes = (double)unit->spikes;
    const double overlap = likely.overlap_false + likely.overlap_missed;
    const double more = fmax((2 * sqrt(spikes * overlap) + 1) / spikes,
                             overlap_by_neighbours(findings, unit) - overlap);
    return (struct errors){likely.overlap_false + more / 2, likely.overlap_missed + more / 2,
                           findings->contamination.cautious, findings->undetected.cautious,
                           findings->other_spikes / (findings->other_spikes + spikes)};
}

static const char *largest_cause(struct errors errors, const struct findings *findings,
                                 struct pool *reasons)
{
    const double overlap = errors.overlap_false + errors.overlap_missed;
    const double largest =
        fmax(fmax(overlap, errors.contamination), fmax(errors.undetected, errors.in_other_units));
    if (errors.undetected == largest)
        return "at the threshold";
    if (errors.contamination == largest)
        return "refractory violations";
    if (errors.in_other_units == largest)
        return pool_print(reasons, "may be one neuron with unit %d", findings->other_part);
    return "overlaps others";
}

void verdict_decide(const struct findings *findings, struct pool *reasons, sieve_unit *unit)
{
    const struct errors likely = likely_errors(findings, unit);
    unit->accuracy = unit->spikes > 0 ? (float)accuracy_of(likely) : NAN;
    unit->reason = why_noise(findings, unit);
    if (unit->reason) {
        unit->verdict = SIEVE_NOISE;
    } else if (unit->accuracy < WELL_SORTED) {
        unit->verdict = SIEVE_MULTI_UNIT;
        unit->reason = largest_cause(likely, findings, reasons);
    } else if (why_unsure(findings, unit)) {
        unit->verdict = SIEVE_UNSURE;
        unit->reason = why_unsure(findings, unit);
    } else {
        const struct errors cautious = cautious_errors(findings, unit);
        const bool good = accuracy_of(cautious) >= LEAST_CAUTIOUS_ACCURACY;
        unit->verdict = good ? SIEVE_GOOD : SIEVE_UNSURE;
        unit->reason = good ? NULL : largest_cause(cautious, findings, reasons);
    }
}

const char *sieve_verdict_name(sieve_verdict verdict)
{
    static const char *const NAMES[SIEVE_VERDICT_COUNT] = {[SIEVE_NOISE] = "noise",
                                                           [SIEVE_MULTI_UNIT] = "multi-unit",
                                                           [SIEVE_GOOD] = "good",
                                                           [SIEVE_UNSURE] = "unsure"};
    return NAMES[(unsigned)verdict < SIEVE_VERDICT_COUNT ? verdict : SIEVE_NOISE];
}
