/* The disk is set to work on each piece as soon as it is written, so that the fsync at the end has
 * little left to wait for. One thread is enough, as a file system lets only one at a time copy into
 * a file. */
#include "output/file_writer.h"

#include "base/plain_locale.h"
#include "base/task.h"
#include "types/matrix.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { BUFFER_BYTES = 64 << 10, PIECE_BYTES = 512 << 10, WRITE_BACK_BYTES = 4 << 20 };

/* A checksum takes as long as the writing, so that of a large array has a thread of its own. */
enum { LARGE_BYTES = 16 << 20 };

bool file_flush(int descriptor)
{
    return fsync(descriptor) == 0 || errno == EINVAL;
}

static void write_pieces(struct file_writer *writer, const char *bytes, size_t size)
{
    for (const char *const end = bytes + size; bytes < end && !writer->failure;) {
        const ssize_t written =
            TEMP_FAILURE_RETRY(write(writer->descriptor, bytes, smaller(end - bytes, PIECE_BYTES)));
        if (written <= 0) {
            writer->failure = written < 0 ? errno : ENOSPC;
            break;
        }

        writer->size += written;
        bytes += written;
        if (writer->size - writer->queued >= WRITE_BACK_BYTES) {
            /* This is only advice: any failure shows in the fsync. */
            const int64_t length = (writer->size - writer->queued) / PIECE_BYTES * PIECE_BYTES;
            sync_file_range(writer->descriptor, writer->queued, length, SYNC_FILE_RANGE_WRITE);
            writer->queued += length;
        }
    }
}

struct checksum_job {
    struct file_writer *writer;
    const char *bytes;
    size_t size;
};

static bool add_to_checksum(void *context, sieve_error *error __attribute__((unused)))
{
    const struct checksum_job *job = context;
    job->writer->checksum = crc32_z(job->writer->checksum, (const Bytef *)job->bytes, job->size);
    return true;
}

static ssize_t write_bytes(void *context, const char *bytes, size_t size)
{
    struct file_writer *writer = context;
    struct checksum_job job = {writer, bytes, size};
    struct task task = {0};
    sieve_error error;
    if (!task_start(&task, add_to_checksum, &job,
                    size < LARGE_BYTES ? TASK_INLINE : TASK_BACKGROUND, &error)) {
        writer->failure = ENOMEM;
        return 0;
    }
    write_pieces(writer, bytes, size);
    task_finish(&task, &error);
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
