/* How several files make one recording, and where its gaps are. */
#include "input/reader.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum { JOIN_REACH = 32 }; /* frames */

bool recording_check_gains(const struct dataset *first, const struct dataset *later,
                           sieve_error *error)
{
    const size_t size = sizeof(double) * smaller(first->rows.samples, later->rows.samples);
    return !first->microvolts || !later->microvolts ||
           memcmp(first->microvolts, later->microvolts, size) == 0 ||
           FAIL(error, SIEVE_BAD_INPUT, "%s: has other gains than %s; sort the two apart",
                later->name, first->name);
}

static bool check_alike(const struct dataset *leader, const struct dataset *other,
                        sieve_error *error)
{
    if (!other->continuous || other->segments.one_channel != leader->segments.one_channel ||
        (other->timestamp_rate > 0) != (leader->timestamp_rate > 0))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: is not the same kind of file as %s; sort the two apart", other->name,
                    leader->name);
    if (other->rows.count > 0 &&
        (other->rows.samples != leader->rows.samples || other->sample_rate != leader->sample_rate))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: has a rate of %.10g Hz and a channel count of %d, but %s has %.10g and "
                    "%d; name only the files of one recording",
                    other->name, other->sample_rate, other->rows.samples, leader->name,
                    leader->sample_rate, leader->rows.samples);
    if (leader->stream && other->stream && strcasecmp(leader->stream, other->stream) != 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: is another stream than %s, or a copy of it, so it does not follow it; "
                    "name the files of one",
                    other->name, leader->name);
    if (leader->contacts && other->contacts && other->rows.count > 0 &&
        memcmp((const char *)leader->contacts, (const char *)other->contacts,
               sizeof(struct contact) * leader->rows.samples) != 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: was recorded from other contacts than %s; sort the two apart", other->name,
                    leader->name);
    return leader->segments.one_channel || recording_check_gains(leader, other, error);
}

static bool lay_end_to_end(struct recording_file *list, struct recording *recording,
                           sieve_error *error)
{
    struct recording_files *files = recording->files;
    for (struct recording_file *file = list; file->dataset; file++) {
        file->first = recording->frames;
        const struct piece piece = {file->dataset, recording->frames, 0, file->dataset->rows.count};
        TRY(piece.count == 0 || track_add(&files->clock, piece, &recording->pool, error));
        recording->frames += piece.count;
        for (int64_t i = 0; i < file->dataset->mark_count; i++) {
            struct exclusion mark = file->dataset->marks[i];
            mark.first += piece.first;
            TRY(recording_exclude(recording, mark, error));
        }
    }
    files->tracks = &files->clock;
    files->track_count = 1;
    recording->channels = files->leader->rows.samples;
    recording->microvolts = files->leader->microvolts;
    recording->delays = files->leader->delays;
    return true;
}

struct gap_tally {
    double missing, shift; /* seconds */
    int64_t steps_back;
};

static bool add_gap(struct recording *recording, int64_t frame, double frames_missing,
                    struct gap_tally *tally, sieve_error *error)
{
    const double missing = frames_missing / recording->sample_rate;
    const bool restarts = missing < -RECORDING_LONGEST_WOBBLE;
    tally->missing += fmax(missing, 0);
    tally->shift -= restarts ? missing : 0;
    tally->steps_back += restarts;
    struct recording_files *files = recording->files;
    files->gaps = pool_grow(&recording->pool, files->gaps, files->gap_count, sizeof *files->gaps);
    TRY(pool_check(&recording->pool, error));
    files->gaps[files->gap_count++] = (struct recording_gap){frame, tally->shift};
    return recording_add_break(recording, frame, error);
}

/* How many frames the clock skips between two that the recording has next to each other. */
static double frames_missing(const struct dataset *earlier, int64_t last,
                             const struct dataset *later, int64_t next)
{
    return segments_frames_between(later, segments_stamp(earlier, last),
                                   segments_stamp(later, next)) -
           1;
}

static bool add_gaps_of(const struct piece *piece, struct recording *recording,
                        struct gap_tally *tally, sieve_error *error)
{
    const struct dataset *file = piece->dataset;
    if (piece->first > 0) {
        const double missing = frames_missing(
            piece[-1].dataset, piece[-1].from + piece[-1].count - 1, file, piece->from);
        TRY(!segments_is_gap(file, missing) ||
            add_gap(recording, piece->first, missing, tally, error));
    }
    const int64_t end = piece->from + smaller(piece->count, recording->frames - piece->first);
    if (file->segments.count == 0)
        return true;
    const struct segment *segment = segments_find(&file->segments, piece->from) + 1;
    for (; segment < file->segments.list + file->segments.count && segment->frame < end;
         segment++) {
        if (!segment->gap)
            continue;
        TRY(add_gap(recording, piece->first + segment->frame - piece->from,
                    frames_missing(file, segment->frame - 1, file, segment->frame), tally, error));
        segments_release(file, segment->frame, 1);
    }
    return true;
}

static bool list_gaps(struct recording *recording, const sieve_observer *observer,
                      sieve_error *error)
{
    struct recording_files *files = recording->files;
    if (files->leader->segments.counts_from_start)
        files->origin = segments_stamp(files->leader, 0);
    struct gap_tally tally = {0};
    for (int64_t i = 0; i < files->clock.count && files->clock.pieces[i].first < recording->frames;
         i++)
        TRY(add_gaps_of(&files->clock.pieces[i], recording, &tally, error));
    if (files->gap_count > tally.steps_back)
        observer_note(observer, "%s: gaps in the recording: %" PRId64 ", %.6g s in all",
                      recording->name, files->gap_count - tally.steps_back, tally.missing);
    if (tally.steps_back > 0)
        observer_note(observer,
                      "%s: the rig's clock steps back or starts again; in times.npy the later "
                      "spikes are shifted to follow the earlier ones",
                      recording->name);
    return true;
}

/* Whether any channel moves over twice as far into row `join` as it does in any other step. */
static bool jumps_at(const struct matrix *window, int64_t join)
{
    const double *values = window->values;
    const int64_t columns = window->columns;
    for (int column = 0; column < columns; column++) {
        double across = 0, nearby = 0;
        for (int64_t row = 1; row < window->rows; row++) {
            const double *value = values + row * columns + column;
            double *largest = row == join ? &across : &nearby;
            *largest = fmax(*largest, fabs(*value - value[-columns]));
        }
        if (across > 2 * nearby)
            return true;
    }
    return false;
}

static bool check_join(struct recording *recording, int64_t frame, sieve_error *error)
{
    const int64_t first = larger(frame - JOIN_REACH, 0);
    const int64_t count = smaller(frame + JOIN_REACH, recording->frames) - first;
    AUTO(pool) pool = {0};
    char *frames = TAKE(&pool, char, count *recording_frame_bytes(recording));
    TRY(pool_check(&pool, error) && recording->read(recording, first, count, frames, error));
    const struct rows rows = rows_packed(frames, recording->dtype, count, 1, recording->channels);
    struct matrix window;
    TRY(rows_copy(&rows, PRECISION_DOUBLE, &pool, &window, error));
    return !jumps_at(&window, frame - first) || recording_add_break(recording, frame, error);
}

/* Files with no clock may be pieces of one take, or several takes with their own offsets. */
static bool list_jumps(struct recording *recording, const sieve_observer *observer,
                       sieve_error *error)
{
    const struct track *clock = &recording->files->clock;
    for (int64_t i = 1; i < clock->count; i++)
        TRY(check_join(recording, clock->pieces[i].first, error));
    if (recording->exclusion_count > 0)
        observer_note(observer,
                      "%s: the signal jumps at %" PRId64
                      " of the joins between the files; the few milliseconds there are left out",
                      recording->name, recording->exclusion_count);
    return true;
}

bool recording_join(const struct dataset *datasets, int count, enum toggle are_sessions,
                    const sieve_observer *observer, struct recording *recording, sieve_error *error)
{
    struct recording_file *files = TAKE(&recording->pool, struct recording_file, count + 1);
    recording->files = TAKE(&recording->pool, struct recording_files, 1);
    recording->name = count == 1 ? datasets->name
                                 : pool_print(&recording->pool, "%s to %s", datasets->name,
                                              datasets[count - 1].name);
    TRY(pool_check(&recording->pool, error));
    const struct dataset *leader = datasets;
    while (leader->rows.count == 0)
        if (++leader == datasets + count)
            return FAIL(error, SIEVE_BAD_INPUT, "%s: holds no samples", recording->name);
    for (int i = 0; i < count; i++) {
        TRY(check_alike(leader, &datasets[i], error));
        files[i].dataset = &datasets[i];
    }
    *recording->files =
        (struct recording_files){.list = files, .leader = leader, .are_sessions = are_sessions};
    recording->sample_rate = leader->sample_rate;
    TRY(leader->segments.one_channel
            ? recording_lay_side_by_side(files, count, observer, recording, error)
            : lay_end_to_end(files, recording, error));
    recording_attach_files(recording);
    return leader->timestamp_rate > 0 ? list_gaps(recording, observer, error)
                                      : list_jumps(recording, observer, error);
}
