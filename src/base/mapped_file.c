#include "base/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FIRST_ROOM = 1 << 20 };

/* When a page is touched, the kernel may also map its neighbours, up to the length of a huge page
 * away. */
enum { MAPPED_AROUND = 1 << 21 };

static bool cannot_read(sieve_error *error)
{
    return FAIL(error, errno == ENOMEM ? SIEVE_NO_MEMORY : SIEVE_SYSTEM, "cannot be read: %s",
                strerror(errno));
}

static bool adopt(struct mapped_file *contents, void *mapping, size_t size, sieve_error *error)
{
    if (mapping == MAP_FAILED)
        return cannot_read(error);
    *contents = (struct mapped_file){.bytes = mapping, .size = size};
    return true;
}

static bool resize(struct mapped_file *contents, size_t size, sieve_error *error)
{
    return adopt(contents, mremap(contents->bytes, contents->size, size, MREMAP_MAYMOVE), size,
                 error);
}

/* Reads a pipe into anonymous pages, which grow without being copied and are freed like a mapped
 * file. */
static bool collect(int descriptor, struct mapped_file *contents, sieve_error *error)
{
    void *room = mmap(NULL, FIRST_ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    TRY(adopt(contents, room, FIRST_ROOM, error));
    size_t size = 0;
    for (ssize_t count = -1; count != 0;) {
        if (size == contents->size)
            TRY(resize(contents, size + size / 2, error));
        count = read(descriptor, (char *)contents->bytes + size, contents->size - size);
        if (count < 0 && errno != EINTR)
            return cannot_read(error);
        size += count > 0 ? (size_t)count : 0;
    }
    if (size == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "is empty (0 bytes); check the program or the copy that made it");
    return resize(contents, size, error);
}

static bool take_bytes(int descriptor, struct mapped_file *contents, sieve_error *error)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return cannot_read(error);
    if (S_ISDIR(status.st_mode))
        return FAIL(error, SIEVE_BAD_INPUT, "is a folder; name a file in it");

    /* A shell may hand over a file of which a part has been read already. */
    if (!S_ISREG(status.st_mode) || status.st_size == 0 || lseek(descriptor, 0, SEEK_CUR) != 0)
        return collect(descriptor, contents, error);
    const size_t size = (size_t)status.st_size;
    TRY(adopt(contents, mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0), size, error));
    contents->mapped = true;
    contents->changed = status.st_mtim;
    return true;
}

bool mapped_file_open(const char *path, struct mapped_file *contents, sieve_error *error)
{
    if (strcmp(path, "-") == 0)
        return take_bytes(STDIN_FILENO, contents, error);
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return FAIL(error, SIEVE_SYSTEM, "cannot be opened: %s; check the %s", strerror(errno),
                    errno == EACCES ? "permissions" : "path");
    const bool taken = take_bytes(descriptor, contents, error);
    close(descriptor);
    return taken;
}

void mapped_file_free(struct mapped_file *contents)
{
    if (contents->bytes)
        munmap(contents->bytes, contents->size);
    *contents = (struct mapped_file){0};
}

void mapped_file_release(const struct mapped_file *contents, size_t start, size_t size)
{
    const size_t from = start < MAPPED_AROUND ? 0 : (start / MAPPED_AROUND - 1) * MAPPED_AROUND;
    if (contents->mapped)
        madvise((char *)contents->bytes + from, start + size - from, MADV_DONTNEED);
}

size_t mapped_file_text_start(const struct mapped_file *contents)
{
    const char mark[] = "\ufeff";
    return mapped_file_starts_with(contents, mark) ? strlen(mark) : 0;
}

bool mapped_file_starts_with(const struct mapped_file *contents, const char *signature)
{
    const size_t length = strlen(signature);
    return contents->size >= length && memcmp(contents->bytes, signature, length) == 0;
}
