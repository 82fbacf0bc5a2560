#include "commands/sweep/centre_error.h"

#include "base/algebra.h"
#include "commands/sort/truth.h"
#include "math/assignment.h"
#include "output/report/page.h"

#include <float.h>
#include <math.h>

/* Pairing takes time with the cube of the centres. */
enum { MOST_CENTRES = 64, MOST_ITERATIONS = 300 };

static bool find_truth(struct centre_error *watch, int dimensions)
{
    struct pool *pool = &watch->pool;
    pool_free(pool);
    watch->truth = TAKE(pool, double, (MOST_CENTRES + 1L) * dimensions);
    watch->squares = TAKE(pool, double, MOST_CENTRES *MOST_CENTRES);
    watch->weights = TAKE(pool, double, MOST_CENTRES *MOST_CENTRES);
    watch->partners = TAKE(pool, int, MOST_CENTRES);
    watch->true_count = pool->refused_bytes > 0
                            ? -1
                            : true_centres(watch->run, watch->run->groups, dimensions,
                                           MOST_CENTRES + 1, watch->truth);
    return watch->true_count > 0 && watch->true_count <= MOST_CENTRES;
}

/* With every weight positive, the heaviest matching has all the pairs that it can have. */
static double measure(const struct centre_error *watch, struct centres centres)
{
    const int64_t d = centres.dimensions, k = centres.count, pairs = watch->true_count * k;
    double largest = DBL_MIN, sum = 0;
    for (int64_t i = 0; i < pairs; i++) {
        watch->squares[i] =
            squared_distance(watch->truth + i / k * d, centres.values + i % k * d, (int)d);
        largest = fmax(largest, watch->squares[i]);
    }
    for (int64_t i = 0; i < pairs; i++)
        watch->weights[i] = 2 - watch->squares[i] / largest;
    sieve_error no_memory;
    if (!assignment_solve(watch->weights, watch->true_count, centres.count, watch->partners,
                          &no_memory))
        return NAN;
    for (int unit = 0; unit < watch->true_count; unit++)
        if (watch->partners[unit] >= 0)
            sum += watch->squares[unit * k + watch->partners[unit]];
    return sqrt(sum / (double)smaller(watch->true_count, k));
}

static void on_iteration(void *context, int iteration, struct centres centres)
{
    struct centre_error *watch = context;
    if (centres.count > MOST_CENTRES || iteration > MOST_ITERATIONS)
        return;
    const double began = clock_seconds();
    if (watch->true_count == 0 && find_truth(watch, centres.dimensions))
        watch->curves = json_array();
    if (watch->curves && iteration == 0)
        watch->curves = json_appended(watch->curves, json_array());
    if (watch->curves)
        json_array_append_new(json_array_get(watch->curves, json_array_size(watch->curves) - 1),
                              page_number(measure(watch, centres)));
    watch->seconds += clock_seconds() - began;
}

void centre_error_watch(struct run *run, struct centre_error *watch)
{
    watch->run = run;
    watch->callback = (struct iteration_callback){on_iteration, watch};
    if (run->group_count == 1 && run->groups->truth.values &&
        run->settings.cluster.metric != METRIC_COSINE)
        run->groups->result.clustering.callback = &watch->callback;
}

/* The restarts are the last that were seen: any before them were on a GPU that failed. */
json_t *centre_error_curve(const struct centre_error *watch)
{
    const struct cluster_report *report = &watch->run->groups->result.clustering;
    return json_array_get(watch->curves,
                          json_array_size(watch->curves) - report->runs + report->best_run);
}

void centre_error_free(struct centre_error *watch)
{
    json_decref(watch->curves);
    pool_free(&watch->pool);
}
