/* A line is a name, a tab and a checksum. The name is written first, so that a file whose writing
 * was cut short is still known to be ours. */
#include "output/manifest.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DIGITS = 16, BLOCK_WORDS = 4096 };

struct file {
    int descriptor;
    char *text; /* if it is mapped */
    size_t size;
};

static struct file file_open(int directory, const char *name, int flags)
{
    return (struct file){
        .descriptor = openat(directory, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666)};
}

static void file_free(struct file *file)
{
    const int cause = errno;
    if (file->text)
        munmap(file->text, file->size);
    if (file->descriptor >= 0)
        close(file->descriptor);
    errno = cause;
}

/* A folder without a manifest lists nothing. */
static struct file map_manifest(int directory)
{
    struct file file = file_open(directory, MANIFEST_NAME, O_RDONLY);
    struct stat status;
    if (file.descriptor < 0 || fstat(file.descriptor, &status) != 0)
        return file;
    char *text = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file.descriptor, 0);
    return text == MAP_FAILED ? file : (struct file){file.descriptor, text, (size_t)status.st_size};
}

/* Each step is invertible, so a change within one word always changes the checksum. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

static bool take_checksum(int directory, const char *name, char digits[DIGITS])
{
    AUTO(file) file = file_open(directory, name, O_RDONLY);
    TRY(file.descriptor >= 0);
    uint64_t hash = 1, words[BLOCK_WORDS];
    for (ssize_t size; (size = read(file.descriptor, words, sizeof words)) != 0;) {
        TRY(size > 0);
        memset((char *)words + size, 0, sizeof words - (size_t)size);
        for (size_t i = 0; i * sizeof *words < (size_t)size; i++)
            hash = mix(hash, words[i]);
        hash = mix(hash, (uint64_t)size);
    }
    for (int i = 0; i < DIGITS; i++, hash >>= 4)
        digits[i] = "0123456789abcdef"[hash & 15];
    return true;
}

static bool append(const struct file *file, const char *text, size_t size)
{
    errno = ENOSPC; /* if the write is short */
    return write(file->descriptor, text, size) == (ssize_t)size;
}

bool manifest_add(int directory, const char *name)
{
    AUTO(file) manifest = file_open(directory, MANIFEST_NAME, O_WRONLY | O_APPEND | O_CREAT);
    return manifest.descriptor >= 0 && append(&manifest, name, strlen(name));
}

bool manifest_add_checksum(int directory, const char *name)
{
    AUTO(file) manifest = file_open(directory, MANIFEST_NAME, O_WRONLY | O_APPEND);
    char rest[DIGITS + 2] = {'\t', [DIGITS + 1] = '\n'};
    return manifest.descriptor >= 0 && take_checksum(directory, name, rest + 1) &&
           append(&manifest, rest, sizeof rest) && fsync(manifest.descriptor) == 0;
}

struct entry {
    char name[NAME_MAX + 1]; /* empty if the line is damaged */
    const char *checksum;    /* NULL if the file was not completed */
};

/* Reads the line at `place`, and moves past it. False at the end. */
static bool next_entry(const struct file *manifest, size_t *place, struct entry *entry)
{
    TRY(manifest->text && *place < manifest->size);
    const char *line = manifest->text + *place, *end = memchr(line, '\n', manifest->size - *place);
    const size_t length = end ? (size_t)(end - line) : manifest->size - *place;
    const char *tab = memchr(line, '\t', length);
    const size_t name_length = tab ? (size_t)(tab - line) : length;
    *place += length + 1;
    *entry = (struct entry){.checksum = end && tab ? tab + 1 : NULL};
    if (name_length <= NAME_MAX && !memchr(line, '/', name_length) &&
        (!end || length == name_length + 1 + DIGITS))
        memcpy(entry->name, line, name_length);
    return true;
}

static bool is_as_written(int directory, const struct entry *entry)
{
    char digits[DIGITS];
    return entry->checksum && take_checksum(directory, entry->name, digits) &&
           memcmp(digits, entry->checksum, DIGITS) == 0;
}

enum file_status manifest_file_status(int directory, const char *name)
{
    AUTO(file) manifest = map_manifest(directory);
    struct entry entry;
    for (size_t place = 0; next_entry(&manifest, &place, &entry);)
        if (strcmp(entry.name, name) == 0)
            return is_as_written(directory, &entry) ? FILE_AS_WRITTEN : FILE_CHANGED;
    return FILE_UNLISTED;
}

static bool delete_file(int directory, const char *name)
{
    return unlinkat(directory, name, 0) == 0 || errno == ENOENT;
}

bool manifest_clear(int directory)
{
    AUTO(file) manifest = map_manifest(directory);
    struct entry entry;
    for (size_t place = 0; next_entry(&manifest, &place, &entry);)
        if (*entry.name && (!entry.checksum || is_as_written(directory, &entry)))
            TRY(delete_file(directory, entry.name));
    return delete_file(directory, MANIFEST_NAME);
}
