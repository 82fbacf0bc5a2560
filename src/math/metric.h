/* The distances that k-means and the search for neighbours can use. */
#pragma once

#include "settings/settings.h"
#include "types/source.h"

/* Zeroed, it is Euclidean. */
struct metric {
    enum metric_kind kind; /* never automatic, nor Minkowski of order 1 or 2 */
    double order;          /* of Minkowski's; else 0 */
};

struct metric metric_of(const struct cluster_settings *settings);

/* Refuses a cluster.metric and a cluster.order that contradict each other. */
bool metric_check(const struct cluster_settings *settings, sieve_error *error);
/* Also refuses a metric that does not suit the other cluster settings, or a recording. */
bool metric_check_for_fit(const struct cluster_settings *settings, bool recording,
                          sieve_error *error);

/* The cosine distance is half the squared Euclidean one between rows of unit length. */
static inline double metric_order(struct metric metric)
{
    return metric.kind == METRIC_MINKOWSKI ? metric.order : metric.kind == METRIC_MANHATTAN ? 1 : 2;
}

/* Of one column of one distance, in multiply-adds, roughly. */
static inline double metric_cost(struct metric metric)
{
    return metric.kind == METRIC_MINKOWSKI ? 30 : metric.kind == METRIC_MANHATTAN ? 2 : 1;
}

/* A device rules out candidates by inner products, which works poorly far from the origin. This
 * gives the offset to subtract from the unit-length rows: a sample's mean if they lie close
 * together, and otherwise zeros. */
bool metric_direction_offset(const struct source *rows, double *offset, sieve_error *error);
