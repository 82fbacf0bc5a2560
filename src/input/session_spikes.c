/* Laying each electrode's sessions end to end. A session whose clock started again is moved, by
 * whole seconds and for all its electrodes alike, to just after the one before. */
#include "input/sessions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const double LEAST_PAUSE = 1; /* seconds between a session that is moved and the last */

static bool has_spikes(const struct dataset *file)
{
    return file && file->rows.count > 0;
}

/* `spans` get the times that all the electrodes share. */
static void lay_clocks(const struct session_plan *plan, const struct input *input,
                       struct session_span *spans)
{
    double end = -INFINITY, shift = 0;
    for (int session = 0; session < plan->sessions; session++) {
        double first = NAN, last = NAN;
        for (int i = 0; i < input->session_file_count; i++) {
            const struct dataset *file = &input->session_files[i];
            for (int64_t row = 0;
                 plan->session_of[i] == session && file->times && row < file->rows.count; row++) {
                first = fmin(first, file->times[row]);
                last = fmax(last, file->times[row]);
            }
        }
        if (first + shift <= end)
            shift = ceil(end + LEAST_PAUSE - first);
        spans[session] = (struct session_span){
            .start = first + shift, .stop = nextafter(last + shift, INFINITY), .shift = shift};
        end = fmax(end, spans[session].stop);
    }
}

static bool check_alike(const struct dataset *leader, const struct dataset *file,
                        sieve_error *error)
{
    const char *difference =
        file->rows.channels != leader->rows.channels || file->rows.samples != leader->rows.samples
            ? "the shape of a spike"
        : file->kind != leader->kind               ? "whether they hold waveforms"
        : file->sample_rate != leader->sample_rate ? "the sample rate"
        : !file->times != !leader->times           ? "whether they have times"
        : !file->microvolts != !leader->microvolts ? "whether their gain is known"
                                                   : NULL;
    return !difference ||
           FAIL(error, SIEVE_BAD_INPUT,
                "%s and %s differ in %s, so they cannot be sorted as sessions of one electrode; "
                "sort each alone, or set input.sessions=false",
                leader->name, file->name, difference);
}

static bool has_same_counts(const struct dataset *leader, const struct dataset *file)
{
    for (int channel = 0; leader->microvolts && channel < leader->rows.channels; channel++)
        TRY(file->microvolts[channel] == leader->microvolts[channel]);
    return file->rows.dtype == leader->rows.dtype &&
           file->rows.big_endian == leader->rows.big_endian;
}

/* Into packed rows of the same type. */
static void copy_rows(const struct rows *rows, char *to)
{
    const int64_t size = (int64_t)dtype_size(rows->dtype);
    const int64_t run = rows->sample_stride == size ? rows->samples : 1;
    for (int64_t row = 0; row < rows->count; row++)
        for (int64_t channel = 0; channel < rows->channels; channel++)
            for (int64_t sample = 0; sample < rows->samples; sample += run, to += run * size)
                memcpy(to,
                       (const char *)rows->data + row * rows->row_stride +
                           channel * rows->channel_stride + sample * rows->sample_stride,
                       run * size);
}

/* Into the leader's counts, as floats. */
static void convert_rows(const struct dataset *leader, const struct dataset *file, float *to)
{
    const struct source source = rows_source(&file->rows);
    source.read(&source, 0, NULL,
                &(struct matrix){to, source.rows, source.columns, PRECISION_SINGLE});
    for (int64_t row = 0; file->microvolts && row < source.rows; row++)
        for (int channel = 0; channel < file->rows.channels; channel++) {
            const float ratio = (float)(file->microvolts[channel] / leader->microvolts[channel]);
            for (int sample = 0; sample < file->rows.samples; sample++)
                *to++ *= ratio;
        }
}

static void append_file(const struct dataset *leader, const struct dataset *file, bool converts,
                        const struct session_span *span, const struct dataset *joined)
{
    char *to = (char *)joined->rows.data + span->first * joined->rows.row_stride;
    if (converts)
        convert_rows(leader, file, (float *)to);
    else
        copy_rows(&file->rows, to);
    for (int64_t row = 0; joined->times && row < span->count; row++)
        joined->times[span->first + row] = file->times[row] + span->shift;
    if (joined->timestamps)
        memcpy(joined->timestamps + span->first, file->timestamps, span->count * sizeof(int64_t));
}

bool session_spikes_concatenate(struct dataset *joined, sieve_error *error)
{
    const struct dataset *const *files = joined->session_files, *leader = NULL;
    const struct sessions sessions = joined->sessions;
    for (int i = 0; i < sessions.count; i++)
        leader = !leader || (!has_spikes(leader) && has_spikes(files[i])) ? files[i] : leader;
    TRY(leader || FAIL(error, SIEVE_BAD_INPUT, "an electrode has no file"));
    int64_t count = 0;
    bool converts = false, stamped = leader->timestamps;
    for (int i = 0; i < sessions.count; count += sessions.list[i++].count) {
        sessions.list[i].path = files[i] ? files[i]->path : NULL;
        sessions.list[i].first = count;
        if (!has_spikes(files[i]))
            continue;
        TRY(check_alike(leader, files[i], error));
        sessions.list[i].count = files[i]->rows.count;
        converts |= !has_same_counts(leader, files[i]);
        stamped &= files[i]->timestamps && files[i]->timestamp_rate == leader->timestamp_rate;
    }
    if (count > INT32_MAX)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: its sessions hold %" PRId64 " spikes, and the limit is %d; sort fewer",
                    leader->name, count, INT32_MAX);
    struct pool *pool = &joined->pool;
    *joined = *leader;
    joined->contents = (struct mapped_file){0};
    joined->pool = (struct pool){0};
    joined->sessions = sessions;
    joined->session_files = files;
    joined->name = pool_print(pool, "%s and its other sessions", leader->name);
    joined->rows = rows_packed(NULL, converts ? DTYPE_FLOAT32 : leader->rows.dtype, count,
                               leader->rows.channels, leader->rows.samples);
    joined->rows.big_endian = !converts && leader->rows.big_endian;
    joined->rows.data = pool_take(pool, count, joined->rows.row_stride);
    joined->times = leader->times ? TAKE(pool, double, count) : NULL;
    joined->timestamps = stamped ? TAKE(pool, int64_t, count) : NULL;
    TRY(pool_check(pool, error));
    for (int i = 0; i < sessions.count; i++)
        if (has_spikes(files[i]))
            append_file(leader, files[i], converts, &sessions.list[i], joined);
    return true;
}

bool session_spikes_join(const struct session_plan *plan, const sieve_observer *observer,
                         struct input *input, sieve_error *error)
{
    struct dataset *joined = calloc(plan->electrodes, sizeof *joined);
    if (!joined)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory");
    input->session_files = input->datasets;
    input->session_file_count = input->dataset_count;
    input->datasets = joined;
    input->dataset_count = plan->electrodes;

    struct session_span spans[SESSIONS_LIMIT];
    lay_clocks(plan, input, spans);
    const int64_t sessions = plan->sessions;
    const struct dataset **files =
        TAKE(&input->pool, const struct dataset *, (plan->electrodes * sessions));
    TRY(pool_check(&input->pool, error));
    for (int i = 0; i < input->session_file_count; i++)
        files[plan->electrode_of[i] * sessions + plan->session_of[i]] = &input->session_files[i];
    for (int i = 0; i < plan->electrodes; i++) {
        joined[i].session_files = files + i * sessions;
        joined[i].sessions = (struct sessions){
            plan->sessions, pool_copy(&input->pool, spans, sessions, sizeof *spans)};
        TRY(pool_check(&input->pool, error) && session_spikes_concatenate(&joined[i], error));
    }
    observer_note(observer,
                  "the files are sorted as %d sessions of the same electrode%s (input.sessions)",
                  plan->sessions, plan->electrodes > 1 ? "s" : "");
    return true;
}

/* A session in which the electrode has no file is part of the pause around it. */
static bool exclude_pauses(struct dataset *dataset, sieve_error *error)
{
    const struct sessions sessions = dataset->sessions;
    struct intervals *excluded = &dataset->excluded;
    struct interval *list = TAKE(&dataset->pool, struct interval, excluded->count + sessions.count);
    TRY(pool_check(&dataset->pool, error));
    for (int64_t i = 0; i < excluded->count; i++)
        list[i] = excluded->list[i];
    excluded->list = list;
    double end = NAN;
    for (const struct session_span *span = sessions.list; span < sessions.list + sessions.count;
         span++) {
        if (span->path && end < span->start)
            list[excluded->count++] =
                (struct interval){end, span->start, .cause = "between sessions"};
        end = span->path ? fmax(end, span->stop) : end;
    }
    return true;
}

bool session_spikes_exclude_pauses(struct input *input, sieve_error *error)
{
    for (int i = 0; input->session_files && i < input->dataset_count; i++)
        TRY(exclude_pauses(&input->datasets[i], error));
    return true;
}
