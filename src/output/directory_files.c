/* Writing the files of a folder that directory.c will put in place. */
#include "base/json_build.h"
#include "base/thread_pool.h"
#include "output/cleanup.h"
#include "output/edits.h"
#include "output/manifest.h"
#include "output/overwrite.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* Has `record` tell an export's manifest about a file in the folder. */
static bool keep_manifest(const struct directory *folder, bool (*record)(int, const char *),
                          const char *name, sieve_error *error)
{
    if (!folder->exported)
        return true;
    AUTO(directory_handle) home = directory_handle_open(AT_FDCWD, folder->staging);
    return (home.descriptor >= 0 && record(home.descriptor, name)) ||
           directory_failed(folder, error);
}

static bool begin_file(struct directory *folder, const char *name, const char **path,
                       sieve_error *error)
{
    if (!folder->exported && !is_result_file(name))
        return FAIL(error, SIEVE_SYSTEM, "%s is not among the files that a result may hold", name);
    TRY(directory_open_workspace(folder, error));
    *path = pool_print(&folder->pool, "%s/%s", folder->staging, name);
    return pool_check(&folder->pool, error) && keep_manifest(folder, manifest_add, name, error);
}

static bool check_written(const struct directory *folder, const struct file_writer *writer,
                          sieve_error *error)
{
    if (writer->failure == ENOMEM)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory while writing %s", folder->destination);
    errno = writer->failure;
    return !writer->failure || directory_failed(folder, error);
}

struct started_file {
    const char *name, *path;
    struct file_writer writer;
    bool running;
    pthread_t thread;
    struct started_file *older;
};

static void join(struct started_file *file)
{
    if (file->running)
        pthread_join(file->thread, NULL);
    file->running = false;
}

static void *write_beside(void *writer)
{
    file_writer_run(writer);
    return NULL;
}

bool directory_has_started(const struct directory *folder, const char *name)
{
    const struct started_file *file = folder->started;
    while (file && strcmp(file->name, name) != 0)
        file = file->older;
    return file;
}

static void withdraw(struct directory *folder, const char *name)
{
    for (struct started_file **file = &folder->started; *file; file = &(*file)->older)
        if (strcmp((*file)->name, name) == 0) {
            join(*file);
            unlink((*file)->path);
            *file = (*file)->older;
            return;
        }
}

/* This thread creates the file, so that none can appear after an interrupt has cleaned up. */
bool directory_start(struct directory *folder, const char *name, file_filler *fill,
                     const void *content, bool beside, sieve_error *error)
{
    withdraw(folder, name);
    struct started_file *file = TAKE(&folder->pool, struct started_file, 1);
    TRY(pool_check(&folder->pool, error) && begin_file(folder, name, &file->path, error));
    const int descriptor = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return directory_failed(folder, error);
    file->name = strrchr(file->path, '/') + 1;
    file->writer = (struct file_writer){descriptor, fill, .content = content};
    file->older = folder->started;
    folder->started = file;
    sieve_error no_thread;
    file->running = beside && thread_start(&file->thread, write_beside, &file->writer, &no_thread);
    if (!file->running)
        file_writer_run(&file->writer);
    return file->running || check_written(folder, &file->writer, error);
}

bool directory_wait(struct directory *folder, sieve_error *error)
{
    struct started_file *const newest = folder->started;
    folder->started = NULL;
    for (struct started_file *file = newest; file; file = file->older)
        join(file);
    for (struct started_file *file = newest; file; file = file->older) {
        TRY(check_written(folder, &file->writer, error) &&
            keep_manifest(folder, manifest_add_checksum, file->name, error));
        TRY(folder->exported || edits_record(&folder->record, file->name, &file->writer) ||
            FAIL(error, SIEVE_NO_MEMORY, "out of memory"));
    }
    return true;
}

bool directory_write(struct directory *folder, const char *name, file_filler *fill,
                     const void *content, sieve_error *error)
{
    return directory_start(folder, name, fill, content, false, error) &&
           directory_wait(folder, error);
}

static bool write_summary(FILE *file, const void *summary)
{
    return json_write(json_incref(*(json_t *const *)summary), file);
}

bool directory_write_summary(struct directory *folder, json_t *summary, sieve_error *error)
{
    const bool ready = directory_wait(folder, error);
    json_t *sealed = edits_seal(summary, folder->record);
    folder->record = NULL;
    const bool written = ready && directory_write(folder, "summary.json", write_summary,
                                                  (const void *)&sealed, error);
    json_decref(sealed);
    return written;
}

static bool flush_path(const char *path)
{
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    TRY(file >= 0);
    const bool flushed = file_flush(file);
    return close(file) == 0 && flushed;
}

bool directory_write_by_path(struct directory *folder, const char *name, file_maker *make,
                             const void *content, sieve_error *error)
{
    const char *path = NULL;
    TRY(begin_file(folder, name, &path, error));
    errno = EEXIST;
    if (access(path, F_OK) == 0 || !make(path, content) || !flush_path(path))
        return directory_failed(folder, error);
    return keep_manifest(folder, manifest_add_checksum, name, error);
}

bool directory_fill(const struct directory *folder, int descriptor, file_filler *fill,
                    const void *content, sieve_error *error)
{
    if (descriptor < 0)
        return directory_failed(folder, error);
    struct file_writer writer = {descriptor, fill, .content = content};
    file_writer_run(&writer);
    return check_written(folder, &writer, error);
}

bool directory_write_array(struct directory *folder, const char *name, struct array array,
                           sieve_error *error)
{
    return directory_write(folder, name, npy_fill, &array, error);
}
