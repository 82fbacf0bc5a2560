#include "commands/sort/checkpoint.h"

#include "base/digest.h"
#include "base/plain_locale.h"
#include "input/input_files.h"
#include "output/overwrite.h"
#include "settings/table.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t stamp_of(const FTSENT *entry)
{
    const struct stat *status = entry->fts_statp;
    const int64_t facts[] = {status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec};
    return digest_bytes(digest_text(DIGEST_START, entry->fts_path), facts, sizeof facts);
}

/* The stamps are added up, so the order of a folder's listing does not matter. */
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

static uint64_t add_input_stamps(uint64_t digest, const struct input_settings *input,
                                 const struct stat *ignored)
{
    AUTO(pool) pool = {0};
    const char **paths = NULL;
    sieve_error unreadable; /* reading it will say so */
    if (!input_files_list(input, NULL, &pool, &paths, &unreadable))
        return digest_text(digest, input->path);
    for (; *paths; paths++)
        digest = add_stamps(digest, *paths, ignored);
    return digest;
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

bool checkpoint_digest(const struct sieve_settings *settings, const char *const *topics,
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
        if (path && key->type == KEY_INPUTS)
            files = add_input_stamps(files, &settings->input, &output);
        else if (path)
            files = add_stamps(files, path, &output);
        else
            key_write_value(key, settings, values);
    }
    fclose(values);
    *digest = digest_number(*digest, files);
    return true;
}

uint64_t checkpoint_digest_dataset(uint64_t digest, const struct dataset *dataset)
{
    const struct rows *rows = &dataset->rows;
    const struct timespec changed = dataset->contents.changed;
    const int64_t facts[] = {rows->count, rows->channels, rows->samples,
                             rows->dtype, changed.tv_sec, changed.tv_nsec};
    for (int i = 0; i < LENGTH(facts); i++)
        digest = digest_number(digest, facts[i]);
    digest = digest_bytes(digest, &dataset->sample_rate, sizeof dataset->sample_rate);
    const int gains = dataset->continuous ? rows->samples : rows->channels;
    if (dataset->microvolts)
        digest = digest_bytes(digest, dataset->microvolts, gains * sizeof(double));
    return dataset->times ? digest_bytes(digest, dataset->times, rows->count * sizeof(double))
                          : digest;
}

uint64_t checkpoint_digest_input(uint64_t digest, const struct input *input)
{
    for (int i = 0; i < input->dataset_count; i++)
        digest = checkpoint_digest_dataset(digest, &input->datasets[i]);
    const struct recording *recording = &input->recording;
    for (int i = 0; i < recording->group_count; i++) {
        const struct channel_group *group = &recording->groups[i];
        digest = digest_bytes(digest_number(digest, group->number), group->channels,
                              group->count * sizeof *group->channels);
    }
    for (int64_t i = 0; i < recording->exclusion_count; i++)
        digest = digest_number(digest_number(digest, recording->exclusions[i].first),
                               recording->exclusions[i].count);
    return digest;
}

bool checkpoint_save(const struct directory *folder, const char *path, file_filler *fill,
                     const void *content, sieve_error *error)
{
    AUTO(pool) pool = {0};
    const char *name = strrchr(path, '/') + 1;
    const char *draft =
        pool_print(&pool, "%.*s" WORKSPACE_PREFIX "%s", (int)(name - path), path, name);
    TRY(pool_check(&pool, error));
    unlink(draft);
    const int file = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    const bool saved = directory_fill(folder, file, fill, content, error) &&
                       (rename(draft, path) == 0 || directory_failed(folder, error));
    if (!saved)
        unlink(draft);
    return saved;
}

/* Checkpoints of format version 1 had a .docket file beside each group. */
static bool is_ours(const char *name)
{
    return is_result_file(name) || strcmp(name, LOCK_FILE) == 0 ||
           fnmatch("*.docket", name, 0) == 0 || fnmatch(WORKSPACE_PREFIX "*", name, 0) == 0;
}

void checkpoint_clear(const char *path)
{
    FTS *tree =
        fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
    if (!tree)
        return;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_D && is_export_folder(entry->fts_name))
            fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_DP)
            rmdir(entry->fts_path);
        else if (entry->fts_info == FTS_F && is_ours(entry->fts_name))
            unlink(entry->fts_path);
    }
    fts_close(tree);
}
