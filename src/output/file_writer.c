/* The disk is set to work on each piece as soon as it is written, so that the fsync at the end has
 * little left to wait for. One thread is enough, as a file system lets only one at a time copy into
 * a file. */
#include "output/file_writer.h"

#include "base/plain_locale.h"
#include "types/matrix.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* A piece is still in the cache when its checksum is taken. */
enum { BUFFER_BYTES = 64 << 10, PIECE_BYTES = 512 << 10, WRITE_BACK_BYTES = 4 << 20 };

bool file_flush(int descriptor)
{
    return fsync(descriptor) == 0 || errno == EINVAL;
}

static ssize_t write_bytes(void *context, const char *bytes, size_t size)
{
    struct file_writer *writer = context;
    for (const char *const end = bytes + size; bytes < end && !writer->failure;) {
        const ssize_t written =
            TEMP_FAILURE_RETRY(write(writer->descriptor, bytes, smaller(end - bytes, PIECE_BYTES)));
        if (written <= 0) {
            writer->failure = written < 0 ? errno : ENOSPC;
            break;
        }
        writer->checksum = crc32_z(writer->checksum, (const Bytef *)bytes, written);
        writer->size += written;
        bytes += written;
        if (writer->size - writer->queued >= WRITE_BACK_BYTES) {
            /* This is only advice: any failure shows in the fsync. */
            const int64_t length = (writer->size - writer->queued) / PIECE_BYTES * PIECE_BYTES;
            sync_file_range(writer->descriptor, writer->queued, length, SYNC_FILE_RANGE_WRITE);
            writer->queued += length;
        }
    }
    return writer->failure ? 0 : (ssize_t)size;
}

static bool fill(struct file_writer *writer)
{
    USE_PLAIN_LOCALE;
    char buffer[BUFFER_BYTES];
    FILE *file = fopencookie(writer, "w", (cookie_io_functions_t){.write = write_bytes});
    TRY(file);
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
    const bool filled = writer->fill(file, writer->content);
    fclose(file);
    return filled;
}

void file_writer_run(struct file_writer *writer)
{
    struct stat status = {0};
    if (!fill(writer) && !writer->failure)
        writer->failure = ENOMEM;
    if (!writer->failure &&
        (!file_flush(writer->descriptor) || fstat(writer->descriptor, &status) != 0))
        writer->failure = errno;
    if (close(writer->descriptor) != 0 && !writer->failure)
        writer->failure = errno;
    writer->modified = file_modified(&status);
}
