#include "base/dynamic_array.h"

#include "base/huge_pages.h"

#include <stdlib.h>
#include <string.h>

static void *block_of(const struct dynamic_array *array)
{
    return array->items ? (char *)array->items - POOL_HEADER : NULL;
}

bool dynamic_array_extend(struct dynamic_array *array, size_t bytes, sieve_error *error)
{
    if (array->bytes + bytes >= array->room) {
        const size_t room = (array->bytes + bytes) / 2 * 3 + 4096;
        char *moved = realloc(block_of(array), POOL_HEADER + room);
        if (!moved)
            return FAIL(error, SIEVE_NO_MEMORY, "out of memory: %.3g GB more were needed",
                        (double)(room - array->room) / 1e9);
        ask_for_huge_pages(moved, POOL_HEADER + room);
        array->items = moved + POOL_HEADER;
        array->room = room;
    }
    array->bytes += bytes;
    return true;
}

bool dynamic_array_append(struct dynamic_array *array, const void *items, size_t bytes,
                          sieve_error *error)
{
    TRY(dynamic_array_extend(array, bytes, error));
    memcpy((char *)array->items + array->bytes - bytes, items, bytes);
    return true;
}

void *dynamic_array_release(struct dynamic_array *array, struct pool *pool)
{
    void *items = array->items;
    if (!items)
        return TAKE(pool, char, 0);
    pool_adopt(pool, block_of(array));
    *array = (struct dynamic_array){0};
    return items;
}

void dynamic_array_free(struct dynamic_array *array)
{
    free(block_of(array));
    *array = (struct dynamic_array){0};
}
