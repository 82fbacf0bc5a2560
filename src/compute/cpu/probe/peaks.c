/* The CPU's side of the detector that compute/probe/peaks.c describes. */
#include "compute/cpu/probe/block.h"

#include <stdlib.h>
#include <string.h>

void cpu_block_take_detector(struct cpu_block *cpu)
{
    const struct probe_plan *plan = cpu->block.plan;
    const int channels = cpu->block.sites->count;
    for (int site = 0; site < channels; site++)
        cpu->ring.size = (int)larger(cpu->ring.size, 2L * plan->pooled_counts[site]);
    cpu->ring.traces = block_take_traces(plan, cpu->ring.size, &cpu->pool);
    cpu->ring.rows = TAKE(&cpu->pool, int32_t, channels);
    cpu->heights = TAKE(&cpu->pool, float, plan->length);
    cpu->listed = TAKE(&cpu->pool, int32_t, plan->length);
}

static void filter_into_ring(struct cpu_block *cpu, int channel)
{
    const struct probe_plan *plan = cpu->block.plan;
    const struct detector_filter filter = detector_filter_of(&plan->model->detection);
    struct detector_ring *ring = &cpu->ring;
    const int row = ring->next;
    ring->next = (row + 1) % ring->size;
    if (ring->channels[row] >= 0)
        ring->rows[ring->channels[row]] = -1;
    ring->channels[row] = channel;
    ring->rows[channel] = row;
    cpu->correlate(filter.taps, filter.length,
                   trace_row(&cpu->block.whitened, channel) - plan->margin - filter.lead,
                   trace_row(&ring->traces, row) - plan->margin, plan->length);
}

static void measure_heights(struct cpu_block *cpu, int site)
{
    const struct probe_plan *plan = cpu->block.plan;
    const struct sites *sites = cpu->block.sites;
    const enum polarity polarity = plan->model->detection.polarity;
    const int32_t *channels = sites_channels(sites, site);
    int32_t places[SITE_MOST_CHANNELS] = {0};
    const struct trace_rows rows = {cpu->ring.traces.values - plan->margin, cpu->ring.traces.pitch,
                                    places, plan->pooled_counts[site]};
    /* A new row may push out one that is needed too, so the list is then begun again. */
    for (int slot = 0; slot < rows.count; slot++) {
        places[slot] = cpu->ring.rows[channels[slot]];
        if (places[slot] < 0) {
            filter_into_ring(cpu, channels[slot]);
            slot = -1;
        }
    }
    cpu->kernels->combine(&rows, plan->pooling + (int64_t)site * sites->width, plan->length,
                          cpu->heights);
    cpu->kernels->rectify(rows.values + places[0] * rows.pitch, polarity != POLARITY_NEGATIVE,
                          polarity != POLARITY_POSITIVE, plan->length, cpu->heights);
}

static void list_maxima(struct cpu_block *cpu, float threshold)
{
    const struct probe_plan *plan = cpu->block.plan;
    struct peak_lists *finder = &cpu->block.finder;
    const int channels = cpu->block.sites->count, border = plan->model->detection.samples;
    memset(cpu->ring.rows, -1, (size_t)channels * sizeof *cpu->ring.rows);
    memset(cpu->ring.channels, -1, sizeof cpu->ring.channels);
    const int room = plan->capacity * MAXIMA_A_PEAK / channels;
    for (const int32_t *site = plan->order; site < plan->order + channels; site++) {
        measure_heights(cpu, *site);
        const int listed = cpu->kernels->list_maxima(
            cpu->heights + border, plan->length - 2 * border, threshold, cpu->listed);
        finder->starts[*site] = finder->ends[*site] = *site * room;
        for (int i = 0; i < listed && i < room; i++) {
            const int top = border + cpu->listed[i];
            finder->maxima[finder->ends[*site]++] =
                peaks_describe(cpu->heights + top, top - plan->margin, *site);
        }
    }
}

void cpu_block_find_peaks(struct probe_block *block, double level)
{
    struct peak_lists *finder = &block->finder;
    list_maxima(cpu_block_of(block), (float)(level * block->model->detection.threshold));
    finder->count = 0;
    for (int site = 0; site < block->sites->count; site++)
        for (int i = finder->starts[site]; i < finder->ends[site]; i++)
            if (peaks_is_highest(block, &finder->maxima[i]))
                finder->peaks[finder->count++] = finder->maxima[i];
    qsort(finder->peaks, finder->count, sizeof *finder->peaks, peaks_by_falling_height);
    finder->count = (int)smaller(finder->count, block->plan->capacity);
}
