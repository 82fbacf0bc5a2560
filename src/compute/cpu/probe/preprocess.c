/* From a block's frames to its whitened traces. */
#include "compute/cpu/probe/block.h"

#include <string.h>

/* Channels are transposed and filtered this many at a time. */
enum { CHANNELS_AT_ONCE = 16 };

static int64_t raw_pitch(const struct probe_plan *plan)
{
    return (plan->length + plan->filters.length - 1 + CORRELATOR_SLACK) / 32 * 32 + 48;
}

void cpu_block_take_filtering(struct cpu_block *cpu)
{
    const struct probe_plan *plan = cpu->block.plan;
    cpu->raw = TAKE(&cpu->pool, float, (CHANNELS_AT_ONCE * raw_pitch(plan)));
    cpu->columns = TAKE(&cpu->pool, float, (int64_t)cpu->block.sites->count *TRACE_STEP);
    cpu->mixed = block_take_traces(plan, MIXED_ROWS, &cpu->pool);
}

static void subtract_medians(const struct cpu_block *cpu)
{
    const struct probe_plan *plan = cpu->block.plan;
    const struct trace_view *filtered = &cpu->block.filtered;
    for (const int32_t *start = plan->set_starts; start < plan->set_starts + plan->set_count;
         start++) {
        const struct trace_rows set = {filtered->values - plan->margin, filtered->pitch,
                                       plan->set_channels + *start, start[1] - *start};
        cpu->kernels->subtract_median(&set, plan->length, cpu->columns);
    }
}

struct trace_view cpu_probe_filter(struct probe_block *block, const struct rows *frames)
{
    const struct cpu_block *cpu = cpu_block_of(block);
    const struct probe_plan *plan = block->plan;
    const struct channel_filters *filters = &plan->filters;
    for (int first = 0; first < block->sites->count; first += CHANNELS_AT_ONCE) {
        const struct trace_rows raw = {cpu->raw, raw_pitch(plan),
                                       block->model->preprocessing.site_columns + first,
                                       (int)smaller(CHANNELS_AT_ONCE, block->sites->count - first)};
        cpu->kernels->transpose(frames, &raw);
        for (int i = 0; i < raw.count; i++) {
            float *row = trace_row(&block->filtered, first + i) - plan->margin;
            cpu->correlate(filters->taps + (int64_t)(first + i) * filters->length, filters->length,
                           raw.values + i * raw.pitch, row, plan->length);
            cpu->kernels->zero_invalid(row, plan->length);
        }
    }
    subtract_medians(cpu);
    return block->filtered;
}

static void tally_large(const struct probe_block *block)
{
    const struct probe_plan *plan = block->plan;
    memset(block->tallies, 0, (size_t)plan->length * sizeof *block->tallies);
    for (int channel = 0; channel < block->sites->count; channel++)
        cpu_block_of(block)->kernels->tally_large(
            trace_row(&block->filtered, channel) - plan->margin, plan->length,
            ARTEFACT_LEVEL * block->model->preprocessing.noise[channel], block->tallies);
}

/* Neighbouring sites have most of their channels in common, so several are mixed at once. */
static void whiten_across_channels(const struct probe_block *block, const int32_t *group, int count)
{
    const struct cpu_block *cpu = cpu_block_of(block);
    const struct probe_plan *plan = block->plan;
    const struct sites *sites = block->sites;
    int32_t channels[MIXED_ROWS * SITE_MOST_CHANNELS];
    float weights[LENGTH(channels)][MIXED_ROWS] = {0};
    struct trace_rows rows = {block->filtered.values - plan->margin, block->filtered.pitch,
                              channels, 0};
    for (int i = 0; i < count; i++)
        for (int slot = 0; slot < sites->width; slot++) {
            const int channel = sites_channels(sites, group[i])[slot];
            int row = 0;
            while (row < rows.count && channels[row] != channel)
                row++;
            channels[row] = channel;
            rows.count += row == rows.count;
            weights[row][i] =
                block->model->preprocessing.spatial[(int64_t)group[i] * sites->width + slot];
        }
    cpu->kernels->mix(&rows, *weights, plan->length, cpu->mixed.values - plan->margin,
                      cpu->mixed.pitch);
}

struct trace_view cpu_probe_whiten(struct probe_block *block, struct frame_spans *blanked)
{
    const struct cpu_block *cpu = cpu_block_of(block);
    const struct probe_plan *plan = block->plan;
    const struct probe_preprocessing *preprocessing = &block->model->preprocessing;
    const int channels = block->sites->count, length = preprocessing->temporal_length;
    for (int i = 0; i < channels; i++) {
        if (i % MIXED_ROWS == 0)
            whiten_across_channels(block, plan->order + i, (int)smaller(channels - i, MIXED_ROWS));
        const float *mixed = trace_row(&cpu->mixed, i % MIXED_ROWS) - plan->margin;
        float *row = trace_row(&block->whitened, plan->order[i]) - plan->margin;
        cpu->correlate(preprocessing->temporal, length, mixed - length / 2, row, plan->length);
        cpu->kernels->zero_invalid(row, plan->length);
    }
    tally_large(block);
    artefacts_blank(block);
    *blanked = (struct frame_spans){block->blanked_count, block->blanked};
    block->pursuit.count = 0;
    return block->whitened;
}
