/* A block of a probe's recording on the CPU. Its operations run on the calling thread, and allocate
 * nothing once it is open. */
#pragma once

#include "compute/cpu/block.h"
#include "compute/cpu/probe/probe.h"
#include "compute/cpu/trace_kernels.h"

/* The detector's filtered rows that were last needed. They are few, so that they stay in the cache.
 */
struct detector_ring {
    struct trace_view traces;
    int size, next;
    int32_t channels[2 * SITE_MOST_CHANNELS]; /* each row's channel, or -1 */
    int32_t *rows;                            /* each channel's row, or -1 */
};

struct cpu_block {
    struct probe_block block;
    const struct trace_kernels *kernels;
    correlator *correlate;

    float *raw, *columns;    /* for the filter and for the median */
    struct trace_view mixed; /* a few rows, whitened across channels but not yet in time */

    struct detector_ring ring;
    float *heights;  /* of one site */
    int32_t *listed; /* the samples of its local maxima */

    float *scoring; /* the scratch of the kernel `score` */
    struct pool pool;
};

static inline struct cpu_block *cpu_block_of(const struct probe_block *block)
{
    return (struct cpu_block *)block;
}

/* Each takes one part's arrays from the block's pool. */
void cpu_block_take_filtering(struct cpu_block *cpu);
void cpu_block_take_detector(struct cpu_block *cpu);

/* Lists the peaks of the whitened traces that pass this multiple of the model's threshold. */
void cpu_block_find_peaks(struct probe_block *block, double level);
