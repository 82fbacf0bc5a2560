#include "compute/kernels/variant.h"

const struct kernels VARIANT(kernels) = {
    .instructions = INSTRUCTIONS,
    .precision = BY_PRECISION(PRECISION_SINGLE, PRECISION_DOUBLE),
    .lanes = LANES,
    .scratch_bytes = VARIANT(scratch_bytes),
    .pack_rows = VARIANT(pack_rows),
    .project = VARIANT(project),
    .correlate = VARIANT(correlate),
    .try_seeds = VARIANT(try_seeds),
    .assign = VARIANT(assign),
    .lloyd = VARIANT(lloyd),
    .neighbours_bytes = VARIANT(neighbours_bytes),
    .neighbours = VARIANT(neighbours),
    .pulls = VARIANT(pulls),
    .mixture_bytes = VARIANT(mixture_bytes),
    .pack_mixture = VARIANT(pack_mixture),
    .score = VARIANT(score),
    .expect = VARIANT(expect),
    .em_sums_length = VARIANT(em_sums_length),
    .em = VARIANT(em),
    .unpack_em_sums = VARIANT(unpack_em_sums),
};
