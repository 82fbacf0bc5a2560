/* From a block's frames to its whitened traces. */
#include "compute/cpu/probe/block.h"

#include <string.h>

/* Channels are turned and filtered so many at a time. */
enum { CHANNELS_AT_ONCE = 16 };

/* No spike takes this share of the channels beyond so many deviations of their noise at once. */
static const float ARTEFACT_SHARE = 0.75F, ARTEFACT_LEVEL = 8;
static const double ARTEFACT_SECONDS = 0.001;

static bool plan_references(struct probe_block *block, sieve_error *error)
{
    const int32_t *references = block->model->preprocessing.references;
    const int channels = block->sites->count;
    for (int channel = 0; channel < channels; channel++)
        block->set_count = (int)larger(block->set_count, references[channel] + 1);
    block->sets = TAKE(&block->pool, struct reference_set, block->set_count);
    int32_t *members = TAKE(&block->pool, int32_t, channels);
    TRY(pool_check(&block->pool, error));
    for (int index = 0; index < block->set_count; index++) {
        struct reference_set *set = &block->sets[index];
        set->channels = members;
        for (int channel = 0; channel < channels; channel++)
            if (references[channel] == index)
                set->channels[set->count++] = channel;
        members += set->count;
    }
    return true;
}

static int64_t raw_pitch(const struct probe_block *block)
{
    return (block->length + block->filters->length - 1 + CORRELATOR_SLACK) / 32 * 32 + 48;
}

bool preprocess_open(struct probe_block *block, sieve_error *error)
{
    block->raw = TAKE(&block->pool, float, CHANNELS_AT_ONCE *raw_pitch(block));
    block->scratch =
        TAKE(&block->pool, float,
             larger(block->length + CORRELATOR_SLACK, (int64_t)block->sites->count * TRACE_STEP));
    block->blanked = TAKE(&block->pool, struct frame_span, block->frames / 2 + 1);
    return block_take_traces(block, MIXED_ROWS, &block->mixed, error) &&
           block_take_traces(block, block->sites->count, &block->filtered, error) &&
           block_take_traces(block, block->sites->count, &block->whitened, error) &&
           plan_references(block, error);
}

struct trace_view cpu_probe_filter(struct probe_block *block, const struct rows *frames)
{
    const struct probe_preprocessing *preprocessing = &block->model->preprocessing;
    const struct channel_filters *filters = block->filters;
    for (int first = 0; first < block->sites->count; first += CHANNELS_AT_ONCE) {
        const struct trace_rows raw = {block->raw, raw_pitch(block),
                                       preprocessing->site_columns + first,
                                       (int)smaller(CHANNELS_AT_ONCE, block->sites->count - first)};
        block->kernels->transpose(frames, &raw);
        for (int i = 0; i < raw.count; i++) {
            float *row = trace_row(&block->filtered, first + i) - block->margin;
            block->correlate(filters->taps + (int64_t)(first + i) * filters->length,
                             filters->length, raw.values + i * raw.pitch, row, block->length);
            block->kernels->zero_invalid(row, block->length);
        }
    }
    for (const struct reference_set *set = block->sets; set < block->sets + block->set_count; set++)
        if (set->count > 0)
            block->kernels->subtract_median(
                &(struct trace_rows){block->filtered.values - block->margin, block->filtered.pitch,
                                     set->channels, set->count},
                block->length, block->scratch);
    return block->filtered;
}

static struct frame_spans blank_artefacts(struct probe_block *block)
{
    const int channels = block->sites->count, reach = block_samples_in(block, ARTEFACT_SECONDS);
    float *tallies = block->scratch;
    memset(tallies, 0, (size_t)block->length * sizeof *tallies);
    for (int channel = 0; channel < channels; channel++)
        block->kernels->tally_large(
            trace_row(&block->filtered, channel) - block->margin, block->length,
            ARTEFACT_LEVEL * block->model->preprocessing.noise[channel], tallies);
    /* A spike can cover a whole site, so an artefact must cover more. */
    const float limit = fmaxf(ARTEFACT_SHARE * (float)channels, (float)block->sites->width - 1);
    int count = 0;
    int64_t end = 0;
    for (int i = 0; i < block->length; i++) {
        if (tallies[i] <= limit)
            continue;
        const int64_t start = larger(end, i - reach);
        end = smaller(i + reach + 1, block->length);
        for (int channel = 0; channel < channels; channel++)
            memset(trace_row(&block->whitened, channel) - block->margin + start, 0,
                   (size_t)(end - start) * sizeof(float));
        const struct frame_span span = {(int)larger(start - block->margin, 0),
                                        (int)smaller(end - block->margin, block->frames)};
        if (span.first >= span.end)
            continue;
        if (count > 0 && block->blanked[count - 1].end == span.first)
            block->blanked[count - 1].end = span.end;
        else
            block->blanked[count++] = span;
    }
    return (struct frame_spans){count, block->blanked};
}

/* Neighbouring sites have most of their channels in common, so several are mixed at once. */
static void whiten_across_channels(const struct probe_block *block, const int32_t *group, int count)
{
    const struct sites *sites = block->sites;
    int32_t channels[MIXED_ROWS * SITE_MOST_CHANNELS];
    float weights[LENGTH(channels)][MIXED_ROWS] = {0};
    struct trace_rows rows = {block->filtered.values - block->margin, block->filtered.pitch,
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
    block->kernels->mix(&rows, *weights, block->length, block->mixed.values - block->margin,
                        block->mixed.pitch);
}

struct trace_view cpu_probe_whiten(struct probe_block *block, struct frame_spans *blanked)
{
    const struct probe_preprocessing *preprocessing = &block->model->preprocessing;
    const int channels = block->sites->count, length = preprocessing->temporal_length;
    for (int i = 0; i < channels; i++) {
        if (i % MIXED_ROWS == 0)
            whiten_across_channels(block, block->order + i, (int)smaller(channels - i, MIXED_ROWS));
        const float *mixed = trace_row(&block->mixed, i % MIXED_ROWS) - block->margin;
        float *row = trace_row(&block->whitened, block->order[i]) - block->margin;
        block->correlate(preprocessing->temporal, length, mixed - length / 2, row, block->length);
        block->kernels->zero_invalid(row, block->length);
    }
    *blanked = blank_artefacts(block);
    block->matcher.count = 0;
    return block->whitened;
}
