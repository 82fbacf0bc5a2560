/* A block's fits by their time, so that the search for a spike's neighbours does not grow with the
 * count of spikes in the block. */
#include "compute/cpu/probe/block.h"

#include <stdlib.h>
#include <string.h>

enum { STRETCH = 32 }; /* samples */

static int64_t count_stretches(const struct probe_block *block)
{
    return block->length / STRETCH;
}

static int32_t *chain_of(const struct probe_block *block, int sample)
{
    const int64_t stretch = larger(sample + block->margin, 0) / STRETCH;
    return block->matcher.chain_starts + smaller(stretch, count_stretches(block) - 1);
}

bool timeline_open(struct probe_block *block, sieve_error *error)
{
    struct matcher *matcher = &block->matcher;
    matcher->chain_starts = TAKE(&block->pool, int32_t, count_stretches(block));
    matcher->chain_links = TAKE(&block->pool, int32_t, matcher->capacity);
    matcher->near = TAKE(&block->pool, struct fit *, matcher->capacity);
    return pool_check(&block->pool, error);
}

void timeline_clear(const struct probe_block *block)
{
    memset(block->matcher.chain_starts, -1, sizeof(int32_t) * count_stretches(block));
}

void timeline_add(const struct probe_block *block, const struct fit *fit)
{
    const struct matcher *matcher = &block->matcher;
    int32_t *start = chain_of(block, fit->sample);
    matcher->chain_links[fit - matcher->fits] = *start;
    *start = (int32_t)(fit - matcher->fits);
}

void timeline_remove(const struct probe_block *block, const struct fit *fit)
{
    const struct matcher *matcher = &block->matcher;
    int32_t *link = chain_of(block, fit->sample);
    while (*link != fit - matcher->fits)
        link = &matcher->chain_links[*link];
    *link = matcher->chain_links[*link];
}

int timeline_find(const struct probe_block *block, int sample, int reach)
{
    const struct matcher *matcher = &block->matcher;
    const int32_t *last = chain_of(block, sample + reach);
    int count = 0;
    for (const int32_t *start = chain_of(block, sample - reach); start <= last; start++)
        for (int32_t i = *start; i >= 0; i = matcher->chain_links[i])
            if (abs(matcher->fits[i].sample - sample) <= reach)
                matcher->near[count++] = &matcher->fits[i];
    return count;
}
