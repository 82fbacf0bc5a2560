#include "stages/search/paths.h"

#include "base/algebra.h"
#include "base/select.h"
#include "compute/device.h"
#include "math/drift.h"

#include <math.h>

static const struct paths_parameters *const parameters = &search_parameters.paths;

/* Some of the search's rows, in time order. Following their paths takes many small passes, one
 * after another, so they stay on the CPU even if the search is on a card. */
struct subset {
    const struct search *search;
    struct open_device cpu;
    struct device_array points;
    double *times;
    int64_t epoch_starts[MOST_EPOCHS + 1];
    struct pool pool;
};

static void subset_free(struct subset *subset)
{
    device_array_free(&subset->points);
    open_device_free(&subset->cpu);
    pool_free(&subset->pool);
}

static bool subset_gather(struct subset *subset, struct members members, sieve_error *error)
{
    const struct search *search = subset->search;
    struct matrix rows =
        matrix_take(&subset->pool, members.count, search->rows.columns, search->rows.precision);
    subset->times = TAKE(&subset->pool, double, members.count);
    TRY(pool_check(&subset->pool, error));
    matrix_gather(&search->rows, members.rows, &rows);
    for (int64_t i = 0; i < members.count; i++) {
        subset->times[i] = search->times[members.rows[i]];
        subset->epoch_starts[search->assignments.epochs[members.rows[i]] + 1]++;
    }
    for (int epoch = 0; epoch < search->mixture.epochs; epoch++)
        subset->epoch_starts[epoch + 1] += subset->epoch_starts[epoch];
    struct device *device = search->points->device;
    if (device->is_gpu) {
        TRY(device_open_cpu(search->compute, &subset->cpu, error));
        device = subset->cpu.device;
    }
    return device_upload_matrix(device, &rows, &subset->points, error);
}

static bool iterate(const struct subset *subset, struct mixture *part, double *log_likelihood,
                    sieve_error *error)
{
    for (int iteration = 0; iteration < parameters->iterations; iteration++)
        TRY(drift_iterate(&subset->points, subset->epoch_starts, subset->search->prior, part,
                          log_likelihood, error));
    *log_likelihood *= (double)subset->points.rows;
    return true;
}

/* A component that has held two neurons is wide enough to hold them again, so each is followed
 * with the covariance of a typical one. */
static bool follow(const struct subset *subset, const struct mixture *part, bool backwards,
                   struct mixture *followed, sieve_error *error)
{
    TRY(mixture_copy(part, part->count, part->epochs, followed, error));
    for (int component = 0; component < part->count; component++)
        mixture_pooled(&subset->search->mixture, mixture_covariance(followed, component));
    mixture_factorise(followed);
    return drift_follow(&subset->points, subset->epoch_starts, backwards, followed, error);
}

/* Fits `part`, which has some components of a larger mixture, to the subset. It starts from the
 * present paths, and from those followed from either end, and keeps the best. */
static bool fit_best_paths(const struct subset *subset, struct mixture *part, bool *changed,
                           sieve_error *error)
{
    AUTO(mixture) start = {0};
    double weight = 0, best = 0;
    for (int component = 0; component < part->count; component++)
        weight += part->weights[component];
    TRY(iterate(subset, part, &best, error) &&
        mixture_copy(part, part->count, part->epochs, &start, error));
    best += parameters->least_gain;
    for (int backwards = 0; backwards < 2; backwards++) {
        AUTO(mixture) followed = {0};
        double log_likelihood = 0;
        TRY(follow(subset, &start, backwards, &followed, error) &&
            iterate(subset, &followed, &log_likelihood, error));
        if (log_likelihood > best) {
            best = log_likelihood;
            mixture_move(&followed, part);
            *changed = true;
        }
    }
    scale(part->weights, weight, part->count);
    return true;
}

bool paths_reach_far(const struct search *search, int component)
{
    double scratch[2 * SEARCH_MOST_DIMENSIONS];
    return drift_reach(&search->mixture, component, scratch) >= parameters->least_reach;
}

bool paths_separate(const struct search *search, struct members parent, struct mixture *children,
                    int64_t *sorted, struct members assigned[2], sieve_error *error)
{
    AUTO(subset) subset = {.search = search};
    AUTO(assignments) divided = {0};
    bool changed = false;
    TRY(subset_gather(&subset, parent, error) &&
        fit_best_paths(&subset, children, &changed, error) &&
        assignments_compute(children, &subset.points, subset.times, &divided, error));
    for (int half = 0; half < 2; half++) {
        int64_t *rows = sorted + half * parent.count;
        assigned[half] = (struct members){rows, divided.members[half].count};
        for (int64_t i = 0; i < assigned[half].count; i++)
            rows[i] = parent.rows[divided.members[half].rows[i]];
    }
    return true;
}

/* Two parts of one neuron, as from its bursts, also overlap, but they move together. */
static bool may_have_crossed(const struct search *search, int a, int b)
{
    double scratch[2 * SEARCH_MOST_DIMENSIONS];
    return assignments_overlap(&search->assignments, search->mixture.count, a, b) >
               parameters->least_overlap &&
           drift_relative_reach(&search->mixture, a, b, scratch) >=
               parameters->least_relative_reach;
}

/* Takes `first` from the candidates, with all that are linked to it. Returns their number. */
static int take_group(const struct search *search, int first, bool *candidates, int *group)
{
    int size = 1;
    group[0] = first;
    candidates[first] = false;
    for (int i = 0; i < size; i++)
        for (int other = 0; other < search->mixture.count; other++)
            if (candidates[other] && may_have_crossed(search, group[i], other)) {
                candidates[other] = false;
                group[size++] = other;
            }
    return size;
}

static bool uncross_group(struct search *search, const int *group, int size, bool *changed,
                          sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    AUTO(subset) subset = {.search = search};
    AUTO(mixture) part = {0};
    int64_t *rows = TAKE(&subset.pool, int64_t, search->rows.rows), count = 0;
    TRY(pool_check(&subset.pool, error) &&
        mixture_copy(mixture, size, mixture->epochs, &part, error));
    for (int i = 0; i < size; i++) {
        const struct members members = search->assignments.members[group[i]];
        memcpy(rows + count, members.rows, (size_t)members.count * sizeof *rows);
        count += members.count;
        mixture_copy_component(mixture, group[i], &part, i);
    }
    sort_rows_by(rows, count, search->times);

    bool better = false;
    TRY(subset_gather(&subset, (struct members){rows, count}, error) &&
        fit_best_paths(&subset, &part, &better, error));
    for (int i = 0; better && i < size; i++)
        mixture_copy_component(&part, i, mixture, group[i]);
    *changed |= better;
    return true;
}

bool paths_uncross(struct search *search, bool *changed, sieve_error *error)
{
    const int count = search->mixture.count;
    AUTO(pool) pool = {0};
    bool *candidates = TAKE(&pool, bool, count);
    int *group = TAKE(&pool, int, count);
    TRY(pool_check(&pool, error));
    for (int component = 0; component < count; component++)
        candidates[component] = paths_reach_far(search, component);
    for (int component = 0; component < count; component++) {
        const int size =
            candidates[component] ? take_group(search, component, candidates, group) : 0;
        TRY(size < 2 || uncross_group(search, group, size, changed, error));
    }
    if (*changed)
        mixture_factorise(&search->mixture);
    return true;
}
