/* What a probe's motion shows of a unit. A neuron fires wherever the tissue lies, so a unit that is
 * missing at some shifts has lost spikes: to another unit, or below the threshold. */
#include "stages/quality/measures.h"
#include "types/motion.h"

#include <math.h>

/* Shifts are counted in a histogram of STEPS bins, each STEP micrometres wide. */
enum { STEPS = 64 };
static const float STEP = 5;

/* A neuron's parts lie within this many micrometres, and the Bhattacharyya coefficient of their
 * shifts is below this. */
static const float PART_DISTANCE = 25, MOST_IN_COMMON = 0.25F;

/* A unit below this SNR may fade as it moves. It has done so where it keeps less than this share of
 * its usual rate, by this many standard deviations. A larger one is taken to have fallen silent. */
static const double MAY_FADE = 8, FADED_SHARE = 0.7, DEVIATIONS = 3;

/* A unit's usual rate is that at which this share of its spikes were fired, or more slowly. */
static const double USUAL_QUANTILE = 0.6;

struct shift_counts {
    double steps[STEPS];
};

static float depth_of(const struct assessment *assessment, int64_t index)
{
    return assessment->sorting->probe->places[2 * index + 1];
}

/* Shares a count between the two steps about a bin's shift. */
static void count_at(const struct motion *motion, int64_t bin, float depth, double count,
                     struct shift_counts *counts)
{
    const double shift = motion_shift(motion, ((double)bin + 0.5) * MOTION_BIN_SECONDS, depth);
    const double place = fmin(fmax(shift / STEP + STEPS / 2.0, 0), STEPS - 2);
    const int below = (int)place;
    counts->steps[below] += count * (below + 1 - place);
    counts->steps[below + 1] += count * (place - below);
}

static double usual_rate(const double *spikes, const double *exposures, double count)
{
    double rates[STEPS], usual = INFINITY;
    for (int step = 0; step < STEPS; step++)
        rates[step] = spikes[step] > 0 ? spikes[step] / exposures[step] : 0;
    for (int step = 0; step < STEPS; step++) {
        double slower = 0;
        for (int other = 0; other < STEPS; other++)
            slower += rates[other] <= rates[step] ? spikes[other] : 0;
        usual = slower >= USUAL_QUANTILE * count ? fmin(usual, rates[step]) : usual;
    }
    return usual;
}

/* Time is measured by all the units' spikes, so that what was not recorded does not count. */
static void find_fading(const struct assessment *assessment, const struct motion *motion,
                        const double *activity, const double *spikes, int index)
{
    const double count = (double)assessment->members[index + 1].count;
    struct shift_counts exposures = {0};
    for (int bin = 0; bin < motion->bins; bin++)
        count_at(motion, bin, depth_of(assessment, index), activity[bin], &exposures);
    const double rate = usual_rate(spikes, exposures.steps, count);
    double missing = 0;
    for (int step = 0; step < STEPS; step++) {
        const double expected = rate * exposures.steps[step], lack = expected - spikes[step];
        missing +=
            spikes[step] < FADED_SHARE * expected && lack > DEVIATIONS * sqrt(expected) ? lack : 0;
    }
    struct error_share *undetected = &assessment->findings[index].undetected;
    undetected->cautious = fmax(undetected->cautious, missing / (missing + count));
}

static void find_counterparts(const struct assessment *assessment,
                              const struct shift_counts *counts, int index)
{
    const float *places = assessment->sorting->probe->places;
    const struct members *members = assessment->members + 1;
    struct findings *findings = &assessment->findings[index];
    for (int other = 0; other < assessment->sorting->unit_count; other++) {
        if ((double)members[other].count <= findings->other_spikes ||
            hypotf(places[2L * index] - places[2L * other],
                   depth_of(assessment, index) - depth_of(assessment, other)) > PART_DISTANCE)
            continue;
        double common = 0;
        for (int step = 0; step < STEPS; step++)
            common += sqrt(counts[index].steps[step] * counts[other].steps[step]);
        if (common <
            MOST_IN_COMMON * sqrt((double)members[index].count * (double)members[other].count)) {
            findings->other_part = other + 1;
            findings->other_spikes = (double)members[other].count;
        }
    }
}

bool measure_shifts(const struct assessment *assessment, sieve_error *error)
{
    const struct sorting *sorting = assessment->sorting;
    const struct probe_units *probe = sorting->probe;
    if (!probe->motion)
        return true;
    const struct motion motion = {probe->motion_bins, probe->motion_levels, probe->level_depths[0],
                                  probe->level_depths[probe->motion_levels - 1],
                                  (float *)probe->motion};
    AUTO(pool) pool = {0};
    double *activity = TAKE(&pool, double, motion.bins);
    struct shift_counts *counts = TAKE(&pool, struct shift_counts, sorting->unit_count);
    TRY(pool_check(&pool, error));
    for (int index = 0; index < sorting->unit_count; index++) {
        const struct members *members = &assessment->members[index + 1];
        for (int64_t i = 0; i < members->count; i++) {
            const int64_t bin =
                (int64_t)fmin(fmax(members->times[i] / MOTION_BIN_SECONDS, 0), motion.bins - 1);
            activity[bin]++;
            count_at(&motion, bin, depth_of(assessment, index), 1, &counts[index]);
        }
    }
    for (int index = 0; index < sorting->unit_count; index++) {
        if (assessment->members[index + 1].count < FEWEST_OF_A_NEURON)
            continue;
        find_counterparts(assessment, counts, index);
        if (assessment->units[index].snr < MAY_FADE)
            find_fading(assessment, &motion, activity, counts[index].steps, index);
    }
    return true;
}
