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

double online_em_gate(int dimensions)
{
    return dimensions + GATE * sqrt(2.0 * dimensions);
}

double online_em_scatter(int dimensions)
{
    return sqrt(dimensions / MEAN_MEMORY);
}

struct online_em online_em_take(struct pool *pool, struct mixture *mixture)
{
    const struct online_em online_em = {.mixture = mixture,
                                        .sums = mixture_sums_take(pool, mixture),
                                        .pooled = TAKE(pool, double, mixture_matrix_size(mixture)),
                                        .row = TAKE(pool, double, mixture->dimensions),
                                        .offset = TAKE(pool, double, mixture->dimensions)};
    if (online_em.pooled)
        mixture_pooled(mixture, online_em.pooled);
    return online_em;
}

static void observe(struct online_em *online_em, int component, double responsibility,
                    double distance)
{
    const struct mixture *mixture = online_em->mixture;
    const struct mixture_sums *sums = &online_em->sums;
    const int dimensions = mixture->dimensions;
    const double freedom = mixture->freedom;
    const double weight =
        responsibility * (freedom > 0 ? (freedom + dimensions) / (freedom + distance) : 1);
    copy(online_em->offset, online_em->row, dimensions);
    add_scaled(online_em->offset, -1, mixture_mean(mixture, component), dimensions);

    sums->masses[component] += responsibility;
    if (mixture->covariance == COVARIANCE_FULL)
        add_outer(sums->scatters + component * mixture_matrix_size(mixture), weight,
                  online_em->offset, online_em->offset, dimensions);
    if (distance < online_em_gate(dimensions)) {
        sums->weights[component] += weight;
        add_scaled(sums->deviations + (size_t)component * dimensions, weight, online_em->offset,
                   dimensions);
    }
}

void online_em_observe(struct online_em *online_em, const struct matrix *features,
                       const struct block_scores *scores, const int32_t *labels)
{
    for (int i = 0; i < features->rows; i++) {
        matrix_get_row(features, i, online_em->row);
        for (int component = 0; labels[i] > 0 && component < online_em->mixture->count;
             component++) {
            const size_t place = (size_t)component * BLOCK_ROWS + i;
            if (scores->responsibilities[place] > LEAST_RESPONSIBILITY)
                observe(online_em, component, scores->responsibilities[place],
                        scores->distances[place]);
        }
    }
}

static void step_shape(const struct online_em *online_em, int component)
{
    const int64_t size = mixture_matrix_size(online_em->mixture);
    const double mass = online_em->sums.masses[component];
    double *covariance = mixture_covariance(online_em->mixture, component);
    double *scatter = online_em->sums.scatters + component * size;
    add_scaled(scatter, SHAPE_MEMORY, covariance, size);
    add_scaled(scatter, SHRINKAGE * mass, online_em->pooled, size);
    clear(covariance, size);
    add_scaled(covariance, 1 / (SHAPE_MEMORY + (1 + SHRINKAGE) * mass), scatter, size);
    clear(scatter, size);
}

static void step_slowly(const struct online_em *online_em)
{
    struct mixture *mixture = online_em->mixture;
    const double total = WEIGHT_MEMORY + STEPS_A_SLOW_STEP * ONLINE_EM_STEP;
    for (int component = 0; component < mixture->count; component++) {
        const double mass =
            WEIGHT_MEMORY * mixture->weights[component] + online_em->sums.masses[component];
        mixture->weights[component] = fmax(mass / total, LEAST_WEIGHT);
        if (mixture->covariance == COVARIANCE_FULL)
            step_shape(online_em, component);
    }
    clear(online_em->sums.masses, mixture->count);
    mixture_factorise(mixture);
}

void online_em_step(struct online_em *online_em)
{
    const struct mixture *mixture = online_em->mixture;
    const struct mixture_sums *sums = &online_em->sums;
    const int dimensions = mixture->dimensions;
    for (int component = 0; component < mixture->count; component++)
        add_scaled(mixture_mean(mixture, component), 1 / (MEAN_MEMORY + sums->weights[component]),
                   sums->deviations + (size_t)component * dimensions, dimensions);
    clear(sums->weights, mixture->count);
    clear(sums->deviations, (int64_t)mixture->count * dimensions);
    online_em->steps = (online_em->steps + 1) % STEPS_A_SLOW_STEP;
    if (online_em->steps == 0)
        step_slowly(online_em);
}
