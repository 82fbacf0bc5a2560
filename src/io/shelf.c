#include "io/shelf.h"

#include "base/digest.h"
#include "base/plain_locale.h"
#include "base/settings_table.h"
#include "io/destination.h"

#include <fts.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { OPEN_FOLDERS = 8 };

static uint64_t stamp_of(const FTSENT *entry)
{
    const struct stat *status = entry->fts_statp;
    const int64_t facts[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec};
    return digest_bytes(digest_text(DIGEST_START, entry->fts_path), facts, sizeof facts);
}

/* The stamps are added up, so the order of a folder's listing plays no part. */
static uint64_t add_stamps(uint64_t digest, const char *path, const struct stat *ignored)
{
    char whole[PATH_MAX];
    FTS *tree = realpath(path, whole) ? fts_open((char *[]){whole, NULL}, FTS_LOGICAL, NULL) : NULL;
    if (!tree)
        return digest_text(digest, path);
    uint64_t sum = 0;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        const bool hidden = entry->fts_level > 0 && entry->fts_name[0] == '.';
        if (entry->fts_info == FTS_F && !hidden)
            sum += stamp_of(entry);
        if (entry->fts_info == FTS_D && (hidden || (entry->fts_statp->st_ino == ignored->st_ino &&
                                                    entry->fts_statp->st_dev == ignored->st_dev)))
            fts_set(tree, entry, FTS_SKIP);
    }
    fts_close(tree);
    return digest_number(digest, sum);
}

static const char *path_of(const struct key *key, const struct sieve_settings *settings)
{
    const void *field = (const char *)settings + key->offset;
    if (key->type == KEY_TABLE)
        return ((const struct table_setting *)field)->path;
    return key->type == KEY_PATH || key->type == KEY_INPUTS ? *(const char *const *)field : NULL;
}

static ssize_t add_written(void *digest, const char *bytes, size_t size)
{
    *(uint64_t *)digest = digest_bytes(*(uint64_t *)digest, bytes, size);
    return (ssize_t)size;
}

bool shelf_digest(const struct sieve_settings *settings, const char *const *topics,
                  uint64_t *digest, sieve_error *error)
{
    USE_PLAIN_LOCALE;
    struct stat output = {0};
    if (settings->output.dir)
        stat(settings->output.dir, &output);
    uint64_t files = *digest = digest_text(DIGEST_START, SIEVE_VERSION);
    FILE *values = fopencookie(digest, "w", (cookie_io_functions_t){.write = add_written});
    if (!values)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory");
    for (const struct key *key = KEYS; key->name; key++) {
        if (!key_is_among(key, topics))
            continue;
        const char *path = path_of(key, settings);
        fprintf(values, "\n%s=", key->name);
        if (path)
            files = add_stamps(files, path, &output);
        else
            key_write_value(key, settings, values);
        for (const struct later_path *later = settings->input.later_paths;
             later && key->type == KEY_INPUTS; later = later->next)
            files = add_stamps(files, later->path, &output);
    }
    fclose(values);
    *digest = digest_number(*digest, files);
    return true;
}

bool shelf_save(const struct folder *folder, const char *path, file_filler *fill,
                const void *content, sieve_error *error)
{
    AUTO(pool) pool = {0};
    const char *name = strrchr(path, '/') + 1;
    const char *draft =
        pool_print(&pool, "%.*s" WORKSPACE_PREFIX "%s", (int)(name - path), path, name);
    TRY(pool_check(&pool, error));
    unlink(draft);
    const bool saved = folder_fill(folder, fopen(draft, "wxe"), name, fill, content, error) &&
                       (rename(draft, path) == 0 || destination_failed(folder, error));
    if (!saved)
        unlink(draft);
    return saved;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

void shelf_clear(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
