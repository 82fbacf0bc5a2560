#include "output/edits.h"

#include "base/json_build.h"
#include "base/json_file.h"
#include "formats/npy.h"
#include "output/cleanup.h"
#include "output/manifest.h"
#include "output/overwrite.h"
#include "output/units_csv.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

/* A file of this size is not read again as long as it has the time of change that was recorded. */
enum { LARGE_BYTES = 16 << 20 };

static json_t *pack_checksum(uLong checksum)
{
    return json_sprintf("%08lx", checksum);
}

bool edits_record(json_t **record, const char *name, const struct file_writer *written)
{
    if (!*record)
        *record = json_pack("{s:{}, s:{}}", "checksums", "modified");
    return json_object_set_new(json_object_get(*record, "checksums"), name,
                               pack_checksum(written->checksum)) == 0 &&
           (written->size < LARGE_BYTES ||
            json_object_set_new(json_object_get(*record, "modified"), name,
                                json_integer(written->modified)) == 0);
}

/* The checksum of a summary without its record of checksums. */
static json_t *summary_checksum(json_t *summary)
{
    json_t *rest = json_copy(summary);
    json_object_del(rest, "checksums");
    json_object_del(rest, "modified");
    char *text = json_dumps(rest, JSON_COMPACT | JSON_SORT_KEYS);
    json_t *checksum = text ? pack_checksum(crc32_z(0, (const Bytef *)text, strlen(text))) : NULL;
    free(text);
    json_decref(rest);
    return checksum;
}

json_t *edits_seal(json_t *summary, json_t *record)
{
    json_t *checksums = json_object_get(record, "checksums");
    const bool sealed =
        json_object_set_new(checksums, "summary.json", summary_checksum(summary)) == 0;
    if (!sealed)
        json_decref(record);
    return json_merged(summary, sealed ? record : NULL);
}

/* NULL if it cannot be read. */
static json_t *file_checksum(int directory, const char *name)
{
    const int file = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return NULL;
    Bytef block[1 << 16];
    uLong checksum = 0;
    ssize_t size = 0;
    while ((size = TEMP_FAILURE_RETRY(read(file, block, sizeof block))) > 0)
        checksum = crc32_z(checksum, block, size);
    close(file);
    return size == 0 ? pack_checksum(checksum) : NULL;
}

/* Whether each unit has as many labels as units.csv says. */
static bool labels_fit_counts(const char *folder, const json_t *summary)
{
    AUTO(pool) pool = {0};
    AUTO(mapped_file) contents = {0};
    const double count = json_member_number(summary, "units");
    TRY(count >= 0 && count < 1e7);
    const char *labels_path = pool_print(&pool, "%s/labels.npy", folder);
    const char *units_path = pool_print(&pool, "%s/units.csv", folder);
    sieve_unit *units = TAKE(&pool, sieve_unit, (int64_t)count);
    struct rows labels;
    sieve_error error;
    TRY(pool_check(&pool, &error) && units_csv_read(units_path, (int)count, &pool, units, &error) &&
        mapped_file_open(labels_path, &contents, &error) &&
        npy_values(&contents, &labels, &error) && labels.dtype == DTYPE_INT32);
    for (int64_t row = 0; row < labels.count; row++) {
        int32_t label = 0;
        memcpy(&label, (const char *)labels.data + row * sizeof label, sizeof label);
        TRY(label >= 0 && label <= count);
        if (label > 0)
            units[label - 1].spikes--;
    }
    for (int i = 0; i < count; i++)
        TRY(units[i].spikes == 0);
    return true;
}

/* A sort of format version 1 has no checksums, but wrote its summary last. The margin is for a copy
 * of the folder, whose files get their times in any order. */
static bool found_in_version_1(const char *folder, int directory, const json_t *summary,
                               const char *name, const struct stat *file)
{
    static const int64_t MARGIN = 2000000000; /* nanoseconds */
    struct stat last;
    return fstatat(directory, "summary.json", &last, 0) != 0 ||
           file_modified(file) - file_modified(&last) > MARGIN ||
           (strcmp(name, "labels.npy") == 0 && !labels_fit_counts(folder, summary));
}

bool edits_found(const char *folder, int directory, json_t *summary, const char *name)
{
    struct stat file;
    if (fstatat(directory, name, &file, 0) != 0)
        return errno != ENOENT;
    const json_t *checksums = json_object_get(summary, "checksums");
    if (!checksums) /* a stream's folder has neither these nor iterations */
        return json_object_get(summary, "iterations") &&
               found_in_version_1(folder, directory, summary, name, &file);
    const json_t *modified = json_object_get(json_object_get(summary, "modified"), name);
    if (modified && json_integer_value(modified) == file_modified(&file))
        return false;
    json_t *now = strcmp(name, "summary.json") == 0 ? summary_checksum(summary)
                                                    : file_checksum(directory, name);
    const bool same = json_equal(now, json_object_get(checksums, name));
    json_decref(now);
    return !same;
}

json_t *edits_load_summary(int directory)
{
    const int file = openat(directory, "summary.json", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    FILE *stream = file < 0 ? NULL : fdopen(file, "r");
    json_t *summary = stream ? json_loadf(stream, 0, NULL) : NULL;
    if (stream)
        fclose(stream);
    else if (file >= 0)
        close(file);
    if (json_is_string(json_object_get(summary, "spikesieve")))
        return summary;
    json_decref(summary);
    return NULL;
}

bool edits_in_result(const char *folder, const char *name)
{
    AUTO(directory_handle) directory = {open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    json_auto_t *summary = edits_load_summary(directory.descriptor);
    return summary && edits_found(folder, directory.descriptor, summary, name);
}

/* NOLINTNEXTLINE(misc-no-recursion): into the sessions' folders, following no link */
static bool has_changed_clusters(int parent, const char *export)
{
    AUTO(directory_handle) directory = directory_handle_open(parent, export);
    const int copy = directory.descriptor < 0 ? -1 : dup(directory.descriptor);
    DIR *listing = copy < 0 ? NULL : fdopendir(copy);
    bool changed = false;
    for (const struct dirent *entry; listing && !changed && (entry = readdir(listing));)
        changed =
            is_export_subfolder(entry->d_name)
                ? has_changed_clusters(directory.descriptor, entry->d_name)
                : fnmatch("@(spike_clusters.npy|cluster_group.tsv|*.cut|*.clu.*)", entry->d_name,
                          FNM_EXTMATCH) == 0 &&
                      manifest_file_status(directory.descriptor, entry->d_name) == FILE_CHANGED;
    if (listing)
        closedir(listing);
    else if (copy >= 0)
        close(copy);
    return changed;
}

bool edits_in_export(const char *folder)
{
    return has_changed_clusters(AT_FDCWD, folder);
}

const char *edits_find_curation(const char *folder)
{
    static const char *const FILES[] = {"labels.npy", "units.csv"};
    static const char *const EXPORTS[] = {"phy", "klusters", "tint"};
    for (int i = 0; i < LENGTH(FILES); i++)
        if (edits_in_result(folder, FILES[i]))
            return FILES[i];
    AUTO(directory_handle) directory = {open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    for (int i = 0; directory.descriptor >= 0 && i < LENGTH(EXPORTS); i++)
        if (has_changed_clusters(directory.descriptor, EXPORTS[i]))
            return EXPORTS[i];
    return NULL;
}
