#include "stages/motion/refinement.h"

#include "types/matrix.h"

#include <math.h>
#include <string.h>

/* Deviations, in micrometres: of a spike's estimate besides its noise; of a change from one bin to
 * the next, unless it is a step; of the correction; and between the corrections of two depths. */
static const double SPIKE_DEVIATION = 2;
static const double CHANGE_DEVIATION = 0.4;
static const double CORRECTION_DEVIATION = 20;
static const double DEPTH_DEVIATION = 3;

/* A spike's estimate is clipped at this many of its standard deviations. */
static const double FARTHEST = 3;

enum { SWEEPS = 20 };

bool refinement_start(const struct motion *motion, struct refinement *refinement, struct pool *pool,
                      sieve_error *error)
{
    *refinement = (struct refinement){
        motion, TAKE(pool, struct shift_equation, (int64_t)motion->bins * motion->depths)};
    return pool_check(pool, error);
}

void refinement_add(const struct refinement *refinement, double seconds, float depth,
                    float shift_error, float precision)
{
    const struct motion *motion = refinement->motion;
    if (!(precision > 0))
        return;
    const double weight = 1 / (1 / precision + SPIKE_DEVIATION * SPIKE_DEVIATION);
    const double limit = FARTHEST / sqrt(weight);
    const int64_t bin = smaller((int64_t)(seconds / MOTION_BIN_SECONDS), motion->bins - 1);
    const double correction = fmax(fmin(shift_error, limit), -limit) +
                              motion_shift(motion, seconds, depth) -
                              motion_shift(motion, ((double)bin + 0.5) * MOTION_BIN_SECONDS, depth);
    const float place = motion_place(motion, depth);
    const double above = place - floorf(place), below = 1 - above;
    struct shift_equation *equation = refinement->equations + bin * motion->depths + (int)place;
    equation->weight += weight * below * below;
    equation->coupling += weight * below * above;
    equation->target += weight * below * correction;
    if (above > 0) {
        equation[1].weight += weight * above * above;
        equation[1].target += weight * above * correction;
    }
}

/* A bin's equation for one depth's correction, with the other depths held. */
static struct shift_equation hold_others(const struct refinement *refinement,
                                         const double *corrections, int64_t bin, int depth)
{
    const int64_t depths = refinement->motion->depths, at = bin * depths + depth;
    const double tie = 1 / (DEPTH_DEVIATION * DEPTH_DEVIATION);
    struct shift_equation equation = refinement->equations[at];
    equation.weight += 1 / (CORRECTION_DEVIATION * CORRECTION_DEVIATION);
    for (int side = -1; side <= 1; side += 2)
        if (depth + side >= 0 && depth + side < depths) {
            const double coupling = refinement->equations[side < 0 ? at - 1 : at].coupling;
            equation.weight += tie;
            equation.target += (tie - coupling) * corrections[at + side];
        }
    return equation;
}

/* One tridiagonal solve over time, by Thomas's algorithm, for the new shifts of one depth. Changes
 * have a Cauchy prior, which is fitted by reweighting. `work` has room for two values a bin. */
static void solve_depth(const struct refinement *refinement, int depth, double *corrections,
                        double *work)
{
    const struct motion *motion = refinement->motion;
    const int64_t bins = motion->bins, depths = motion->depths;
    double *ratios = work, *partial = work + bins, before = 0;
    for (int64_t bin = 0; bin < bins; bin++) {
        const int64_t at = bin * depths + depth;
        const struct shift_equation equation = hold_others(refinement, corrections, bin, depth);
        double after = 0;
        if (bin + 1 < bins) {
            const double change = motion->shifts[at + depths] + corrections[at + depths] -
                                  motion->shifts[at] - corrections[at];
            after = 1 / (CHANGE_DEVIATION * CHANGE_DEVIATION + change * change / 4);
        }
        const double pivot =
            equation.weight + before + after - (bin > 0 ? before * ratios[bin - 1] : 0);
        ratios[bin] = after / pivot;
        partial[bin] = (equation.target + equation.weight * motion->shifts[at] +
                        (bin > 0 ? before * partial[bin - 1] : 0)) /
                       pivot;
        before = after;
    }
    double shift = 0;
    for (int64_t bin = bins - 1; bin >= 0; bin--) {
        shift = partial[bin] + ratios[bin] * shift;
        corrections[bin * depths + depth] = shift - motion->shifts[bin * depths + depth];
    }
}

bool refinement_finish(const struct refinement *refinement, sieve_error *error)
{
    const struct motion *motion = refinement->motion;
    const int64_t count = (int64_t)motion->bins * motion->depths;
    AUTO(pool) pool = {0};
    double *corrections = TAKE(&pool, double, count);
    double *work = TAKE(&pool, double, 2L * motion->bins);
    TRY(pool_check(&pool, error));
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (int depth = 0; depth < motion->depths; depth++)
            solve_depth(refinement, depth, corrections, work);
    for (int64_t i = 0; i < count; i++)
        motion->shifts[i] += (float)corrections[i];
    return true;
}
