#include "base/growing.h"

#include <stdlib.h>
#include <string.h>

static void *block_of(const struct growing *array)
{
    return array->items ? (char *)array->items - POOL_HEADER : NULL;
}

bool growing_append(struct growing *array, const void *items, size_t bytes, sieve_error *error)
{
    if (array->bytes + bytes >= array->room) {
        const size_t room = (array->bytes + bytes) / 2 * 3 + 4096;
        char *moved = realloc(block_of(array), POOL_HEADER + room);
        if (!moved)
            return FAIL(error, SIEVE_NO_MEMORY, "out of memory: %.3g GB more were needed",
                        (double)(room - array->room) / 1e9);
        array->items = moved + POOL_HEADER;
        array->room = room;
    }
    memcpy((char *)array->items + array->bytes, items, bytes);
    array->bytes += bytes;
    return true;
}

void *growing_give(struct growing *array, struct pool *pool)
{
    void *items = array->items;
    if (!items)
        return TAKE(pool, char, 0);
    pool_adopt(pool, block_of(array));
    *array = (struct growing){0};
    return items;
}

void growing_free(struct growing *array)
{
    free(block_of(array));
    *array = (struct growing){0};
}
