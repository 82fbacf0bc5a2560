#include "input/input_files.h"

#include "input/infer/file_format.h"
#include "input/nested_files.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAMED_FILES = 6 };

struct listing {
    struct dirent **entries;
    int count;
};

static void listing_free(struct listing *listing)
{
    for (int i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free((void *)listing->entries);
}

struct paths {
    const char **items;
    int count;
    struct pool *pool;
};

static bool append(struct paths *paths, const char *path, sieve_error *error)
{
    paths->items = pool_grow(paths->pool, paths->items, paths->count, sizeof *paths->items);
    TRY(pool_check(paths->pool, error));
    paths->items[paths->count++] = path;
    return true;
}

static bool add_path(struct paths *paths, const char *path, sieve_error *error)
{
    if (paths->count == MOST_INPUTS)
        return FAIL(error, SIEVE_BAD_INPUT, "%s: a run takes up to %d files; sort them in parts",
                    path, MOST_INPUTS);
    return append(paths, path, error);
}

static bool is_folder(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Reading a pipe would block. A broken link does not count as special, so that reading it gives an
 * error. */
static bool is_special(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* Klusters leaves empty files for a group with no spikes. An empty file of a recording cannot be
 * skipped, since the other channels would be renumbered. */
static bool is_empty(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_size == 0;
}

/* Hidden files include the ._TT1.ntt that macOS leaves beside TT1.ntt. */
static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static void note_files(const char *folder, const struct listing *listing,
                       const enum file_kind *kinds, enum file_kind kind, const char *why,
                       const sieve_observer *observer)
{
    char names[NAMED_FILES * (sizeof listing->entries[0]->d_name + 2)] = "", more[32] = "";
    int count = 0;
    for (int i = 0; i < listing->count; i++)
        if (kinds[i] == kind && count++ < NAMED_FILES)
            snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s",
                     *names ? ", " : "", listing->entries[i]->d_name);
    if (count > NAMED_FILES)
        snprintf(more, sizeof more, " and %d more", count - NAMED_FILES);
    if (count > 0)
        observer_note(observer, "%s: %s: %s%s", folder, why, names, more);
}

static bool add_folder(struct paths *paths, const char *folder, const sieve_observer *observer,
                       sieve_error *error);

/* NOLINTBEGIN(misc-no-recursion): each call goes into a folder below the last, and paths are
 * finite. */

static bool add_nested(struct paths *paths, const char *folder, const sieve_observer *observer,
                       sieve_error *error)
{
    AUTO(nested_files) files = {0};
    TRY(nested_files_find(folder, observer, paths->pool, &files, error));
    if (files.folder)
        return add_folder(paths, files.folder, observer, error);
    for (size_t i = 0; i < files.found.gl_pathc; i++) {
        /* An electrode's folder is known by a file that only Open Ephys writes. */
        const char *found = files.found.gl_pathv[i], *name = basename(found);
        const char *path =
            pool_print(paths->pool, "%.*s%s", (int)(name - found), found,
                       strcmp(name, "electrode_indices.npy") == 0 ? "waveforms.npy" : name);
        TRY(pool_check(paths->pool, error) && add_path(paths, path, error));
    }
    return true;
}

/* The files of spikes, or if there are none those of a recording, with CSC2 before CSC10. */
static bool add_folder(struct paths *paths, const char *folder, const sieve_observer *observer,
                       sieve_error *error)
{
    AUTO(listing) listing = {0};
    listing.count = scandir(folder, &listing.entries, is_visible, versionsort);
    if (listing.count < 0)
        return FAIL(error, SIEVE_SYSTEM, "%s: cannot be listed: %s", folder, strerror(errno));
    const char **inside = TAKE(paths->pool, const char *, listing.count);
    enum file_kind *kinds = TAKE(paths->pool, enum file_kind, listing.count);
    enum file_kind best = FILE_HOLDS_OTHER;
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < listing.count; i++) {
        const char *path =
            pool_print(paths->pool, "%s%s%s", folder, slash, listing.entries[i]->d_name);
        TRY(pool_check(paths->pool, error));
        inside[i] = path;
        kinds[i] = is_special(path) ? FILE_HOLDS_OTHER : file_format_kind(path);
        best = kinds[i] > best ? kinds[i] : best;
    }
    best = best == FILE_HOLDS_NO_SPIKES ? FILE_HOLDS_SPIKES : best;
    const int before = paths->count;
    TRY(best >= FILE_HOLDS_RECORDING || add_nested(paths, folder, observer, error));
    if (paths->count > before)
        return true;
    for (int i = 0; i < listing.count; i++) {
        if (best == FILE_HOLDS_UNSUPPORTED && kinds[i] == best)
            return add_path(paths, inside[i], error); /* to be refused by name */
        if (kinds[i] == FILE_HOLDS_NO_SPIKES && best == FILE_HOLDS_SPIKES)
            kinds[i] = best;
        if (kinds[i] == FILE_HOLDS_UNSUPPORTED || kinds[i] == FILE_HOLDS_NO_SPIKES)
            kinds[i] = FILE_HOLDS_OTHER;
    }
    if (best < FILE_HOLDS_RECORDING)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: is a folder, and holds no spike files or recordings of a known rig; name "
                    "the files to sort",
                    folder);
    note_files(folder, &listing, kinds, FILE_HOLDS_OTHER,
               "these files are skipped (a table or an array is sorted only if you name it)",
               observer);
    if (best == FILE_HOLDS_SPIKES)
        note_files(folder, &listing, kinds, FILE_HOLDS_RECORDING,
                   "its spike files are sorted; to sort its continuous files, name them", observer);
    for (int i = 0; i < listing.count; i++)
        if (kinds[i] == FILE_HOLDS_SPIKES && is_empty(inside[i]))
            observer_note(observer, "%s: is empty (0 bytes), so it gets no group", inside[i]);
        else if (kinds[i] == best)
            TRY(add_path(paths, inside[i], error));
    return paths->count > before ||
           FAIL(error, SIEVE_BAD_INPUT, "%s: all its electrode files are empty", folder);
}

/* NOLINTEND(misc-no-recursion) */

/* Axona's base.set stands for the tetrodes of its trial, base.1, base.2 ... */
static bool add_trial(struct paths *paths, const char *set, sieve_error *error)
{
    enum { MOST_TETRODES = 128 };
    const int before = paths->count;
    for (int number = 1; number <= MOST_TETRODES; number++) {
        const char *path =
            pool_print(paths->pool, "%.*s.%d", (int)(strrchr(set, '.') - set), set, number);
        TRY(pool_check(paths->pool, error));
        if (access(path, F_OK) == 0 && !is_special(path) &&
            file_format_kind(path) == FILE_HOLDS_SPIKES)
            TRY(add_path(paths, path, error));
    }
    return paths->count > before || add_path(paths, set, error);
}

bool input_files_list(const struct input_settings *settings, const sieve_observer *observer,
                      struct pool *pool, const char ***paths, sieve_error *error)
{
    struct paths found = {.pool = pool};
    const struct extra_path first = {settings->path, .next = settings->extra_paths};
    for (const struct extra_path *named = &first; named; named = named->next)
        if (is_folder(named->path))
            TRY(add_folder(&found, named->path, observer, error));
        else if (path_has_extension(named->path, ".set"))
            TRY(add_trial(&found, named->path, error));
        else
            TRY(add_path(&found, named->path, error));
    TRY(append(&found, NULL, error));
    *paths = found.items;
    return true;
}

static int by_group(const void *left, const void *right)
{
    const struct dataset *a = left, *b = right;
    return a->group - b->group;
}

void input_files_number(struct dataset *datasets, int count, const sieve_observer *observer)
{
    int highest = NO_GROUP;
    for (int i = 0; i < count; i++)
        highest = (int)larger(highest, datasets[i].group);
    for (struct dataset *dataset = datasets; dataset < datasets + count; dataset++) {
        const struct dataset *owner = datasets;
        while (owner->group != dataset->group)
            owner++;
        if (dataset->group != NO_GROUP && owner == dataset)
            continue;
        dataset->group = ++highest;
        if (owner != dataset)
            observer_note(observer, "%s: becomes group %d, since %s is group %d", dataset->name,
                          dataset->group, owner->name, owner->group);
    }
    qsort(datasets, count, sizeof *datasets, by_group);
}

static bool is_pipe(const char *path)
{
    struct stat status;
    return path &&
           (strcmp(path, "-") == 0 ||
            (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)));
}

bool input_is_piped(const struct input_settings *settings)
{
    bool piped = is_pipe(settings->path) || is_pipe(settings->times);
    for (const struct extra_path *later = settings->extra_paths; later; later = later->next)
        piped |= is_pipe(later->path);
    return piped;
}
