/* Filling a large array is mostly page faults, unless the pages are large. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LEAST_HUGE_BYTES = 4 << 20 };

/* For a block from malloc. This is only advice. It covers all the block's pages, so that a mapping
 * of its own stays in one piece, which realloc can move without copying. */
static inline void ask_for_huge_pages(void *block, size_t bytes)
{
    if (bytes < LEAST_HUGE_BYTES)
        return;
    const size_t before = (uintptr_t)block % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)block - before, before + bytes, MADV_HUGEPAGE);
}
