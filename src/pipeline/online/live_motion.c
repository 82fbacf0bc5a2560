#include "pipeline/online/live_motion.h"

#include "stages/motion/registration.h"

#include <math.h>

/* Deviations, in micrometres: of a spike's estimate besides its noise; of the first shifts; and of
 * the motion in a second. */
static const double SPIKE_DEVIATION = 2, FIRST_DEVIATION = 5, WANDERING = 1.5;

/* A spike's estimate is limited to this many of its standard deviations. */
static const double FARTHEST = 3;

/* A spike counts this much at every depth, so that one without neurons moves with the others. */
static const double COMMON_SHARE = 0.02;

bool live_motion_allocate(const struct probe_model *model, double seconds, struct motion *motion,
                          struct pool *pool, sieve_error *error)
{
    const struct sites *sites = &model->preprocessing.sites;
    float lowest = INFINITY, highest = -INFINITY;
    for (int site = 0; site < sites->count; site++) {
        lowest = fminf(lowest, sites->positions[site].y);
        highest = fmaxf(highest, sites->positions[site].y);
    }
    return registration_start(seconds, lowest, highest, motion, pool, error);
}

bool live_motion_start(const struct probe_model *model, struct live_motion *motion,
                       struct pool *pool, sieve_error *error)
{
    TRY(live_motion_allocate(model, MOTION_BIN_SECONDS, &motion->motion, pool, error));
    motion->filters = TAKE(pool, struct depth_filter, motion->motion.depths);
    motion->least = template_bank_shift(&model->bank, 0);
    motion->most = template_bank_shift(&model->bank, model->bank.knots - 1);
    return pool_check(pool, error);
}

void live_motion_set(const struct live_motion *motion, float shift)
{
    for (int depth = 0; depth < motion->motion.depths; depth++) {
        motion->motion.shifts[depth] = shift;
        motion->filters[depth] = (struct depth_filter){.variance = pow(FIRST_DEVIATION, 2)};
    }
}

void live_motion_add(const struct live_motion *motion, float depth,
                     const struct matched_spike *spike)
{
    if (!(spike->shift_precision > 0))
        return;
    const double weight = 1 / (1 / spike->shift_precision + SPIKE_DEVIATION * SPIKE_DEVIATION);
    const double limit = FARTHEST / sqrt(weight);
    const double shift_error = fmax(fmin(spike->shift_error, limit), -limit);
    const double place = motion_place(&motion->motion, depth);
    for (int i = 0; i < motion->motion.depths; i++) {
        const double own = weight * fmax(1 - fabs(place - i), COMMON_SHARE);
        motion->filters[i].weight += own;
        motion->filters[i].sum += own * shift_error;
    }
}

void live_motion_step(const struct live_motion *motion, double seconds)
{
    for (int depth = 0; depth < motion->motion.depths; depth++) {
        struct depth_filter *filter = &motion->filters[depth];
        float *shift = &motion->motion.shifts[depth];
        const double before = filter->variance + WANDERING * WANDERING * seconds;
        const double variance = 1 / (1 / before + filter->weight);
        *shift =
            fminf(fmaxf(*shift + (float)(variance * filter->sum), motion->least), motion->most);
        *filter = (struct depth_filter){.variance = variance};
    }
}
