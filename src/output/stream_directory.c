#include "output/stream_directory.h"

#include "output/overwrite.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Where a file is written before it takes its name. */
#define DRAFT WORKSPACE_PREFIX "draft"

enum { TAIL_BYTES = 4096, NAME_BYTES = 64 };

static int open_inside(const struct stream_directory *folder, const char *name, int flags)
{
    return openat(fileno(folder->directory), name, flags | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
}

bool stream_directory_claim(const char *destination, bool replace, struct stream_directory *folder,
                            sieve_error *error)
{
    struct directory *place = &folder->place;
    *place = (struct directory){.destination = destination, .replace = replace, .streamed = true};
    TRY(overwrite_locate(place, error));
    char *path = pool_print(&place->pool, "%s", place->path);
    TRY(pool_check(&place->pool, error));
    folder->directory = make_directories(path) ? fopen(path, "re") : NULL;
    if (!folder->directory)
        return directory_failed(place, error);
    return overwrite_lock(place, fileno(folder->directory), LOCK_EX, error);
}

void stream_directory_free(struct stream_directory *folder)
{
    if (folder->log)
        fclose(folder->log);
    if (folder->directory)
        fclose(folder->directory);
    directory_free(&folder->place);
}

/* The summary goes last, so that whatever a crash leaves is still known for a result. */
static bool delete_files(int directory, const char *prefix)
{
    char name[NAME_BYTES];
    for (const char *const *file = result_files + 1;; file++) {
        snprintf(name, sizeof name, "%s%s", prefix, *file ? *file : result_files[0]);
        TRY(unlinkat(directory, name, 0) == 0 || errno == ENOENT);
        if (!*file)
            return true;
    }
}

bool stream_directory_clear(const struct stream_directory *folder, const char *const *inputs,
                            sieve_error *error)
{
    TRY(overwrite_check(&folder->place, inputs, error));
    const int directory = fileno(folder->directory);
    for (int group = 0; group < SIEVE_MOST_GROUPS; group++) {
        char name[NAME_BYTES / 2];
        snprintf(name, sizeof name, GROUP_FOLDER "/", group);
        if (faccessat(directory, name, F_OK, 0) == 0 &&
            (!delete_files(directory, name) || unlinkat(directory, name, AT_REMOVEDIR) != 0))
            return directory_failed(&folder->place, error);
    }
    return delete_files(directory, "") || directory_failed(&folder->place, error);
}

/* Sets log_size to the end of the last whole line, and reads the index on that line. */
static bool find_end(struct stream_directory *folder, const char *header, int64_t *next_index,
                     sieve_error *error)
{
    char tail[TAIL_BYTES + 1] = "";
    const int log = fileno(folder->log);
    const int64_t start = larger(lseek(log, 0, SEEK_END) - TAIL_BYTES, 0);
    const ssize_t size = pread(log, tail, TAIL_BYTES, start);
    if (size < 0)
        return directory_failed(&folder->place, error);
    const char *end = memrchr(tail, '\n', (size_t)size);
    folder->log_size = end ? start + (end + 1 - tail) : 0;
    *next_index = 0;
    if (start == 0 && (!end || strncmp(tail, header, (size_t)(end + 1 - tail)) == 0))
        return true;
    const char *before = end ? memrchr(tail, '\n', (size_t)(end - tail)) : NULL;
    char *after = NULL;
    const int64_t index = before ? strtoll(before + 1, &after, 10) : -1;
    if (index < 0 || index > INT64_MAX / 2 || after == before + 1 || *after != ',')
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s/spikes.csv: does not end as a stream's log does; remove the damaged lines, "
                    "or choose another folder for -o",
                    folder->place.destination);
    *next_index = index + 1;
    return true;
}

bool stream_directory_open_log(struct stream_directory *folder, const char *header,
                               int64_t *next_index, sieve_error *error)
{
    const int log = open_inside(folder, "spikes.csv", O_RDWR | O_APPEND);
    folder->log = log < 0 ? NULL : fdopen(log, "a+");
    if (!folder->log && log >= 0)
        close(log);
    if (!folder->log)
        return directory_failed(&folder->place, error);
    TRY(find_end(folder, header, next_index, error));
    if (ftruncate(fileno(folder->log), folder->log_size) != 0)
        return directory_failed(&folder->place, error);
    return folder->log_size > 0 || stream_directory_log(folder, header, strlen(header), error);
}

bool stream_directory_log(struct stream_directory *folder, const char *lines, size_t size,
                          sieve_error *error)
{
    const int log = fileno(folder->log);
    for (size_t done = 0; done < size;) {
        const ssize_t written = TEMP_FAILURE_RETRY(write(log, lines + done, size - done));
        if (written < 0) {
            directory_failed(&folder->place, error);
            if (ftruncate(log, folder->log_size) != 0)
                error_prefix(error, "the log's last line may be torn");
            return false;
        }
        done += (size_t)written;
    }
    folder->log_size += (int64_t)size;
    return true;
}

/* Gives the path of a file within the folder, and makes its group's folder. */
static bool locate(const struct stream_directory *folder, int group, const char *name,
                   char path[NAME_BYTES])
{
    char inner[NAME_BYTES / 2] = ".";
    if (group >= 0)
        snprintf(inner, sizeof inner, GROUP_FOLDER, group);
    snprintf(path, NAME_BYTES, "%s/%s", inner, name);
    return group < 0 || mkdirat(fileno(folder->directory), inner, 0777) == 0 || errno == EEXIST;
}

int stream_directory_open(const struct stream_directory *folder, int group, const char *name,
                          int flags)
{
    char path[NAME_BYTES];
    return locate(folder, group, name, path) ? open_inside(folder, path, flags) : -1;
}

bool stream_directory_append(const struct stream_directory *folder, int group, const char *name,
                             const void *bytes, size_t size, sieve_error *error)
{
    const int file = stream_directory_open(folder, group, name, O_WRONLY | O_APPEND);
    const bool written = (file >= 0 && write(file, bytes, size) == (ssize_t)size) ||
                         directory_failed(&folder->place, error);
    if (file >= 0)
        close(file);
    return written;
}

bool stream_directory_save(const struct stream_directory *folder, int group, const char *name,
                           file_filler *fill, const void *content, sieve_error *error)
{
    const int directory = fileno(folder->directory);
    char path[NAME_BYTES];
    if ((folder->log && fdatasync(fileno(folder->log)) != 0) || !locate(folder, group, name, path))
        return directory_failed(&folder->place, error);

    const int draft = open_inside(folder, DRAFT, O_WRONLY | O_TRUNC);
    const bool saved = directory_fill(&folder->place, draft, fill, content, error) &&
                       (renameat(directory, DRAFT, directory, path) == 0 ||
                        directory_failed(&folder->place, error));
    if (!saved)
        unlinkat(directory, DRAFT, 0);
    return saved;
}
