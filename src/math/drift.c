#include "math/drift.h"

#include "base/algebra.h"
#include "base/parallel.h"
#include "base/wide_vectors.h"

#include <math.h>

/* The candidates for q, and what any but the first must gain in twice the log-likelihood. */
static const double STEP_VARIANCES[] = {0, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1};
static const double PRICE_OF_DRIFT = 10;

/* Keeps an empty epoch's mean finite. */
static const double TRACE_OF_WEIGHT = 1e-6;

/* One component's rows, summarised as their mean in each epoch. */
struct track {
    int epochs, dimensions;
    double weights[MOST_EPOCHS];             /* the precision of each mean: the sum of r u */
    double precisions[MOST_EPOCHS];          /* of each estimate, once filtered */
    double *observed, *whitened, *estimates; /* epochs x d */
};

/* Kalman's filter, with one gain for all dimensions. Returns minus twice the log-likelihood of the
 * observations, if they are whitened. */
static double filter(struct track *track, const double *observed, double step_variance)
{
    const int dimensions = track->dimensions;
    double deviance = 0;
    copy(track->estimates, observed, dimensions);
    track->precisions[0] = track->weights[0];
    for (int epoch = 1; epoch < track->epochs; epoch++) {
        const double predicted = 1 / track->precisions[epoch - 1] + step_variance;
        const double variance = predicted + 1 / track->weights[epoch];
        const double gain = predicted / variance;
        double *estimate = track->estimates + (size_t)epoch * dimensions, surprise = 0;
        for (int j = 0; j < dimensions; j++) {
            const double innovation = observed[epoch * dimensions + j] - estimate[j - dimensions];
            estimate[j] = estimate[j - dimensions] + gain * innovation;
            surprise += innovation * innovation;
        }
        deviance += surprise / variance + dimensions * log(variance);
        track->precisions[epoch] = 1 / predicted + track->weights[epoch];
    }
    return deviance;
}

/* Leaves the smoothed path in the estimates, by Rauch, Tung and Striebel's backward pass. */
static void smooth(struct track *track, const double *factor)
{
    const int dimensions = track->dimensions;
    for (size_t start = 0; start < (size_t)track->epochs * dimensions; start += dimensions)
        multiply(factor, dimensions, dimensions, track->observed + start, track->whitened + start);
    double step_variance = 0, least = filter(track, track->whitened, 0) - PRICE_OF_DRIFT;
    for (int i = 1; i < LENGTH(STEP_VARIANCES); i++) {
        const double deviance = filter(track, track->whitened, STEP_VARIANCES[i]);
        if (deviance < least) {
            least = deviance;
            step_variance = STEP_VARIANCES[i];
        }
    }
    filter(track, track->observed, step_variance);
    for (int epoch = track->epochs - 2; epoch >= 0; epoch--) {
        const double gain = 1 / (1 + step_variance * track->precisions[epoch]);
        double *estimate = track->estimates + (size_t)epoch * dimensions;
        for (int j = 0; j < dimensions; j++)
            estimate[j] += gain * (estimate[j + dimensions] - estimate[j]);
    }
}

/* scatter += weight (a - b)(a - b)' */
WIDE_VECTORS static void add_spread(double *scatter, double weight, const double *a,
                                    const double *b, double *scratch, int dimensions)
{
    for (int j = 0; j < dimensions; j++)
        scratch[j] = a[j] - b[j];
    add_outer(scatter, weight, scratch, scratch, dimensions);
}

/* Moves a path, and takes the scatter about the new one. With o the observed mean of an epoch and
 * w its weight, the scatter about a point p exceeds that about o by w (o - p)(o - p)'. */
static void move_path(struct track *track, int component, struct mixture *mixture,
                      const struct mixture_sums *sums)
{
    const int dimensions = track->dimensions;
    double *scatter = sums->scatters + component * mixture_matrix_size(mixture);
    double *mean = mixture_mean(mixture, component), *offset = track->whitened, total = 0;
    smooth(track, mixture_factor(mixture, component));
    clear(mean, dimensions);
    for (int epoch = 0; epoch < track->epochs; epoch++) {
        const double *observed = track->observed + (size_t)epoch * dimensions;
        const double weight = track->weights[epoch];
        double *point = mixture_path(mixture, component, epoch);
        add_spread(scatter, -weight, observed, point, offset, dimensions);
        copy(point, track->estimates + (size_t)epoch * dimensions, dimensions);
        add_spread(scatter, weight, observed, point, offset, dimensions);
        add_scaled(mean, weight, point, dimensions);
        total += weight;
    }
    scale(mean, 1 / total, dimensions);
}

/* Adds a component's sums in some epochs to its total, and notes where its rows lay in each. */
WIDE_VECTORS static void observe(const struct em_job *jobs, const int *epochs, int count,
                                 int component, struct mixture *mixture,
                                 const struct mixture_sums *total, struct track *track)
{
    const int64_t dimensions = mixture->dimensions, size = mixture_matrix_size(mixture);
    for (int i = 0; i < count; i++) {
        const int epoch = epochs[i];
        const struct mixture_sums *sums = &jobs[i].sums;
        const double weight = sums->weights[component] + TRACE_OF_WEIGHT;
        double *point = track->observed + epoch * dimensions;
        total->masses[component] += sums->masses[component];
        add_scaled(total->scatters + component * size, 1, sums->scatters + component * size, size);
        track->weights[epoch] = mixture_presence(mixture, component)[epoch] = weight;
        copy(point, mixture_path(mixture, component, epoch), dimensions);
        add_scaled(point, 1 / weight, sums->deviations + component * dimensions, dimensions);
    }
}

/* Fewer components than this are not worth waking the threads for. */
enum { FEWEST_SHARED_COMPONENTS = 12 };

static int threads_for(const struct device_array *points, const struct mixture *mixture)
{
    return mixture->count < FEWEST_SHARED_COMPONENTS ? 1 : points->device->threads;
}

/* The epochs share a pass, or as many of them as keep their scatters within this many values. */
enum { MOST_SCATTER_VALUES = 1 << 22 };

static bool observe_epochs(const struct device_array *points, const int64_t *starts,
                           struct mixture *mixture, struct mixture_sums *total,
                           struct track *tracks, sieve_error *error)
{
    const int64_t size = (int64_t)mixture->count * mixture->dimensions;
    const int most =
        (int)smaller(MOST_SCATTER_VALUES / (size * mixture->dimensions) + 1, mixture->epochs);
    AUTO(pool) pool = {0};
    double *means = TAKE(&pool, double, most *size);
    const struct em_job nothing = {.sums = mixture_sums_take(&pool, mixture)};
    struct em_job jobs[MOST_EPOCHS];
    for (int i = 0; i < most; i++)
        jobs[i] = (struct em_job){points, .sums = mixture_sums_take(&pool, mixture)};
    TRY(pool_check(&pool, error));

    int epochs[MOST_EPOCHS], filled = 0; /* those that have rows */
    for (int epoch = 0; epoch < mixture->epochs; epoch++)
        if (starts[epoch + 1] > starts[epoch])
            epochs[filled++] = epoch;
        else
            for (int component = 0; component < mixture->count; component++)
                observe(&nothing, &epoch, 1, component, mixture, total, &tracks[component]);
    for (int first = 0; first < filled; first += most) {
        const int count = (int)smaller(most, filled - first);
        for (int i = 0; i < count; i++) {
            const int epoch = epochs[first + i];
            jobs[i].span = (struct span){starts[epoch], starts[epoch + 1] - starts[epoch]};
            jobs[i].terms = mixture_terms_at(mixture, epoch, means + i * size);
        }
        TRY(points->device->cluster->em_pass(jobs, count, error));
        for (int i = 0; i < count; i++)
            total->log_likelihood += jobs[i].sums.log_likelihood;
        PARALLEL_LOOP(
            points->device->threads, component, mixture->count,
            observe(jobs, epochs + first, count, component, mixture, total, &tracks[component]));
    }
    return true;
}

bool drift_iterate(const struct device_array *points, const int64_t *starts, struct prior prior,
                   struct mixture *mixture, double *objective, sieve_error *error)
{
    const int64_t path_size = (int64_t)mixture->epochs * mixture->dimensions;
    AUTO(pool) pool = {0};
    struct mixture_sums total = mixture_sums_take(&pool, mixture);
    struct track *tracks = TAKE(&pool, struct track, mixture->count);
    for (int component = 0; tracks && component < mixture->count; component++)
        tracks[component] = (struct track){.epochs = mixture->epochs,
                                           .dimensions = mixture->dimensions,
                                           .observed = TAKE(&pool, double, path_size),
                                           .whitened = TAKE(&pool, double, path_size),
                                           .estimates = TAKE(&pool, double, path_size)};
    TRY(pool_check(&pool, error) && observe_epochs(points, starts, mixture, &total, tracks, error));
    PARALLEL_LOOP(threads_for(points, mixture), component, mixture->count,
                  move_path(&tracks[component], component, mixture, &total));
    *objective = total.log_likelihood / (double)points->rows;
    em_maximise(mixture, &total, prior); /* with no deviations, it leaves the means alone */
    return true;
}

/* While a path is followed, its last mean counts as this many rows, so a few rows cannot move
 * it. */
static const double INERTIA = 20;
enum { STEPS_AN_EPOCH = 2 };

/* An epoch's rows are too few for a device to share out by itself, so they make two jobs. */
static bool follow_step(struct em_job halves[2], struct span rows, int epoch,
                        struct mixture *mixture, double *means, sieve_error *error)
{
    const int dimensions = mixture->dimensions;
    halves[0].span = (struct span){rows.first, rows.count / 2};
    halves[1].span = (struct span){rows.first + rows.count / 2, rows.count - rows.count / 2};
    halves[0].terms = halves[1].terms = mixture_terms_at(mixture, epoch, means);
    TRY(halves->points->device->cluster->em_pass(halves, 2, error));
    for (int component = 0; component < mixture->count; component++) {
        const double weight = halves[0].sums.weights[component] + halves[1].sums.weights[component];
        for (int half = 0; half < 2; half++)
            add_scaled(mixture_path(mixture, component, epoch), 1 / (weight + INERTIA),
                       halves[half].sums.deviations + (size_t)component * dimensions, dimensions);
    }
    return true;
}

bool drift_follow(const struct device_array *points, const int64_t *starts, bool backwards,
                  struct mixture *mixture, sieve_error *error)
{
    AUTO(pool) pool = {0};
    double *means = TAKE(&pool, double, ((int64_t)mixture->count * mixture->dimensions));
    struct em_job halves[] = {{points, .sums = mixture_sums_take(&pool, mixture)},
                              {points, .sums = mixture_sums_take(&pool, mixture)}};
    TRY(pool_check(&pool, error));
    for (int done = 1; done < mixture->epochs; done++) {
        const int epoch = backwards ? mixture->epochs - 1 - done : done;
        for (int component = 0; component < mixture->count; component++)
            copy(mixture_path(mixture, component, epoch),
                 mixture_path(mixture, component, backwards ? epoch + 1 : epoch - 1),
                 mixture->dimensions);
        const struct span rows = {starts[epoch], starts[epoch + 1] - starts[epoch]};
        for (int step = 0; rows.count > 0 && step < STEPS_AN_EPOCH; step++)
            TRY(follow_step(halves, rows, epoch, mixture, means, error));
    }
    return true;
}

/* Adds a multiple of a path's offset from its mean. */
static void add_offset(const struct mixture *mixture, int component, int epoch, double factor,
                       double *sum)
{
    add_scaled(sum, factor, mixture_path(mixture, component, epoch), mixture->dimensions);
    add_scaled(sum, -factor, mixture_mean(mixture, component), mixture->dimensions);
}

double drift_relative_reach(const struct mixture *mixture, int component, int other,
                            double *scratch)
{
    const int dimensions = mixture->dimensions;
    double *offset = scratch, *whitened = scratch + dimensions, farthest = 0;
    for (int epoch = 0; epoch < mixture->epochs; epoch++) {
        clear(offset, dimensions);
        add_offset(mixture, component, epoch, 1, offset);
        if (other >= 0)
            add_offset(mixture, other, epoch, -1, offset);
        multiply(mixture_factor(mixture, component), dimensions, dimensions, offset, whitened);
        farthest = fmax(farthest, dot(whitened, whitened, dimensions));
    }
    return sqrt(farthest);
}

double drift_reach(const struct mixture *mixture, int component, double *scratch)
{
    return drift_relative_reach(mixture, component, -1, scratch);
}
