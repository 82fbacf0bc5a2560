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

/* Zeros lie between the rows, for filters to run into. The pitch is an odd number of cache lines,
 * so that the rows spread over the cache's sets. */
bool block_take_traces(struct probe_block *block, int rows, struct trace_view *traces,
                       sieve_error *error)
{
    const int gap = 2 * block->model->detection.samples + 2 * CORRELATOR_SLACK + 16;
    traces->pitch = block->length + gap;
    float *values = TAKE(&block->pool, float, (rows + 1) * traces->pitch + gap);
    TRY(pool_check(&block->pool, error));
    traces->values = values + gap + traces->pitch + block->margin;
    return true;
}

static int by_depth(const void *left, const void *right, void *context)
{
    const int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    const struct point *positions = context;
    return positions[a].y != positions[b].y ? (positions[a].y < positions[b].y ? -1 : 1) : a - b;
}

static bool order_sites(struct probe_block *block, sieve_error *error)
{
    const struct sites *sites = block->sites;
    block->order = TAKE(&block->pool, int32_t, sites->count);
    TRY(pool_check(&block->pool, error));
    for (int site = 0; site < sites->count; site++)
        block->order[site] = site;
    if (sites->positions)
        qsort_r(block->order, sites->count, sizeof *block->order, by_depth, sites->positions);
    return true;
}

static void close_block(struct probe_block *block)
{
    if (block)
        pool_free(&block->pool);
    free(block);
}

bool cpu_probe_open(const struct probe_model *model, const struct channel_filters *filters,
                    const struct compute_settings *compute, struct probe_block_shape shape,
                    struct probe_block **opened, sieve_error *error)
{
    struct probe_block *block = *opened = malloc(sizeof *block);
    if (!block)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory for a block of the recording");
    *block = (struct probe_block){.model = model,
                                  .sites = &model->preprocessing.sites,
                                  .filters = filters,
                                  .kernels = trace_kernels_choose(compute),
                                  .correlate = correlator_choose(compute),
                                  .frames = shape.frames,
                                  .margin = shape.margin,
                                  .length = shape.frames + 2 * shape.margin};
    TRY(order_sites(block, error) && preprocess_open(block, error));
    return !model->detection.basis || (peaks_open(block, error) && placement_open(block, error) &&
                                       timeline_open(block, error) && extract_open(block, error));
}

static bool open_block(const struct probe_model *model, const struct channel_filters *filters,
                       const struct compute_settings *compute, struct probe_block **opened,
                       sieve_error *error)
{
    const struct probe_block_shape shape = {PROBE_BLOCK_FRAMES, probe_margin(model)};
    return cpu_probe_open(model, filters, compute, shape, opened, error);
}

const struct probe_operations cpu_probe_operations = {
    .open = open_block,
    .close = close_block,
    .filter = cpu_probe_filter,
    .whiten = cpu_probe_whiten,
    .match = cpu_probe_match,
    .extract = cpu_probe_extract,
};
