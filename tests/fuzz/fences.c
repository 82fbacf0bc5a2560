/* ASan sees neither the rest of a mapped file's last page, nor the room that a pool leaves for
 * alignment. The linker's --wrap puts these functions in between, so that it sees both. */
#include "base/mapped_file.h"
#include "base/memory.h"

#include <unistd.h>

/* Null in a build without ASan. */
__attribute__((weak)) void __asan_poison_memory_region(const volatile void *start, size_t size);
__attribute__((weak)) void __asan_unpoison_memory_region(const volatile void *start, size_t size);
__attribute__((weak)) void *__asan_region_is_poisoned(void *start, size_t size);

__typeof__(pool_take) __real_pool_take, __wrap_pool_take;
__typeof__(mapped_file_open) __real_mapped_file_open, __wrap_mapped_file_open;
__typeof__(mapped_file_free) __real_mapped_file_free, __wrap_mapped_file_free;

enum { MOST_POOL_SLACK = 128 };

void *__wrap_pool_take(struct pool *pool, int64_t count, size_t size)
{
    char *start = __real_pool_take(pool, count, size);
    if (start && __asan_region_is_poisoned) {
        char *end = start + count * size, *fence = __asan_region_is_poisoned(end, MOST_POOL_SLACK);
        __asan_poison_memory_region(end, fence ? (size_t)(fence - end) : 0);
    }
    return start;
}

static void mark_rest_of_page(const struct mapped_file *contents,
                              void (*mark)(const volatile void *start, size_t size))
{
    if (mark && contents->bytes)
        mark((const char *)contents->bytes + contents->size, -contents->size % getpagesize());
}

bool __wrap_mapped_file_open(const char *path, struct mapped_file *contents, sieve_error *error)
{
    TRY(__real_mapped_file_open(path, contents, error));
    mark_rest_of_page(contents, __asan_poison_memory_region);
    return true;
}

void __wrap_mapped_file_free(struct mapped_file *contents)
{
    mark_rest_of_page(contents, __asan_unpoison_memory_region);
    __real_mapped_file_free(contents);
}

/* libconfig 1.5 loses the string at which it meets a syntax error. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libconfig.so\n";
}
