#include "commands/sort/report_trace.h"

#include "stages/preprocess/band_pass.h"

static const double SECONDS = 0.25;
enum { MOST_VALUES = 60000, PROBE_CHANNELS = 12, CANDIDATES = 64 };

/* On a probe, the channels around the unit that is largest and has its share of spikes. */
static void choose_channels(const sieve_result *result, struct report_trace *trace)
{
    const struct model *model = &result->model;
    if (!model->probe) {
        trace->channels =
            (int)smaller(model->detection.group.count, LENGTH(trace->channel_numbers));
        for (int i = 0; i < trace->channels; i++)
            trace->channel_numbers[i] = model->detection.group.channels[i];
        return;
    }
    int64_t best = 0;
    for (int index = 1; index < model->unit_count; index++) {
        const sieve_unit *unit = &result->units[index], *other = &result->units[best];
        if (other->spikes == 0 || unit->amplitude * log1p((double)unit->spikes) >
                                      other->amplitude * log1p((double)other->spikes))
            best = index;
    }
    const int32_t *nearest = result->template_columns + best * model->channels;
    for (int i = 0; i < model->detection.group.count; i++)
        for (int slot = 0; slot < smaller(model->channels, PROBE_CHANNELS); slot++)
            if (nearest[slot] == model->detection.group.channels[i])
                trace->channel_numbers[trace->channels++] = nearest[slot];
}

/* The units that fire in a stretch, up to 64. Their verdicts play no part, since those can still
 * change after a rank has written its group's page. */
static int count_units(const struct group *group, int64_t row, int64_t frames)
{
    const sieve_result *result = &group->result;
    const int64_t *at = group->dataset.frames, end = at[row] + frames;
    uint64_t seen = 0;
    for (; row < result->features.rows && at[row] < end; row++) {
        const int32_t label = result->labels[row];
        if (label > 0)
            seen |= UINT64_C(1) << label % 64;
    }
    return __builtin_popcountll(seen);
}

/* Of some stretches spread over the recording, the first in which most units fire. */
static void choose_stretch(const struct group *group, int64_t least, int64_t most,
                           struct report_trace *trace)
{
    const int64_t spikes = group->result.features.rows, *at = group->dataset.frames;
    int units = -1;
    for (int64_t i = 0; i < CANDIDATES; i++) {
        const int64_t row = i * spikes / CANDIDATES;
        const int count = count_units(group, row, trace->frames * 9 / 10);
        if (count > units) {
            units = count;
            trace->first_spike = row;
        }
    }
    trace->first = larger(least, smaller(at[trace->first_spike] - trace->frames / 20, most));
    while (trace->first_spike > 0 && at[trace->first_spike - 1] >= trace->first)
        trace->first_spike--;
    while (trace->first_spike + 1 < spikes && at[trace->first_spike] < trace->first)
        trace->first_spike++;
}

static bool filter_channel(const struct rows *column, const struct band_pass *filter, double gain,
                           float *values, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct matrix copy;
    TRY(rows_copy(column, PRECISION_SINGLE, &pool, &copy, error));
    const float *samples = copy.values;
    for (int64_t frame = 0; frame + filter->length <= column->count; frame++) {
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int tap = 0; tap < filter->length; tap++)
            sum += filter->taps[tap] * (samples[frame + tap] - samples[0]);
        values[frame] = (float)gain * sum;
    }
    return true;
}

static bool take(const struct recording *recording, const struct group *group, struct pool *pool,
                 struct report_trace *trace, sieve_error *error)
{
    const struct model *model = &group->result.model;
    struct band_pass filter;
    TRY(band_pass_design(model->probe ? &model->probe->preprocessing.filter
                                      : &model->detection.filter,
                         recording->sample_rate, &filter, pool, error));
    choose_channels(&group->result, trace);
    const int64_t lead = filter.length - 1 - filter.delay;
    trace->frames = smaller(smaller(samples_in(SECONDS, recording->sample_rate),
                                    MOST_VALUES / larger(trace->channels, 1)),
                            recording->frames - filter.length);
    TRY(trace->frames > 0);
    choose_stretch(group, lead, recording->frames - trace->frames - filter.delay, trace);
    TRY(group->dataset.frames[trace->first_spike] >= trace->first);

    const int64_t count = trace->frames + filter.length - 1;
    char *room = pool_take(pool, count, recording_frame_bytes(recording));
    float *values = TAKE(pool, float, trace->channels * trace->frames);
    const void *frames = NULL;
    TRY(pool_check(pool, error) &&
        recording_view(recording, trace->first - lead, count, room, &frames, error));
    for (int i = 0; i < trace->channels; i++) {
        const int channel = trace->channel_numbers[i];
        struct rows column =
            rows_packed((const char *)frames + channel * dtype_size(recording->dtype),
                        recording->dtype, count, 1, 1);
        column.row_stride = recording_frame_bytes(recording);
        const double gain = model->microvolts && recording->microvolts
                                ? recording->microvolts[channel]
                                : recording_sign(recording, channel);
        TRY(filter_channel(&column, &filter, gain, values + i * trace->frames, error));
    }
    trace->values = values;
    return true;
}

void report_trace_take(const struct recording *recording, const struct group *group,
                       struct pool *pool, struct report_trace *trace)
{
    sieve_error ignored; /* the page is whole without it */
    if (group->result.features.rows == 0 || group->result.model.unit_count == 0 ||
        !take(recording, group, pool, trace, &ignored))
        *trace = (struct report_trace){0};
}
