#include "output/cleanup.h"

#include "output/manifest.h"
#include "output/overwrite.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

struct directory_handle directory_handle_open(int parent, const char *path)
{
    return (struct directory_handle){
        openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
}

void directory_handle_free(struct directory_handle *directory)
{
    const int cause = errno;
    if (directory->descriptor >= 0)
        close(directory->descriptor);
    errno = cause;
}

/* Lists with the bare system call, which is safe in a signal handler. `visit` removes the entry. */
static bool visit_entries(struct directory_handle directory, bool (*is_wanted)(const char *name),
                          int target, bool (*visit)(int parent, const char *name, int target))
{
    struct dirent64 entries[8];
    TRY(lseek(directory.descriptor, 0, SEEK_SET) == 0);
    for (ssize_t size; (size = getdents64(directory.descriptor, entries, sizeof entries)) != 0;) {
        TRY(size > 0);
        for (ssize_t place = 0; place < size;) {
            const struct dirent64 *entry = (const void *)((const char *)entries + place);
            TRY(!is_wanted(entry->d_name) || visit(directory.descriptor, entry->d_name, target));
            place += entry->d_reclen;
        }
    }
    return true;
}

static bool delete_folder(int parent, const char *name, bool (*empty)(struct directory_handle))
{
    AUTO(directory_handle) folder = directory_handle_open(parent, name);
    if (folder.descriptor < 0)
        return errno == ENOENT;
    return empty(folder) && unlinkat(parent, name, AT_REMOVEDIR) == 0;
}

/* A checkpoint's name has the same prefix, but also an ending after the digest. */
static bool is_workspace(const char *name)
{
    const size_t start = strlen(WORKSPACE_PREFIX);
    return strncmp(name, WORKSPACE_PREFIX, start) == 0 &&
           !name[start + strspn(name + start, "0123456789abcdef-")];
}

/* A workspace whose lock is free belongs to no running process. One that holds a result, and not an
 * export, does not become empty here, so it stays for the next sort into its destination. */
static bool delete_abandoned_export(int parent, const char *name, int target)
{
    (void)target;
    AUTO(directory_handle) workspace = directory_handle_open(parent, name);
    if (workspace.descriptor < 0)
        return true;
    const int lock = openat(workspace.descriptor, LOCK_FILE, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0 && fstat(lock, &status) == 0 &&
        status.st_nlink > 0 && delete_folder(workspace.descriptor, "new", cleanup_export) &&
        delete_folder(workspace.descriptor, "old", cleanup_export))
        unlinkat(workspace.descriptor, LOCK_FILE, 0);
    if (lock >= 0)
        close(lock);
    unlinkat(parent, name, AT_REMOVEDIR);
    return true;
}

void cleanup_abandoned_exports(struct directory_handle directory)
{
    visit_entries(directory, is_workspace, -1, delete_abandoned_export);
}

static bool delete_result_files(struct directory_handle directory)
{
    cleanup_abandoned_exports(directory);
    for (const char *const *name = result_files; *name; name++)
        if (unlinkat(directory.descriptor, *name, 0) != 0 && errno != ENOENT)
            return false;
    return true;
}

static bool delete_listed_files(struct directory_handle directory)
{
    return manifest_clear(directory.descriptor);
}

static bool delete_sorted_group(int parent, const char *name, int target)
{
    (void)target;
    return delete_folder(parent, name, delete_result_files);
}

static bool delete_exported_group(int parent, const char *name, int target)
{
    (void)target;
    return delete_folder(parent, name, delete_listed_files);
}

bool cleanup_export(struct directory_handle directory)
{
    return delete_listed_files(directory) &&
           visit_entries(directory, is_export_subfolder, -1, delete_exported_group);
}

bool cleanup_result(struct directory_handle directory)
{
    TRY(delete_result_files(directory) &&
        visit_entries(directory, is_group_folder, -1, delete_sorted_group));
    for (int format = 0; format < EXPORT_COUNT; format++)
        TRY(delete_folder(directory.descriptor, export_name(format), cleanup_export));
    return true;
}

static bool move_group(int parent, const char *name, int target)
{
    return renameat(parent, name, target, name) == 0;
}

bool move_groups(struct directory_handle from, struct directory_handle to)
{
    return visit_entries(from, is_group_folder, to.descriptor, move_group);
}
