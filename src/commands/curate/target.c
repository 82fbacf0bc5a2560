/* A file of labels does not say which spikes it refers to, so its length is used. If several groups
 * or sessions have that many spikes, the file's name decides, and then the similarity of the
 * labels. */
#include "commands/curate/curation.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

struct target_search {
    const struct labels *file;
    struct target best;
    int matches;
    double highest, second; /* scores */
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

/* The share of consecutive spikes about which the two agree whether they are of one unit. That does
 * not depend on how the units are numbered. */
static double resemblance(const int32_t *a, const int32_t *b, int64_t count)
{
    int64_t agreed = 0;
    for (int64_t i = 1; i < count; i++)
        agreed += (a[i] == a[i - 1]) == (b[i] == b[i - 1]);
    return (double)agreed / (double)larger(count, 1);
}

static void consider(struct target_search *search, struct target target, int likeness)
{
    const int64_t count = search->file->dataset.rows.count;
    const int32_t *labels = count > 0 ? target.group->stored->labels.values + target.first : NULL;
    const double score = 2 * likeness + resemblance(search->file->values, labels, count);
    search->second = fmax(search->second, fmin(score, search->highest));
    search->best = score > search->highest ? target : search->best;
    search->highest = fmax(search->highest, score);
    search->matches++;
}

static bool refuse(const struct curation *curation, const struct dataset *file, int matches,
                   sieve_error *error)
{
    const bool has_sessions = curation->stored.groups->sessions.count > 0;
    const char *parts = has_sessions ? "groups and sessions" : "groups";
    if (matches > 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: has %" PRId64 " spikes, and so have several of the result's %s; %s",
                    file->name, file->rows.count, parts,
                    has_sessions ? "give it the name that it was exported with"
                                 : "curate its own group-N folder");
    if (curation->stored.group_count > 1 || has_sessions)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: has %" PRId64 " spikes, but none of the result's %s has that many; it "
                    "must be of the same sort, with no spike deleted",
                    file->name, file->rows.count, parts);
    return FAIL(error, SIEVE_BAD_INPUT,
                "%s: has %" PRId64 " spikes, but the result has %" PRId64 "; it must be of the "
                "same sort, with no spike deleted",
                file->name, file->rows.count, curation->groups->stored->count);
}

bool curation_find_target(struct curation *curation, const struct labels *file,
                          struct target *found, sieve_error *error)
{
    const int64_t count = file->dataset.rows.count;
    struct target_search search = {file, .highest = -INFINITY, .second = -INFINITY};
    for (struct curated_group *group = curation->groups;
         group < curation->groups + curation->stored.group_count; group++) {
        const struct sessions sessions = group->stored->sessions;
        const bool whole = group->stored->count == count;
        if (whole)
            consider(&search, (struct target){.group = group}, 0);
        for (int i = 0; !whole && i < sessions.count; i++)
            if (sessions.list[i].count == count)
                consider(&search, (struct target){group, sessions.list[i].first},
                         name_likeness(file->dataset.name, &sessions.list[i], i + 1));
    }
    *found = search.best;
    const double chance = fmin(3 / sqrt((double)count), 1); /* four deviations of a difference */
    return (search.matches > 0 && search.highest - search.second > chance) ||
           refuse(curation, &file->dataset, search.matches, error);
}
