/* The way to more: each component's own rows are cut in a few ways,
 * the halves are fitted by EM, and the best cut stays if the evidence bears it out. */
#include "base/algebra.h"
#include "compute/device.h"
#include "math/classifier.h"
#include "stages/search/split_directions.h"
#include "stages/search/split_test.h"

#include <math.h>

enum { MOST_TRIAL_ROWS = 3000, TRIAL_ITERATIONS = 8 };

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

/* Starts from two parts that keep the mean and, like a Gaussian's halves, hold 2 / pi of the
 * variance across the cut between them. */
static bool fit_halves(struct trial *trial, const struct cut *cut, sieve_error *error)
{
    const struct search *search = trial->search;
    struct mixture *halves = &trial->halves;
    const int dimensions = halves->dimensions;
    for (int half = 0; half < 2; half++) {
        const double share = half ? cut->share : 1 - cut->share;
        const double reach = (half ? 1 : -1) * sqrt(M_2_PI * (1 - share) / share);
        halves->weights[half] = share;
        clear(mixture_mean(halves, half), dimensions);
        add_scaled(mixture_mean(halves, half), reach, cut->step, dimensions);
        copy(mixture_covariance(halves, half),
             mixture_covariance(&search->mixture, trial->component), mixture_matrix_size(halves));
        add_outer(mixture_covariance(halves, half), -M_2_PI, cut->step, cut->step, dimensions);
    }
    mixture_factorise(halves);
    struct outcome outcome;
    return em_fit(trial->points, (struct stopping){.max_iterations = TRIAL_ITERATIONS},
                  search->prior, halves, &outcome, error);
}

/* The first half's rows fill `sorted` from the front and the second's from its middle. */
static void assign_members(struct trial *trial, struct members dealt[2])
{
    const int64_t count = trial->members.count;
    dealt[0] = (struct members){trial->sorted, 0};
    dealt[1] = (struct members){trial->sorted + count, 0};
    classifier_forget(&trial->classifier);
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
        add_scaled(row, -1,
                   mixture_path(mixture, trial->component, search->assignments.epochs[member]),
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
    AUTO(trial) trial = {search, component, .members = search->assignments.members[component]};
    struct matrix sample;
    TRY(trial_begin(&trial, &sample, error));
    AUTO(resident) resident = {0};
    TRY(resident_load(search->cpu, &sample, &resident, error));
    trial.points = resident.points;

    AUTO(mixture) children = {2, mixture->dimensions, COVARIANCE_FULL, .epochs = mixture->epochs};
    struct cut cuts[CUTS];
    TRY(mixture_allocate(&children, error));
    TRY(choose_split_directions(search, component, &trial.residuals, cuts, error));
    double strongest = 1;
    for (const struct cut *cut = cuts; cut < cuts + CUTS; cut++) {
        struct members dealt[2];
        struct split_test test;
        TRY(fit_halves(&trial, cut, error));
        assign_members(&trial, dealt);
        if (smaller(dealt[0].count, dealt[1].count) < 2L * FEWEST_MEMBERS)
            continue;
        place_halves(&trial, &children);
        TRY(test_pair(search, &children, dealt, 0, 1, &test, error));
        if (test.strength < strongest)
            continue;
        strongest = test.strength;
        mixture_copy_component(&children, 0, born, component);
        mixture_copy_component(&children, 1, born, slot);
        *split = true;
    }
    return true;
}

bool split_components(struct search *search, bool *changed, sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    AUTO(mixture) born = {2 * mixture->count, mixture->dimensions, COVARIANCE_FULL, mixture->epochs,
                          .freedom = mixture->freedom};
    TRY(mixture_allocate(&born, error));
    copy(born.edges, mixture->edges, mixture->epochs - 1);
    born.count = mixture->count;
    for (int component = 0; component < mixture->count; component++) {
        bool split = false;
        mixture_copy_component(mixture, component, &born, component);
        if (search->assignments.members[component].count >= 4L * FEWEST_MEMBERS)
            TRY(try_splitting(search, component, &born, born.count, &split, error));
        born.count += split;
    }
    *changed = born.count > mixture->count;
    mixture_factorise(&born);
    mixture_move(&born, mixture);
    return true;
}
