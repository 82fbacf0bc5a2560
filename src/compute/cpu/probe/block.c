#include "compute/cpu/probe/block.h"

#include "compute/cpu/kernels.h"
#include "compute/instruction_sets.h"

#include <stdlib.h>

extern const struct trace_kernels trace_kernels_baseline_single, trace_kernels_avx2_single,
    trace_kernels_avx512_single;

const struct trace_kernels *trace_kernels_choose(const struct compute_settings *settings)
{
    struct compute_settings single = *settings;
    single.precision = PRECISION_SINGLE;
    switch (kernels_choose(&single)->lanes) {
#ifdef KERNELS_AVX512
    case 16:
        return &trace_kernels_avx512_single;
#endif
#ifdef KERNELS_AVX2
    case 8:
        return &trace_kernels_avx2_single;
#endif
    default:
        return &trace_kernels_baseline_single;
    }
}

bool cpu_probe_open(const struct probe_plan *plan, const struct compute_settings *compute,
                    struct probe_block **opened, sieve_error *error)
{
    struct cpu_block *cpu = calloc(1, sizeof *cpu);
    *opened = (struct probe_block *)cpu;
    if (!cpu)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory for a block of the recording");
    const struct probe_detection *detection = &plan->model->detection;
    cpu->kernels = trace_kernels_choose(compute);
    cpu->correlate = correlator_choose(compute);
    block_lay_out(plan, &cpu->pool, &cpu->block);
    cpu_block_take_filtering(cpu);
    if (detection->basis)
        cpu_block_take_detector(cpu);
    cpu->scoring = TAKE(&cpu->pool, float, (detection->samples + 2L * SCORE_LAGS) * TEMPLATE_RANK);
    return pool_check(&cpu->pool, error);
}

void cpu_probe_close(struct probe_block *block)
{
    if (block)
        pool_free(&cpu_block_of(block)->pool);
    free(block);
}
