#include "output/cleanup.h"

#include "output/manifest.h"
#include "output/overwrite.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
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
static bool visit_groups(struct directory_handle directory, int target,
                         bool (*visit)(int parent, const char *name, int target))
{
    struct dirent64 entries[8];
    TRY(lseek(directory.descriptor, 0, SEEK_SET) == 0);
    for (ssize_t size; (size = getdents64(directory.descriptor, entries, sizeof entries)) != 0;) {
        TRY(size > 0);
        for (ssize_t place = 0; place < size;) {
            const struct dirent64 *entry = (const void *)((const char *)entries + place);
            TRY(!is_group_folder(entry->d_name) ||
                visit(directory.descriptor, entry->d_name, target));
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

static bool delete_result_files(struct directory_handle directory)
{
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
    return delete_listed_files(directory) && visit_groups(directory, -1, delete_exported_group);
}

bool cleanup_result(struct directory_handle directory)
{
    TRY(delete_result_files(directory) && visit_groups(directory, -1, delete_sorted_group));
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
    return visit_groups(from, to.descriptor, move_group);
}
