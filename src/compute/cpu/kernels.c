#include "compute/cpu/kernels.h"

#include "compute/instruction_sets.h"

extern const struct kernels kernels_baseline_single, kernels_baseline_double;
extern const struct kernels kernels_avx2_single, kernels_avx2_double;
extern const struct kernels kernels_avx512_single, kernels_avx512_double;

#define HAS(feature) __builtin_cpu_supports(feature)

/* NULL unless the kernels were built for these instructions and the processor has them. */
static const struct kernels *if_supported(enum instruction_set instructions, bool single)
{
#ifdef KERNELS_AVX512
    if (instructions == ISA_AVX512 && HAS("avx2") && HAS("fma") && HAS("avx512f") &&
        HAS("avx512dq") && HAS("avx512vl"))
        return single ? &kernels_avx512_single : &kernels_avx512_double;
#endif
#ifdef KERNELS_AVX2
    if (instructions == ISA_AVX2 && HAS("avx2") && HAS("fma"))
        return single ? &kernels_avx2_single : &kernels_avx2_double;
#endif
    if (instructions == ISA_BASELINE)
        return single ? &kernels_baseline_single : &kernels_baseline_double;
    return NULL;
}

const struct kernels *kernels_choose(const struct compute_settings *settings)
{
    const bool single = settings->precision == PRECISION_SINGLE;
    if (settings->instructions != ISA_AUTO)
        return if_supported(settings->instructions, single);
    const struct kernels *best = NULL;
    for (int instructions = ISA_AVX512; !best; instructions--)
        best = if_supported(instructions, single);
    return best;
}
