/* The operations on points: rows in the working precision, without gaps and roughly centred.
 * backend.h has the rules that all operations follow. */
#pragma once

#include "base/host_or_device.h"
#include "types/device_array.h"

#include <math.h>

/* Consecutive rows. A drifting mixture is fitted one stretch of time after another. */
struct span {
    int64_t first, count;
};

struct lloyd_sums {
    int64_t *counts;    /* k */
    double *deviations; /* k x d: the sum of x - c over the rows nearest to centre c */
    double inertia;     /* the sum of |x - c|^2 */
    int64_t changed;    /* rows whose label differs from the previous pass's */
};

/* A mixture in the form that the E-step wants. With the squared Mahalanobis distance
 * m = |W (x - mean)|^2, a component's weight times its density at x has the logarithm
 *
 *     offset - m / 2                                         for a Gaussian,
 *     offset - (freedom + d) / 2 * log(1 + m / freedom)      for a t-distribution. */
struct mixture_terms {
    int count, dimensions;
    bool diagonal;
    double freedom;        /* 0 for Gaussians */
    const double *means;   /* k x d */
    const double *factors; /* W: k x d x d and lower triangular, or k x d if diagonal */
    const double *offsets; /* k; -INFINITY switches a component off, but never all */
};

/* With r a row's responsibility, and u = (freedom + d) / (freedom + m), or 1 for a Gaussian.
 * A kernel may leave out terms whose r is below the working precision's epsilon. */
struct mixture_sums {
    double *masses;        /* k: the sum of r */
    double *weights;       /* k: the sum of r u */
    double *deviations;    /* k x d: the sum of r u (x - mean) */
    double *scatters;      /* the sum of r u (x - mean)(x - mean)': k x d x d, k x d if diagonal */
    double log_likelihood; /* of all the rows */
};

/* One mixture's pass over a span of the points. */
struct em_job {
    const struct device_array *points;
    struct span span;
    struct mixture_terms terms;
    struct mixture_sums sums;
};

/* What an E-step says of each row of a span, in the working precision. */
struct expectations {
    void *responsibilities; /* k x span.count, component after component: r */
    void *weights;          /* the same shape: r u. NULL for Gaussians */
    double log_likelihood;
};

enum { MOST_EPOCHS = 32 };

/* A mixture that may drift, and the units that its components belong to. A unit's probability is
 * the sum of its components' responsibilities. */
struct classifier_terms {
    struct mixture_terms mixture; /* its means are k x epochs x d */
    int epochs;
    const double *edges; /* epochs - 1: the time at which each epoch but the first begins */

    /* For k-means under another metric, whose components are diagonal. */
    double order;    /* if not 0, the length of W (x - mean) is Minkowski's of this order */
    bool directions; /* rows are scaled to unit length, and a row of zeros gets no unit */

    int unit_count;
    const int32_t *units;    /* k: from 1. NULL makes each component a unit, in their order */
    double outlier_distance; /* a row this far from every component, squared, gets no unit; or 0 */
};

/* What is said of each row. Any array that is not wanted is NULL. */
struct classification {
    int32_t *labels;      /* the likeliest unit, or 0 for none */
    float *probabilities; /* of that unit, or 0 */

    /* These need terms in which each component is a unit. */
    int32_t *second_labels;
    float *second_probabilities;
    float *distances; /* squared, from the likeliest component */

    double *expected; /* unit_count: the sum of each unit's probability over all rows */
};

static inline HOST_OR_DEVICE int classifier_epoch(const double *edges, int epochs, double time)
{
    int epoch = 0;
    for (int step = MOST_EPOCHS / 2; step > 0; step /= 2)
        if (epoch + step < epochs && time >= edges[epoch + step - 1])
            epoch += step;
    return epoch;
}

/* A falling function of a squared distance m, in even steps of sqrt(m). It is read by linear
 * interpolation, and is 0 from `negligible` on. */
enum { TAIL_STEPS = 4096 };

struct tail_table {
    float negligible;
    float steps_per_root;
    float values[TAIL_STEPS + 2];
};

/* For 0 <= m < table->negligible. */
static inline HOST_OR_DEVICE float tail_at(const struct tail_table *table, float m)
{
    const float place = sqrtf(m) * table->steps_per_root;
    const int step = (int)place;
    const float *values = table->values + step;
    return values[0] + (place - (float)step) * (values[1] - values[0]);
}

/* How near each of k Gaussians comes to the rows that are not its own. */
struct isolation {
    struct mixture_terms terms;
    const int32_t *own_labels; /* k: rows with this label are left out */
    const int64_t *ranks;      /* k: from 1 to the number of the other rows, or 0 for none */
    const struct tail_table *tail;

    float *ranked; /* k: the squared distance of that rank among the other rows, or NaN */
    double *tails; /* k: the sum of the tail over the other rows */
};

/* For each query, its nearest references: queries x count, and the nearest first. */
enum { MOST_NEIGHBOURS = 1024 };
struct neighbours {
    int count; /* from 1 to MOST_NEIGHBOURS, and at most the references */
    int32_t *indices;
    double *distances; /* (the sum of |x - y|^order)^(1 / order), exactly 0 for a copy */
};

struct cluster_operations {
    /* k-means++. The points remember each row's squared distance D to its nearest seed, exactly 0
     * for a copy of one. The potential is the sum of D. */

    /* Makes `row` the only seed. */
    bool (*seed_start)(const struct device_array *points, int64_t row, double *potential,
                       sieve_error *error);
    /* Each draw in [0, 1) picks the first row at which the running sum of D exceeds that share of
     * the potential, which must be positive. The pick that lowers it most becomes a seed. */
    bool (*seed_round)(const struct device_array *points, const double *draws, int trials,
                       int64_t *row, double *potential, sieve_error *error);

    /* k-means. Centres are k x d. */

    /* Labels each row with its nearest centre and sums by label. The points remember the labels,
     * which are -1 after the upload. */
    bool (*lloyd_pass)(const struct device_array *points, const double *centres, int k,
                       struct lloyd_sums *sums, sieve_error *error);
    /* The labelling alone, as lloyd_pass would give it, with each row's squared distance. It
     * leaves the remembered labels as they are. */
    bool (*assign)(const struct device_array *points, const double *centres, int k, int32_t *labels,
                   double *distances, sieve_error *error);

    /* Mixtures. */

    /* The E-step and the M-step's sums, fused, for a list of jobs on this device: the epochs of a
     * drifting mixture, say, or every trial split. A job's sums do not depend on the other jobs. */
    bool (*em_pass)(struct em_job *jobs, int count, sieve_error *error);

    /* The E-step alone. */
    bool (*expect)(const struct device_array *points, struct span span,
                   const struct mixture_terms *terms, struct expectations *expectations,
                   sieve_error *error);

    /* Labels each row. Without times, the mixture's last epoch applies. */
    bool (*classify)(const struct device_array *points, const double *times,
                     const struct classifier_terms *terms, const struct classification *result,
                     sieve_error *error);

    bool (*isolation)(const struct device_array *points, const int32_t *labels,
                      const struct isolation *isolation, sieve_error *error);

    /* Exact nearest neighbours under the Minkowski distance of an order from 1 up. There are fewer
     * than 2^31 references, in the working precision. No order overflows. */
    bool (*neighbours)(const struct device_array *queries, const struct matrix *references,
                       double order, struct neighbours *found, sieve_error *error);
};
