#include "stages/motion/registration.h"

#include "types/matrix.h"

#include <math.h>
#include <string.h>

/* In micrometres. The density has a cell for each, and shifts are tried in steps of one. */
enum { RIGID_REACH = 100, LOCAL_REACH = 10, BORDER = 4 * RIGID_REACH };
static const double DEPTH_SPACING = 350;
static const double BLUR = 2.5;

/* Sizes are told apart in so many levels, each this ratio above the last. */
enum { LEVELS = 16 };
static const double LEVEL_RATIO = 1.2;

/* This share of the spikes is taken to lie anywhere. */
static const double BACKGROUND_SHARE = 0.2;

/* The log-likelihood that a micrometre of change from one bin to the next must gain. */
static const double PRICE = 1.5;

enum { RIGID_ROUNDS = 4, LOCAL_ROUNDS = 5, HELD_OUT = 5 };

/* The first density is made of a stretch with so many spikes a micrometre. */
static const double FIRST_SPIKES = 4;

/* A motion helps if held-out spikes gain this much log-likelihood each, and so many standard
 * errors. */
static const double LEAST_GAIN = 0.02, LEAST_SIGNIFICANCE = 4;

struct registration {
    const struct located_spikes *spikes;
    const struct motion *motion;
    bool holds_out;
    int cells;
    float *counts, *density; /* LEVELS x cells; the density's logarithm */
    float *scores;           /* bins x shifts */
    int *path;
    struct pool pool;
};

static void registration_free(struct registration *registration)
{
    pool_free(&registration->pool);
}

bool registration_start(double duration, float lowest, float highest, struct motion *motion,
                        struct pool *pool, sieve_error *error)
{
    *motion =
        (struct motion){(int)larger((int64_t)ceil(duration / MOTION_BIN_SECONDS), 1),
                        (int)lrint((highest - lowest) / DEPTH_SPACING) + 1, lowest, highest, NULL};
    motion->shifts = TAKE(pool, float, (int64_t)motion->bins * motion->depths);
    return pool_check(pool, error);
}

static bool registration_open(struct registration *registration, sieve_error *error)
{
    const struct motion *motion = registration->motion;
    struct pool *pool = &registration->pool;
    registration->cells = (int)(motion->highest - motion->lowest) + 2 * BORDER;
    registration->counts = TAKE(pool, float, (int64_t)LEVELS * registration->cells);
    registration->density = TAKE(pool, float, (int64_t)LEVELS * registration->cells);
    registration->scores = TAKE(pool, float, motion->bins *(2L * RIGID_REACH + 1));
    registration->path = TAKE(pool, int, motion->bins);
    return pool_check(pool, error);
}

static int64_t bin_of(const struct motion *motion, const struct located_spike *spike)
{
    return smaller((int64_t)(spike->seconds / MOTION_BIN_SECONDS), motion->bins - 1);
}

static float shift_of(const struct motion *motion, const struct located_spike *spike)
{
    const double middle = ((double)bin_of(motion, spike) + 0.5) * MOTION_BIN_SECONDS;
    return motion_shift(motion, middle, spike->depth);
}

/* A spike's cell at a shift. Every shift that is tried from there stays within its level. */
static int64_t cell_of(const struct registration *registration, const struct located_spike *spike,
                       float shift)
{
    const float level =
        logf(spike->size / (float)REGISTRATION_LEAST_SIZE) / logf((float)LEVEL_RATIO);
    const int64_t depth = lrintf(spike->depth - shift - registration->motion->lowest) + BORDER;
    return (level > 0 ? smaller((int64_t)level, LEVELS - 1) : 0) * registration->cells +
           larger(smaller(depth, registration->cells - 1 - RIGID_REACH), RIGID_REACH);
}

static bool is_held_out(const struct registration *registration, int64_t index)
{
    return registration->holds_out && index % HELD_OUT == 0;
}

/* Blurs the counts over depth and a little over size, and takes the logarithm. */
static void make_density(const struct registration *registration, double blur)
{
    const int64_t cells = registration->cells, reach = (int64_t)(3 * blur);
    memset(registration->density, 0, sizeof(float) * LEVELS * cells);
    for (int64_t level = 0; level < LEVELS; level++) {
        float *density = registration->density + level * cells;
        for (int64_t from = larger(level - 1, 0); from <= smaller(level + 1, LEVELS - 1); from++)
            for (int64_t step = -reach; step <= reach; step++) {
                const float weight =
                    (from == level ? 2 : 1) * (float)exp(-0.5 * pow((double)step / blur, 2));
                for (int64_t cell = reach; cell < cells - reach; cell++)
                    density[cell] += weight * registration->counts[from * cells + cell + step];
            }
        double total = 1;
        for (int64_t cell = 0; cell < cells; cell++)
            total += density[cell];
        const double background = BACKGROUND_SHARE / (double)(cells - 2L * BORDER + 100);
        for (int64_t cell = 0; cell < cells; cell++)
            density[cell] = logf((float)(density[cell] / total + background));
    }
}

static void learn_density(const struct registration *registration, int64_t first, int64_t end)
{
    memset(registration->counts, 0, sizeof(float) * LEVELS * registration->cells);
    for (int64_t i = first; i < end; i++) {
        const struct located_spike *spike = &registration->spikes->spikes[i];
        if (!is_held_out(registration, i))
            registration
                ->counts[cell_of(registration, spike, shift_of(registration->motion, spike))]++;
    }
    make_density(registration, BLUR);
}

/* The log-likelihood of each bin under each further shift of one depth, or of all if it is -1. */
static void score_shifts(const struct registration *registration, int depth, int reach)
{
    const struct motion *motion = registration->motion;
    const int64_t shifts = 2L * reach + 1;
    memset(registration->scores, 0, sizeof(float) * motion->bins * shifts);
    for (int64_t i = 0; i < registration->spikes->count; i++) {
        const struct located_spike *spike = &registration->spikes->spikes[i];
        const float weight =
            depth < 0 ? 1 : 1 - fabsf(motion_place(motion, spike->depth) - (float)depth);
        if (weight <= 0 || is_held_out(registration, i))
            continue;
        const float *density =
            registration->density + cell_of(registration, spike, shift_of(motion, spike));
        float *scores = registration->scores + bin_of(motion, spike) * shifts + reach;
        for (int step = -reach; depth < 0 && step <= reach; step++)
            scores[step] += density[-step];
        for (int step = -reach; depth >= 0 && step <= reach; step++) {
            const float place = (float)reach - weight * (float)step;
            const float *below = density + (int)place - reach;
            scores[step] += below[0] + (place - (float)(int)place) * (below[1] - below[0]);
        }
    }
}

/* Viterbi's algorithm. Each bin's scores become those of the best paths that end there. `depth` is
 * the one whose present shifts the changes add to. */
static void find_path(const struct registration *registration, int depth, int reach)
{
    const struct motion *motion = registration->motion;
    const int64_t shifts = 2L * reach + 1;
    float carried[2 * RIGID_REACH + 1] = {0};
    for (int64_t bin = 0; bin < motion->bins; bin++) {
        float *scores = registration->scores + bin * shifts, best = -INFINITY;
        const float *now = motion->shifts + bin * motion->depths + depth;
        const int64_t moved = bin > 0 ? lrintf(*now - now[-motion->depths]) : 0;
        for (int64_t i = 0; i < shifts; i++) {
            const int64_t from = larger(smaller(i + moved, shifts - 1), 0);
            scores[i] += carried[from] - (float)PRICE * fabsf((float)(i + moved - from));
            best = scores[i] > best ? scores[i] : best;
        }
        for (int64_t i = 0; i < shifts; i++)
            carried[i] = fmaxf(scores[i] - best, i > 0 ? carried[i - 1] - (float)PRICE : -INFINITY);
        for (int64_t i = shifts - 2; i >= 0; i--)
            carried[i] = fmaxf(carried[i], carried[i + 1] - (float)PRICE);
    }
    for (int64_t bin = motion->bins - 1; bin >= 0; bin--) {
        const float *scores = registration->scores + bin * shifts;
        const float *now = motion->shifts + bin * motion->depths + depth;
        const bool last = bin == motion->bins - 1;
        const float next =
            last ? (float)reach : (float)registration->path[bin + 1] + now[motion->depths] - *now;
        const float price = last ? 1e-3F : (float)PRICE * 1.001F;
        int best = 0;
        for (int i = 1; i < shifts; i++)
            if (scores[i] - price * fabsf((float)i - next) >
                scores[best] - price * fabsf((float)best - next))
                best = i;
        registration->path[bin] = best;
    }
}

static void improve(const struct registration *registration, int depth, int reach)
{
    const struct motion *motion = registration->motion;
    score_shifts(registration, depth, reach);
    find_path(registration, (int)larger(depth, 0), reach);
    for (int64_t bin = 0; bin < motion->bins; bin++)
        for (int other = 0; other < motion->depths; other++)
            if (depth < 0 || other == depth)
                motion->shifts[bin * motion->depths + other] +=
                    (float)(registration->path[bin] - reach);
}

/* The tissue is at rest where it is on average. */
static void centre(const struct motion *motion)
{
    for (int depth = 0; depth < motion->depths; depth++) {
        double sum = 0;
        for (int64_t bin = 0; bin < motion->bins; bin++)
            sum += motion->shifts[bin * motion->depths + depth];
        for (int64_t bin = 0; bin < motion->bins; bin++)
            motion->shifts[bin * motion->depths + depth] -= (float)(sum / motion->bins);
    }
}

static bool motion_helps(const struct registration *registration, const float *still)
{
    double count = 0, sum = 0, squares = 0;
    for (int64_t i = 0; i < registration->spikes->count; i += HELD_OUT) {
        const struct located_spike *spike = &registration->spikes->spikes[i];
        const double gain =
            registration
                ->density[cell_of(registration, spike, shift_of(registration->motion, spike))] -
            still[cell_of(registration, spike, 0)];
        count++;
        sum += gain;
        squares += gain * gain;
    }
    return sum > LEAST_GAIN * count && sum > LEAST_SIGNIFICANCE * sqrt(squares);
}

bool registration_estimate(const struct located_spikes *spikes, const struct motion *motion,
                           bool *helps, sieve_error *error)
{
    AUTO(registration) registration = {spikes, motion, .holds_out = true};
    TRY(registration_open(&registration, error));
    float *still = TAKE(&registration.pool, float, (int64_t)LEVELS *registration.cells);
    TRY(pool_check(&registration.pool, error));
    learn_density(&registration, 0, spikes->count);
    memcpy(still, registration.density, sizeof(float) * LEVELS * registration.cells);

    const int64_t first =
        smaller((int64_t)(FIRST_SPIKES * (motion->highest - motion->lowest + 100)), spikes->count);
    learn_density(&registration, (spikes->count - first) / 2, (spikes->count + first) / 2);
    for (int round = 0; round < RIGID_ROUNDS + (motion->depths > 1 ? LOCAL_ROUNDS : 0); round++) {
        if (round < RIGID_ROUNDS)
            improve(&registration, -1, RIGID_REACH);
        for (int depth = 0; round >= RIGID_ROUNDS && depth < motion->depths; depth++)
            improve(&registration, depth, LOCAL_REACH);
        centre(motion);
        learn_density(&registration, 0, spikes->count);
    }
    *helps = motion_helps(&registration, still);
    return true;
}

bool registration_offset(const struct located_spikes *spikes, const struct located_spikes *neurons,
const struct motion *motion, float *offset, sieve_error *error)
{
    AUTO(registration) registration = {.spikes = spikes, .motion = motion};
    TRY(registration_open(&registration, error));
    for (int64_t i = 0; i < neurons->count; i++)
        registration.counts[cell_of(&registration, &neurons->spikes[i], 0)]++;
    make_density(&registration, 2 * BLUR);
    score_shifts(&registration, -1, RIGID_REACH);
    double totals[2 * RIGID_REACH + 1] = {0};
    for (int64_t i = 0; i < (int64_t)motion->bins * LENGTH(totals); i++)
        totals[i % LENGTH(totals)] += registration.scores[i];
    int best = RIGID_REACH;
    for (int i = 0; i < LENGTH(totals); i++)
        best = totals[i] > totals[best] ? i : best;
    *offset = (float)(best - RIGID_REACH);
    return true;
}
