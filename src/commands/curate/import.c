/* Telling what kind of corrections a path holds, and taking those in files of labels. */
#include "commands/curate/curation.h"
#include "output/edits.h"

#include <dirent.h>
#include <string.h>
#include <unistd.h>

bool curation_set_label(struct curated_group *group, int64_t row, int32_t label, const char *name,
                        sieve_error *error)
{
    if (label > HIGHEST_CURATED_UNIT)
        return FAIL(error, SIEVE_BAD_INPUT, "%s: has the unit %d; number the units up to %d", name,
                    label, HIGHEST_CURATED_UNIT);
    group->labels[row] = (int32_t)larger(label, 0);
    group->highest = (int)larger(group->highest, label);
    return true;
}

static bool import_labels(struct curation *curation, const char *path, sieve_error *error)
{
    AUTO(labels) labels = {0};
    struct target target;
    TRY(labels_open(&(struct input_settings){.path = path}, NULL, &labels, error));
    const int64_t count = labels.dataset.rows.count;
    if (count == 0 && curation->stored.groups->sessions.count > 0)
        return true; /* an electrode that was silent in a session */
    TRY(curation_find_target(curation, &labels, &target, error));
    const double *times = target.group->stored->labels.dataset.times;
    TRY(labels_follow_times(&labels, times ? times + target.first : NULL, count, error));
    for (int64_t row = 0; row < count; row++)
        TRY(curation_set_label(target.group, target.first + row, labels.values[row], path, error));
    return true;
}

/* Counts them in `found`. A folder that is not there has none. */
static bool import_cluster_files(struct curation *curation, const char *path, int *found,
                                 sieve_error *error)
{
    DIR *listing = opendir(path);
    bool imported = true;
    for (const struct dirent *entry; listing && imported && (entry = readdir(listing));) {
        if (entry->d_name[0] == '.' || !cluster_file_is_named(entry->d_name))
            continue;
        const char *file = pool_print(&curation->pool, "%s/%s", path, entry->d_name);
        imported = pool_check(&curation->pool, error) && import_labels(curation, file, error);
        ++*found;
    }
    if (listing)
        closedir(listing);
    return imported;
}

/* An export has each session's labels beside those of the whole. If the user edited one and named
 * the other, the edits must not be silently ignored. */
static bool check_sessions_untouched(struct curation *curation, const char *path,
                                     sieve_error *error)
{
    for (int session = 1; session <= curation->stored.groups->sessions.count; session++) {
        const char *folder = pool_print(&curation->pool, "%s/" SESSION_FOLDER, path, session);
        TRY(pool_check(&curation->pool, error));
        if (edits_in_export(folder))
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%s: has corrections of its own, which are not in %s; give that folder to "
                        "--from instead, or move it away",
                        folder, path);
    }
    return true;
}

static bool import_cluster_folder(struct curation *curation, const char *path, sieve_error *error)
{
    const int sessions = curation->stored.groups->sessions.count;
    int found = 0;
    TRY(import_cluster_files(curation, path, &found, error) &&
        (found == 0 || check_sessions_untouched(curation, path, error)));
    for (int session = 1, last = found ? 0 : sessions; session <= last; session++) {
        const char *folder = pool_print(&curation->pool, "%s/" SESSION_FOLDER, path, session);
        TRY(pool_check(&curation->pool, error) &&
            import_cluster_files(curation, folder, &found, error));
    }
    return (found > 0 && found <= curation->stored.group_count * larger(sessions, 1)) ||
           FAIL(error, SIEVE_BAD_INPUT, "%s: %s; name the file of labels", path,
                found ? "holds more files of clusters than the result has groups"
                      : "is not a phy folder, and holds no .clu or .cut file");
}

bool curation_import(struct curation *curation, const char *path, sieve_error *error)
{
    const char *ending = strrchr(path, '.');
    DIR *listing = opendir(path);
    if (!listing)
        return (ending && strcasecmp(ending, ".json") == 0 ? curation_import_json
                                                           : import_labels)(curation, path, error);
    const bool is_phy = faccessat(dirfd(listing), "spike_clusters.npy", F_OK, 0) == 0;
    closedir(listing);
    return is_phy ? check_sessions_untouched(curation, path, error) &&
                        curation_import_phy(curation, path, error)
                  : import_cluster_folder(curation, path, error);
}
