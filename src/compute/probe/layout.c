#include "compute/probe/block.h"

/* The gap is wide enough for a window and a vector's overrun on either side. It makes the pitch an
 * odd number of cache lines, so that the rows spread over the cache's sets. */
struct trace_view block_take_traces(const struct probe_plan *plan, int rows, struct pool *pool)
{
    const int64_t gap = 2 * plan->model->detection.samples + 80, pitch = plan->length + gap;
    float *values = TAKE(pool, float, (rows + 1) * pitch + gap);
    return (struct trace_view){values ? values + gap + pitch + plan->margin : NULL, pitch};
}

static void lay_out_pursuit(const struct probe_plan *plan, struct pool *pool,
                            struct pursuit *pursuit)
{
    const struct sites *sites = &plan->model->preprocessing.sites;
    const int64_t templates = plan->model->bank.count, slots = templates * sites->width;
    pursuit->placed = TAKE(pool, struct placed_template, templates);
    pursuit->footprints = TAKE(pool, float, (slots * TEMPLATE_RANK));
    pursuit->changes = TAKE(pool, float, (slots * TEMPLATE_RANK));
    pursuit->energies = TAKE(pool, float, slots);
    pursuit->starts = TAKE(pool, int32_t, sites->count + 2);
    pursuit->candidates = TAKE(pool, struct candidate, slots);
    pursuit->options = TAKE(pool, struct fit, templates);
    pursuit->fits = TAKE(pool, struct fit, plan->capacity);
    pursuit->chain_starts = TAKE(pool, int32_t, plan->length / TIMELINE_STRETCH);
    pursuit->chain_links = TAKE(pool, int32_t, plan->capacity);
    pursuit->tried = TAKE(pool, struct peak, plan->capacity);
}

void block_lay_out(const struct probe_plan *plan, struct pool *pool, struct probe_block *block)
{
    const struct sites *sites = &plan->model->preprocessing.sites;
    const int64_t capacity = plan->capacity, values = (int64_t)sites->width * BASIS_SIZE;
    block->plan = plan;
    block->model = plan->model;
    block->sites = sites;
    block->filtered = block_take_traces(plan, sites->count, pool);
    block->whitened = block_take_traces(plan, sites->count, pool);
    block->tallies = TAKE(pool, float, plan->length);
    block->blanked = TAKE(pool, struct frame_span, plan->frames / 2 + 1);
    if (!plan->model->detection.basis)
        return;
    block->finder.maxima = TAKE(pool, struct peak, (capacity * MAXIMA_A_PEAK));
    block->finder.starts = TAKE(pool, int32_t, sites->count);
    block->finder.ends = TAKE(pool, int32_t, sites->count);
    block->finder.peaks = TAKE(pool, struct peak, (capacity * MAXIMA_A_PEAK));
    lay_out_pursuit(plan, pool, &block->pursuit);
    block->products = TAKE(pool, float, values);
    block->spikes = TAKE(pool, struct matched_spike, capacity);
    block->events = TAKE(pool, struct event, 2 * capacity);
    block->snippets = TAKE(pool, struct snippet, capacity);
    block->coefficients = TAKE(pool, int16_t, (capacity * values));
}
