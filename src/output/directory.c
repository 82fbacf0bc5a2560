/* The first write makes a hidden workspace beside the destination:
 *
 *     lock    held while writing, so that runs aimed at one folder take turns
 *     new/    the result, until it is renamed
 *     old/    the earlier result, on a file system that cannot exchange two folders
 *
 * Its name follows from the destination's, so the next run clears what a killed one left. Only
 * what cleanup.h knows to be ours is ever deleted. */
#include "base/digest.h"
#include "base/interrupt.h"
#include "output/cleanup.h"
#include "output/overwrite.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCK_ATTEMPTS = 1000 };

/* The helpers that take no error set errno. */

static void delete_ours(const struct directory *folder, const char *path)
{
    AUTO(directory_handle) directory = directory_handle_open(AT_FDCWD, path);
    if (directory.descriptor >= 0 &&
        (folder->exported ? cleanup_export : cleanup_result)(directory))
        rmdir(path);
}

static bool make_directory(const char *path)
{
    return mkdir(path, 0777) == 0 || errno == EEXIST;
}

bool make_directories(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        const bool made = access(path, F_OK) == 0 || make_directory(path);
        *slash = '/';
        TRY(made);
    }
    return make_directory(path);
}

/* A run removes the workspace as it ends, so one that waited for the lock must start again. A file
 * system without locks still serves one run at a time. */
static bool take_lock(struct directory *folder, char *workspace)
{
    for (int attempt = 0; attempt < LOCK_ATTEMPTS; attempt++) {
        TRY(make_directories(workspace));
        FILE *lock = fopen(folder->lock_path, "ae");
        if (!lock && errno == ENOENT)
            continue;
        TRY(lock);
        struct stat held, named;
        const bool interrupted = flock(fileno(lock), LOCK_EX) != 0 && errno == EINTR;
        if (!interrupted && fstat(fileno(lock), &held) == 0 &&
            lstat(folder->lock_path, &named) == 0 && held.st_ino == named.st_ino) {
            folder->lock = lock;
            return true;
        }
        fclose(lock);
    }
    errno = EBUSY;
    return false;
}

/* The path holds a digest of the destination's name, since that name may already be as long as the
 * file system allows. */
char *directory_hidden_path(struct directory *folder, const char *ending)
{
    const char *path = folder->path, *name = strrchr(path, '/');
    const int home_length = (int)(folder->in_place ? strlen(path) : (size_t)(name - path));
    return pool_print(&folder->pool, "%.*s/" WORKSPACE_PREFIX "%u-%016" PRIx64 "%s", home_length,
                      path, geteuid(), digest_bytes(DIGEST_START, name, strlen(name)), ending);
}

/* The new folder replaces the one that is there, so it gets the same group and permissions. */
static void copy_permissions(const char *from, const char *to)
{
    struct stat status;
    if (stat(from, &status) != 0)
        return;
    const bool same_group = chown(to, (uid_t)-1, status.st_gid) == 0;
    chmod(to, (status.st_mode | S_IRWXU) & ALLPERMS & ~(same_group ? 0 : S_IRWXG));
}

/* Also called on an interrupt. */
static void delete_workspace(const void *context)
{
    const struct directory *folder = context;
    if (folder->lock) {
        delete_ours(folder, folder->staging);
        delete_ours(folder, folder->retired);
        unlink(folder->lock_path);
    }
    if (folder->workspace)
        rmdir(folder->workspace);
}

bool directory_open_workspace(struct directory *folder, sieve_error *error)
{
    if (folder->lock || folder->inner)
        return true;
    struct pool *pool = &folder->pool;
    char *workspace = directory_hidden_path(folder, "");
    TRY(pool_check(pool, error));
    folder->lock_path = pool_print(pool, "%s/" LOCK_FILE, workspace);
    folder->staging = pool_print(pool, "%s/new", workspace);
    folder->retired = pool_print(pool, "%s/old", workspace);
    TRY(pool_check(pool, error));

    folder->workspace = workspace;
    if (!take_lock(folder, workspace))
        return directory_failed(folder, error);
    interrupt_watch(delete_workspace, folder);
    delete_ours(folder, folder->staging);
    delete_ours(folder, folder->retired);
    if (!make_directory(folder->staging))
        return directory_failed(folder, error);
    copy_permissions(folder->path, folder->staging);
    return true;
}

bool directory_begin(const char *destination, bool replace, const char *const *inputs,
                     struct directory *folder, sieve_error *error)
{
    folder->destination = destination;
    folder->replace = replace;
    TRY(overwrite_locate(folder, error));
    return overwrite_check(folder, inputs, error);
}

bool directory_begin_export(const char *destination, bool replace, const char *const *inputs,
                            struct directory *folder, sieve_error *error)
{
    folder->exported = true;
    TRY(directory_begin(destination, replace, inputs, folder, error));
    return !folder->in_place ||
           FAIL(error, SIEVE_SYSTEM,
                "%s: cannot be renamed (it may be the working folder or a mount point, or lie in "
                "a read-only folder), so an export could not appear whole; choose another folder "
                "with -o",
                destination);
}

static bool open_inner(struct directory *folder, const char *name, struct directory *inner,
                       sieve_error *error)
{
    TRY(pool_check(&folder->pool, error) && directory_open_workspace(folder, error));
    *inner = (struct directory){folder->destination, folder->path, .exported = folder->exported,
                                .inner = true};
    inner->staging = pool_print(&inner->pool, "%s/%s", folder->staging, name);
    TRY(pool_check(&inner->pool, error));
    return mkdir(inner->staging, 0777) == 0 || directory_failed(folder, error);
}

bool directory_open_group(struct directory *folder, int number, struct directory *inner,
                          sieve_error *error)
{
    return open_inner(folder, pool_print(&folder->pool, GROUP_FOLDER, number), inner, error);
}

bool directory_open_session(struct directory *folder, int number, struct directory *inner,
                            sieve_error *error)
{
    return open_inner(folder, pool_print(&folder->pool, SESSION_FOLDER, number), inner, error);
}

bool directory_close_inner(struct directory *inner, sieve_error *error)
{
    TRY(directory_wait(inner, error));
    AUTO(directory_handle) handle = directory_handle_open(AT_FDCWD, inner->staging);
    if (handle.descriptor < 0 || !file_flush(handle.descriptor))
        return directory_failed(inner, error);
    directory_free(inner);
    *inner = (struct directory){0};
    return true;
}

/* Moves the files one by one, for a destination that cannot be renamed. During the move it has no
 * summary, so it is not taken for a result, and the mark tells the next run that the files there
 * are ours. */
static bool move_files(const struct directory *folder, struct directory_handle staging)
{
    AUTO(directory_handle) destination = directory_handle_open(AT_FDCWD, folder->path);
    const int to = destination.descriptor;
    TRY(to >= 0);
    const int mark = openat(to, MOVING_MARK, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
    TRY(mark >= 0 && close(mark) == 0 && cleanup_result(destination) &&
        move_groups(staging, destination));
    const char *const *name = result_files;
    while (*name)
        name++;
    while (name > result_files) {
        name--;
        TRY(renameat(staging.descriptor, *name, to, *name) == 0 || errno == ENOENT);
    }
    return unlinkat(to, MOVING_MARK, 0) == 0 && file_flush(to);
}

static bool swap_folders(const struct directory *folder)
{
    if (renameat2(AT_FDCWD, folder->staging, AT_FDCWD, folder->path, RENAME_EXCHANGE) == 0)
        return true;
    TRY((errno == EINVAL || errno == ENOSYS) && rename(folder->path, folder->retired) == 0);
    if (rename(folder->staging, folder->path) == 0)
        return true;
    const int cause = errno;
    rename(folder->retired, folder->path);
    errno = cause;
    return false;
}

/* A plain rename can replace only an empty folder. */
static bool move_folder(const struct directory *folder, struct directory_handle staging)
{
    if (rename(folder->staging, folder->path) != 0) {
        TRY((errno == ENOTEMPTY || errno == EEXIST) && (folder->replace || !folder->exported));
        TRY(folder->replace ? swap_folders(folder) : move_files(folder, staging));
    }
    /* The result is in place by now, whether or not its parent can be read and flushed. */
    AUTO(directory_handle) parent = {openat(staging.descriptor, "..", O_RDONLY | O_CLOEXEC)};
    file_flush(parent.descriptor);
    return true;
}

static void close_workspace(struct directory *folder)
{
    HOLD_INTERRUPTS;
    interrupt_unwatch(folder);
    delete_workspace(folder);
    if (folder->lock) {
        fclose(folder->lock);
        rmdir(folder->workspace); /* NFS keeps a trace of a deleted file until it is closed */
    }
    folder->lock = NULL;
    folder->workspace = NULL;
}

bool directory_commit(struct directory *folder, sieve_error *error)
{
    TRY(directory_wait(folder, error) && directory_open_workspace(folder, error));
    HOLD_INTERRUPTS;
    TRY(overwrite_check(folder, NULL, error)); /* it may have changed during the work */
    AUTO(directory_handle) staging = directory_handle_open(AT_FDCWD, folder->staging);
    if (staging.descriptor < 0 || !file_flush(staging.descriptor) ||
        !(folder->in_place ? move_files : move_folder)(folder, staging))
        return directory_failed(folder, error);
    close_workspace(folder);
    return true;
}

void directory_free(struct directory *folder)
{
    sieve_error ignored;
    directory_wait(folder, &ignored);
    close_workspace(folder);
    json_decref(folder->record);
    pool_free(&folder->pool);
}
