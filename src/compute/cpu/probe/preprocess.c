/* From a block's frames to its whitened traces. */
#include "compute/cpu/probe/block.h"

#include <string.h>

/* Channels are turned and filtered so many at a time. */
enum { CHANNELS_AT_ONCE = 16 };

/* No spike takes this share of the channels beyond so many deviations of their noise at once. */
static const float ARTEFACT_SHARE = 0.75F, ARTEFACT_LEVEL = 8;
static const double ARTEFACT_SECONDS = 0.001;

/* Batcher's odd-even merge sort, for any count. With no network, it only counts. */
static int list_comparators(int count, struct comparator *network)
{
    int listed = 0;
    for (int run = 1; run < count; run *= 2)
        for (int step = run; step >= 1; step /= 2)
            for (int start = step % run; start + step < count; start += 2 * step)
                for (int low = start; low < start + step && low + step < count; low++) {
                    if (low / (2 * run) != (low + step) / (2 * run))
                        continue;
                    if (network)
                        network[listed] = (struct comparator){low, low + step};
                    listed++;
                }
    return listed;
}

/* Works backwards from the middle, and keeps only the comparators that lead there. */
static bool plan_median(struct reference_set *set, struct pool *pool, sieve_error *error)
{
    const int all = list_comparators(set->count, NULL);
    struct comparator *network = TAKE(pool, struct comparator, all);
    bool *needed = TAKE(pool, bool, set->count);
    TRY(pool_check(pool, error));
    list_comparators(set->count, network);
    needed[(set->count - 1) / 2] = needed[set->count / 2] = true;
    int first = all;
    for (int i = all - 1; i >= 0; i--)
        if (needed[network[i].low] || needed[network[i].high]) {
            needed[network[i].low] = needed[network[i].high] = true;
            network[--first] = network[i];
        }
    set->network = network + first;
    set->comparators = all - first;
    return true;
}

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
        TRY(set->count == 0 || plan_median(set, &block->pool, error));
    }
    return true;
}

static int64_t raw_pitch(const struct probe_block *block)
{
    return (probe_frames_read(block->model, block->filters) + CORRELATOR_SLACK) / 32 * 32 + 48;
}

bool preprocess_open(struct probe_block *block, sieve_error *error)
{
    block->raw = TAKE(&block->pool, float, CHANNELS_AT_ONCE *raw_pitch(block));
    block->scratch =
        TAKE(&block->pool, float,
             larger(block->length + CORRELATOR_SLACK, (int64_t)block->sites->count * TRACE_STEP));
    block->blanked = TAKE(&block->pool, struct frame_span, PROBE_BLOCK_FRAMES / 2);
    return block_take_traces(block, 1, &block->mixed, error) &&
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
                set->network, set->comparators, block->length, block->scratch);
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
                                        (int)smaller(end - block->margin, PROBE_BLOCK_FRAMES)};
        if (span.first >= span.end)
            continue;
        if (count > 0 && block->blanked[count - 1].end == span.first)
            block->blanked[count - 1].end = span.end;
        else
            block->blanked[count++] = span;
    }
    return (struct frame_spans){count, block->blanked};
}

struct trace_view cpu_probe_whiten(struct probe_block *block, struct frame_spans *blanked)
{
    const struct probe_preprocessing *preprocessing = &block->model->preprocessing;
    const struct sites *sites = block->sites;
    for (const int32_t *site = block->order; site < block->order + sites->count; site++) {
        const struct trace_rows rows = {block->filtered.values - block->margin,
                                        block->filtered.pitch, sites_channels(sites, *site),
                                        sites->width};
        float *mixed = block->mixed.values - block->margin;
        float *row = trace_row(&block->whitened, *site) - block->margin;
        block->kernels->combine(&rows, preprocessing->spatial + (int64_t)*site * sites->width,
                                block->length, mixed);
        block->correlate(preprocessing->temporal, preprocessing->temporal_length,
                         mixed - preprocessing->temporal_length / 2, row, block->length);
        block->kernels->zero_invalid(row, block->length);
    }
    *blanked = blank_artefacts(block);
    block->matcher.count = 0;
    return block->whitened;
}
