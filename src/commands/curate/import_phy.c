/* Taking the clusters and the labels of a phy folder, of a whole result or of one session. */
#include "commands/curate/curation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct phy_folder {
    const char *path;

    /* A value for each spike, in phy's order. `exported` has the clusters as we wrote them. */
    struct labels clusters, exported, rows, groups;
    int32_t highest_cluster, highest_exported;

    struct curated_group *only; /* that the folder is of, or NULL if it is of them all */
    int session;                /* from 1, or 0 for all */
    struct curated_unit *units; /* by cluster */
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

static struct curated_group *group_of(const struct curation *curation, const struct phy_folder *phy,
                                      int64_t spike)
{
    if (curation->stored.group_count == 1)
        return curation->groups;
    for (int i = 0; i < curation->stored.group_count; i++)
        if (curation->groups[i].stored->number == phy->groups.values[spike])
            return &curation->groups[i];
    return NULL;
}

/* The group's spikes that the folder has. */
static struct session_span span_of(const struct phy_folder *phy, const struct curated_group *group)
{
    return phy->only && phy->only != group ? (struct session_span){0}
           : phy->session                  ? group->stored->sessions.list[phy->session - 1]
                                           : (struct session_span){.count = group->stored->count};
}

static bool has_as_many_spikes(const struct curation *curation, const struct phy_folder *phy)
{
    int64_t count = 0;
    for (int i = 0; i < curation->stored.group_count; i++)
        count += span_of(phy, &curation->groups[i]).count;
    return count == phy->clusters.dataset.rows.count;
}

/* Among sessions of equally many spikes, the folder's name decides. */
static bool find_session(const struct curation *curation, struct phy_folder *phy)
{
    int found = 0, matches = 0;
    for (phy->session = 1; phy->session <= curation->stored.groups->sessions.count;
         phy->session++) {
        char name[32];
        snprintf(name, sizeof name, SESSION_FOLDER "/", phy->session);
        if (!has_as_many_spikes(curation, phy))
            continue;
        if (strstr(phy->clusters.dataset.name, name))
            return true;
        found = phy->session;
        matches++;
    }
    phy->session = matches == 1 ? found : 0;
    return matches == 1;
}

/* The folder may also have been exported from the group-N folder of one of several groups. */
static bool find_scope(struct curation *curation, struct phy_folder *phy, sieve_error *error)
{
    const int64_t count = phy->clusters.dataset.rows.count;
    if (curation->stored.group_count > 1 && !phy->groups.values)
        return refuse_phy(phy, "it has no input_groups.npy", error);
    if (has_as_many_spikes(curation, phy) || find_session(curation, phy))
        return true;
    phy->only = count > 0 ? group_of(curation, phy, 0) : NULL;
    return (phy->only && (has_as_many_spikes(curation, phy) || find_session(curation, phy))) ||
           FAIL(error, SIEVE_BAD_INPUT,
                "%s: has %" PRId64
                " spikes, but the result has another number; name the phy folder "
                "that was exported from this result",
                phy->path, count);
}

/* Each group was exported with a run of clusters, and phy numbers new ones on from the last that
 * has spikes. A single group keeps phy's numbers, unless those belong to units with no spikes. */
static bool number_cluster(const struct curation *curation, const struct phy_folder *phy,
                           int64_t spike, int64_t row, struct curated_unit *unit,
                           sieve_error *error)
{
    const struct stored_group *stored = unit->group->stored;
    const int32_t cluster = phy->clusters.values[spike];
    const bool keeps_numbers = curation->stored.group_count == 1 && !phy->session;
    if (cluster > phy->highest_exported && !keeps_numbers)
        return unit->number > 0 || curation_new_unit(unit->group, &unit->number, error);
    const int64_t skipped = larger(stored->model.unit_count - phy->highest_exported, 0);
    const int64_t offset = !keeps_numbers ? stored->labels.values[row] - phy->exported.values[spike]
                           : cluster > phy->highest_exported ? skipped
                                                             : 0;
    if (cluster + offset < 0 || (unit->number >= 0 && unit->number != cluster + offset))
        return refuse_phy(phy, "it was exported with other labels than the result has", error);
    unit->number = (int32_t)(cluster + offset);
    return true;
}

/* A label of -1 marks the spikes that have yet to be placed. */
static bool place_spike(const struct curation *curation, const struct phy_folder *phy,
                        int64_t spike, sieve_error *error)
{
    struct curated_group *group = group_of(curation, phy, spike);
    if (!group)
        return refuse_phy(phy, "it has a group that the result lacks", error);
    const struct session_span span = span_of(phy, group);
    const int64_t row = span.first + phy->rows.values[spike];
    if (row < span.first || row >= span.first + span.count || group->labels[row] >= 0)
        return refuse_phy(phy, "its spikes are not the result's", error);
    struct curated_unit *unit = &phy->units[phy->clusters.values[spike]];
    if (!unit->group)
        *unit = (struct curated_unit){group, -1};
    if (unit->group != group)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: cluster %d has spikes of two groups, which cannot be one unit; undo that "
                    "merge, and label the worse one as noise",
                    phy->path, phy->clusters.values[spike]);
    return number_cluster(curation, phy, spike, row, unit, error) &&
           curation_set_label(group, row, unit->number, phy->path, error);
}

static bool place_spikes(struct curation *curation, const struct phy_folder *phy,
                         sieve_error *error)
{
    for (int i = 0; i < curation->stored.group_count; i++) {
        struct curated_group *group = &curation->groups[i];
        const struct session_span span = span_of(phy, group);
        for (int64_t row = span.first; row < span.first + span.count; row++)
            group->labels[row] = -1;
    }
    for (int64_t spike = 0; spike < phy->clusters.dataset.rows.count; spike++)
        TRY(place_spike(curation, phy, spike, error));
    return true;
}

static bool place_session(struct curation *curation, const struct phy_folder *phy,
                          sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct curated_group *groups = curation->groups;
    struct earlier_labels *earlier =
        TAKE(&pool, struct earlier_labels, curation->stored.group_count);
    int32_t *numbers = TAKE(&pool, int32_t, HIGHEST_CURATED_UNIT + 1);
    for (int i = 0; earlier && i < curation->stored.group_count; i++)
        earlier[i] = (struct earlier_labels){
            pool_copy(&pool, groups[i].labels, groups[i].stored->count, sizeof(int32_t)),
            groups[i].highest};
    TRY(pool_check(&pool, error) && place_spikes(curation, phy, error));
    for (int i = 0; i < curation->stored.group_count; i++) {
        const struct session_span span = span_of(phy, &groups[i]);
        TRY(curation_carry_session(&groups[i], &span, &earlier[i], numbers, error));
        for (struct curated_unit *unit = phy->units; unit <= phy->units + phy->highest_cluster;
             unit++)
            unit->number = unit->group == &groups[i] ? numbers[unit->number] : unit->number;
    }
    return true;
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

bool curation_import_phy(struct curation *curation, const char *path, sieve_error *error)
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
    TRY(pool_check(&curation->pool, error) && find_scope(curation, &phy, error) &&
        (phy.session ? place_session : place_spikes)(curation, &phy, error));
    FILE *table = fopen(verdicts, "re");
    if (table) {
        read_phy_verdicts(&phy, table);
        fclose(table);
    }
    return true;
}
