/* Ownership. An object is a struct that starts as {0}, and whose `type_free` function is safe at
 * any stage of its construction. Its arrays come from a pool, which is checked once and freed
 * once:
 *
 *     AUTO(pool) pool = {0};
 *     double *sums = TAKE(&pool, double, count * columns);
 *     int *order = TAKE(&pool, int, count);
 *     TRY(pool_check(&pool, error));
 */
#pragma once

#include "base/error.h"

/* Declares a `struct type` that is given to type_free when it goes out of scope. */
#define AUTO(type) __attribute__((cleanup(type##_free))) struct type

#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

struct pool {
    struct pool_block *newest;
    double refused_bytes; /* of the first request that failed, or 0 */
};

/* Zeroed, and aligned for any vector unit. NULL on failure, which pool_check then reports. */
void *pool_take(struct pool *pool, int64_t count, size_t size);
#define TAKE(pool, type, count) ((type *)pool_take(pool, count, sizeof(type)))

/* A copy of an array that the pool owns. NULL for NULL, and on failure. */
void *pool_copy(struct pool *pool, const void *values, int64_t count, size_t size);

/* Takes a list of `count` items and returns it, perhaps moved, with room for one more. Returns NULL
 * on failure. The list must start empty and grow only in this way. For a list that can become very
 * long, use a dynamic_array. */
void *pool_grow(struct pool *pool, void *list, int64_t count, size_t size);

/* A formatted string that the pool owns. */
char *pool_print(struct pool *pool, const char *format, ...)
    __attribute__((format(printf, 2, 3), nonnull));

/* Moves an array to another pool. False if it is not one that `from` gave out. */
bool pool_hand_over(struct pool *from, const void *array, struct pool *to);

/* Takes over a block from malloc, whose first POOL_HEADER bytes are for the pool to use. */
enum { POOL_HEADER = 16 };
void pool_adopt(struct pool *pool, void *block);

bool pool_check(const struct pool *pool, sieve_error *error);
void pool_free(struct pool *pool);
