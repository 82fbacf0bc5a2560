#include "commands/export/session_view.h"

#include "commands/export/names.h"

struct later_rows {
    struct source whole;
    int64_t first;
};

static void read_later_rows(const struct source *source, int64_t first, const double *centre,
                            const struct matrix *block)
{
    const struct later_rows *rows = source->context;
    rows->whole.read(&rows->whole, rows->first + first, centre, block);
}

static void narrow_source(const struct session_span *span, struct pool *pool, struct source *source)
{
    struct later_rows *rows = source->read ? TAKE(pool, struct later_rows, 1) : NULL;
    if (!rows)
        return;
    *rows = (struct later_rows){*source, span->first};
    *source = (struct source){span->count, source->columns, read_later_rows, rows, false};
}

/* The sessions do not overlap in time, so the rows by time hold one after another too. */
static bool narrow_times(const struct session_span *span, struct pool *pool,
                         struct export_group *group, sieve_error *error)
{
    int64_t *order = TAKE(pool, int64_t, span->count);
    int64_t *frames = group->frames ? TAKE(pool, int64_t, span->count) : NULL;
    double *times = group->times ? TAKE(pool, double, span->count) : NULL;
    TRY(pool_check(pool, error));
    for (int64_t i = 0, row = span->first; i < span->count; i++, row++) {
        order[i] = group->order[row] - span->first;
        if (order[i] < 0 || order[i] >= span->count)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "times.npy does not fit the sessions in summary.json; restore it, or sort "
                        "again");
        if (frames)
            frames[i] = group->frames[row] - span->first_frame;
        if (times)
            times[i] = group->times[row] - span->shift;
    }
    group->order = order;
    group->frames = frames;
    group->times = times;
    return true;
}

/* `file` is the session's own file of spikes, or NULL. Its times have seen no rounding. */
static bool narrow_group(const struct session_span *span, const struct dataset *file,
                         struct pool *pool, struct export_group *group, sieve_error *error)
{
    TRY(narrow_times(span, pool, group, error));
    group->count = span->count;
    group->labels = span->count > 0 ? group->labels + span->first : group->labels;
    group->path = file ? file->path : span->path ? span->path : group->path;
    if (file) {
        group->dataset = file;
        group->times = file->times ? file->times : group->times;
    }
    narrow_source(span, pool, &group->waveforms);
    narrow_source(span, pool, &group->features);
    struct export_probe *probe = pool_copy(pool, group->probe, 1, sizeof *probe);
    if (probe && span->count > 0)
        probe->scales += span->first;
    group->probe = probe;
    return pool_check(pool, error);
}

/* Only its list of files is of use, which is all that a writer takes from a recording. */
static const struct recording *narrow_recording(const struct recording *whole,
                                                const struct session_span *span, struct pool *pool)
{
    int count = 0;
    while (whole->files->list[count].dataset)
        count++;
    struct recording *part = pool_copy(pool, whole, 1, sizeof *whole);
    struct recording_files *files = TAKE(pool, struct recording_files, 1);
    struct recording_file *list = TAKE(pool, struct recording_file, count + 1);
    if (!part || !files || !list)
        return NULL;
    *files = (struct recording_files){.list = list};
    for (const struct recording_file *file = whole->files->list; file->dataset; file++)
        if (file->dataset->rows.count > 0 && file->first >= span->first_frame &&
            file->first < span->first_frame + span->frames)
            *list++ = *file;
    files->leader = files->list->dataset;
    part->files = files;
    return files->leader ? part : NULL;
}

bool session_view(const struct stored_result *result, const struct export_job *whole, int session,
                  struct pool *pool, struct export_job *part, sieve_error *error)
{
    struct export_group *groups = TAKE(pool, struct export_group, whole->group_count);
    TRY(pool_check(pool, error));
    *part = *whole;
    part->groups = groups;
    part->group_count = 0;
    for (int i = 0; i < whole->group_count; i++) {
        const struct session_span *span = &result->groups[i].sessions.list[session];
        const struct dataset *joined = whole->groups[i].dataset;
        const bool has_files = joined && joined->session_files && session < joined->sessions.count;
        if (!span->path && span->count == 0)
            continue;
        groups[part->group_count] = whole->groups[i];
        TRY(narrow_group(span, has_files ? joined->session_files[session] : NULL, pool,
                         &groups[part->group_count++], error));
    }
    if (whole->recording)
        part->recording =
            narrow_recording(whole->recording, &result->groups->sessions.list[session], pool);
    return pool_check(pool, error) && names_choose(groups, part->group_count, pool, error) &&
           names_choose_for_wires(whole->recording, groups, part->group_count, pool, error);
}
