#include "commands/stream/trace/rewiring.h"

#include <string.h>

/* Rigs and files print their gains to about this share. */
static const double GAIN_ROUNDING = 1e-4;

struct rewiring rewiring_take(const struct live_trace *trace, int frames, struct pool *pool)
{
    const int channels = trace->recording.channels;
    return (struct rewiring){trace, .sources = TAKE(pool, int, channels),
                             .factors = TAKE(pool, float, channels),
                             .input = matrix_take(pool, 1 + frames, channels, PRECISION_SINGLE)};
}

/* The rig's counts for one of the model's, or 1 if either does not state its gain. */
static double stated_gain(const struct live_trace *trace, int group, int channel)
{
    const struct model *model = online_model_to_keep(live_trace_group(trace, group)->sorter.online);
    const struct recording *recording = &trace->recording;
    if (!model || !model->microvolts || !recording->microvolts)
        return 1;
    const double gain = model->microvolts[channel] /
                        recording->microvolts[recording->groups[group].channels[channel]];
    return isnormal(gain) && fabs(gain - 1) > GAIN_ROUNDING ? gain : 1;
}

void rewiring_plan(struct rewiring *rewiring)
{
    const struct live_trace *trace = rewiring->trace;
    rewiring->converts = rewiring->slip > 0;
    for (int i = 0; i < trace->recording.group_count; i++) {
        const struct channel_group *group = &trace->recording.groups[i];
        const struct fit_watch *watch = online_watch(live_trace_group(trace, i)->sorter.online);
        const struct conversion conversion =
            watch->conversions > 0 ? watch->conversion : conversion_none();
        for (int channel = 0; channel < group->count; channel++) {
            const double gain = conversion.gain * stated_gain(trace, i, channel);
            const int column = group->channels[conversion.sources[channel]];
            rewiring->sources[column] = group->channels[channel] - rewiring->slip;
            rewiring->factors[column] = (float)(1 / gain);
            rewiring->converts |= gain != 1 || conversion.sources[channel] != channel;
        }
    }
}

void rewiring_convert(const struct rewiring *rewiring, const char *frames, int64_t count,
                      void *converted)
{
    const int channels = rewiring->input.columns;
    const struct rows rows =
        rows_packed(frames, rewiring->trace->recording.dtype, count, 1, channels);
    const struct source source = rows_source(&rows);
    if (!rewiring->converts) {
        const struct matrix last = matrix_slice(&rewiring->input, 0, 1);
        source.read(&source, count - 1, NULL, &last);
        memcpy(converted, frames, (size_t)(count * rows.row_stride));
        return;
    }
    const struct matrix input = matrix_slice(&rewiring->input, 1, count);
    source.read(&source, 0, NULL, &input);
    float *value = converted;
    const float *frame = input.values;
    for (; count > 0; count--, frame += channels)
        for (int i = 0; i < channels; i++)
            *value++ = rewiring->factors[i] * frame[rewiring->sources[i]];
    memcpy(rewiring->input.values, frame - channels, sizeof *frame * channels);
}
