#include "cluster/metric.h"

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
