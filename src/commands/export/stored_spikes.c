#include "commands/export/stored_spikes.h"

#include "input/recording.h"
#include "input/sessions.h"
#include "pipeline/recording/scanner.h"

#include <math.h>
#include <string.h>

/* Cuts waveforms from one group's trace. */
struct cutter {
    struct open_device opened;
    struct preprocessor preprocessor;
    int group; /* among those that it filters */
    struct pool pool;
};

static void cutter_free(struct cutter *cutter)
{
    preprocessor_free(&cutter->preprocessor);
    open_device_free(&cutter->opened);
    pool_free(&cutter->pool);
}

/* Only a common reference needs the other groups' channels. */
static bool cutter_open(const struct run *run, int index, struct cutter *cutter, sieve_error *error)
{
    const struct detection_parameters **detections =
        TAKE(&cutter->pool, const struct detection_parameters *, run->group_count);
    TRY(pool_check(&cutter->pool, error));
    for (int i = 0; i < run->group_count; i++)
        detections[i] = &run->groups[i].result.model.detection;
    const bool alone = detections[index]->filter.reference == REFERENCE_NONE;
    cutter->group = alone ? 0 : index;
    return scanner_open_device(&run->settings.compute, &cutter->opened, error) &&
           preprocessor_open(cutter->opened.device, &run->input.recording,
                             alone ? detections + index : detections, alone ? 1 : run->group_count,
                             false, &cutter->preprocessor, error);
}

/* The waveform starts as zeros, and stays so where the trace is blank or has ended. */
static bool cut(struct cutter *cutter, int64_t frame, float *waveform, sieve_error *error)
{
    struct preprocessor *preprocessor = &cutter->preprocessor;
    const struct group_state *group = &preprocessor->groups[cutter->group];
    const int samples = detection_samples(group->detection);
    const int64_t first = frame - group->detection->before + preprocessor->filter.delay;
    const int64_t end = smaller(first + samples, preprocessor->recording->frames);
    int64_t next = larger(smaller(first, end) - preprocessor_settling(preprocessor), 0);
    TRY(preprocessor_seek(preprocessor, next, error));
    for (int count = 0; next < end; next += count) {
        count = (int)smaller(preprocessor->most_frames, end - next);
        TRY(preprocessor_read(preprocessor, next, count, error));
        for (int64_t channel = 0; channel < group->detection->group.count; channel++)
            for (int64_t i = larger(first - next, 0); i < count; i++)
                if (!isnan(group->channels[channel].filtered[i]))
                    waveform[channel * samples + next + i - first] =
                        group->channels[channel].filtered[i];
    }
    return true;
}

/* Gives each stored spike the found row that has its time, or -1, and its frame. Returns how many
 * have a row. */
static int64_t pair_spikes(const double *times, int64_t count, const struct dataset *found,
                           int64_t *rows, int64_t *frames)
{
    const int64_t last = found->rows.count - 1;
    int64_t paired = 0;
    for (int64_t i = 0, next = 0; i < count; i++) {
        while (next <= last && found->times[next] < times[i])
            next++;
        const int64_t before = larger(next - 1, 0), after = smaller(next, last);
        const int64_t near =
            times[i] - found->times[before] < found->times[after] - times[i] ? before : after;
        frames[i] =
            found->frames[near] + llround((times[i] - found->times[near]) * found->sample_rate);
        rows[i] = next <= last && found->times[next] == times[i] ? next++ : -1;
        paired += rows[i] >= 0;
    }
    return paired;
}

static bool replace_spikes(const struct run *run, int index, const double *times,
                           const int64_t *rows, const int64_t *frames, int64_t count,
                           sieve_error *error)
{
    const struct recording *recording = &run->input.recording;
    struct dataset *dataset = &run->groups[index].dataset;
    const struct rows found = dataset->rows;
    const int64_t columns = (int64_t)found.channels * found.samples;
    float *waveforms = TAKE(&dataset->pool, float, (count * columns));
    dataset->frames = pool_copy(&dataset->pool, frames, count, sizeof *frames);
    dataset->timestamps = pool_copy(&dataset->pool, frames, count, sizeof *frames);
    dataset->times = pool_copy(&dataset->pool, times, count, sizeof *times);
    AUTO(cutter) cutter = {0};
    TRY(pool_check(&dataset->pool, error) && cutter_open(run, index, &cutter, error));
    for (int64_t i = 0; i < count; i++)
        if (rows[i] < 0)
            TRY(cut(&cutter, frames[i], waveforms + i * columns, error));
        else
            memcpy(waveforms + i * columns, (const char *)found.data + rows[i] * found.row_stride,
                   sizeof *waveforms * columns);
    dataset->rows = rows_packed(waveforms, DTYPE_FLOAT32, count, found.channels, found.samples);

    struct dataset spikes = *dataset; /* without the intervals, which are on the rig's clock now */
    spikes.excluded.count = 0;
    recording_stamp(recording, &spikes);
    return session_recording_give(recording, dataset, error);
}

static bool restore_group(const struct stored_group *stored, const struct run *run, int index,
                          sieve_error *error)
{
    const struct dataset *found = &run->groups[index].dataset;
    const double *times = stored->labels.dataset.times;
    const int64_t count = stored->count;
    if (!times || found->rows.count == 0 ||
        (found->rows.count == count && memcmp(times, found->times, sizeof *times * count) == 0))
        return true;
    AUTO(pool) pool = {0};
    int64_t *rows = TAKE(&pool, int64_t, count), *frames = TAKE(&pool, int64_t, count);
    TRY(pool_check(&pool, error));
    const int64_t paired = pair_spikes(times, count, found, rows, frames);
    bool belongs = larger(count, found->rows.count) - paired <= stored_spikes_allowance(count);
    for (int64_t i = 0; belongs && i < count; i++)
        belongs = frames[i] >= 0 && frames[i] < run->input.recording.frames;
    return !belongs || replace_spikes(run, index, times, rows, frames, count, error);
}

bool stored_spikes_restore(const struct stored_result *result, struct run *run, sieve_error *error)
{
    for (int i = 0; i < run->group_count; i++)
        TRY(restore_group(&result->groups[i], run, i, error));
    return true;
}
