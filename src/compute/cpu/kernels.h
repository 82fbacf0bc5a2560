/* The CPU's inner loops. Meson compiles the sources in kernels/ once for each precision and
 * instruction set, and each variant fills one of these tables. A kernel runs on the calling thread
 * and allocates nothing. Untyped arrays are in the variant's precision. */
#pragma once

#include "compute/cpu/block.h"
#include "settings/settings.h"

/* Kernels work through their rows a tile at a time. */
enum { TILE_ROWS = BLOCK_ROWS };

/* Consecutive rows of a matrix, and memory to work on them: scratch_bytes, aligned as a pool's. */
struct row_block {
    const struct matrix *rows;
    struct span span;
    void *scratch;
};

/* Short rows, such as centres, each padded with zeros to whole vectors. */
struct packed_rows {
    int count, columns;
    void *values;
};

struct packed_mixture {
    struct packed_rows means;
    bool diagonal;
    double freedom;
    double order;      /* if not 0, a diagonal component's distance is Minkowski's */
    double top_offset; /* taken out of the offsets, so that it costs them no digits */
    void *levels;      /* what is left of each offset */
    void *factors;
};

/* A labelling that was made elsewhere, indexed like the matrix. */
struct assignment {
    const int32_t *labels;
    const double *distances;
};

struct lloyd_centres {
    struct packed_rows packed;
    void *starts; /* of the products: each centre's -|c|^2 / 2, less its share of the rounding */

    /* Since the bounds were set: the longest move, or INFINITY if they never were, and the next. */
    double farthest_move, next_move;
    int farthest_mover;
};

/* What a Lloyd pass leaves of each row for the next. */
struct lloyd_memory {
    int32_t *labels;
    void *bounds; /* no other centre is nearer than this */
};

/* A Lloyd pass sums into doubles: these two, a count for each centre, then padded deviations. */
enum { LLOYD_INERTIA, LLOYD_CHANGED, LLOYD_COUNTS = 8 };

/* An EM pass sums into doubles too: the log-likelihood, then each component's moments. */
enum { EM_LOG_LIKELIHOOD, EM_MOMENTS = 8 };

struct kernels {
    const char *instructions;
    enum precision precision;
    int lanes;

    /* Enough for any kernel on rows of this length, with this many components or seeds. */
    size_t (*scratch_bytes)(int columns, int components);

    /* Fills packed->values from from[row * row_step + column * column_step]. */
    void (*pack_rows)(const double *from, int64_t row_step, int64_t column_step,
                      const struct packed_rows *packed);

    /* scores = rows basis, where the basis has a row for each column of `rows`. */
    void (*project)(const struct packed_rows *basis, const struct matrix *rows,
                    const struct matrix *scores);

    /* See `correlator` in block.h. */
    void (*correlate)(const void *taps, int length, const void *trace, void *outputs, int count);

    /* The same, with the fields of a struct spline_taps. */
    void (*correlate_spline)(const void *weights, int older, int length, const void *trace,
                             void *outputs, int count);

    /* For one tile: lowers `nearest` (a whole tile of squared distances) by the first seed, and
     * gives the potential that would remain with each of the others. */
    void (*try_seeds)(const struct row_block *tile, const struct packed_rows *seeds, void *nearest,
                      double *potentials);

    /* Completes centres that are packed. `earlier` is their packed values in the pass that set the
     * bounds, or NULL. */
    void (*prepare_centres)(struct lloyd_centres *centres, const void *earlier);
    /* Here labels, distances and bounds are indexed like the matrix. */
    void (*assign)(const struct row_block *part, const struct lloyd_centres *centres,
                   int32_t *labels, double *distances);
    /* Updates the memory, or only its labels from `given` unless that is NULL. Adds to `sums`, and
     * to the centres' padded `deviations` unless that is NULL. */
    void (*lloyd)(const struct row_block *part, const struct lloyd_centres *centres,
                  const struct assignment *given, const struct lloyd_memory *memory, double *sums,
                  double *deviations);
    /* The deviations alone, of the chosen centres. It needs no scratch. */
    void (*add_deviations)(const struct row_block *part, const struct packed_rows *centres,
                           const int32_t *labels, struct span chosen, double *deviations);

    /* For up to a tile of queries, with a scratch of neighbours_bytes. `found` is indexed like the
     * queries' matrix. */
    size_t (*neighbours_bytes)(int columns);
    void (*neighbours)(const struct row_block *tile, const struct matrix *references, double order,
                       const struct neighbours *found);

    /* See `gradient_kernel` in block.h. */
    struct minkowski_gradient (*minkowski_gradient)(const void *values, int64_t count, double order,
                                                    double point, double least, double most);

    /* The packed mixture lives in `memory`, of mixture_bytes. */
    size_t (*mixture_bytes)(const struct mixture_terms *terms);
    struct packed_mixture (*pack_mixture)(const struct mixture_terms *terms, void *memory);

    /* For one tile: the arrays of struct block_scores. */
    void (*score)(const struct row_block *tile, const struct packed_mixture *mixture,
                  float *responsibilities, float *distances, float *log_densities);
    /* Fills this part's rows in the arrays, which cover `whole`. Returns its log-likelihood. */
    double (*expect)(const struct row_block *part, const struct packed_mixture *mixture,
                     struct span whole, const struct expectations *expectations);

    /* Adds to `sums`, of em_sums_length. The E-step is taken from `given`, which covers `whole`,
     * unless that is NULL. */
    int64_t (*em_sums_length)(const struct packed_mixture *mixture);
    void (*em)(const struct row_block *part, const struct packed_mixture *mixture,
               struct span whole, const struct expectations *given, double *sums);
    void (*unpack_em_sums)(const struct packed_mixture *mixture, const double *means,
                           const double *packed, struct mixture_sums *sums);
};

/* NULL if this processor lacks the instructions that the settings ask for. */
const struct kernels *kernels_choose(const struct compute_settings *settings);

static inline int64_t round_up(int64_t count, int64_t step)
{
    return divide_up(count, step) * step;
}

/* The piece of `span` that starts `done` rows in, and has at most `most`. */
static inline struct span span_piece(struct span span, int64_t done, int64_t most)
{
    return (struct span){span.first + done, smaller(most, span.count - done)};
}

/* Packed rows as a plain matrix, padding included. */
static inline struct matrix packed_matrix(const struct kernels *kernels,
                                          const struct packed_rows *packed)
{
    return (struct matrix){packed->values, packed->count,
                           (int)round_up(packed->columns, kernels->lanes), kernels->precision};
}

static inline size_t packed_bytes(const struct kernels *kernels, const struct packed_rows *packed)
{
    return (size_t)(packed->count * round_up(packed->columns, kernels->lanes)) *
           precision_size(kernels->precision);
}
