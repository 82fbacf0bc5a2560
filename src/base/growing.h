/* An array whose length is not known beforehand. A large one grows without being copied. */
#pragma once

#include "base/memory.h"

struct growing {
    void *items;
    size_t bytes, room;
};

/* Adds bytes at the end. The items may move. */
bool growing_append(struct growing *array, const void *items, size_t bytes, sieve_error *error);

/* Returns the items, which then belong to the pool. It is NULL only if the pool fails. */
void *growing_give(struct growing *array, struct pool *pool);
void growing_free(struct growing *array);
