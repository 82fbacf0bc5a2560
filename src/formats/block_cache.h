/* The frames of a file that has to be decoded, a block at a time. The last few blocks are kept. */
#pragma once

#include "formats/dataset.h"

struct block_decoder {
    int64_t block_frames; /* in each block, or in the longest if they differ */

    /* Where blocks differ in length: the first frame of each, and then the end. Otherwise NULL. */
    const int64_t *starts;
    int64_t block_count;

    /* Writes a block's frames, packed and little-endian. Threads may decode different blocks at
     * once. The context must not refer to the dataset, which may move. */
    bool (*decode)(void *context, int64_t block, void *frames, sieve_error *error);
    void (*close)(void *context); /* may be NULL */
    void *context;
};

/* Makes this the reader of a dataset whose rows have their shape, but no data. The dataset closes
 * the decoder, even if this fails. */
bool block_cache_attach(struct dataset *dataset, struct block_decoder decoder, sieve_error *error);
