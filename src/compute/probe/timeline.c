/* A block's fits by their time, so that the search for a spike's neighbours does not grow with the
 * count of spikes in the block. */
#include "compute/probe/block.h"

#include <stdlib.h>

ON_DEVICE static int count_stretches(const struct probe_block *block)
{
    return block->plan->length / TIMELINE_STRETCH;
}

ON_DEVICE static int32_t *chain_of(const struct probe_block *block, int sample)
{
    const int64_t stretch = larger(sample + block->plan->margin, 0) / TIMELINE_STRETCH;
    return block->pursuit.chain_starts + smaller(stretch, count_stretches(block) - 1);
}

ON_DEVICE void timeline_clear(const struct probe_block *block)
{
    for (int stretch = 0; stretch < count_stretches(block); stretch++)
        block->pursuit.chain_starts[stretch] = -1;
}

ON_DEVICE void timeline_add(const struct probe_block *block, const struct fit *fit)
{
    const struct pursuit *pursuit = &block->pursuit;
    int32_t *start = chain_of(block, fit->sample);
    pursuit->chain_links[fit - pursuit->fits] = *start;
    *start = (int32_t)(fit - pursuit->fits);
}

ON_DEVICE void timeline_remove(const struct probe_block *block, const struct fit *fit)
{
    const struct pursuit *pursuit = &block->pursuit;
    int32_t *link = chain_of(block, fit->sample);
    while (*link != fit - pursuit->fits)
        link = &pursuit->chain_links[*link];
    *link = pursuit->chain_links[*link];
}

ON_DEVICE struct timeline_walk timeline_around(const struct probe_block *block, int sample,
                                               int reach)
{
    const int32_t *first = chain_of(block, sample - reach), *last = chain_of(block, sample + reach);
    return (struct timeline_walk){&block->pursuit, first, last, *first, sample, reach};
}

ON_DEVICE struct fit *timeline_next(struct timeline_walk *walk)
{
    for (;;) {
        while (walk->next < 0 && walk->chain < walk->last_chain)
            walk->next = *++walk->chain;
        if (walk->next < 0)
            return NULL;
        struct fit *fit = &walk->pursuit->fits[walk->next];
        walk->next = walk->pursuit->chain_links[walk->next];
        if (abs(fit->sample - walk->sample) <= walk->reach)
            return fit;
    }
}
