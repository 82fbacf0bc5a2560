/* For rigs that write each channel to its own files. The channels are aligned by their timestamps,
 * so one may lose a record or continue in a new file without shifting against the others. */
#include "formats/neuralynx/header.h"
#include "input/reader.h"

#include <stdlib.h>
#include <string.h>

/* In seconds. Where a channel lacks no more than this, the stretch is left out on all of them. */
static const double SHORT_LOSS = 1;

/* A channel, and how far its files have been laid. A run is frames without a gap. */
struct cursor {
    struct recording_file *file, *end; /* `file` reaches `end` when all is laid */
    int64_t frame, run_end;            /* in that file */
    int64_t stamp;
    int restarts; /* of the clock, so far */

    const struct dataset *named; /* its first file with samples, or NULL */
    int64_t frames;
    bool overlaps; /* with the longest channel */
};

struct layout {
    struct recording *recording;
    struct cursor *cursors;
    const struct cursor *longest;
    double tolerance; /* in frames */
};

static int sequel_number(const struct dataset *dataset)
{
    int number = 0;
    neuralynx_stem(basename(dataset->path), &number);
    return number;
}

static bool are_apart_in_time(const struct dataset *a, const struct dataset *b)
{
    return a->rows.count > 0 && b->rows.count > 0 &&
           (segments_stamp(a, 0) > segments_stamp(b, b->rows.count - 1) ||
            segments_stamp(b, 0) > segments_stamp(a, a->rows.count - 1));
}

/* CSC1_0001.ncs goes on from CSC1.ncs, and so does a CSC1.ncs in another folder, whatever its clock
 * reads. Files that were renamed may instead be two channels, which their headers then name. */
static bool is_same_channel(const struct dataset *a, const struct dataset *b, enum toggle sessions)
{
    const char *name = basename(a->path), *other = basename(b->path);
    int number = 0, other_number = 0;
    const int stem = neuralynx_stem(name, &number);
    TRY(stem == neuralynx_stem(other, &other_number) && strncmp(name, other, stem) == 0);
    const bool named_alike = strcmp(a->label, b->label) == 0;
    if (name - a->path != other - b->path || strncmp(a->path, b->path, name - a->path) != 0)
        return sessions == TOGGLE_ON || (sessions == TOGGLE_AUTO && named_alike) ||
               are_apart_in_time(a, b);
    return number != other_number && (number == 0 || other_number == 0 || named_alike);
}

static int by_column(const void *left, const void *right)
{
    const struct recording_file *a = left, *b = right;
    if (a->column != b->column)
        return a->column - b->column;
    const size_t folder = basename(a->dataset->path) - a->dataset->path;
    const bool together = strncmp(a->dataset->path, b->dataset->path, folder) == 0;
    const int order = together ? sequel_number(a->dataset) - sequel_number(b->dataset) : 0;
    return order ? order : (a->dataset > b->dataset) - (a->dataset < b->dataset);
}

static bool assign_columns(struct recording_file *files, int count, struct recording *recording,
                           sieve_error *error)
{
    const struct dataset **firsts = TAKE(&recording->pool, const struct dataset *, count);
    TRY(pool_check(&recording->pool, error));
    for (int i = 0; i < count; i++) {
        int column = 0;
        while (column < recording->channels &&
               !is_same_channel(firsts[column], files[i].dataset, recording->files->are_sessions))
            column++;
        if (column == RECORDING_MOST_CHANNELS)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%s: a recording can have at most %d channels; name fewer files",
                        recording->name, RECORDING_MOST_CHANNELS);
        if (column == recording->channels)
            firsts[recording->channels++] = files[i].dataset;
        files[i].column = column;
    }
    qsort(files, count, sizeof *files, by_column);
    return true;
}

static bool is_active(const struct cursor *cursor)
{
    return cursor->file < cursor->end;
}

/* Moves on by some frames of the run, or with none finds the first frame. */
static void advance(struct cursor *cursor, int64_t frames)
{
    const int64_t last =
        frames ? segments_stamp(cursor->file->dataset, cursor->frame + frames - 1) : 0;
    cursor->frame += frames;
    while (is_active(cursor) && cursor->frame == cursor->file->dataset->rows.count) {
        cursor->file++;
        cursor->frame = cursor->run_end = 0;
    }
    if (!is_active(cursor))
        return;
    const struct dataset *dataset = cursor->file->dataset;
    cursor->stamp = segments_stamp(dataset, cursor->frame);
    cursor->restarts +=
        (double)(last - cursor->stamp) > RECORDING_LONGEST_WOBBLE * dataset->timestamp_rate;
    if (cursor->frame < cursor->run_end)
        return;
    const struct segment *next = segments_find(&dataset->segments, cursor->frame) + 1;
    const struct segment *end = dataset->segments.list + dataset->segments.count;
    while (next < end && !next->gap)
        next++;
    cursor->run_end = next < end ? next->frame : dataset->rows.count;
}

static bool open_cursor(struct layout *layout, struct recording_file **file, sieve_error *error)
{
    const int column = (*file)->column;
    struct cursor *cursor = &layout->cursors[column];
    for (cursor->file = *file; (*file)->dataset && (*file)->column == column;
         cursor->end = ++*file) {
        const struct dataset *dataset = (*file)->dataset;
        if (dataset->rows.count == 0)
            continue;
        cursor->named = cursor->named ? cursor->named : dataset;
        cursor->frames += dataset->rows.count;
        layout->tolerance = fmax(layout->tolerance, dataset->segments.tolerance);
        TRY(recording_check_gains(cursor->named, dataset, error));
    }
    if (cursor->frames > layout->longest->frames)
        layout->longest = cursor;
    advance(cursor, 0);
    return true;
}

/* How many frames of the leader's run come before a timestamp. Timestamps have jitter, so a record
 * that begins close to it is taken to begin there. */
static int64_t frames_until(const struct layout *layout, const struct cursor *leader, int64_t stamp)
{
    const struct dataset *dataset = leader->file->dataset;
    int64_t before = leader->frame, frame = leader->run_end;
    while (frame - before > 1) {
        const int64_t middle = before + (frame - before) / 2;
        if (segments_frames_between(dataset, segments_stamp(dataset, middle), stamp) > 0.5)
            before = middle;
        else
            frame = middle;
    }
    const struct segment *segment = segments_find(&dataset->segments, frame);
    const int64_t record = dataset->segments.block_frames;
    const int64_t past =
        (segment->place + frame - segment->frame + record / 2) % record - record / 2;
    if (frame < leader->run_end && (double)llabs(past) <= layout->tolerance)
        frame -= past;
    return larger(frame - leader->frame, 1);
}

static bool is_in_step(const struct layout *layout, const struct cursor *leader,
                       const struct cursor *cursor)
{
    return is_active(cursor) && cursor->restarts == leader->restarts &&
           segments_frames_between(leader->file->dataset, leader->stamp, cursor->stamp) <=
               layout->tolerance;
}

/* The channel whose next frame comes first, or NULL if all are laid. */
static const struct cursor *find_earliest(const struct layout *layout)
{
    const struct cursor *earliest = NULL;
    for (int i = 0; i < layout->recording->channels; i++) {
        const struct cursor *cursor = &layout->cursors[i];
        if (is_active(cursor) &&
            (!earliest || cursor->restarts < earliest->restarts ||
             (cursor->restarts == earliest->restarts && cursor->stamp < earliest->stamp)))
            earliest = cursor;
    }
    return earliest;
}

/* Lays the channels that are in step with the leader, until one of them has a gap or another
 * joins them. */
static bool lay_stretch(struct layout *layout, struct cursor leader, sieve_error *error)
{
    struct recording *recording = layout->recording;
    int64_t count = INT64_MAX;
    for (const struct cursor *cursor = layout->cursors;
         cursor < layout->cursors + recording->channels; cursor++)
        if (is_in_step(layout, &leader, cursor))
            count = smaller(count, cursor->run_end - cursor->frame);
        else if (is_active(cursor) && cursor->restarts == leader.restarts)
            count = smaller(count, frames_until(layout, &leader, cursor->stamp));
    const bool with_longest = is_in_step(layout, &leader, layout->longest);
    struct track *clock = &recording->files->clock;
    for (int column = 0; column < recording->channels; column++) {
        struct cursor *cursor = &layout->cursors[column];
        if (!is_in_step(layout, &leader, cursor))
            continue;
        const struct piece piece = {cursor->file->dataset, recording->frames, cursor->frame, count};
        TRY(track_add(&recording->files->tracks[column], piece, &recording->pool, error) &&
            (!clock || track_add(clock, piece, &recording->pool, error)));
        clock = NULL;
        if (piece.from == 0)
            cursor->file->first = piece.first;
        cursor->overlaps |= with_longest;
        advance(cursor, count);
    }
    recording->frames += count;
    return true;
}

static int64_t end_of(const struct track *track)
{
    const struct piece *last = &track->pieces[track->count - 1];
    return last->first + last->count;
}

/* A crash ends the files at slightly different places. */
static void trim_end(const struct layout *layout, const sieve_observer *observer)
{
    struct recording *recording = layout->recording;
    const int64_t whole = recording->frames;
    const char *name = NULL;
    for (int i = 0; i < recording->channels; i++) {
        const struct track *track = &recording->files->tracks[i];
        if (track->count > 0 && end_of(track) < recording->frames &&
            (double)(whole - end_of(track)) <= SHORT_LOSS * recording->sample_rate) {
            recording->frames = end_of(track);
            name = track->pieces[track->count - 1].dataset->name;
        }
    }
    if (name)
        observer_note(observer, "%s: ends %.3g s early, so all the channels are sorted that far",
                      name, (double)(whole - recording->frames) / recording->sample_rate);
}

static bool report_losses(struct recording *recording, const struct track *track,
                          const sieve_observer *observer, sieve_error *error)
{
    double excluded = 0, flat = 0;
    for (int64_t i = 0, end = 0; i <= track->count && end < recording->frames; i++) {
        const int64_t lost =
            smaller(i < track->count ? track->pieces[i].first : INT64_MAX, recording->frames) - end;
        const double seconds = (double)lost / recording->sample_rate;
        if (seconds > SHORT_LOSS)
            flat += seconds;
        else
            excluded += seconds;
        TRY(seconds > SHORT_LOSS ||
            recording_exclude(recording, (struct exclusion){end, lost, "missing record"}, error));
        end += lost + (i < track->count ? track->pieces[i].count : 0);
    }
    const char *name = track->pieces->dataset->name;
    if (excluded > 0)
        observer_note(
            observer,
            "%s: lacks %.3g s that other channels have, which are left out on all of them", name,
            excluded);
    if (flat > 0)
        observer_note(observer, "%s: lacks %.3g s that other channels have, and is flat there",
                      name, flat);
    return true;
}

/* A channel with no samples keeps its place, as a flat one, so that the rest keep their groups. */
bool recording_lay_side_by_side(struct recording_file *files, int count,
                                const sieve_observer *observer, struct recording *recording,
                                sieve_error *error)
{
    TRY(assign_columns(files, count, recording, error));
    AUTO(pool) pool = {0};
    const int channels = recording->files->track_count = recording->channels;
    struct cursor *cursors = TAKE(&pool, struct cursor, channels);
    struct layout layout = {recording, cursors, .longest = cursors};
    struct track *tracks = recording->files->tracks =
        TAKE(&recording->pool, struct track, channels);
    double *microvolts = TAKE(&recording->pool, double, channels);
    TRY(pool_check(&pool, error) && pool_check(&recording->pool, error));
    for (struct recording_file *file = files; file->dataset;)
        TRY(open_cursor(&layout, &file, error));
    for (const struct cursor *leader; (leader = find_earliest(&layout));)
        TRY(lay_stretch(&layout, *leader, error));

    for (int i = 0; i < channels; i++) {
        const struct cursor *cursor = &layout.cursors[i];
        if (cursor->named && layout.longest->named &&
            (!cursor->overlaps || cursor->restarts != layout.longest->restarts))
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%s: %s %s; name only channels that were recorded together",
                        cursor->named->name,
                        cursor->overlaps ? "its clock steps back more or less often than that of"
                                         : "has no time in common with",
                        layout.longest->named->name);
        const struct dataset *described = cursor->named ? cursor->named : cursor->end[-1].dataset;
        microvolts[i] = described->microvolts ? *described->microvolts : 0;
    }
    recording->microvolts = microvolts;
    if (count > 1)
        observer_note(observer, "%s: read as channels 0 to %d of one recording%s", recording->name,
                      channels - 1,
                      count > channels
                          ? ", in which a later file of a channel goes on from the earlier one"
                          : "");
    trim_end(&layout, observer);
    for (int i = 0; i < channels; i++)
        TRY(tracks[i].count == 0 || report_losses(recording, &tracks[i], observer, error));
    return true;
}

const struct dataset *recording_channel_file(const struct recording *recording, int channel)
{
    if (!recording->files || recording->files->track_count < 2)
        return NULL;
    const struct recording_file *file = recording->files->list;
    while (file->dataset && file->column != channel)
        file++;
    return file->dataset;
}
