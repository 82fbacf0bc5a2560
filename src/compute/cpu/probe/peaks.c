/* The detector. Each channel is matched with the typical spike's time course, and that output is
 * also pooled over the channels around it, for spikes that are faint but broad. A peak is the
 * highest of either within its neighbourhood of space and time. */
#include "compute/cpu/probe/block.h"

#include <stdlib.h>

static const double POOLING_DEVIATION = 25; /* micrometres */
static const double EXCLUSIVE_RADIUS = 50;
static const double EXCLUSIVE_SECONDS = 0.0004;

/* More peaks than one in this many samples of each channel are not spikes. */
enum { SAMPLES_A_PEAK = 128 };

bool peaks_open(struct probe_block *block, sieve_error *error)
{
    struct peak_finder *finder = &block->finder;
    const struct sites *sites = block->sites;
    finder->capacity = (int)larger(sites->count, 4) * (block->length / SAMPLES_A_PEAK);
    finder->peaks = TAKE(&block->pool, struct peak, finder->capacity);
    finder->maxima = TAKE(&block->pool, int32_t, block->length);
    finder->pooled_counts = TAKE(&block->pool, int, sites->count);
    finder->exclusive_counts = TAKE(&block->pool, int, sites->count);
    finder->pooling = TAKE(&block->pool, float, (int64_t)sites->count * sites->width);
    TRY(block_take_traces(block, &finder->matched, error) &&
        block_take_traces(block, &finder->heights, error));
    for (int site = 0; site < sites->count; site++) {
        float *weights = finder->pooling + (int64_t)site * sites->width, squares = 0;
        const int count = sites_within(sites, site, 2.1 * POOLING_DEVIATION);
        for (int slot = 0; slot < count; slot++) {
            const double distance = point_distance(
                sites->positions[site], sites->positions[sites_channels(sites, site)[slot]]);
            weights[slot] = (float)exp(-0.5 * pow(distance / POOLING_DEVIATION, 2));
            squares += weights[slot] * weights[slot];
        }
        for (int slot = 0; slot < count; slot++)
            weights[slot] /= sqrtf(squares);
        finder->pooled_counts[site] = count;
        finder->exclusive_counts[site] = sites_within(sites, site, EXCLUSIVE_RADIUS);
    }
    return true;
}

/* The filter is the half of the window that lies about the peak. */
static void measure_heights(struct probe_block *block)
{
    const struct probe_detection *detection = &block->model->detection;
    const struct peak_finder *finder = &block->finder;
    const struct sites *sites = block->sites;
    const int lead = detection->samples / 5, first = -block->margin;
    for (int channel = 0; channel < sites->count; channel++)
        block->correlate(detection->basis + detection->before - lead, detection->samples / 2,
                         trace_row(&block->whitened, channel) + first - lead,
                         trace_row(&finder->matched, channel) + first, block->length);
    for (int site = 0; site < sites->count; site++) {
        const struct trace_rows rows = {finder->matched.values + first, finder->matched.pitch,
                                        sites_channels(sites, site), finder->pooled_counts[site]};
        float *heights = trace_row(&finder->heights, site) + first;
        block->kernels->combine(&rows, finder->pooling + (int64_t)site * sites->width,
                                block->length, heights);
        block->kernels->rectify(trace_row(&finder->matched, site) + first,
                                detection->polarity != POLARITY_NEGATIVE,
                                detection->polarity != POLARITY_POSITIVE, block->length, heights);
    }
}

static bool is_highest(const struct probe_block *block, int site, int sample, int reach)
{
    const struct peak_finder *finder = &block->finder;
    const float height = trace_row(&finder->heights, site)[sample];
    for (int slot = 0; slot < finder->exclusive_counts[site]; slot++) {
        const int channel = sites_channels(block->sites, site)[slot];
        const float *heights = trace_row(&finder->heights, channel) + sample;
        if (channel < site && heights[0] == height)
            return false;
        for (int lag = -reach; lag <= reach; lag++)
            if (heights[lag] > height)
                return false;
    }
    return true;
}

static int by_falling_height(const void *left, const void *right)
{
    const struct peak *a = left, *b = right;
    if (a->height != b->height)
        return a->height > b->height ? -1 : 1;
    return a->sample != b->sample ? a->sample - b->sample : a->channel - b->channel;
}

void peaks_find(struct probe_block *block, float threshold)
{
    struct peak_finder *finder = &block->finder;
    const int reach = block_samples_in(block, EXCLUSIVE_SECONDS);
    const int border = block->model->detection.samples, first = border - block->margin;
    measure_heights(block);
    finder->count = 0;
    for (int site = 0; site < block->sites->count; site++) {
        const float *heights = trace_row(&finder->heights, site) + first;
        const int count = block->kernels->list_maxima(heights, block->length - 2 * border,
                                                      threshold, finder->maxima);
        for (int i = 0; i < count && finder->count < finder->capacity; i++) {
            const float *top = heights + finder->maxima[i];
            const int sample = first + finder->maxima[i];
            if (is_highest(block, site, sample, reach))
                finder->peaks[finder->count++] =
                    (struct peak){sample, site, *top,
                                  0.5F * (top[1] - top[-1]) / ((*top - top[1]) + (*top - top[-1]))};
        }
    }
    qsort(finder->peaks, finder->count, sizeof *finder->peaks, by_falling_height);
}
