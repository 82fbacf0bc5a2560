#include "compute/cpu/kernels.h"

extern const struct kernels kernels_baseline_single, kernels_baseline_double;
extern const struct kernels kernels_avx2_single, kernels_avx2_double;
extern const struct kernels kernels_avx512_single, kernels_avx512_double;

static const struct kernels *if_supported(enum instruction_set instructions, bool single)
{
#ifdef __x86_64__
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const bool avx512 = avx2 && __builtin_cpu_supports("avx512f") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    if (instructions == ISA_AVX512 && avx512)
        return single ? &kernels_avx512_single : &kernels_avx512_double;
    if (instructions == ISA_AVX2 && avx2)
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
