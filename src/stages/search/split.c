/* Splitting components. Each component's own rows are cut in a few ways, the halves are fitted by
 * EM, and the best cut stays if the split test bears it out. The fits of all the cuts of all the
 * components share their passes on the device. */
#include "base/algebra.h"
#include "compute/cpu/classify.h"
#include "compute/device.h"
#include "stages/search/paths.h"
#include "stages/search/split_directions.h"
#include "stages/search/split_test.h"

#include <math.h>

static const struct split_parameters *const parameters = &search_parameters.split;

/* One component under trial. */
struct trial {
    int component;
    struct members members;
    struct matrix residuals; /* of the members, about the component's path */
    struct matrix sample;    /* an even sample of those */
    int64_t *sorted;         /* room for the members, by half */
    struct mixture *halves;  /* of the residuals, for each cut */
    struct mixture best;     /* the two children of the best cut. It has none if no cut holds */
    double widening;         /* of the component, beyond one neuron's variation */
    double strength;         /* of that cut */
};

struct trials {
    const struct search *search;
    int count;
    struct trial *list;
    struct matrix samples;  /* of all the trials, one after another */
    struct span *spans;     /* count x CUTS: within the samples */
    struct mixture *halves; /* count x CUTS */
    struct pool pool;
};

static void trials_free(struct trials *trials)
{
    for (int i = 0; i < trials->count; i++)
        mixture_free(&trials->list[i].best);
    for (int i = 0; i < trials->count * CUTS; i++)
        mixture_free(&trials->halves[i]);
    pool_free(&trials->pool);
}

static bool trials_plan(struct trials *trials, sieve_error *error)
{
    const struct search *search = trials->search;
    const int components = search->mixture.count, dimensions = search->rows.columns;
    struct pool *pool = &trials->pool;
    trials->list = TAKE(pool, struct trial, components);
    trials->spans = TAKE(pool, struct span, (int64_t)components * CUTS);
    trials->halves = TAKE(pool, struct mixture, (int64_t)components * CUTS);
    trials->samples = matrix_take(pool, search->rows.rows, dimensions, search->rows.precision);
    TRY(pool_check(pool, error));
    trials->samples.rows = 0;
    for (int component = 0; component < components; component++) {
        const struct members members = search->assignments.members[component];
        if (members.count < 2L * parameters->fewest_rows)
            continue;
        const struct span span = {trials->samples.rows,
                                  smaller(members.count, parameters->most_trial_rows)};
        const int first_cut = trials->count * CUTS;
        for (int cut = 0; cut < CUTS; cut++)
            trials->spans[first_cut + cut] = span;
        trials->list[trials->count++] =
            (struct trial){component,
                           members,
                           matrix_take(pool, members.count, dimensions, search->rows.precision),
                           matrix_slice(&trials->samples, span.first, span.count),
                           TAKE(pool, int64_t, 2 * members.count),
                           .halves = trials->halves + first_cut};
        trials->samples.rows += span.count;
    }
    return pool_check(pool, error);
}

/* Starts from two parts that together keep the mean and the covariance. */
static bool start_halves(const struct mixture *parent, int component, const struct cut *cut,
                         struct mixture *halves, sieve_error *error)
{
    const int dimensions = parent->dimensions;
    *halves = (struct mixture){2, dimensions, COVARIANCE_FULL, 1, .freedom = parent->freedom};
    TRY(mixture_allocate(halves, error));
    for (int half = 0; half < 2; half++) {
        halves->weights[half] = (half ? cut->odds : 1) / (1 + cut->odds);
        add_scaled(mixture_mean(halves, half), half ? 1 : -cut->odds, cut->step, dimensions);
        copy(mixture_covariance(halves, half), mixture_covariance(parent, component),
             mixture_matrix_size(halves));
        add_outer(mixture_covariance(halves, half), -cut->odds, cut->step, cut->step, dimensions);
    }
    mixture_factorise(halves);
    return true;
}

static bool trial_start(const struct search *search, struct trial *trial, sieve_error *error)
{
    const struct mixture *mixture = &search->mixture;
    const int64_t count = trial->members.count;
    double row[SEARCH_MOST_DIMENSIONS];
    for (int64_t i = 0; i < count; i++) {
        const int64_t member = trial->members.rows[i];
        matrix_get_row(&search->rows, member, row);
        add_scaled(row, -1,
                   mixture_path(mixture, trial->component, search->assignments.epochs[member]),
                   mixture->dimensions);
        matrix_set_row(&trial->residuals, i, row);
    }
    for (int64_t i = 0; i < trial->sample.rows; i++)
        trial->sorted[i] = i * count / trial->sample.rows;
    matrix_gather(&trial->residuals, trial->sorted, &trial->sample);

    struct cut cuts[CUTS] = {0};
    TRY(choose_split_directions(search, trial->component, &trial->residuals, cuts, error));
    trial->widening = cuts[UNEXPLAINED_CUT].widening;
    for (int cut = 0; cut < CUTS; cut++)
        TRY(start_halves(mixture, trial->component, &cuts[cut], &trial->halves[cut], error));
    return true;
}

/* The first half's rows fill `sorted` from the front, and the second's from its middle. */
static bool assign_members(const struct search *search, const struct trial *trial,
                           const struct mixture *halves, struct members assigned[2],
                           sieve_error *error)
{
    const int64_t count = trial->members.count;
    const struct classifier_terms terms = mixture_classifier_terms(halves);
    AUTO(pool) pool = {0};
    struct classifier classifier = classifier_take(&pool, kernels_choose(search->compute), &terms);
    TRY(pool_check(&pool, error));
    assigned[0] = (struct members){trial->sorted, 0};
    assigned[1] = (struct members){trial->sorted + count, 0};
    for (int64_t start = 0; start < count; start += BLOCK_ROWS) {
        const struct matrix block =
            matrix_slice(&trial->residuals, start, smaller(BLOCK_ROWS, count - start));
        const float *shares = classifier_score(&classifier, &block, NULL).responsibilities;
        for (int i = 0; i < block.rows; i++) {
            const int half = shares[i] < 0.5F;
            trial->sorted[half * count + assigned[half].count++] = trial->members.rows[start + i];
        }
    }
    return true;
}

/* The halves as components that follow their parent's path. */
static bool make_children(const struct mixture *parent, int component, const struct mixture *halves,
                          struct mixture *children, sieve_error *error)
{
    TRY(mixture_copy(parent, 2, parent->epochs, children, error));
    for (int half = 0; half < 2; half++) {
        mixture_copy_component(parent, component, children, half);
        children->weights[half] *= halves->weights[half];
        scale(mixture_presence(children, half), halves->weights[half], children->epochs);
        copy(mixture_covariance(children, half), mixture_covariance(halves, half),
             mixture_matrix_size(halves));
        for (int epoch = 0; epoch < children->epochs; epoch++)
            add_scaled(mixture_path(children, half, epoch), 1, mixture_mean(halves, half),
                       halves->dimensions);
    }
    return true;
}

/* Takes the children as the trial's best, if they pass the test and are the strongest yet. */
static bool trial_offer(const struct search *search, struct trial *trial, struct mixture *children,
                        const struct members assigned[2], sieve_error *error)
{
    if (smaller(assigned[0].count, assigned[1].count) < parameters->fewest_rows)
        return true;
    struct split_test test;
    TRY(test_pair(search, children, assigned, 0, 1, &test, error));
    if (test.both_needed && test.strength > trial->strength) {
        trial->strength = test.strength;
        mixture_move(children, &trial->best);
    }
    return true;
}

static bool trial_choose_cut(const struct search *search, struct trial *trial, sieve_error *error)
{
    for (const struct mixture *halves = trial->halves; halves < trial->halves + CUTS; halves++) {
        struct members assigned[2];
        AUTO(mixture) children = {0};
        TRY(assign_members(search, trial, halves, assigned, error) &&
            make_children(&search->mixture, trial->component, halves, &children, error) &&
            trial_offer(search, trial, &children, assigned, error));
    }
    return true;
}

/* Neurons that drift in different directions differ in another way at each time, so no one cut
 * parts them. A wide, drifting component's halves are therefore also tried on paths of their own.
 */
static bool trial_cut_paths(const struct search *search, struct trial *trial, sieve_error *error)
{
    if (trial->widening < search_parameters.paths.least_widening ||
        !paths_reach_far(search, trial->component))
        return true;
    struct members assigned[2];
    AUTO(mixture) children = {0};
    TRY(make_children(&search->mixture, trial->component, &trial->halves[UNEXPLAINED_CUT],
                      &children, error));
    mixture_factorise(&children);
    return paths_separate(search, trial->members, &children, trial->sorted, assigned, error) &&
           trial_offer(search, trial, &children, assigned, error);
}

/* The trials are independent of each other, so the threads share them out. */
static bool for_each_trial(const struct trials *trials,
                           bool (*step)(const struct search *, struct trial *, sieve_error *),
                           sieve_error *error)
{
    bool done = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : done) num_threads(trials->search->points->device->threads)
    for (int i = 0; i < trials->count; i++) {
        sieve_error shortage;
        done = step(trials->search, &trials->list[i], &shortage) && done;
    }
    return done || FAIL(error, SIEVE_NO_MEMORY, "out of memory while splitting components");
}

bool split_components(struct search *search, double *strongest, sieve_error *error)
{
    AUTO(trials) trials = {.search = search};
    AUTO(device_array) samples = {0};
    TRY(trials_plan(&trials, error) && for_each_trial(&trials, trial_start, error));
    TRY(device_upload_matrix(search->points->device, &trials.samples, &samples, error) &&
        em_fit_each(&samples, trials.spans, trials.count * CUTS, parameters->trial_iterations,
                    search->prior, trials.halves, error) &&
        for_each_trial(&trials, trial_choose_cut, error));
    for (int i = 0; i < trials.count; i++) /* these use the device, so they take turns */
        TRY(trial_cut_paths(search, &trials.list[i], error));

    struct mixture *mixture = &search->mixture;
    const int before = mixture->count;
    TRY(mixture_reshape(mixture, 2 * before, mixture->epochs, error));
    mixture->count = before;
    *strongest = 0;
    for (const struct trial *trial = trials.list; trial < trials.list + trials.count; trial++)
        if (trial->best.count > 0) {
            mixture_copy_component(&trial->best, 0, mixture, trial->component);
            mixture_copy_component(&trial->best, 1, mixture, mixture->count++);
            *strongest = fmax(*strongest, trial->strength);
        }
    mixture_factorise(mixture);
    return true;
}
