#include "stages/motion/registration.h"

#include "base/select.h"
#include "types/matrix.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In micrometres. The density has a cell for each, and shifts are tried in steps of one. */
enum { RIGID_REACH = 100, TILT_REACH = 30, LOCAL_REACH = 10, BORDER = 4 * RIGID_REACH };
static const double DEPTH_SPACING = 350;
enum { BLUR = 5, BLUR_REACH = 3 * BLUR }; /* hides the depths' bias towards the contacts */

/* Sizes are binned into this many levels, each this ratio above the last. */
enum { LEVELS = 16 };
static const double LEVEL_RATIO = 1.2;

/* Shapes are binned into this many steps about 0. A step is about one neuron's scatter. */
enum { SHAPES = 7 };
static const double SHAPE_STEP = 0.2;

/* This share of the spikes is taken to lie anywhere. */
static const double BACKGROUND_SHARE = 0.2;

/* The log-likelihood that a micrometre of change from one bin to the next must gain. */
static const double PRICE = 1.5;

/* A rigid shift is judged at its best tilt. Tilts are tried in these steps, on this many bands of
 * the probe, with this penalty for each micrometre. */
enum { TILT_STEP = 3, BANDS = 16 };
static const float TILT_PRICE = 0.3F;

/* The first density is made of this many spikes a micrometre, and each later one of this many times
 * as many as the last. */
static const double FIRST_SPIKES = 2, GROWTH = 1.5;

enum { LAST_ROUNDS = 3, HELD_OUT = 5 };

/* A motion helps if held-out spikes gain this much log-likelihood each, and this many standard
 * errors. */
static const double LEAST_GAIN = 0.02, LEAST_SIGNIFICANCE = 4;

struct registration {
    const struct located_spikes *spikes;
    const struct motion *motion;
    bool holds_out;
    int threads;
    int64_t bins;    /* that take part so far */
    int64_t *starts; /* of each bin's spikes */
    int32_t *places; /* each spike's cell */
    int shapes, cells;
    float *counts, *density; /* shapes x LEVELS x cells; the density's logarithm */
    float *scores;           /* bins x shifts */
    int *path;
    float *shares;  /* each depth's share in the shift that is sought */
    float *present; /* that shift as it is now, in each bin */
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

static int64_t bin_of(const struct motion *motion, const struct located_spike *spike)
{
    return smaller((int64_t)(spike->seconds / MOTION_BIN_SECONDS), motion->bins - 1);
}

static int64_t density_size(const struct registration *registration)
{
    return (int64_t)registration->shapes * LEVELS * registration->cells;
}

static bool registration_open(struct registration *registration, sieve_error *error)
{
    const struct motion *motion = registration->motion;
    struct pool *pool = &registration->pool;
    registration->cells = (int)(motion->highest - motion->lowest) + 2 * BORDER;
    registration->counts = TAKE(pool, float, density_size(registration));
    registration->density = TAKE(pool, float, density_size(registration));
    registration->scores = TAKE(pool, float, motion->bins *(2L * RIGID_REACH + 1));
    registration->path = TAKE(pool, int, motion->bins);
    registration->shares = TAKE(pool, float, motion->depths + 1);
    registration->present = TAKE(pool, float, motion->bins);
    registration->starts = TAKE(pool, int64_t, motion->bins + 1);
    registration->places = TAKE(pool, int32_t, registration->spikes->count);
    registration->bins = motion->bins;
    TRY(pool_check(pool, error));
    for (int64_t i = 0; i < registration->spikes->count; i++)
        registration->starts[bin_of(motion, &registration->spikes->spikes[i]) + 1]++;
    for (int64_t bin = 0; bin < motion->bins; bin++)
        registration->starts[bin + 1] += registration->starts[bin];
    return true;
}

static float shift_of(const struct motion *motion, const struct located_spike *spike)
{
    const double middle = ((double)bin_of(motion, spike) + 0.5) * MOTION_BIN_SECONDS;
    return motion_shift(motion, middle, spike->depth);
}

static int64_t clamped_bin(float place, int count)
{
    return place > 0 ? (place < (float)count ? (int64_t)place : count - 1) : 0;
}

/* A spike's cell at a shift. Every shift that is tried from there stays within its row. */
static int64_t cell_of(const struct registration *registration, const struct located_spike *spike,
                       float shift)
{
    const float level =
        logf(spike->size / (float)REGISTRATION_LEAST_SIZE) / logf((float)LEVEL_RATIO);
    const int64_t depth = lrintf(spike->depth - shift - registration->motion->lowest) + BORDER;
    const float step = spike->shape / (float)SHAPE_STEP + (float)registration->shapes / 2;
    const int64_t row =
        clamped_bin(step, registration->shapes) * LEVELS + clamped_bin(level, LEVELS);
    return row * registration->cells +
           larger(smaller(depth, registration->cells - 1 - RIGID_REACH), RIGID_REACH);
}

static bool is_held_out(const struct registration *registration, int64_t index)
{
    return registration->holds_out && index % HELD_OUT == 0;
}

/* Blurs one row's counts over depth and a little over size, and takes the logarithm. Most cells
 * are empty, and only the others are spread. */
static void make_density_row(const struct registration *registration, int64_t row,
                             const float *weights)
{
    const int64_t cells = registration->cells, level = row % LEVELS;
    const float *counts = registration->counts + row * cells;
    const float *below = level > 0 ? counts - cells : counts;
    const float *above = level < LEVELS - 1 ? counts + cells : counts;
    float *density = registration->density + row * cells;
    memset(density, 0, sizeof(float) * cells);
    for (int64_t cell = BLUR_REACH; cell < cells - BLUR_REACH; cell++) {
        const float count = below[cell] + 2 * counts[cell] + above[cell];
        for (int i = 0; count > 0 && i <= 2 * BLUR_REACH; i++)
            density[cell - BLUR_REACH + i] += count * weights[i];
    }
    double total = 1;
    for (int64_t cell = 0; cell < cells; cell++)
        total += density[cell];
    const float background = (float)BACKGROUND_SHARE / (float)(cells - 2L * BORDER + 100);
    const float share = (float)(1 / total), empty = logf(background);
    for (int64_t cell = 0; cell < cells; cell++)
        density[cell] = density[cell] > 0 ? logf(share * density[cell] + background) : empty;
}

static void make_density(const struct registration *registration)
{
    float weights[2 * BLUR_REACH + 1];
    for (int i = 0; i < LENGTH(weights); i++)
        weights[i] = (float)exp(-0.5 * pow((double)(i - BLUR_REACH) / BLUR, 2));
#pragma omp parallel for schedule(dynamic) num_threads(registration->threads)
    for (int row = 0; row < registration->shapes * LEVELS; row++)
        make_density_row(registration, row, weights);
}

static void learn_density(const struct registration *registration)
{
    const struct located_spike *spikes = registration->spikes->spikes;
    const int64_t count = registration->starts[registration->bins];
#pragma omp parallel for num_threads(registration->threads)
    for (int64_t i = 0; i < count; i++)
        registration->places[i] =
            (int32_t)cell_of(registration, &spikes[i], shift_of(registration->motion, &spikes[i]));
    memset(registration->counts, 0, sizeof(float) * density_size(registration));
    for (int64_t i = 0; i < count; i++)
        if (!is_held_out(registration, i))
            registration->counts[registration->places[i]]++;
    make_density(registration);
}

/* Fills a bin's scores from the bands' own, each at the best tilt. */
static void score_best_tilts(float bands[BANDS][2 * RIGID_REACH + 1], int tilt_reach, float *scores)
{
    enum { SHIFTS = 2 * RIGID_REACH + 1 };
    for (int i = 0; i < SHIFTS; i++)
        scores[i] = -INFINITY;
    for (int tilt = -tilt_reach; tilt <= tilt_reach; tilt += TILT_STEP) {
        const int edge = abs(tilt);
        float sums[SHIFTS] = {0};
        for (int band = 0; band < BANDS; band++) {
            const int offset = tilt * (2 * band + 1 - BANDS) / BANDS;
            for (int i = edge; i < SHIFTS - edge; i++)
                sums[i] += bands[band][i + offset];
        }
        for (int i = edge; i < SHIFTS - edge; i++) {
            const float score = sums[i] - TILT_PRICE * (float)edge;
            scores[i] = score > scores[i] ? score : scores[i];
        }
    }
}

/* The log-likelihood of each bin under each further shift of the whole probe. */
static void score_rigid_shifts(const struct registration *registration, int tilt_reach)
{
    const struct motion *motion = registration->motion;
    const struct located_spike *spikes = registration->spikes->spikes;
    const float span = fmaxf(motion->highest - motion->lowest, 1);
#pragma omp parallel for schedule(dynamic, 8) num_threads(registration->threads)
    for (int64_t bin = 0; bin < registration->bins; bin++) {
        float bands[BANDS][2 * RIGID_REACH + 1] = {0};
        for (int64_t i = registration->starts[bin]; i < registration->starts[bin + 1]; i++) {
            if (is_held_out(registration, i))
                continue;
            const float *density = registration->density +
                                   cell_of(registration, &spikes[i], shift_of(motion, &spikes[i]));
            const int64_t band = (int64_t)(BANDS * (spikes[i].depth - motion->lowest) / span);
            float *scores = bands[larger(smaller(band, BANDS - 1), 0)] + RIGID_REACH;
            for (int step = -RIGID_REACH; step <= RIGID_REACH; step++)
                scores[step] += density[-step];
        }
        score_best_tilts(bands, tilt_reach, registration->scores + bin * LENGTH(bands[0]));
    }
}

/* The same for one bin, where each depth moves by its own share of the shift. */
static void score_shared_shifts(const struct registration *registration, int64_t bin, int reach)
{
    const struct motion *motion = registration->motion;
    float *scores = registration->scores + bin * (2L * reach + 1) + reach;
    memset(scores - reach, 0, sizeof(float) * (2L * reach + 1));
    for (int64_t i = registration->starts[bin]; i < registration->starts[bin + 1]; i++) {
        const struct located_spike *spike = &registration->spikes->spikes[i];
        const float depth = motion_place(motion, spike->depth);
        const float *shares = registration->shares + (int)depth;
        const float share = shares[0] + (depth - (float)(int)depth) * (shares[1] - shares[0]);
        if (share == 0 || is_held_out(registration, i))
            continue;
        const float *density =
            registration->density + cell_of(registration, spike, shift_of(motion, spike));
        for (int step = -reach; step <= reach; step++) {
            const float place = (float)reach - share * (float)step;
            const float *below = density + (int)place - reach;
            scores[step] += below[0] + (place - (float)(int)place) * (below[1] - below[0]);
        }
    }
}

/* Unlike fmaxf, this is one instruction. */
static float greater(float a, float b)
{
    return a > b ? a : b;
}

/* Viterbi's algorithm. Each bin's scores become those of the best paths that end there. */
static void find_path(const struct registration *registration, int reach)
{
    const int64_t shifts = 2L * reach + 1;
    const float *present = registration->present;
    float carried[2 * RIGID_REACH + 1] = {0};
    for (int64_t bin = 0; bin < registration->bins; bin++) {
        float *scores = registration->scores + bin * shifts, best = -INFINITY;
        const int64_t moved = bin > 0 ? lrintf(present[bin] - present[bin - 1]) : 0;
        for (int64_t i = 0; i < shifts; i++) {
            const int64_t from = larger(smaller(i + moved, shifts - 1), 0);
            scores[i] += carried[from] - (float)PRICE * fabsf((float)(i + moved - from));
            best = greater(scores[i], best);
        }
        float reached = -INFINITY;
        for (int64_t i = 0; i < shifts; i++)
            carried[i] = reached = greater(scores[i] - best, reached - (float)PRICE);
        for (int64_t i = shifts - 2; i >= 0; i--)
            carried[i] = reached = greater(carried[i], reached - (float)PRICE);
    }
    for (int64_t bin = registration->bins - 1; bin >= 0; bin--) {
        const float *scores = registration->scores + bin * shifts;
        const bool last = bin == registration->bins - 1;
        const float next =
            last ? (float)reach
                 : (float)registration->path[bin + 1] + present[bin + 1] - present[bin];
        const float price = last ? 1e-3F : (float)PRICE * 1.001F;
        int best = 0;
        float highest = -INFINITY;
        for (int i = 0; i < shifts; i++) {
            const float score = scores[i] - price * fabsf((float)i - next);
            best = score > highest ? i : best;
            highest = greater(score, highest);
        }
        registration->path[bin] = best;
    }
}

/* Adds the likeliest path through the scores to the motion, by the depths' shares. */
static void follow_scores(const struct registration *registration, int reach)
{
    const struct motion *motion = registration->motion;
    const float *shares = registration->shares;
    for (int64_t bin = 0; bin < registration->bins; bin++) {
        float product = 0, squares = 0;
        for (int depth = 0; depth < motion->depths; depth++) {
            product += shares[depth] * motion->shifts[bin * motion->depths + depth];
            squares += shares[depth] * shares[depth];
        }
        registration->present[bin] = product / squares;
    }
    find_path(registration, reach);
    for (int64_t bin = 0; bin < registration->bins; bin++)
        for (int depth = 0; depth < motion->depths; depth++)
            motion->shifts[bin * motion->depths + depth] +=
                shares[depth] * (float)(registration->path[bin] - reach);
}

/* Shifts the whole probe, then tilts it, and then shifts each depth. */
static void improve(const struct registration *registration)
{
    const int depths = registration->motion->depths;
    float *shares = registration->shares;
    for (int depth = 0; depth < depths; depth++)
        shares[depth] = 1;
    score_rigid_shifts(registration, depths > 1 ? TILT_REACH : 0);
    follow_scores(registration, RIGID_REACH);
    for (int chosen = -1; depths > 1 && chosen < depths; chosen++) {
        const int reach = chosen < 0 ? TILT_REACH : LOCAL_REACH;
        for (int depth = 0; depth < depths; depth++)
            shares[depth] =
                chosen < 0 ? 2 * (float)depth / (float)(depths - 1) - 1 : (float)(depth == chosen);
#pragma omp parallel for schedule(dynamic, 8) num_threads(registration->threads)
        for (int64_t bin = 0; bin < registration->bins; bin++)
            score_shared_shifts(registration, bin, reach);
        follow_scores(registration, reach);
    }
}

/* Adds later bins until they hold about `count` spikes in all. They start at the last bin's
 * shift. */
static void admit(struct registration *registration, double count)
{
    const struct motion *motion = registration->motion;
    int64_t bins = registration->bins + 1;
    while (bins < motion->bins && (double)registration->starts[bins] <= count)
        bins++;
    for (int64_t i = larger(registration->bins, 1) * motion->depths; i < bins * motion->depths; i++)
        motion->shifts[i] = motion->shifts[i - motion->depths];
    registration->bins = bins;
}

/* The tissue is at rest at its median shift, since the mean may be a shift that never occurs. */
static void centre(const struct registration *registration)
{
    const struct motion *motion = registration->motion;
    for (int depth = 0; depth < motion->depths; depth++) {
        for (int64_t bin = 0; bin < motion->bins; bin++)
            registration->present[bin] = motion->shifts[bin * motion->depths + depth];
        const float median = select_rank(registration->present, motion->bins, motion->bins / 2);
        for (int64_t bin = 0; bin < motion->bins; bin++)
            motion->shifts[bin * motion->depths + depth] -= median;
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
                           int threads, bool *helps, sieve_error *error)
{
    AUTO(registration) registration = {spikes, motion, .shapes = SHAPES, .holds_out = true,
                                       .threads = threads};
    TRY(registration_open(&registration, error));
    float *still = TAKE(&registration.pool, float, density_size(&registration));
    TRY(pool_check(&registration.pool, error));
    learn_density(&registration);
    memcpy(still, registration.density, sizeof(float) * density_size(&registration));

    registration.bins = 0;
    admit(&registration, FIRST_SPIKES * (motion->highest - motion->lowest + 100));
    while (registration.bins < motion->bins) {
        learn_density(&registration);
        admit(&registration, GROWTH * (double)registration.starts[registration.bins]);
        improve(&registration);
    }
    for (int round = 0; round < LAST_ROUNDS; round++) {
        learn_density(&registration);
        improve(&registration);
    }
    centre(&registration);
    learn_density(&registration);
    *helps = motion_helps(&registration, still);
    return true;
}

bool registration_offset(const struct located_spikes *spikes, const struct located_spikes *neurons,
                         const struct motion *motion, float *offset, sieve_error *error)
{
    AUTO(registration) registration = {
        .spikes = spikes, .motion = motion, .shapes = 1, .threads = 1};
    TRY(registration_open(&registration, error));
    for (int64_t i = 0; i < neurons->count; i++)
        registration.counts[cell_of(&registration, &neurons->spikes[i], 0)]++;
    make_density(&registration);
    score_rigid_shifts(&registration, 0);
    double totals[2 * RIGID_REACH + 1] = {0};
    for (int64_t i = 0; i < (int64_t)motion->bins * LENGTH(totals); i++)
        totals[i % LENGTH(totals)] += registration.scores[i];
    int best = RIGID_REACH;
    for (int i = 0; i < LENGTH(totals); i++)
        best = totals[i] > totals[best] ? i : best;
    *offset = (float)(best - RIGID_REACH);
    return true;
}
