#include "compute/probe/block.h"

#define GET(type, count) ((type *)memory.take(memory.context, count, sizeof(type)))

/* The gap is wide enough for a window and a vector's overrun on either side. It makes the pitch an
 * odd number of cache lines, so that the rows spread over the cache's sets. */
struct trace_view block_take_traces(const struct probe_plan *plan, int rows,
                                    struct block_memory memory)
{
    const int64_t gap = 2 * plan->model->detection.samples + 80, pitch = plan->length + gap;
    float *values = GET(float, (rows + 1) * pitch + gap);
    return (struct trace_view){values ? values + gap + pitch + plan->margin : NULL, pitch};
}

static void lay_out_pursuit(const struct probe_plan *plan, struct block_memory memory,
                            struct pursuit *pursuit)
{
    const struct sites *sites = &plan->model->preprocessing.sites;
    const int64_t templates = plan->model->bank.count, slots = templates * sites->width;
    pursuit->placed = GET(struct placed_template, templates);
    pursuit->footprints = GET(float, (slots * TEMPLATE_RANK));
    pursuit->changes = GET(float, (slots * TEMPLATE_RANK));
    pursuit->energies = GET(float, slots);
    pursuit->starts = GET(int32_t, sites->count + 2);
    pursuit->candidates = GET(struct candidate, slots);
    pursuit->options = GET(struct fit, templates);
    pursuit->fits = GET(struct fit, plan->capacity);
    pursuit->chain_starts = GET(int32_t, plan->length / TIMELINE_STRETCH);
    pursuit->chain_links = GET(int32_t, plan->capacity);
    pursuit->tried = GET(struct peak, plan->capacity);
}

void block_lay_out(const struct probe_plan *plan, struct block_memory memory,
                   struct probe_block *block)
{
    const struct sites *sites = &plan->model->preprocessing.sites;
    const int64_t capacity = plan->capacity, values = (int64_t)sites->width * BASIS_SIZE;
    block->plan = plan;
    block->model = plan->model;
    block->sites = sites;
    block->filtered = block_take_traces(plan, sites->count, memory);
    block->whitened = block_take_traces(plan, sites->count, memory);
    block->tallies = GET(float, plan->length);
    block->blanked = GET(struct frame_span, plan->frames / 2 + 1);
    if (!plan->model->detection.basis)
        return;
    block->finder.maxima = GET(struct peak, (capacity * MAXIMA_A_PEAK));
    block->finder.starts = GET(int32_t, sites->count);
    block->finder.ends = GET(int32_t, sites->count);
    block->finder.peaks = GET(struct peak, (capacity * MAXIMA_A_PEAK));
    lay_out_pursuit(plan, memory, &block->pursuit);
    block->products = GET(float, values);
    block->spikes = GET(struct matched_spike, capacity);
    block->events = GET(struct event, 2 * capacity);
    block->snippets = GET(struct snippet, capacity);
    block->coefficients = GET(int16_t, (capacity * values));
}
