/* Taking corrected labels from a file of labels or from a phy folder. */
#include "commands/curate/curation.h"
#include "output/edits.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The spikes that a file of labels is of: all of a group's, or those of one of its sessions. */
struct target {
    struct curated_group *group;
    int session; /* from 1, or 0 for all */
    int64_t first;
};

struct target_search {
    struct target best;
    int likeness, matches; /* of the best so far, and how many have as much */
};

/* How far a file's name points to a session: by its folder, and by beginning as its input does. */
static int name_likeness(const char *path, const struct session_span *span, int session)
{
    char folder[32];
    snprintf(folder, sizeof folder, SESSION_FOLDER "/", session);
    const char *name = basename(path), *input = span->path ? basename(span->path) : "";
    int common = 0;
    while (name[common] &&
           (name[common] == input[common] || (name[common] == '_' && input[common] == '.')))
        common++;
    return (strstr(path, folder) ? NAME_MAX : 0) + common;
}

static void consider(struct target_search *search, struct target target, int likeness)
{
    if (search->matches == 0 || likeness > search->likeness)
        *search = (struct target_search){target, likeness, 1};
    else
        search->matches += likeness == search->likeness;
}

/* A file of labels does not say which spikes it is of, but its length does. Its name decides
 * between sessions that have equally many. */
static bool find_target(struct curation *curation, const struct dataset *file, struct target *found,
                        sieve_error *error)
{
    struct target_search search = {0};
    for (struct curated_group *group = curation->groups;
         group < curation->groups + curation->stored.group_count; group++) {
        const struct sessions sessions = group->stored->sessions;
        const bool whole = group->stored->count == file->rows.count;
        if (whole)
            consider(&search, (struct target){.group = group}, 0);
        for (int i = 0; !whole && i < sessions.count; i++)
            if (sessions.list[i].count == file->rows.count)
                consider(&search, (struct target){group, i + 1, sessions.list[i].first},
                         name_likeness(file->name, &sessions.list[i], i + 1));
    }
    *found = search.best;
    if (search.matches == 1)
        return true;
    const bool has_sessions = curation->stored.groups->sessions.count > 0;
    if (curation->stored.group_count == 1 && !has_sessions)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: has %" PRId64 " spikes, but the result has %" PRId64 "; it must be of the "
                    "same sort, with no spike deleted",
                    file->name, file->rows.count, curation->groups->stored->count);
    return FAIL(error, SIEVE_BAD_INPUT,
                "%s: has %" PRId64
                " spikes, as %s of the result's groups%s do; check that it is of "
                "this sort, %s",
                file->name, file->rows.count, search.matches ? "several" : "none",
                has_sessions ? " and sessions" : "",
                has_sessions ? "and has the name that it was exported with"
                             : "or curate its own group-N folder");
}

static bool set_label(struct curated_group *group, int64_t row, int32_t label, const char *name,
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
    TRY(find_target(curation, &labels.dataset, &target, error));
    const double *times = target.group->stored->labels.dataset.times;
    TRY(labels_follow_times(&labels, times ? times + target.first : NULL, count, error));
    for (int64_t row = 0; row < count; row++)
        TRY(set_label(target.group, target.first + row, labels.values[row], path, error));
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

/* An export has the labels of each session beside those of the whole. Corrections in the one must
 * not be passed over because the other was named. */
static bool check_sessions_untouched(struct curation *curation, const char *path,
                                     sieve_error *error)
{
    for (int session = 1; session <= curation->stored.groups->sessions.count; session++) {
        const char *folder = pool_print(&curation->pool, "%s/" SESSION_FOLDER, path, session);
        TRY(pool_check(&curation->pool, error));
        if (edits_in_export(folder))
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%s: has corrections of its own, which %s would not bring; name the files "
                        "that you corrected, or move that folder away",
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

/* Each array has a value for each spike, in phy's order. */
struct phy_folder {
    const char *path;
    struct labels clusters, exported, rows,
        groups;                 /* `exported` are the clusters as we wrote them */
    struct curated_unit *units; /* by cluster */
    int32_t highest_cluster, highest_exported;
};

static void phy_folder_free(struct phy_folder *phy)
{
    labels_free(&phy->clusters);
    labels_free(&phy->exported);
    labels_free(&phy->rows);
    labels_free(&phy->groups);
}

static bool refuse_phy(const struct phy_folder *phy, const char *problem, sieve_error *error)
{
    return FAIL(error, SIEVE_BAD_INPUT,
                "%s: %s; name the phy folder that was exported from this result", phy->path,
                problem);
}

static bool read_phy_array(struct phy_folder *phy, const char *name, bool needed,
                           struct labels *array, sieve_error *error)
{
    const char *path = pool_print(&array->dataset.pool, "%s/%s", phy->path, name);
    TRY(pool_check(&array->dataset.pool, error));
    if (!needed && access(path, F_OK) != 0)
        return true;
    return labels_open(&(struct input_settings){.path = path}, NULL, array, error) &&
           (array->dataset.rows.count == phy->clusters.dataset.rows.count ||
            refuse_phy(phy, "its arrays have different numbers of spikes", error));
}

/* With one group a cluster's number is the unit's. With several, each group was given a run of
 * numbers, and phy numbers new clusters on from the last of them. */
static bool place_spike(const struct curation *curation, const struct phy_folder *phy,
                        int64_t spike, struct curated_group *group, sieve_error *error)
{
    const int32_t cluster = phy->clusters.values[spike], row = phy->rows.values[spike];
    if (!group || row < 0 || row >= group->stored->count || group->labels[row] >= 0)
        return refuse_phy(phy, "its spikes are not the result's", error);
    struct curated_unit *unit = &phy->units[cluster];
    const bool renumbered = phy->groups.values && curation->stored.group_count > 1;
    const int32_t number =
        renumbered ? cluster - phy->exported.values[spike] + group->stored->labels.values[row]
                   : cluster;
    if (!unit->group) {
        *unit = (struct curated_unit){group, number};
        if (renumbered && cluster > phy->highest_exported)
            TRY(curation_new_unit(group, &unit->number, error));
    }
    if (unit->group != group)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: cluster %d has spikes of two groups, which cannot be one unit; undo that "
                    "merge, and label the worse one as noise",
                    phy->path, cluster);
    if (cluster <= phy->highest_exported && unit->number != number)
        return refuse_phy(phy, "it was exported with other labels than the result has", error);
    return set_label(group, row, unit->number, phy->path, error);
}

static struct curated_group *group_numbered(struct curation *curation, int number)
{
    for (int i = 0; i < curation->stored.group_count; i++)
        if (curation->groups[i].stored->number == number)
            return &curation->groups[i];
    return NULL;
}

/* The export wrote the measured verdicts there, so only those that differ are a person's. */
static void read_phy_verdicts(const struct phy_folder *phy, FILE *table)
{
    char line[256], word[32];
    while (fgets(line, sizeof line, table)) {
        char *end = NULL;
        const long cluster = strtol(line, &end, 10);
        sieve_verdict verdict;
        if (end == line || cluster < 0 || cluster > phy->highest_cluster ||
            sscanf(end, "%*[\t,; ]%31s", word) != 1 || !curation_parse_verdict(word, &verdict))
            continue;
        const struct curated_unit unit = phy->units[cluster];
        if (unit.number > 0 && (unit.number > unit.group->stored->model.unit_count ||
                                verdict != unit.group->stored->units[unit.number - 1].verdict))
            unit.group->verdicts[unit.number] = (struct given_verdict){true, verdict};
    }
}

/* A label of -1 marks the spikes that have yet to be placed. */
static bool place_spikes(struct curation *curation, struct phy_folder *phy, sieve_error *error)
{
    struct target only = {0};
    const bool several = phy->groups.values && curation->stored.group_count > 1;
    TRY(several || find_target(curation, &phy->clusters.dataset, &only, error));
    if (only.session)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: is of one session, and phy numbers new clusters anew in each; correct and "
                    "name the phy folder of all the sessions",
                    phy->path);
    int64_t expected = 0;
    for (struct curated_group *group = curation->groups;
         group < curation->groups + curation->stored.group_count; group++)
        for (int64_t row = 0; (several || group == only.group) && row < group->stored->count;
             row++, expected++)
            group->labels[row] = -1;
    if (expected != phy->clusters.dataset.rows.count)
        return refuse_phy(phy, "it has another number of spikes than the result", error);
    for (int64_t spike = 0; spike < expected; spike++)
        TRY(place_spike(curation, phy, spike,
                        several ? group_numbered(curation, phy->groups.values[spike]) : only.group,
                        error));
    return true;
}

static bool import_phy(struct curation *curation, const char *path, sieve_error *error)
{
    enum { HIGHEST_CLUSTER = 10000000 };
    AUTO(phy_folder) phy = {.path = path};
    TRY(read_phy_array(&phy, "spike_clusters.npy", true, &phy.clusters, error) &&
        read_phy_array(&phy, "spike_templates.npy", true, &phy.exported, error) &&
        read_phy_array(&phy, "input_rows.npy", true, &phy.rows, error) &&
        read_phy_array(&phy, "input_groups.npy", false, &phy.groups, error));
    for (int64_t spike = 0; spike < phy.clusters.dataset.rows.count; spike++) {
        const int32_t cluster = phy.clusters.values[spike], exported = phy.exported.values[spike];
        if (smaller(cluster, exported) < 0 || larger(cluster, exported) > HIGHEST_CLUSTER)
            return refuse_phy(&phy, "it has an impossible cluster number", error);
        phy.highest_cluster = (int32_t)larger(phy.highest_cluster, cluster);
        phy.highest_exported = (int32_t)larger(phy.highest_exported, exported);
    }
    phy.units = TAKE(&curation->pool, struct curated_unit, phy.highest_cluster + 1);
    const char *verdicts = pool_print(&curation->pool, "%s/cluster_group.tsv", path);
    TRY(pool_check(&curation->pool, error) && place_spikes(curation, &phy, error));
    FILE *table = fopen(verdicts, "re");
    if (table) {
        read_phy_verdicts(&phy, table);
        fclose(table);
    }
    return true;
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
                        import_phy(curation, path, error)
                  : import_cluster_folder(curation, path, error);
}
