/* The detector. Each channel is matched with the typical spike's time course, and that output is
 * also pooled over the channels around it, for spikes that are faint but broad. A peak is the
 * highest of either within its neighbourhood of space and time. */
#include "compute/cpu/probe/block.h"

#include <stdlib.h>
#include <string.h>

static const double POOLING_DEVIATION = 25; /* micrometres */
static const double EXCLUSIVE_RADIUS = 50;
static const double EXCLUSIVE_SECONDS = 0.0004;

/* More peaks than one in this many samples of each channel are not spikes. */
enum { SAMPLES_A_PEAK = 128, MAXIMA_A_PEAK = 8 };

bool peaks_open(struct probe_block *block, sieve_error *error)
{
    struct peak_finder *finder = &block->finder;
    const struct sites *sites = block->sites;
    finder->capacity = (int)larger(sites->count, 4) * (block->length / SAMPLES_A_PEAK);
    finder->peaks = TAKE(&block->pool, struct peak, finder->capacity);
    finder->maxima = TAKE(&block->pool, struct peak, (int64_t)finder->capacity * MAXIMA_A_PEAK);
    finder->heights = TAKE(&block->pool, float, block->length);
    finder->listed = TAKE(&block->pool, int32_t, block->length);
    finder->starts = TAKE(&block->pool, int32_t, sites->count);
    finder->ends = TAKE(&block->pool, int32_t, sites->count);
    finder->ring_rows = TAKE(&block->pool, int32_t, sites->count);
    finder->ring_channels = TAKE(&block->pool, int32_t, 2L * SITE_MOST_CHANNELS);
    finder->pooled_counts = TAKE(&block->pool, int, sites->count);
    finder->exclusive_counts = TAKE(&block->pool, int, sites->count);
    finder->pooling = TAKE(&block->pool, float, (int64_t)sites->count * sites->width);
    TRY(pool_check(&block->pool, error));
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
        finder->ring_size = (int)larger(finder->ring_size, 2L * count);
    }
    return block_take_traces(block, finder->ring_size, &finder->ring, error);
}

/* Matches a channel with the half of the typical time course that lies about its peak. */
static void filter_into_ring(struct probe_block *block, int channel)
{
    const struct probe_detection *detection = &block->model->detection;
    struct peak_finder *finder = &block->finder;
    const int row = finder->ring_next, lead = detection->samples / 5;
    finder->ring_next = (row + 1) % finder->ring_size;
    if (finder->ring_channels[row] >= 0)
        finder->ring_rows[finder->ring_channels[row]] = -1;
    finder->ring_channels[row] = channel;
    finder->ring_rows[channel] = row;
    block->correlate(detection->basis + detection->before - lead, detection->samples / 2,
                     trace_row(&block->whitened, channel) - block->margin - lead,
                     trace_row(&finder->ring, row) - block->margin, block->length);
}

static void measure_heights(struct probe_block *block, int site)
{
    const struct peak_finder *finder = &block->finder;
    const enum polarity polarity = block->model->detection.polarity;
    const int32_t *channels = sites_channels(block->sites, site);
    int32_t places[SITE_MOST_CHANNELS] = {0};
    const struct trace_rows rows = {finder->ring.values - block->margin, finder->ring.pitch, places,
                                    finder->pooled_counts[site]};
    /* A new row may push out one that is needed too, so the list is then begun again. */
    for (int slot = 0; slot < rows.count; slot++) {
        places[slot] = finder->ring_rows[channels[slot]];
        if (places[slot] < 0) {
            filter_into_ring(block, channels[slot]);
            slot = -1;
        }
    }
    block->kernels->combine(&rows, finder->pooling + (int64_t)site * block->sites->width,
                            block->length, finder->heights);
    block->kernels->rectify(rows.values + places[0] * rows.pitch, polarity != POLARITY_NEGATIVE,
                            polarity != POLARITY_POSITIVE, block->length, finder->heights);
}

static void list_maxima(struct probe_block *block, float threshold)
{
    struct peak_finder *finder = &block->finder;
    const int border = block->model->detection.samples;
    memset(finder->ring_rows, -1, (size_t)block->sites->count * sizeof *finder->ring_rows);
    memset(finder->ring_channels, -1, (size_t)finder->ring_size * sizeof *finder->ring_channels);
    int count = 0;
    for (const int32_t *site = block->order; site < block->order + block->sites->count; site++) {
        measure_heights(block, *site);
        const int listed = block->kernels->list_maxima(
            finder->heights + border, block->length - 2 * border, threshold, finder->listed);
        finder->starts[*site] = count;
        for (int i = 0; i < listed && count < finder->capacity * MAXIMA_A_PEAK; i++) {
            const float *top = finder->heights + border + finder->listed[i];
            finder->maxima[count++] =
                (struct peak){finder->listed[i] + border - block->margin, *site, *top,
                              0.5F * (top[1] - top[-1]) / ((*top - top[1]) + (*top - top[-1]))};
        }
        finder->ends[*site] = count;
    }
}

/* Of two equal ones, that on the lower channel counts. */
static bool is_highest(const struct probe_block *block, const struct peak *peak, int reach)
{
    const struct peak_finder *finder = &block->finder;
    for (int slot = 0; slot < finder->exclusive_counts[peak->channel]; slot++) {
        const int channel = sites_channels(block->sites, peak->channel)[slot];
        for (const struct peak *other = finder->maxima + finder->starts[channel];
             other < finder->maxima + finder->ends[channel] &&
             other->sample <= peak->sample + reach;
             other++)
            if (other->sample >= peak->sample - reach &&
                (other->height > peak->height ||
                 (other->height == peak->height && channel < peak->channel)))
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
    list_maxima(block, threshold);
    finder->count = 0;
    for (int site = 0; site < block->sites->count; site++)
        for (int i = finder->starts[site]; i < finder->ends[site]; i++)
            if (finder->count < finder->capacity && is_highest(block, &finder->maxima[i], reach))
                finder->peaks[finder->count++] = finder->maxima[i];
    qsort(finder->peaks, finder->count, sizeof *finder->peaks, by_falling_height);
}
