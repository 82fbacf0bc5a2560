/* The table of heavy operations: all that an algorithm knows of a device.
 *
 * Each operation is a whole pass over the rows and returns small sums in double. Sums are taken in
 * a fixed order and about a nearby centre, so on one device and instruction set the same arguments
 * give the same bytes at any thread count. Ties go to the lowest index. Every pointer is to host
 * memory, and outputs are overwritten.
 *
 * The CUDA module includes this header too, so it must stay valid C++. */
#pragma once

#include "types/source.h"

/* Raised with every change to this file: a module of another version is not loaded. */
enum { BACKEND_VERSION = 2 };

/* A back end's own state begins with these. */
struct device {
    const struct operations *operations;
    enum precision precision;
    int threads; /* on the host */
    bool is_gpu;
    int visible_gpus;
    char name[128]; /* the card, or the instruction set */
};

/* Rows that stay on a device between passes, with what the passes remember about each. */
struct points {
    struct device *device;
    struct matrix host; /* the caller's rows, which must outlive the points */
};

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

/* What an E-step says of each row of a span, in the working precision. */
struct expectations {
    void *responsibilities; /* k x span.count, component after component: r */
    void *weights;          /* the same shape: r u. NULL for Gaussians */
    double log_likelihood;
};

/* For each query, its nearest references: queries x count, and the nearest first. */
enum { MOST_NEIGHBOURS = 1024 };
struct neighbours {
    int count; /* from 1 to MOST_NEIGHBOURS, and at most the references */
    int32_t *indices;
    double *distances; /* (the sum of |x - y|^order)^(1 / order), exactly 0 for a copy */
};

struct operations {
    void (*close)(struct device *device);

    /* Reduction of a source's rows y = x - centre, wholly in double at either precision. */

    /* Says that passes over this source will follow, so that a copy may be kept until the next
     * call, which may give NULL. A device that gains nothing by it leaves this entry NULL. */
    bool (*hold)(struct device *device, const struct source *source, sieve_error *error);
    /* The sum of y (columns), and of y y' (columns x columns, both triangles). */
    bool (*gram)(struct device *device, const struct source *source, const double *centre,
                 double *sums, double *gram, sieve_error *error);
    /* The upper triangular R of Y = Q R by Householder TSQR: columns x columns, and zero below
     * the diagonal. The rows' signs are arbitrary. Y may have fewer rows than columns. */
    bool (*householder)(struct device *device, const struct source *source, const double *centre,
                        double *r, sieve_error *error);
    /* scores = Y basis', in the working precision. The basis is scores->columns x columns. */
    bool (*project)(struct device *device, const struct source *source, const double *centre,
                    const double *basis, const struct matrix *scores, sieve_error *error);

    /* Residence. The rows are in the working precision and roughly centred. */

    /* How many rows of this length may be loaded at once. NULL if only the host's memory counts. */
    int64_t (*most_rows)(const struct device *device, int columns);
    bool (*load)(struct device *device, const struct matrix *rows, struct points **points,
                 sieve_error *error);
    void (*unload)(struct points *points);

    /* k-means++. The points remember each row's squared distance D to its nearest seed, exactly 0
     * for a copy of one. The potential is the sum of D. */

    /* Makes `row` the only seed. */
    bool (*seed_start)(struct points *points, int64_t row, double *potential, sieve_error *error);
    /* Each draw in [0, 1) picks the first row at which the running sum of D exceeds that share of
     * the potential, which must be positive. The pick that lowers it most becomes a seed. */
    bool (*seed_round)(struct points *points, const double *draws, int trials, int64_t *row,
                       double *potential, sieve_error *error);

    /* k-means. Centres are k x d. */

    /* Labels each row with its nearest centre and sums by label. The points remember the labels,
     * which are -1 after loading. */
    bool (*lloyd_pass)(struct points *points, const double *centres, int k, struct lloyd_sums *sums,
                       sieve_error *error);
    /* The labelling alone, as lloyd_pass would give it, with each row's squared distance. It
     * leaves the remembered labels as they are. */
    bool (*assign)(struct points *points, const double *centres, int k, int32_t *labels,
                   double *distances, sieve_error *error);

    /* Mixtures. */

    /* The E-step and the M-step's sums, fused. */
    bool (*em_pass)(struct points *points, struct span span, const struct mixture_terms *terms,
                    struct mixture_sums *sums, sieve_error *error);
    /* The E-step alone. */
    bool (*expect)(struct points *points, struct span span, const struct mixture_terms *terms,
                   struct expectations *expectations, sieve_error *error);

    /* Exact nearest neighbours under the Minkowski distance of an order from 1 up. There are fewer
     * than 2^31 references, in the working precision. No order overflows. */
    bool (*neighbours)(struct points *queries, const struct matrix *references, double order,
                       struct neighbours *found, sieve_error *error);
};

struct gpu_request {
    int card;       /* from 0, among the visible ones */
    int64_t memory; /* the bytes of it that may be used, or 0 for all */
    enum precision precision;
    int threads;
};

/* The GPU module's one exported function. It fails if `version` is not its BACKEND_VERSION or
 * the card is not usable. The module calls nothing in the library. Each device that it opens serves
 * one thread at a time, which may be any. */
#define GPU_MODULE_FILE "libspikesieve-cuda.so"
#define GPU_MODULE_ENTRY "sieve_cuda_open"
typedef bool gpu_module_entry(int version, const struct gpu_request *request,
                              struct device **device, sieve_error *error);
