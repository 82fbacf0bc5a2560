/* A growing array of bytes, for lists that can become very long, such as a recording's spikes. A
 * large one grows without being copied. For a short list, use pool_grow. */
#pragma once

#include "base/memory.h"

struct dynamic_array {
    void *items;
    size_t bytes, room;
};

/* Adds bytes at the end. The items may move. */
bool dynamic_array_append(struct dynamic_array *array, const void *items, size_t bytes,
                          sieve_error *error);

/* The same, with bytes that are left for the caller to write. */
bool dynamic_array_extend(struct dynamic_array *array, size_t bytes, sieve_error *error);

/* Returns the items, which then belong to the pool. It is NULL only if the pool fails. */
void *dynamic_array_release(struct dynamic_array *array, struct pool *pool);
void dynamic_array_free(struct dynamic_array *array);
