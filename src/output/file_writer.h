/* Writing one file quickly and durably, with its checksum taken on the way. */
#pragma once

#include "base/error.h"

#include <sys/stat.h>

/* Writes a file's content. It runs in the "C" locale. Stream errors are caught by its caller, so it
 * need not check its writes, and it returns false only if it ran out of memory. */
typedef bool file_filler(FILE *file, const void *content);

struct file_writer {
    int descriptor; /* of a new, empty file */
    file_filler *fill;
    const void *content;

    int64_t size,
        queued;        /* bytes written, and those among them that are on their way to the disk */
    uint32_t checksum; /* zlib's CRC-32 */
    int64_t modified;  /* nanoseconds, as the file system has it */
    int failure;       /* an errno, or 0 */
};

/* Fills the file, flushes it to the disk and closes it. */
void file_writer_run(struct file_writer *writer);

/* Sets errno. A file system that cannot flush is no failure. */
bool file_flush(int descriptor);

/* In nanoseconds, which wrap round for a date that is centuries off. */
static inline int64_t file_modified(const struct stat *status)
{
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000 + status->st_mtim.tv_nsec);
}
