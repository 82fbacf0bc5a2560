#include "compute/cpu/block.h"

#include "compute/cpu/align.h"
#include "compute/cpu/kernels.h"

struct projector {
    const struct kernels *kernels;
    const struct alignment *alignment;
    const double *centre;
    struct packed_rows basis; /* transposed. Its values are NULL if there is none */
    struct matrix centred;
};

struct projector *projector_create(struct pool *pool, const struct compute_settings *settings,
                                   const struct alignment *alignment, const double *centre,
                                   const double *basis, int dimensions, int columns)
{
    const struct kernels *kernels = kernels_choose(settings);
    struct projector *projector = TAKE(pool, struct projector, 1);
    if (!projector)
        return NULL;
    *projector =
        (struct projector){kernels, alignment, centre, .basis = {columns, dimensions, NULL}};
    if (!basis)
        return projector;
    projector->basis.values = pool_take(pool, 1, packed_bytes(kernels, &projector->basis));
    projector->centred = matrix_take(pool, BLOCK_ROWS, columns, kernels->precision);
    if (!projector->basis.values || !projector->centred.values)
        return NULL;
    kernels->pack_rows(basis, 1, columns, &projector->basis);
    return projector;
}

void projector_run(struct projector *projector, const struct source *rows, int64_t first,
                   const struct matrix *scores)
{
    const struct aligned_rows aligned = {projector->alignment, rows};
    const struct source source = aligned_source(&aligned);
    const bool has_basis = projector->basis.values;
    const struct matrix centred =
        has_basis ? matrix_slice(&projector->centred, 0, scores->rows) : *scores;
    source.read(&source, first, projector->centre, &centred);
    if (has_basis)
        projector->kernels->project(&projector->basis, &centred, scores);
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
