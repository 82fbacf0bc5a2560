#include "output/overwrite.h"

#include "output/edits.h"
#include "output/manifest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const result_files[] = {"summary.json",
                                    "labels.npy",
                                    "times.npy",
                                    "features.npy",
                                    "templates.npy",
                                    "spikes.csv",
                                    "units.csv",
                                    "model.json",
                                    "run.prm",
                                    "report.html",
                                    "waveforms.npy",
                                    "truth.npy",
                                    "recording.bin",
                                    "indices.npy",
                                    "distances.npy",
                                    "votes.npy",
                                    "samples.npy",
                                    "amplitudes.npy",
                                    "template_channels.npy",
                                    "motion.npy",
                                    EXTRACTION_MODEL,
                                    "intervals.csv",
                                    "sessions.npy",
                                    "sessions.csv",
                                    "tracks.csv",
                                    "spikes.live",
                                    "matches.live",
                                    "waveforms.live",
                                    "gaps.live",
                                    NULL};

bool is_result_file(const char *name)
{
    for (const char *const *known = result_files; *known; known++)
        if (strcmp(name, *known) == 0)
            return true;
    return false;
}

static bool is_numbered(const char *name, const char *pattern)
{
    const size_t start = strcspn(pattern, "%");
    TRY(strncmp(name, pattern, start) == 0);
    const char *number = name + start;
    const size_t digits = strspn(number, "0123456789");
    return digits > 0 && !number[digits] && (digits == 1 || number[0] != '0');
}

bool is_group_folder(const char *name)
{
    return is_numbered(name, GROUP_FOLDER);
}

bool is_export_subfolder(const char *name)
{
    return is_group_folder(name) || is_numbered(name, SESSION_FOLDER);
}

bool is_export_folder(const char *name)
{
    for (int format = 0; format < EXPORT_COUNT; format++)
        if (strcmp(name, export_name(format)) == 0)
            return true;
    return false;
}

bool directory_failed(const struct directory *folder, sieve_error *error)
{
    const bool full = errno == ENOSPC || errno == EDQUOT;
    return FAIL(error, SIEVE_SYSTEM, "%s: cannot write the result: %s; %schoose another folder",
                folder->destination, strerror(errno), full ? "free some space or " : "");
}

/* Appends a name to an absolute path, and follows it if it exists. Sets errno on failure. */
static bool descend(char path[PATH_MAX], const char *name)
{
    char joined[PATH_MAX];
    const char *parent = strcmp(path, "/") == 0 ? "" : path;
    if (snprintf(joined, sizeof joined, "%s/%s", parent, name) >= PATH_MAX ||
        strlen(name) > NAME_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    if (realpath(joined, path))
        return true;
    struct stat link; /* one that leads nowhere may mean a disk that is not mounted */
    if (errno != ENOENT || (lstat(joined, &link) == 0 && S_ISLNK(link.st_mode)))
        return false;

    memcpy(path, joined, sizeof joined);
    const int steps_back = strcmp(name, "..") == 0 ? 2 : strcmp(name, ".") == 0;
    for (int step = 0; step < steps_back; step++) {
        char *slash = strrchr(path, '/');
        slash[slash == path] = '\0';
    }
    return true;
}

static bool may_write_in(const char *path)
{
    return faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) == 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A mount point cannot be renamed, nor a folder in one that is read-only. And a shell whose working
 * folder was replaced would see it empty. */
static bool must_stay(const char *path, const char *parent)
{
    struct stat own, above, working;
    struct statx extended;
    if (stat(path, &own) != 0 || stat(parent, &above) != 0)
        return false;
    return !may_write_in(parent) || own.st_dev != above.st_dev ||
           (above.st_mode & S_ISVTX && own.st_uid != geteuid()) ||
           (stat(".", &working) == 0 && is_same_file(&own, &working)) ||
           (statx(AT_FDCWD, path, 0, 0, &extended) == 0 &&
            extended.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

bool overwrite_locate(struct directory *folder, sieve_error *error)
{
    const char *given = folder->destination;
    if (!*given)
        return FAIL(error, SIEVE_BAD_SETTING, "the output folder's name is empty; give one to -o");
    char *names = pool_print(&folder->pool, "%s", given);
    TRY(pool_check(&folder->pool, error));

    char path[PATH_MAX], existing[PATH_MAX];
    if (!realpath(*given == '/' ? "/" : ".", path))
        return directory_failed(folder, error);
    memcpy(existing, path, sizeof path);
    for (char *name = strtok_r(names, "/", &names); name; name = strtok_r(NULL, "/", &names)) {
        if (!descend(path, name))
            return directory_failed(folder, error);
        if (access(path, F_OK) == 0)
            memcpy(existing, path, sizeof path);
    }

    struct stat status;
    if (stat(existing, &status) == 0 && !S_ISDIR(status.st_mode))
        return FAIL(error, SIEVE_SYSTEM, "%s: is a file, not a folder; choose another name", given);
    if (!may_write_in(existing))
        return directory_failed(folder, error);

    folder->path = pool_print(&folder->pool, "%s", path);
    const char *parent = pool_print(&folder->pool, "%s/..", path);
    TRY(pool_check(&folder->pool, error));
    folder->in_place = must_stay(path, parent);
    return true;
}

/* In any folder but a simulation's, files with these names are the user's own data. */
static bool is_simulated_data(const char *name)
{
    return strcmp(name, "waveforms.npy") == 0 || strcmp(name, "truth.npy") == 0 ||
           strcmp(name, "recording.bin") == 0;
}

static bool is_input(const struct stat *file, const char *const *inputs)
{
    for (; inputs && *inputs; inputs++) {
        struct stat input;
        const bool piped = strcmp(*inputs, "-") == 0;
        if ((piped ? fstat(STDIN_FILENO, &input) : stat(*inputs, &input)) == 0 &&
            is_same_file(file, &input))
            return true;
    }
    return false;
}

bool overwrite_lock(const struct directory *folder, int directory, int kind, sieve_error *error)
{
    if (flock(directory, kind | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return true;
    return FAIL(error, SIEVE_SYSTEM,
                "%s: a running stream or sweep is writing there; stop it, or choose another folder",
                folder->destination);
}

/* The destination, or a folder in it. */
struct level {
    DIR *listing;
    char prefix[2 * NAME_MAX]; /* of its entries in messages: "", or a path and a slash */
    bool is_group;
    bool exported;
    bool ours;
    json_t *summary; /* of a result's folder, or NULL */
    bool half_moved; /* whether a move of files into it was cut short */
};

static bool check_level(const struct directory *folder, struct level *level,
                        const char *const *inputs, sieve_error *error);

/* NOLINTNEXTLINE(misc-no-recursion): two levels deep */
static bool check_subfolder(const struct directory *folder, const struct level *above,
                            const char *name, const char *const *inputs, sieve_error *error)
{
    const int parent = dirfd(above->listing);
    if (faccessat(parent, name, W_OK | X_OK, AT_EACCESS) != 0)
        return directory_failed(folder, error);
    const int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct level level = {.listing = directory < 0 ? NULL : fdopendir(directory),
                          .is_group = is_export_subfolder(name),
                          .exported = above->exported || is_export_folder(name),
                          .half_moved = above->half_moved};
    if (!level.listing) {
        directory_failed(folder, error);
        if (directory >= 0)
            close(directory);
        return false;
    }
    snprintf(level.prefix, sizeof level.prefix, "%.100s%s/", above->prefix, name);
    return check_level(folder, &level, inputs, error);
}

static bool may_hold_folder(const struct directory *folder, const struct level *level,
                            const char *name)
{
    if (level->is_group || !(level->exported || level->ours))
        return false;
    return level->exported ? is_export_subfolder(name)
                           : is_group_folder(name) || (!folder->streamed && is_export_folder(name));
}

static bool check_result_file(const struct directory *folder, const struct level *level,
                              const char *name, bool regular, sieve_error *error)
{
    const bool simulated = json_is_true(json_object_get(level->summary, "simulated"));
    if (!level->ours || !regular || !is_result_file(name) ||
        (!simulated && is_simulated_data(name)))
        return FAIL(error, SIEVE_SYSTEM,
                    "%s: holds %s%s, which is not part of a spikesieve result, so it is never "
                    "replaced; choose an empty or new folder, or move that away",
                    folder->destination, level->prefix, name);
    char path[PATH_MAX + sizeof level->prefix];
    snprintf(path, sizeof path, "%s/%s", folder->path, level->prefix);
    return !folder->replace || !edits_found(path, dirfd(level->listing), level->summary, name) ||
           FAIL(error, SIEVE_SYSTEM,
                "%s: holds %s%s, which has changed since it was written and may be someone's "
                "curation, so it is never replaced; choose another folder, or move that file away",
                folder->destination, level->prefix, name);
}

static bool check_exported_file(const struct directory *folder, const struct level *level,
                                const char *name, bool regular, sieve_error *error)
{
    const enum file_status status = !regular ? FILE_UNLISTED
                                    : strcmp(name, MANIFEST_NAME) == 0
                                        ? FILE_AS_WRITTEN
                                        : manifest_file_status(dirfd(level->listing), name);
    return status == FILE_AS_WRITTEN ||
           FAIL(error, SIEVE_SYSTEM,
                "%s: holds %s%s, which %s and may be someone's curation, so it is never replaced; "
                "choose another folder with -o, or move that export away",
                folder->destination, level->prefix, name,
                status == FILE_CHANGED ? "has changed since it was exported"
                                       : "spikesieve did not write");
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool check_entries(const struct directory *folder, struct level *level,
                          const char *const *inputs, sieve_error *error)
{
    const int directory = dirfd(level->listing);
    const bool top = !*level->prefix;
    TRY(!top || folder->streamed || overwrite_lock(folder, directory, LOCK_SH, error));
    bool earlier = level->summary;
    level->half_moved |= faccessat(directory, MOVING_MARK, F_OK, 0) == 0;
    /* A stream's groups have no summaries. */
    level->ours = earlier || level->half_moved || (!top && folder->streamed);
    for (const struct dirent *entry; (errno = 0, entry = readdir(level->listing));) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
            (!level->exported && strncmp(name, WORKSPACE_PREFIX, strlen(WORKSPACE_PREFIX)) == 0))
            continue;
        struct stat file = {0};
        if (fstatat(directory, name, &file, AT_SYMLINK_NOFOLLOW) != 0 && errno == ENOENT)
            continue; /* another run is replacing it; the commit looks again */
        if (is_input(&file, inputs))
            return FAIL(error, SIEVE_SYSTEM,
                        "%s: holds the input %s%s, so it is never replaced; choose another folder",
                        folder->destination, level->prefix, name);
        earlier |= level->exported;
        if (S_ISDIR(file.st_mode) && may_hold_folder(folder, level, name))
            TRY(check_subfolder(folder, level, name, inputs, error));
        else
            TRY((level->exported ? check_exported_file : check_result_file)(
                folder, level, name, S_ISREG(file.st_mode), error));
    }
    if (errno != 0)
        return directory_failed(folder, error);
    if (top && earlier && !folder->replace)
        return FAIL(error, SIEVE_SYSTEM,
                    "%s: holds an earlier %s; add --force to replace it, or choose another folder",
                    folder->destination, level->exported ? "export" : "result");
    return true;
}

/* Closes the listing. NOLINTNEXTLINE(misc-no-recursion) */
static bool check_level(const struct directory *folder, struct level *level,
                        const char *const *inputs, sieve_error *error)
{
    level->summary = edits_load_summary(dirfd(level->listing));
    const bool usable = check_entries(folder, level, inputs, error);
    json_decref(level->summary);
    closedir(level->listing);
    return usable;
}

bool overwrite_check(const struct directory *folder, const char *const *inputs, sieve_error *error)
{
    /* Another run may swap the folder away and empty it while it is being listed. */
    bool usable = false;
    for (int attempt = 0; attempt < 2 && !usable; attempt++) {
        DIR *listing = opendir(folder->path);
        if (!listing)
            return errno == ENOENT || directory_failed(folder, error);
        usable =
            check_level(folder, &(struct level){.listing = listing, .exported = folder->exported},
                        inputs, error);
    }
    return usable;
}
