#include "cluster/search/search.h"

#include "base/algebra.h"
#include "cluster/drift.h"
#include "cluster/kmeans.h"
#include "cluster/search/sample.h"
#include "cluster/seeding.h"
#include "compute/device.h"

#include <float.h>
#include <math.h>

enum { MOST_FIRST_COMPONENTS = 40 };
enum { ROWS_A_FIRST_COMPONENT = 50, MOST_ROUNDS = 24 };

static void search_free(struct search *search)
{
    mixture_free(&search->mixture);
    census_free(&search->census);
}

bool search_iterate(struct search *search, int iterations, sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    search->iterations += iterations;
    if (mixture->epochs > 1) {
        for (int iteration = 0; iteration < iterations; iteration++)
            TRY(drift_iterate(search->points, search->epoch_starts, search->prior, mixture, error));
        return true;
    }
    struct outcome outcome;
    TRY(em_fit(search->points, (struct stopping){.max_iterations = iterations}, search->prior,
               mixture, &outcome, error));
    for (int component = 0; component < mixture->count; component++)
        mixture->presence[component] = mixture->weights[component] * (double)search->rows.rows;
    return true;
}

bool search_count(struct search *search, sieve_error *error)
{
    return census_take(&search->mixture, &search->rows, search->times, search->compute,
                       &search->census, error);
}

static bool start(struct search *search, const struct cluster_settings *settings,
                  sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    const int dimensions = search->rows.columns;
    const int64_t count = search->rows.rows / ROWS_A_FIRST_COMPONENT + 1;
    *mixture = (struct mixture){(int)smaller(count, MOST_FIRST_COMPONENTS), dimensions,
                                COVARIANCE_FULL, 1, .freedom = settings->freedom};
    double variance = 0;
    TRY(mixture_allocate(mixture, error) && cluster_variance(search->points, &variance, error));
    search->prior = (struct prior){.floor = fmax(settings->variance_floor, DBL_EPSILON) * variance,
                                   .shrinkage = 3 * dimensions};

    struct outcome outcome;
    const struct stopping briefly = {.max_iterations = 5};
    return seed_plus_plus(search->points, mixture->count, settings->local_trials, &search->random,
                          mixture->means, error) &&
           kmeans_fit(search->points, mixture->count, briefly, mixture->means, &outcome, error) &&
           em_start(search->points, variance, search->prior, mixture, error) &&
           search_iterate(search, 4, error);
}

/* Drops and merges until nothing is left to. The census then holds. */
static bool tidy(struct search *search, sieve_error *error)
{
    for (;;) {
        bool changed = false;
        TRY(search_count(search, error) && drop_components(search, &changed, error));
        if (!changed)
            TRY(merge_components(search, &changed, error));
        if (!changed)
            return true;
        TRY(search_iterate(search, 1, error));
    }
}

/* Splits and tidies for as long as that brings more components than ever before. */
static bool grow(struct search *search, const sieve_observer *observer, sieve_error *error)
{
    for (int round = 0, most = 0; round < MOST_ROUNDS; round++) {
        bool changed = false;
        observer_progress(observer, "finding units", 1 - pow(0.7, round + 1));
        TRY(tidy(search, error));
        if (search->mixture.count <= most * 1.05 && round >= 2)
            break;
        most = (int)larger(most, search->mixture.count);
        TRY(split_components(search, &changed, error));
        if (!changed)
            break;
        TRY(search_iterate(search, 3, error));
    }
    return true;
}

/* Looks through all the rows, not just the sample. Each rare component is a unit of its own. */
static bool add_rare_units(struct search *search, const struct search_input *input,
                           sieve_error *error)
{
    const struct matrix sample = search->rows;
    bool changed = false;
    search->rows = input->rows;
    search->times = input->times;
    search->timed = false; /* these times need not be in order */
    TRY(search_count(search, error) && add_rare_components(search, &changed, error));
    search->rows = sample;
    return true;
}

static bool number_units(struct search *search, const struct search_input *input,
                         struct found_units *found, sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    const int common = mixture->count;
    AUTO(pool) pool = {0};
    int32_t *units = TAKE(&pool, int32_t, common);
    TRY(pool_check(&pool, error));
    TRY(search_count(search, error) && unite_components(search, units, &found->count, error));
    TRY(add_rare_units(search, input, error));

    found->units = TAKE(&mixture->pool, int32_t, mixture->count);
    TRY(pool_check(&mixture->pool, error));
    for (int component = 0; component < mixture->count; component++)
        found->units[component] = component < common ? units[component] : ++found->count;
    return true;
}

bool search_units(struct device *device, const struct search_input *input,
                  const struct sieve_settings *settings, const sieve_observer *observer,
                  struct found_units *found, struct cluster_report *report, sieve_error *error)
{
    const double began = clock_seconds();
    const struct cluster_settings *cluster = &settings->cluster;
    AUTO(open_device) cpu = {0};
    TRY(device_open_cpu(&settings->compute, &cpu, error));
    AUTO(pool) pool = {0};
    AUTO(search)
    search = {.cpu = cpu.device,
              .compute = &settings->compute,
              .variation = input->variation,
              .leaning = exp2(cluster->split_bias),
              .random = random_start(settings->seed, 0)};
    AUTO(resident) resident = {0};
    TRY(sample_rows(input, &search, &pool, error));
    TRY(resident_load(device, &search.rows, &resident, error));
    search.points = resident.points;

    TRY(start(&search, cluster, error));
    report->start_seconds = clock_seconds() - began;
    if (1)
        TRY(tidy(&search, error));
    if (search.times && cluster->drift == TOGGLE_ON)
        TRY(sample_divide_time(&search, error) && search_iterate(&search, 2, error));
    TRY(grow(&search, observer, error) && search_iterate(&search, 3, error));
    TRY(number_units(&search, input, found, error));

    found->far_away = search.rows.columns + 200;
    mixture_move(&search.mixture, &found->mixture);
    report->runs = 1;
    report->outcome = (struct outcome){.iterations = search.iterations, .converged = true};
    report->iteration_seconds = clock_seconds() - began - report->start_seconds;
    return true;
}
