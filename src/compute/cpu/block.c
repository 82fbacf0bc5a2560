#include "compute/cpu/block.h"

#include "compute/cpu/kernels.h"

struct projector {
    const struct kernels *kernels;
    struct packed_rows basis; /* transposed */
};

struct projector *projector_create(struct pool *pool, const struct compute_settings *settings,
                                   const double *basis, int dimensions, int columns)
{
    const struct kernels *kernels = kernels_choose(settings);
    struct packed_rows packed = {columns, dimensions, NULL};
    packed.values = pool_take(pool, 1, packed_bytes(kernels, &packed));
    struct projector *projector = TAKE(pool, struct projector, 1);
    if (!projector || !packed.values)
        return NULL;
    kernels->pack_rows(basis, 1, columns, &packed);
    *projector = (struct projector){kernels, packed};
    return projector;
}

void projector_run(struct projector *projector, const struct matrix *rows,
                   const struct matrix *scores)
{
    projector->kernels->project(&projector->basis, rows, scores);
}

struct scorer {
    const struct kernels *kernels;
    struct packed_mixture mixture;
    void *mixture_memory, *scratch;
    float *responsibilities, *distances, *log_densities;
};

struct scorer *scorer_create(struct pool *pool, const struct compute_settings *settings,
                             const struct mixture_terms *terms)
{
    const struct kernels *kernels = kernels_choose(settings);
    const int64_t length = (int64_t)terms->count * BLOCK_ROWS;
    struct scorer *scorer = TAKE(pool, struct scorer, 1);
    void *memory = pool_take(pool, 1, kernels->mixture_bytes(terms));
    void *scratch = pool_take(pool, 1, kernels->scratch_bytes(terms->dimensions, terms->count));
    float *results = TAKE(pool, float, 2 * length + BLOCK_ROWS);
    if (!scorer || !memory || !scratch || !results)
        return NULL;
    *scorer = (struct scorer){.kernels = kernels,
                              .mixture_memory = memory,
                              .scratch = scratch,
                              .responsibilities = results,
                              .distances = results + length,
                              .log_densities = results + 2 * length};
    scorer_update(scorer, terms);
    return scorer;
}

void scorer_update(struct scorer *scorer, const struct mixture_terms *terms)
{
    const double order = scorer->mixture.order;
    scorer->mixture = scorer->kernels->pack_mixture(terms, scorer->mixture_memory);
    scorer->mixture.order = order;
}

void scorer_set_order(struct scorer *scorer, double order)
{
    scorer->mixture.order = order == 2 ? 0 : order;
}

struct block_scores scorer_run(struct scorer *scorer, const struct matrix *rows)
{
    const struct share tile = {rows, {0, rows->rows}, scorer->scratch};
    scorer->kernels->score(&tile, &scorer->mixture, scorer->responsibilities, scorer->distances,
                           scorer->log_densities);
    return (struct block_scores){scorer->responsibilities, scorer->distances,
                                 scorer->log_densities};
}

correlator *correlator_choose(const struct compute_settings *settings)
{
    struct compute_settings single = *settings;
    single.precision = PRECISION_SINGLE;
    return kernels_choose(&single)->correlate;
}

gradient_kernel *gradient_kernel_choose(const struct compute_settings *settings)
{
    struct compute_settings in_double = *settings;
    in_double.precision = PRECISION_DOUBLE;
    return kernels_choose(&in_double)->minkowski_gradient;
}
