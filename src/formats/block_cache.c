#include "formats/block_cache.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SLOTS = 8, FEWEST_SLOTS = 2, CACHE_BYTES = 1 << 28, LARGEST_BLOCK = 1 << 30 };

/* Block b is kept in slot b modulo their count, so neighbouring blocks never displace each
 * other. */
struct slot {
    pthread_mutex_t lock;
    int64_t block; /* or -1 */
    char *frames;  /* allocated when it is first needed */
};

struct block_cache {
    struct block_decoder decoder;
    int64_t frame_bytes;
    int slot_count;
    struct slot slots[MOST_SLOTS];
};

static void close_cache(void *context)
{
    struct block_cache *cache = context;
    for (int i = 0; i < cache->slot_count; i++)
        free(cache->slots[i].frames);
    if (cache->decoder.close)
        cache->decoder.close(cache->decoder.context);
}

static int64_t find_block(const struct block_decoder *decoder, int64_t frame)
{
    if (!decoder->starts)
        return frame / decoder->block_frames;
    int64_t low = 0;
    for (int64_t high = decoder->block_count; high - low > 1;) {
        const int64_t middle = low + (high - low) / 2;
        if (decoder->starts[middle] <= frame)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static int64_t block_start(const struct block_decoder *decoder, int64_t block)
{
    return decoder->starts ? decoder->starts[block] : block * decoder->block_frames;
}

static bool fill_slot(const struct block_cache *cache, struct slot *slot, int64_t block,
                      sieve_error *error)
{
    if (slot->block == block)
        return true;
    slot->block = -1;
    if (!slot->frames)
        slot->frames = malloc(cache->decoder.block_frames * cache->frame_bytes);
    if (!slot->frames)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory");
    TRY(cache->decoder.decode(cache->decoder.context, block, slot->frames, error));
    slot->block = block;
    return true;
}

static bool read_frames(void *context, int64_t first, int64_t count, void *destination,
                        sieve_error *error)
{
    struct block_cache *cache = context;
    for (const int64_t end = first + count; first < end;) {
        const int64_t block = find_block(&cache->decoder, first);
        const int64_t skipped = first - block_start(&cache->decoder, block);
        const int64_t frames = smaller(end, block_start(&cache->decoder, block + 1)) - first;
        struct slot *slot = &cache->slots[block % cache->slot_count];
        pthread_mutex_lock(&slot->lock);
        const bool filled = fill_slot(cache, slot, block, error);
        if (filled)
            destination = mempcpy(destination, slot->frames + skipped * cache->frame_bytes,
                                  frames * cache->frame_bytes);
        pthread_mutex_unlock(&slot->lock);
        TRY(filled);
        first += frames;
    }
    return true;
}

bool block_cache_attach(struct dataset *dataset, struct block_decoder decoder, sieve_error *error)
{
    struct block_cache *cache = TAKE(&dataset->pool, struct block_cache, 1);
    if (!cache && decoder.close)
        decoder.close(decoder.context);
    if (!cache)
        return pool_check(&dataset->pool, error);
    dataset->reader = (struct frame_reader){read_frames, close_cache, cache};
    cache->decoder = decoder;
    cache->frame_bytes = dataset->rows.row_stride;
    if (decoder.block_frames < 1 || decoder.block_frames > LARGEST_BLOCK / cache->frame_bytes)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "is stored in chunks that are empty or larger than 1 GiB; save it again, in "
                    "chunks of about a second");
    const int64_t fitting = CACHE_BYTES / (decoder.block_frames * cache->frame_bytes);
    cache->slot_count = (int)larger(FEWEST_SLOTS, smaller(fitting, MOST_SLOTS));
    for (int i = 0; i < cache->slot_count; i++)
        cache->slots[i] = (struct slot){PTHREAD_MUTEX_INITIALIZER, -1, NULL};
    return true;
}
