/* Finds the sessions within a recording. Its files are joined whether or not they are sessions. */
#include "input/sessions.h"

#include <string.h>

static const double LEAST_PAUSE = 1; /* in seconds, of a clock between two sessions */

/* The named folder that holds the path, or NULL. */
static const char *folder_of(const struct input_settings *settings, const char *path)
{
    const struct extra_path first = {settings->path, .next = settings->extra_paths};
    for (const struct extra_path *named = &first; named; named = named->next) {
        const size_t length = strlen(named->path);
        if (length > 0 && strncmp(path, named->path, length) == 0 &&
            (path[length] == '/' || named->path[length - 1] == '/'))
            return named->path;
    }
    return NULL;
}

/* What times.npy adds to the rig's clock at a frame. */
static double shift_at(const struct recording_files *files, int64_t frame)
{
    double shift = 0;
    for (int64_t i = 0; i < files->gap_count && files->gaps[i].frame <= frame; i++)
        shift = files->gaps[i].shift;
    return shift;
}

static bool clock_breaks_at(const struct recording *recording, int64_t frame)
{
    return shift_at(recording->files, frame) != shift_at(recording->files, frame - 1) ||
           recording_time(recording, frame) - recording_time(recording, frame - 1) > LEAST_PAUSE;
}

/* Among several inputs, a folder is never more than one session. */
static bool begins_session(const struct input_settings *settings, const struct recording *recording,
                           const struct recording_file *file)
{
    const char *folder = folder_of(settings, file->dataset->path);
    const bool asked = settings->sessions == TOGGLE_ON;
    if (settings->extra_count == 0)
        return asked;
    for (const struct recording_file *other = recording->files->list; folder && other->dataset;
         other++)
        TRY(other->first >= file->first || other->dataset->rows.count == 0 ||
            folder_of(settings, other->dataset->path) != folder);
    return asked || folder || clock_breaks_at(recording, file->first);
}

/* The channels of one take, each in its own file, need not begin at quite the same frame. */
static bool follows(const struct recording *recording, const struct recording_file *file,
                    const struct session_span *last)
{
    const bool side_by_side = file->dataset->segments.one_channel;
    return file->dataset->rows.count > 0 && file->first > last->first_frame &&
           file->first < recording->frames &&
           (!side_by_side || file->column == recording->files->list->column);
}

static bool add_session(struct sessions *sessions, const char *path, int64_t frame,
                        sieve_error *error)
{
    if (sessions->count == SESSIONS_LIMIT)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: a sort takes up to %d sessions; set input.sessions=false", path,
                    SESSIONS_LIMIT);
    sessions->list[sessions->count++] = (struct session_span){path, .first_frame = frame};
    return true;
}

static void time_sessions(const struct recording *recording, struct sessions sessions)
{
    const struct dataset *leader = recording->files->leader;
    const bool from_start = leader->timestamp_rate == 0 || leader->segments.counts_from_start;
    for (int i = 0; i < sessions.count; i++) {
        struct session_span *span = &sessions.list[i];
        const int64_t end = i + 1 < sessions.count ? span[1].first_frame : recording->frames;
        span->frames = end - span->first_frame;
        span->start = recording_time(recording, span->first_frame);
        span->stop = recording_time(recording, end - 1) + 1 / recording->sample_rate;
        span->shift = from_start ? span->start : shift_at(recording->files, span->first_frame);
    }
}

bool session_recording_divide(const struct input_settings *settings, const sieve_array *array,
                              const sieve_observer *observer, struct recording *recording,
                              sieve_error *error)
{
    if (settings->sessions == TOGGLE_OFF || (array && settings->sessions != TOGGLE_ON))
        return true;
    struct recording_files *files = recording->files;
    struct sessions found = {0, TAKE(&recording->pool, struct session_span, SESSIONS_LIMIT)};
    TRY(pool_check(&recording->pool, error) && add_session(&found, files->leader->path, 0, error));
    for (int64_t i = 0; array && i < array->break_count; i++)
        TRY(add_session(&found, files->leader->path, array->breaks[i], error));
    for (const struct recording_file *file = files->list; !array && file->dataset; file++)
        if (follows(recording, file, &found.list[found.count - 1]) &&
            begins_session(settings, recording, file))
            TRY(add_session(&found, file->dataset->path, file->first, error));
    if (found.count == 1)
        return true;
    time_sessions(recording, found);
    files->sessions = found;
    observer_note(observer, "%s: is sorted as %d sessions (input.sessions)", recording->name,
                  found.count);
    return true;
}

bool session_recording_give(const struct recording *recording, struct dataset *spikes,
                            sieve_error *error)
{
    const struct sessions all = recording->files->sessions;
    struct session_span *list = pool_copy(&spikes->pool, all.list, all.count, sizeof *list);
    TRY(pool_check(&spikes->pool, error));
    spikes->sessions = (struct sessions){all.count, list};
    int64_t row = 0;
    for (int i = 0; i < all.count; i++) {
        list[i].first = row;
        while (row < spikes->rows.count &&
               (i + 1 == all.count || spikes->frames[row] < list[i + 1].first_frame))
            row++;
        list[i].count = row - list[i].first;
    }
    return true;
}
