/* Reads the frames that a probe's blocks are filtered from, on one thread. */
#pragma once

#include "compute/probe/plan.h"
#include "types/recording.h"

struct block_reader {
    const struct recording *recording;
    const struct probe_plan *plan;
    int64_t first, count; /* of the frames that were read */
    void *stored;
    float *converted;
    struct rows frames; /* of the last block; NaN where they are excluded */
};

/* The plan for a file's blocks, with the filters that its channels need. */
bool block_reader_plan(const struct recording *recording, const struct probe_model *model,
                       struct probe_plan *plan, struct pool *pool, sieve_error *error);

/* It is usable once the pool is checked. */
struct block_reader block_reader_take(const struct recording *recording,
                                      const struct probe_plan *plan, struct pool *pool);

/* Fills the reader's frames. The recording's first and last frames are repeated beyond its ends.
 * The frames are converted to float, unless `may_be_int16` is set and they can be used as they are
 * stored. */
bool block_reader_read(struct block_reader *reader, int64_t block, bool may_be_int16,
                       sieve_error *error);

/* Says that the block's frames are no longer needed. */
void block_reader_release(const struct block_reader *reader);
