/* The rules of the verdict. A measure that is NaN breaks none of them. */
#include "stages/quality/measures.h"

#include <math.h>

enum { FEWEST_TO_JUDGE = 50 };

static const double LEAST_SNR = 1.5;
static const double LEAST_CLEARANCE = 1.4;
static const double MOST_ERRORS = 0.14;
static const double MOST_VIOLATION_RATIO = 0.25;

/* The model is held to less where the L-ratio doubts it. That alone condemns no unit, since it is
 * also high for one that drifts through the places where others have been. */
static const double HIGH_L_RATIO = 0.3, MOST_ERRORS_IN_DOUBT = 0.05;

/* A covariance fitted to few spikes flatters them, and another seed would cut them differently.
 * Only a wide margin makes such a unit good. */
enum { FEW_SPIKES = 200 };
static const double MOST_L_RATIO_OF_FEW = 0.01;

static const char *why_noise(const struct evidence *evidence, const sieve_unit *unit)
{
    if (unit->spikes < FEWEST_OF_A_NEURON)
        return "too few spikes";
    if (!evidence->varies)
        return "identical spikes";
    if (unit->snr < LEAST_SNR)
        return "no signal";
    return evidence->misshapen ? "not a spike's shape" : NULL;
}

/* One or two violations may be chance, and in a slow unit give a large ratio. The root of a Poisson
 * count varies by 1/2, so the count is taken at two standard deviations less. */
static double least_violation_ratio(const struct evidence *evidence, const sieve_unit *unit)
{
    const double share = evidence->violations > 1 ? 1 - 1 / sqrt(evidence->violations) : 0;
    return unit->isi_violation_ratio * share * share;
}

static const char *why_multi_unit(const struct evidence *evidence, const sieve_unit *unit)
{
    if (unit->spikes < FEWEST_TO_JUDGE)
        return "too few spikes to judge";
    if (evidence->clearance < LEAST_CLEARANCE)
        return "at the threshold";
    if (least_violation_ratio(evidence, unit) > MOST_VIOLATION_RATIO)
        return "refractory violations";
    if (unit->spikes < FEW_SPIKES && evidence->clipped)
        return "few spikes, clipped";
    if (unit->spikes < FEW_SPIKES && unit->l_ratio > MOST_L_RATIO_OF_FEW)
        return "few spikes, near others";
    const double most_errors = unit->l_ratio > HIGH_L_RATIO ? MOST_ERRORS_IN_DOUBT : MOST_ERRORS;
    return unit->false_positives + unit->misses > most_errors ? "overlaps others" : NULL;
}

void pass_verdict(const struct evidence *evidence, sieve_unit *unit)
{
    const char *noise = why_noise(evidence, unit), *multi_unit = why_multi_unit(evidence, unit);
    unit->verdict = noise ? SIEVE_NOISE : multi_unit ? SIEVE_MULTI_UNIT : SIEVE_GOOD;
    unit->reason = noise ? noise : multi_unit;
}

const char *sieve_verdict_name(sieve_verdict verdict)
{
    static const char *const NAMES[SIEVE_VERDICT_COUNT] = {[SIEVE_NOISE] = "noise",
                                                           [SIEVE_MULTI_UNIT] = "multi-unit",
                                                           [SIEVE_GOOD] = "good",
                                                           [SIEVE_UNSURE] = "unsure"};
    return NAMES[(unsigned)verdict < SIEVE_VERDICT_COUNT ? verdict : SIEVE_NOISE];
}
