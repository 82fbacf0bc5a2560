/* The way to more: each component's own rows are cut across the directions in which they spread
 * most, the halves are fitted by EM, and the best cut stays if the evidence bears it out. */
#include "base/algebra.h"
#include "cluster/classifier.h"
#include "cluster/search/evidence.h"
#include "compute/device.h"

#include <math.h>

enum { MOST_TRIAL_ROWS = 3000 };
enum { TRIAL_ITERATIONS = 8 };
enum { CUTS = 3 };
enum { POWER_ITERATIONS = 30 };

/* One component under trial. */
struct trial {
    const struct search *search;
    int component;
    struct members members;
    struct matrix residuals; /* of the members, about the component's path */
    struct points *points;   /* an even sample of those */
    int64_t *sorted;         /* room for the members, by half */
    struct classifier classifier;
    struct mixture halves; /* of the residuals */
    struct pool pool;
};

static void trial_free(struct trial *trial)
{
    mixture_free(&trial->halves);
    pool_free(&trial->pool);
}

/* Finds the direction in which `covariance` most exceeds the yardstick whose factor is W, as the
 * step from the mean that is one standard deviation along it. What it finds is taken out of
 * `excess`, which is W covariance W', so the next call finds the next. */
static void widest_step(double *excess, const double *yardstick, const double *factor,
                        int dimensions, double *step)
{
    double axis[SEARCH_MOST_DIMENSIONS], image[SEARCH_MOST_DIMENSIONS], variance = 0;
    for (int j = 0; j < dimensions; j++)
        axis[j] = 1.0 / (j + 1);
    for (int iteration = 0; iteration < POWER_ITERATIONS; iteration++) {
        multiply(excess, dimensions, dimensions, axis, image);
        variance = sqrt(dot(image, image, dimensions)) + 1e-100;
        for (int j = 0; j < dimensions; j++)
            axis[j] = image[j] / variance;
    }
    add_outer(excess, -variance, axis, axis, dimensions);
    /* The inverse of W is yardstick W'. */
    multiply_transposed(factor, dimensions, dimensions, axis, image);
    multiply(yardstick, dimensions, dimensions, image, step);
    scale(step, sqrt(variance), dimensions);
}

static void whiten_matrix(const double *matrix, const double *factor, int dimensions, double *out)
{
    double column[SEARCH_MOST_DIMENSIONS];
    for (size_t i = 0; i < (size_t)dimensions; i++) {
        multiply(matrix, dimensions, dimensions, factor + i * dimensions, column);
        multiply(factor, dimensions, dimensions, column, out + i * dimensions);
    }
}

/* The first cut is across the widest spread of all, for a typical component. The others are across
 * the widest that a neuron's own variation does not explain. */
static bool choose_cuts(const struct search *search, int component, double *steps,
                        sieve_error *error)
{
    const struct mixture *mixture = &search->mixture;
    const int dimensions = mixture->dimensions;
    const int64_t size = mixture_matrix_size(mixture);
    AUTO(pool) pool = {0};
    double *yardstick = TAKE(&pool, double, size), *factor = TAKE(&pool, double, size);
    double *excess = TAKE(&pool, double, size);
    TRY(pool_check(&pool, error));
    if (mixture->count > 1)
        mixture_pooled(mixture, yardstick);
    for (int j = 0; mixture->count == 1 && j < dimensions; j++)
        yardstick[mixture_diagonal(mixture, j)] = 1;

    for (int cut = 0; cut < CUTS; cut++) {
        if (cut == 1 && search->variation.add)
            search->variation.add(search->variation.context, mixture_mean(mixture, component),
                                  yardstick);
        if (cut == 0 || (cut == 1 && search->variation.add)) {
            whitening_factor(yardstick, dimensions, factor);
            whiten_matrix(mixture_covariance(mixture, component), factor, dimensions, excess);
        }
        widest_step(excess, yardstick, factor, dimensions, steps + (size_t)cut * dimensions);
    }
    return true;
}

/* Starts from the moments of a Gaussian's two halves, which lie sqrt(2 / pi) deviations out. */
static bool fit_halves(struct trial *trial, const double *step, sieve_error *error)
{
    const struct search *search = trial->search;
    struct mixture *halves = &trial->halves;
    const int dimensions = halves->dimensions;
    for (int half = 0; half < 2; half++) {
        halves->weights[half] = 0.5;
        clear(mixture_mean(halves, half), dimensions);
        add_scaled(mixture_mean(halves, half), (half ? 1 : -1) * sqrt(M_2_PI), step, dimensions);
        copy(mixture_covariance(halves, half),
             mixture_covariance(&search->mixture, trial->component), mixture_matrix_size(halves));
        add_outer(mixture_covariance(halves, half), -M_2_PI, step, step, dimensions);
    }
    mixture_factorise(halves);
    struct outcome outcome;
    return em_fit(trial->points, (struct stopping){.max_iterations = TRIAL_ITERATIONS},
                  search->prior, halves, &outcome, error);
}

/* The first half's rows fill `sorted` from the front and the second's from its middle. */
static void deal_members(struct trial *trial, struct members dealt[2])
{
    const int64_t count = trial->members.count;
    dealt[0] = (struct members){trial->sorted, 0};
    dealt[1] = (struct members){trial->sorted + count, 0};
    trial->classifier.epoch = -1; /* the halves have changed */
    for (int64_t start = 0; start < count; start += BLOCK_ROWS) {
        const struct matrix block =
            matrix_slice(&trial->residuals, start, smaller(BLOCK_ROWS, count - start));
        const float *shares = classifier_run(&trial->classifier, &block, NULL).responsibilities;
        for (int i = 0; i < block.rows; i++) {
            const int half = shares[i] < 0.5F;
            trial->sorted[half * count + dealt[half].count++] = trial->members.rows[start + i];
        }
    }
}

/* The halves as components that follow their parent's path. */
static void place_halves(const struct trial *trial, struct mixture *children)
{
    const struct mixture *halves = &trial->halves;
    for (int half = 0; half < 2; half++) {
        const double *offset = mixture_mean(halves, half);
        mixture_copy_component(&trial->search->mixture, trial->component, children, half);
        children->weights[half] *= halves->weights[half];
        scale(mixture_presence(children, half), halves->weights[half], children->epochs);
        copy(mixture_covariance(children, half), mixture_covariance(halves, half),
             mixture_matrix_size(halves));
        for (int epoch = 0; epoch < children->epochs; epoch++)
            add_scaled(mixture_path(children, half, epoch), 1, offset, halves->dimensions);
    }
}

static bool trial_begin(struct trial *trial, struct matrix *sample, sieve_error *error)
{
    const struct search *search = trial->search;
    const struct mixture *mixture = &search->mixture;
    const int dimensions = mixture->dimensions;
    const int64_t count = trial->members.count;
    trial->halves =
        (struct mixture){2, dimensions, COVARIANCE_FULL, 1, .freedom = mixture->freedom};
    TRY(mixture_allocate(&trial->halves, error));
    trial->classifier = classifier_take(&trial->pool, search->compute, &trial->halves);
    trial->residuals = matrix_take(&trial->pool, count, dimensions, search->rows.precision);
    trial->sorted = TAKE(&trial->pool, int64_t, 2 * count);
    *sample = matrix_take(&trial->pool, smaller(count, MOST_TRIAL_ROWS), dimensions,
                          search->rows.precision);
    TRY(pool_check(&trial->pool, error));

    double row[SEARCH_MOST_DIMENSIONS];
    for (int64_t i = 0; i < count; i++) {
        const int64_t member = trial->members.rows[i];
        matrix_get_row(&search->rows, member, row);
        add_scaled(row, -1, mixture_path(mixture, trial->component, search->census.epochs[member]),
                   dimensions);
        matrix_set_row(&trial->residuals, i, row);
    }
    for (int64_t i = 0; i < sample->rows; i++)
        trial->sorted[i] = i * count / sample->rows;
    matrix_gather(&trial->residuals, trial->sorted, sample);
    return true;
}

/* Leaves the best two children at `slot` in `born`, if any are strong enough. */
static bool try_splitting(const struct search *search, int component, struct mixture *born,
                          int slot, bool *split, sieve_error *error)
{
    const struct mixture *mixture = &search->mixture;
    AUTO(trial) trial = {search, component, .members = search->census.members[component]};
    struct matrix sample;
    TRY(trial_begin(&trial, &sample, error));
    AUTO(resident) resident = {0};
    TRY(resident_load(search->cpu, &sample, &resident, error));
    trial.points = resident.points;

    AUTO(mixture) children = {2, mixture->dimensions, COVARIANCE_FULL, .epochs = mixture->epochs};
    double steps[8 * SEARCH_MOST_DIMENSIONS], strongest = 1.0;
    TRY(mixture_allocate(&children, error) && choose_cuts(search, component, steps, error));
    for (int cut = 0; cut < smaller(CUTS, mixture->dimensions); cut++) {
        struct members dealt[2];
        struct evidence evidence;
        TRY(fit_halves(&trial, steps + (size_t)cut * mixture->dimensions, error));
        deal_members(&trial, dealt);
        if (smaller(dealt[0].count, dealt[1].count) < 2L * FEWEST_MEMBERS)
            continue;
        place_halves(&trial, &children);
        TRY(weigh_pair(search, &children, dealt, 0, 1, &evidence, error));
        if (evidence.strength < strongest)
            continue;
        strongest = evidence.strength;
        mixture_copy_component(&children, 0, born, component);
        mixture_copy_component(&children, 1, born, slot);
        *split = true;
    }
    return true;
}

bool split_components(struct search *search, bool *changed, sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    AUTO(mixture)
    born = {2 * mixture->count, mixture->dimensions, COVARIANCE_FULL, mixture->epochs,
            .freedom = mixture->freedom};
    TRY(mixture_allocate(&born, error));
    copy(born.edges, mixture->edges, mixture->epochs - 1);
    born.count = mixture->count;
    for (int component = 0; component < mixture->count; component++) {
        bool split = false;
        mixture_copy_component(mixture, component, &born, component);
        if (search->census.members[component].count >= 4L * FEWEST_MEMBERS)
            TRY(try_splitting(search, component, &born, born.count, &split, error));
        born.count += split;
    }
    *changed = born.count > mixture->count;
    mixture_factorise(&born);
    mixture_move(&born, mixture);
    return true;
}
