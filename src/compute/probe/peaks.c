/* The detector. Each channel is matched with the typical spike's time course, and that output is
 * also pooled over the channels around it, for spikes that are faint but broad. A site's height is
 * the greater of the two. Each device lists the local maxima of the heights, and a peak is one that
 * is the highest within its neighbourhood of space and time. */
#include "compute/probe/block.h"

static const double EXCLUSIVE_SECONDS = 0.0004;

/* The offset is that of the parabola through the three heights. */
ON_DEVICE struct peak peaks_describe(const float *top, int sample, int channel)
{
    return (struct peak){sample, channel, *top,
                         0.5F * (top[1] - top[-1]) / ((*top - top[1]) + (*top - top[-1]))};
}

/* Of two equal ones, that on the lower channel counts. */
ON_DEVICE bool peaks_is_highest(const struct probe_block *block, const struct peak *maximum)
{
    const struct peak_lists *finder = &block->finder;
    const int reach = block_samples_in(block, EXCLUSIVE_SECONDS);
    for (int slot = 0; slot < block->plan->exclusive_counts[maximum->channel]; slot++) {
        const int channel = sites_channels(block->sites, maximum->channel)[slot];
        for (const struct peak *other = finder->maxima + finder->starts[channel];
             other < finder->maxima + finder->ends[channel] &&
             other->sample <= maximum->sample + reach;
             other++)
            if (other->sample >= maximum->sample - reach &&
                (other->height > maximum->height ||
                 (other->height == maximum->height && channel < maximum->channel)))
                return false;
    }
    return true;
}

ON_DEVICE int peaks_by_falling_height(const void *left, const void *right)
{
    const struct peak *a = (const struct peak *)left, *b = (const struct peak *)right;
    if (a->height != b->height)
        return a->height > b->height ? -1 : 1;
    return a->sample != b->sample ? a->sample - b->sample : a->channel - b->channel;
}
