#include "pipeline/online/online_em.h"

#include "base/algebra.h"

#include <math.h>

/* In a component's own spikes, but for the weights, whose memory is in all spikes. */
static const double MEAN_MEMORY = 40, SHAPE_MEMORY = 1000, WEIGHT_MEMORY = 4000;
enum { STEPS_A_SLOW_STEP = 16 };

/* A neuron that has long been silent keeps this weight, so that it is known when it fires again. */
static const double LEAST_WEIGHT = 1e-4;

/* Each spike brings this much of the first pooled covariance, so that no shape can collapse. */
static const double SHRINKAGE = 0.05;

static const float LEAST_RESPONSIBILITY = 0.02F;

/* A spike moves a mean only if its squared distance is within this many deviations of the usual.
 * Else a new neuron would drag the nearest component over to itself, and take its number. */
static const double GATE = 3.5;

struct follower follower_take(struct pool *pool, struct mixture *mixture)
{
    const struct follower follower = {.mixture = mixture,
                                      .sums = mixture_sums_take(pool, mixture),
                                      .pooled = TAKE(pool, double, mixture_matrix_size(mixture)),
                                      .row = TAKE(pool, double, mixture->dimensions),
                                      .offset = TAKE(pool, double, mixture->dimensions)};
    if (follower.pooled)
        mixture_pooled(mixture, follower.pooled);
    return follower;
}

static void observe(struct follower *follower, int component, double responsibility,
                    double distance)
{
    const struct mixture *mixture = follower->mixture;
    const struct mixture_sums *sums = &follower->sums;
    const int dimensions = mixture->dimensions;
    const double freedom = mixture->freedom;
    const double weight =
        responsibility * (freedom > 0 ? (freedom + dimensions) / (freedom + distance) : 1);
    copy(follower->offset, follower->row, dimensions);
    add_scaled(follower->offset, -1, mixture_mean(mixture, component), dimensions);

    sums->masses[component] += responsibility;
    if (mixture->covariance == COVARIANCE_FULL)
        add_outer(sums->scatters + component * mixture_matrix_size(mixture), weight,
                  follower->offset, follower->offset, dimensions);
    if (distance < dimensions + GATE * sqrt(2.0 * dimensions)) {
        sums->weights[component] += weight;
        add_scaled(sums->deviations + (size_t)component * dimensions, weight, follower->offset,
                   dimensions);
    }
}

void follower_observe(struct follower *follower, const struct matrix *features,
                      const struct block_scores *scores, const int32_t *labels)
{
    for (int i = 0; i < features->rows; i++) {
        matrix_get_row(features, i, follower->row);
        for (int component = 0; labels[i] > 0 && component < follower->mixture->count;
             component++) {
            const size_t place = (size_t)component * BLOCK_ROWS + i;
            if (scores->responsibilities[place] > LEAST_RESPONSIBILITY)
                observe(follower, component, scores->responsibilities[place],
                        scores->distances[place]);
        }
    }
}

static void step_shape(const struct follower *follower, int component)
{
    const int64_t size = mixture_matrix_size(follower->mixture);
    const double mass = follower->sums.masses[component];
    double *covariance = mixture_covariance(follower->mixture, component);
    double *scatter = follower->sums.scatters + component * size;
    add_scaled(scatter, SHAPE_MEMORY, covariance, size);
    add_scaled(scatter, SHRINKAGE * mass, follower->pooled, size);
    clear(covariance, size);
    add_scaled(covariance, 1 / (SHAPE_MEMORY + (1 + SHRINKAGE) * mass), scatter, size);
    clear(scatter, size);
}

static void step_slowly(const struct follower *follower)
{
    struct mixture *mixture = follower->mixture;
    const double total = WEIGHT_MEMORY + STEPS_A_SLOW_STEP * FOLLOW_STEP;
    for (int component = 0; component < mixture->count; component++) {
        const double mass =
            WEIGHT_MEMORY * mixture->weights[component] + follower->sums.masses[component];
        mixture->weights[component] = fmax(mass / total, LEAST_WEIGHT);
        if (mixture->covariance == COVARIANCE_FULL)
            step_shape(follower, component);
    }
    clear(follower->sums.masses, mixture->count);
    mixture_factorise(mixture);
}

void follower_step(struct follower *follower)
{
    const struct mixture *mixture = follower->mixture;
    const struct mixture_sums *sums = &follower->sums;
    const int dimensions = mixture->dimensions;
    for (int component = 0; component < mixture->count; component++)
        add_scaled(mixture_mean(mixture, component), 1 / (MEAN_MEMORY + sums->weights[component]),
                   sums->deviations + (size_t)component * dimensions, dimensions);
    clear(sums->weights, mixture->count);
    clear(sums->deviations, (int64_t)mixture->count * dimensions);
    follower->steps = (follower->steps + 1) % STEPS_A_SLOW_STEP;
    if (follower->steps == 0)
        step_slowly(follower);
}
