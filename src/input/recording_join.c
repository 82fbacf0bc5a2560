/* How several files make one recording, and where its gaps are. */
#include "input/reader.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { JOIN_REACH = 32 }; /* frames */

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
    if (!leader->segments.one_channel && leader->microvolts && other->microvolts &&
        memcmp(leader->microvolts, other->microvolts,
               sizeof(double) * smaller(leader->rows.samples, other->rows.samples)) != 0)
        return FAIL(error, SIEVE_BAD_INPUT, "%s: has other gains than %s; sort the two apart",
                    other->name, leader->name);
    return true;
}

static double frames_between(const struct dataset *dataset, int64_t stamp, int64_t later_stamp)
{
    return (double)(later_stamp - stamp) / dataset->timestamp_rate * dataset->sample_rate;
}

/* The two must agree wherever the first begins a segment, and on the last frame. */
static bool check_in_step(const struct dataset *one, const struct dataset *other, int64_t frames,
                          sieve_error *error)
{
    for (int64_t i = 0; i <= one->segments.count; i++) {
        const int64_t frame =
            smaller(i < one->segments.count ? one->segments.list[i].frame : frames, frames - 1);
        const int64_t stamp = segments_stamp(one, frame), others = segments_stamp(other, frame);
        if (fabs(frames_between(one, stamp, others)) >= 1)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%s: has sample %" PRId64 " at timestamp %" PRId64
                        ", but %s has it at %" PRId64
                        "; name only channels that were recorded together",
                        one->name, frame, stamp, other->name, others);
        segments_release(one, frame, 1);
        segments_release(other, frame, 1);
    }
    return true;
}

/* A file with no samples keeps its place, as a flat channel, so that the rest keep their groups. */
static bool lay_side_by_side(struct recording_file *files, int count,
                             const sieve_observer *observer, struct recording *recording,
                             sieve_error *error)
{
    const struct dataset *leader = recording->files->leader, *shortest = leader;
    if (count > RECORDING_MOST_CHANNELS)
        return FAIL(error, SIEVE_BAD_INPUT, "%s: are %d channels, and the limit is %d; name fewer",
                    recording->name, count, RECORDING_MOST_CHANNELS);
    int64_t longest = 0;
    for (int i = 0; i < count; i++) {
        const int64_t frames = files[i].dataset->rows.count;
        files[i].column = i;
        longest = larger(longest, frames);
        shortest = frames > 0 && frames < shortest->rows.count ? files[i].dataset : shortest;
    }
    const int64_t frames = shortest->rows.count;
    for (int i = 0; i < count; i++)
        if (files[i].dataset->rows.count > 0)
            TRY(check_in_step(files[i].dataset, leader, frames, error) &&
                check_in_step(leader, files[i].dataset, frames, error));
    if (frames < longest)
        observer_note(observer, "%s: ends %.3g s early, so all the channels are sorted that far",
                      shortest->name, (double)(longest - frames) / leader->sample_rate);
    if (count > 1)
        observer_note(observer, "%s: read as channels 0 to %d of one recording", recording->name,
                      count - 1);
    recording->frames = frames;
    recording->channels = count;
    return true;
}

static void lay_end_to_end(struct recording_file *files, int count, struct recording *recording)
{
    int64_t frames = 0;
    for (int i = 0; i < count; i++) {
        files[i].first = frames;
        frames += files[i].dataset->rows.count;
    }
    recording->frames = frames;
    recording->channels = recording->files->leader->rows.samples;
}

struct gap_tally {
    double missing, shift; /* seconds */
    int64_t steps_back;
};

static void add_gap(struct recording *recording, int64_t frame, double frames_missing,
                    struct gap_tally *tally)
{
    const double missing = frames_missing / recording->sample_rate;
    tally->missing += fmax(missing, 0);
    tally->shift += fmax(-missing, 0);
    tally->steps_back += missing < 0;
    struct recording_files *files = recording->files;
    files->gaps[files->gap_count++] = (struct recording_gap){frame, tally->shift};
}

static void add_gaps_of(const struct recording_file *file, const struct dataset *previous,
                        struct recording *recording, struct gap_tally *tally)
{
    const struct dataset *dataset = file->dataset;
    if (previous) {
        const int64_t last = segments_stamp(previous, previous->rows.count - 1);
        const double missing = frames_between(dataset, last, segments_stamp(dataset, 0)) - 1;
        if (fabs(missing) > 0.5)
            add_gap(recording, file->first, missing, tally);
    }
    for (int64_t i = 0; i < dataset->segments.count; i++) {
        const struct segment *segment = &dataset->segments.list[i];
        if (!segment->gap || file->first + segment->frame >= recording->frames)
            continue;
        add_gap(
            recording, file->first + segment->frame,
            frames_between(dataset, segments_stamp(dataset, segment->frame - 1), segment->stamp) -
                1,
            tally);
        segments_release(dataset, segment->frame, 1);
    }
}

static bool list_gaps(struct recording *recording, const sieve_observer *observer,
                      sieve_error *error)
{
    struct recording_files *files = recording->files;
    int64_t most = 0;
    for (const struct recording_file *file = files->list; file->dataset; file++)
        most += file->dataset->segments.count;
    files->gaps = TAKE(&recording->pool, struct recording_gap, most);
    TRY(pool_check(&recording->pool, error));
    struct gap_tally tally = {0};
    const struct dataset *previous = NULL;
    for (const struct recording_file *file = files->list; file->dataset; file++)
        if (file->dataset->rows.count > 0 && !(previous && previous->segments.one_channel)) {
            add_gaps_of(file, previous, recording, &tally);
            previous = file->dataset;
        }
    for (int64_t i = 0; i < files->gap_count; i++)
        TRY(recording_add_break(recording, files->gaps[i].frame, error));
    if (files->gap_count > tally.steps_back)
        observer_note(observer, "%s: gaps in the recording: %" PRId64 ", %.6g s in all",
                      recording->name, files->gap_count - tally.steps_back, tally.missing);
    if (tally.steps_back > 0)
        observer_note(observer,
                      "%s: the rig's clock steps back or starts again; spikes.csv keeps its "
                      "timestamps, and times.npy runs on",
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
    for (const struct recording_file *file = recording->files->list; file->dataset; file++)
        if (file->first > 0 && file->dataset->rows.count > 0)
            TRY(check_join(recording, file->first, error));
    if (recording->exclusion_count > 0)
        observer_note(observer,
                      "%s: the signal jumps at %" PRId64
                      " of the joins between the files; the few milliseconds there are left out",
                      recording->name, recording->exclusion_count);
    return true;
}

bool recording_join(const struct dataset *datasets, int count, const sieve_observer *observer,
                    struct recording *recording, sieve_error *error)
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
    *recording->files = (struct recording_files){.list = files, .leader = leader};
    recording->sample_rate = leader->sample_rate;
    if (leader->segments.one_channel)
        TRY(lay_side_by_side(files, count, observer, recording, error));
    else
        lay_end_to_end(files, count, recording);
    TRY(recording_attach_files(recording, error));
    return leader->timestamp_rate > 0 ? list_gaps(recording, observer, error)
                                      : list_jumps(recording, observer, error);
}
