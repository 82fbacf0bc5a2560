#include "math/metric.h"

#include "base/algebra.h"

struct metric metric_of(const struct cluster_settings *settings)
{
    if (settings->metric != METRIC_AUTO && settings->metric != METRIC_MINKOWSKI)
        return (struct metric){settings->metric, 0};
    if (settings->order == AUTOMATIC || settings->order == 2)
        return (struct metric){METRIC_EUCLIDEAN, 0};
    if (settings->order == 1)
        return (struct metric){METRIC_MANHATTAN, 0};
    return (struct metric){METRIC_MINKOWSKI, settings->order};
}

bool metric_check(const struct cluster_settings *settings, sieve_error *error)
{
    if (settings->order == AUTOMATIC)
        return settings->metric != METRIC_MINKOWSKI ||
               FAIL(error, SIEVE_BAD_SETTING, "cluster.metric is minkowski: set cluster.order too");
    const struct metric metric = metric_of(settings);
    return (metric.kind != METRIC_COSINE && metric_order(metric) == settings->order) ||
           FAIL(error, SIEVE_BAD_SETTING,
                "cluster.order = %g contradicts cluster.metric; set that to minkowski, or the "
                "order to auto",
                settings->order);
}

bool metric_check_for_fit(const struct cluster_settings *settings, bool recording,
                          sieve_error *error)
{
    TRY(metric_check(settings, error));
    if (metric_of(settings).kind == METRIC_EUCLIDEAN)
        return true;
    if (settings->method != CLUSTER_KMEANS)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "a mixture measures by its own covariances; set cluster.method = kmeans, or "
                    "leave cluster.metric and cluster.order out");
    if (recording && settings->metric == METRIC_COSINE)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "a recording's overlapping spikes are resolved by their sizes, which "
                    "cluster.metric = cosine ignores; choose another, or sort cut waveforms");
    return settings->k != AUTOMATIC || settings->centers.rows > 0 ||
           FAIL(error, SIEVE_BAD_SETTING,
                "the search for units needs the Euclidean cluster.metric; give cluster.k");
}

bool metric_direction_offset(const struct source *rows, double *offset, sieve_error *error)
{
    enum { MOST_SAMPLED = 64 };
    const int64_t count = smaller(rows->rows, MOST_SAMPLED);
    AUTO(pool) pool = {0};
    const struct matrix row = matrix_take(&pool, 1, rows->columns, PRECISION_DOUBLE);
    TRY(pool_check(&pool, error));
    clear(offset, rows->columns);
    for (int64_t i = 0; i < count; i++) {
        rows->read(rows, i * rows->rows / count, NULL, &row);
        make_unit_length(row.values, rows->columns);
        add_scaled(offset, 1 / (double)count, row.values, rows->columns);
    }
    if (!(dot(offset, offset, rows->columns) > 0.5))
        clear(offset, rows->columns);
    return true;
}
