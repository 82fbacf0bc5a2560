#include "stages/search/search.h"

#include "compute/device.h"
#include "math/drift.h"
#include "math/kmeans.h"
#include "math/seeding.h"
#include "stages/search/paths.h"
#include "stages/search/refit.h"
#include "stages/search/sample.h"

#include <float.h>
#include <math.h>

static const struct fit_parameters *const parameters = &search_parameters.fit;

static void search_free(struct search *search)
{
    mixture_free(&search->mixture);
    assignments_free(&search->assignments);
}

void found_units_free(struct found_units *found)
{
    mixture_free(&found->mixture);
    pool_free(&found->pool);
}

bool search_iterate(struct search *search, int iterations, sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    if (mixture->epochs > 1) {
        for (int iteration = 0; iteration < iterations; iteration++) {
            TRY(drift_iterate(search->points, search->epoch_starts, search->prior, mixture,
                              &search->outcome.objective, error));
            outcome_count(&search->outcome, mixture->count);
        }
        return true;
    }
    struct outcome outcome;
    TRY(em_fit(search->points, (struct stopping){.max_iterations = iterations}, search->prior,
               mixture, &outcome, error));
    for (int step = 0; step < outcome.history.count; step++) {
        search->outcome.objective = outcome.history.steps[step].objective;
        outcome_count(&search->outcome, mixture->count);
    }
    for (int component = 0; component < mixture->count; component++)
        mixture->presence[component] = mixture->weights[component] * (double)search->rows.rows;
    return true;
}

bool search_assign(struct search *search, sieve_error *error)
{
    return assignments_compute(&search->mixture, search->points, search->times,
                               &search->assignments, error);
}

static bool start(struct search *search, const struct cluster_settings *settings, int most,
                  sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    const int dimensions = search->rows.columns;
    const int64_t count = search->rows.rows / parameters->rows_per_first_component + 1;
    *mixture =
        (struct mixture){(int)smaller(count, most ? most : parameters->most_first_components),
                         dimensions, COVARIANCE_FULL, 1, .freedom = settings->freedom};
    TRY(mixture_allocate(mixture, error) &&
        cluster_variance(search->points, &search->variance, error));
    search->prior =
        (struct prior){.floor = fmax(settings->variance_floor, DBL_EPSILON) * search->variance,
                       .shrinkage = parameters->shrinkage * dimensions};

    struct outcome outcome;
    const struct stopping briefly = {.max_iterations = parameters->first_lloyd};
    return seed_plus_plus(search->points, mixture->count, settings->local_trials, &search->random,
                          mixture->means, error) &&
           kmeans_fit(search->points, mixture->count, briefly, mixture->means, &outcome, error) &&
           em_start(search->points, search->variance, search->prior, mixture, error) &&
           search_iterate(search, parameters->first_em, error);
}

/* Prunes and merges until neither changes anything. The assignments are then up to date. */
static bool simplify(struct search *search, bool keep_shapes, sieve_error *error)
{
    for (;;) {
        bool changed = false;
        TRY(search_assign(search, error) && prune_components(search, &changed, error));
        if (!changed)
            TRY(merge_components(search, keep_shapes, &changed, error));
        if (!changed)
            return true;
        TRY(search_iterate(search, parameters->after_merging, error));
    }
}

static void restore_rows(struct search *search, const struct search *from)
{
    search->points = from->points;
    search->rows = from->rows;
    search->times = from->times;
    search->heights = from->heights;
    search->timed = from->timed;
}

/* Fits more components than there are neurons, and merges them. A bump in the density may prove to
 * be drift, so it gets no component of its own until the means can drift. */
static bool find_first_components(struct search *search, const struct search_input *input,
                                  const struct cluster_settings *settings, double *started,
                                  sieve_error *error)
{
    const struct search sample = *search;
    AUTO(pool) pool = {0};
    AUTO(device_array) thinned = {0};
    TRY(!input->thin_start || sample_thin(search, &pool, error));
    const bool thin = search->rows.rows < sample.rows.rows;
    if (thin) {
        TRY(device_upload_matrix(sample.points->device, &search->rows, &thinned, error));
        search->points = &thinned;
    }
    TRY(start(search, settings, input->most_first_components, error));
    *started = clock_seconds();
    TRY(simplify(search, false, error));
    restore_rows(search, &sample);
    return !thin || search_iterate(search, parameters->after_merging, error);
}

/* A component that was fitted to a stretch of one neuron's path extends into the other epochs all
 * at once, and may take another neuron there. Followed epoch by epoch, it stays with its own. */
static bool start_drift(struct search *search, sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    TRY(sample_divide_time(search, error) &&
        search_iterate(search, parameters->after_drift, error));
    double scratch[2 * SEARCH_MOST_DIMENSIONS], reach = 0;
    for (int component = 0; component < mixture->count; component++)
        reach = fmax(reach, drift_reach(mixture, component, scratch));
    if (reach < parameters->far_drift)
        return true;
    const double objective = search->outcome.objective;
    AUTO(mixture) extended = {0};
    TRY(mixture_copy(mixture, mixture->count, mixture->epochs, &extended, error) &&
        drift_follow(search->points, search->epoch_starts, false, mixture, error) &&
        search_iterate(search, parameters->after_drift, error));
    if (search->outcome.objective < objective)
        mixture_move(&extended, mixture);
    return true;
}

/* Simplifies, and does so again if any paths had crossed. */
static bool settle(struct search *search, sieve_error *error)
{
    bool uncrossed = false;
    TRY(simplify(search, true, error) && paths_uncross(search, &uncrossed, error));
    return !uncrossed || (search_iterate(search, parameters->after_merging, error) &&
                          simplify(search, true, error));
}

/* Splits and simplifies for as long as that brings more components than ever before. A few more
 * are reason enough only if one of the splits was clear. */
static bool grow(struct search *search, const sieve_observer *observer, sieve_error *error)
{
    double strongest = 0;
    for (int round = 0, most = 0; round < parameters->most_rounds; round++) {
        observer_progress(observer, "finding units", 1 - pow(0.7, round + 1));
        TRY(observer_allows(observer, error) && settle(search, error));
        const double growth = strongest > parameters->clear_split ? 1 : parameters->least_growth;
        if (search->mixture.count <= most * growth && round >= parameters->fewest_rounds)
            return true;
        most = (int)larger(most, search->mixture.count);
        TRY(split_components(search, &strongest, error));
        if (strongest == 0)
            return true;
        TRY(search_iterate(search, parameters->after_splitting, error));
    }
    return simplify(search, true, error);
}

/* Looks through all the rows, not just the sample. Each rare component is a unit of its own. */
static bool add_rare_units(struct search *search, const struct search_input *input,
                           sieve_error *error)
{
    const struct search sample = *search;
    search->points = input->points;
    search->rows = device_array_matrix(input->points);
    search->times = input->times;
    search->heights = NULL;
    search->timed = false; /* these times need not be in order */
    TRY(add_rare_components(search, error));
    restore_rows(search, &sample);
    return true;
}

static bool number_units(struct search *search, const struct search_input *input, struct pool *pool,
                         struct found_units *found, sieve_error *error)
{
    const struct mixture *mixture = &search->mixture;
    const int common = mixture->count;
    int32_t *units = TAKE(pool, int32_t, common);
    TRY(pool_check(pool, error));
    TRY(search_assign(search, error) && unite_components(search, units, &found->count, error));
    TRY(add_rare_units(search, input, error));

    found->units = TAKE(&found->pool, int32_t, mixture->count);
    TRY(pool_check(&found->pool, error));
    for (int component = 0; component < mixture->count; component++)
        found->units[component] = component < common ? units[component] : ++found->count;
    return true;
}

bool search_units(const struct search_input *input, const struct sieve_settings *settings,
                  const sieve_observer *observer, struct found_units *found,
                  struct cluster_report *report, sieve_error *error)
{
    const double began = clock_seconds();
    const struct cluster_settings *cluster = &settings->cluster;

    AUTO(pool) pool = {0};
    AUTO(search) search = {.compute = &settings->compute,
                           .waveform_prior = input->waveform_prior,
                           .split_bias = exp2(cluster->split_bias),
                           .random = random_start(settings->seed, 0)};
    AUTO(device_array) uploaded = {0};
    TRY(sample_rows(input, &search, &pool, error));
    TRY(device_upload_matrix(input->points->device, &search.rows, &uploaded, error));
    search.points = &uploaded;

    double started = began;
    TRY(find_first_components(&search, input, cluster, &started, error));
    report->start_seconds = started - began;
    if (search.times && cluster->drift == TOGGLE_ON)
        TRY(start_drift(&search, error));
    TRY(grow(&search, observer, error) && search_iterate(&search, parameters->last_em, error));
    const int common = search.mixture.count;
    TRY(number_units(&search, input, &pool, found, error) &&
        refit(&search, cluster, common, error));

    found->outlier_distance = search.rows.columns + parameters->outlier_distance;
    mixture_move(&search.mixture, &found->mixture);
    report->runs = 1;
    report->outcome = search.outcome;
    report->outcome.converged = true;
    report->iteration_seconds = clock_seconds() - began - report->start_seconds;
    return true;
}
