#include "base/memory.h"

#include "base/huge_pages.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64 };

struct pool_block {
    struct pool_block *older;
};

static void *array_of(struct pool_block *block)
{
    char *start = (char *)(block + 1);
    return start + (ALIGNMENT - (uintptr_t)start % ALIGNMENT) % ALIGNMENT;
}

void *pool_take(struct pool *pool, int64_t count, size_t size)
{
    /* calloc leaves large blocks to the kernel's zero pages, so untouched ones cost nothing. */
    size_t bytes = 0;
    const bool possible =
        count >= 0 && !__builtin_mul_overflow(count, size, &bytes) && bytes < PTRDIFF_MAX / 2;
    struct pool_block *block = possible ? calloc(1, bytes + sizeof *block + ALIGNMENT) : NULL;
    if (!block) {
        if (pool->refused_bytes == 0)
            pool->refused_bytes = (double)count * (double)size + 1;
        return NULL;
    }
    block->older = pool->newest;
    pool->newest = block;
    ask_for_huge_pages(block, bytes + sizeof *block + ALIGNMENT);
    return array_of(block);
}

bool pool_hand_over(struct pool *from, const void *array, struct pool *to)
{
    struct pool_block **link = &from->newest;
    while (*link && array_of(*link) != array)
        link = &(*link)->older;
    struct pool_block *block = *link;
    TRY(block);
    *link = block->older;
    block->older = to->newest;
    to->newest = block;
    return true;
}

void *pool_copy(struct pool *pool, const void *values, int64_t count, size_t size)
{
    void *copy = values ? pool_take(pool, count, size) : NULL;
    return copy ? memcpy(copy, values, count * size) : NULL;
}

void *pool_grow(struct pool *pool, void *list, int64_t count, size_t size)
{
    if (count & (count - 1)) /* it is full only at each power of two */
        return list;
    void *room = pool_take(pool, count ? 2 * count : 1, size);
    return room && count > 0 ? memcpy(room, list, size * count) : room;
}

char *pool_print(struct pool *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = TAKE(pool, char, (int64_t)length + 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

void pool_adopt(struct pool *pool, void *block)
{
    ((struct pool_block *)block)->older = pool->newest;
    pool->newest = block;
}

bool pool_check(const struct pool *pool, sieve_error *error)
{
    if (pool->refused_bytes == 0)
        return true;
    return FAIL(error, SIEVE_NO_MEMORY,
                "out of memory: another %.1f MB were needed; free some, or sort less at a time",
                pool->refused_bytes / 1e6);
}

void pool_free(struct pool *pool)
{
    while (pool->newest) {
        struct pool_block *block = pool->newest;
        pool->newest = block->older;
        free(block);
    }
    pool->refused_bytes = 0;
}
