#include "output/report/units.h"

#include "output/report/page.h"

#include <math.h>

static double gain(const struct report_group *group, int channel)
{
    return group->microvolts ? group->microvolts[channel] : 1;
}

static double level(const struct report_group *group, const double *row, int channel, int sample)
{
    const double baseline = group->baselines ? group->baselines[channel] : 0;
    return (row[(int64_t)channel * group->samples + sample] - baseline) * gain(group, channel);
}

double channel_height(const struct report_group *group, const double *row, int channel, int peak,
                      int reach)
{
    double height = 0;
    const int end = (int)smaller(peak + reach + 1, group->samples);
    for (int sample = (int)larger(peak - reach, 0); sample < end; sample++) {
        const double magnitude = fabs(level(group, row, channel, sample));
        height = magnitude > height ? magnitude : height;
    }
    return height;
}

static double template_height(const struct view *view, int channel)
{
    return channel_height(view->group, view->template, channel, 0, view->group->samples);
}

/* Takes the channels in their order, and whenever there is one too many, drops the smallest. */
static void choose_channels(struct view *view, int most)
{
    double heights[VIEW_MOST_CHANNELS + 1], highest = -1;
    int channels[VIEW_MOST_CHANNELS + 1], count = 0;
    for (int channel = 0; channel < view->group->channels; channel++) {
        channels[count] = channel;
        heights[count] = template_height(view, channel);
        if (heights[count] > highest) {
            highest = heights[count];
            view->peak_channel = channel;
        }
        if (++count <= most)
            continue;
        int smallest = 0;
        for (int i = 1; i < count; i++)
            smallest = heights[i] <= heights[smallest] ? i : smallest;
        for (count--; smallest < count; smallest++) {
            channels[smallest] = channels[smallest + 1];
            heights[smallest] = heights[smallest + 1];
        }
    }
    for (int i = 0; i < count; i++)
        view->channels[view->channel_count++] = channels[i];
}

struct view view_of_unit(const struct report_group *group, int index, int most_channels,
                         int most_values)
{
    struct view view = {.group = group,
                        .unit = &group->units[index],
                        .template =
                            group->templates + (int64_t)index * group->channels * group->samples};
    choose_channels(&view, most_channels);
    for (int sample = 0; sample < group->samples; sample++)
        if (fabs(level(group, view.template, view.peak_channel, sample)) >
            fabs(level(group, view.template, view.peak_channel, view.peak_sample)))
            view.peak_sample = sample;
    view.height = template_height(&view, view.peak_channel);
    const int most_samples = most_values / (int)smaller(group->channels, most_channels);
    view.step = (group->samples - 1) / most_samples + 1;
    view.samples = (group->samples - 1) / view.step + 1;
    return view;
}

void view_read(const struct view *view, const double *row, float *values)
{
    for (int i = 0; i < view->channel_count; i++)
        for (int sample = 0; sample < view->samples; sample++)
            *values++ = (float)level(view->group, row, view->channels[i], sample * view->step);
}

/* In ms, from the peak to the largest swing the other way that follows it. NaN if not known. */
static double spike_width(const struct view *view)
{
    const struct report_group *group = view->group;
    const double peak = level(group, view->template, view->peak_channel, view->peak_sample);
    int rebound = view->peak_sample;
    for (int sample = rebound + 1; sample < group->samples; sample++)
        if (peak * level(group, view->template, view->peak_channel, sample) <
            peak * level(group, view->template, view->peak_channel, rebound))
            rebound = sample;
    return group->sample_rate > 0 && rebound + 1 < group->samples
               ? 1e3 * (rebound - view->peak_sample) / group->sample_rate
               : NAN;
}

int view_channel_number(const struct view *view, int channel)
{
    const struct report_group *group = view->group;
    if (group->unit_channel_numbers)
        return group->unit_channel_numbers[(view->unit - group->units) * group->channels + channel];
    return group->channel_numbers ? group->channel_numbers[channel] : channel;
}

json_t *verdict_pack(const sieve_unit *unit)
{
    return json_pack("{s:s, s:s?}", "verdict", sieve_verdict_name(unit->verdict), "reason",
                     unit->reason);
}

json_t *verdict_counts_pack(const sieve_unit *units, int count)
{
    int counts[SIEVE_VERDICT_COUNT] = {0};
    for (int i = 0; i < count; i++)
        counts[units[i].verdict]++;
    return json_pack("[iiii]", counts[SIEVE_GOOD], counts[SIEVE_UNSURE], counts[SIEVE_MULTI_UNIT],
                     counts[SIEVE_NOISE]);
}

static json_t *pack_measures(const sieve_unit *unit)
{
    return json_pack("{s:i, s:I, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", //
                     "number", unit->number,                                                   //
                     "spikes", (json_int_t)unit->spikes,                                       //
                     "accuracy", page_number(unit->accuracy),                                  //
                     "contamination", page_number(unit->contamination),                        //
                     "rate", page_number(unit->rate),                                          //
                     "snr", page_number(unit->snr),                                            //
                     "isolation", page_number(unit->isolation_distance),                       //
                     "lRatio", page_number(unit->l_ratio),                                     //
                     "violations", page_number(unit->isi_violation_ratio),                     //
                     "presence", page_number(unit->presence_ratio),                            //
                     "falsePositives", page_number(unit->false_positives),                     //
                     "misses", page_number(unit->misses),                                      //
                     "hitRate", page_number(unit->nn_hit_rate),                                //
                     "missRate", page_number(unit->nn_miss_rate));
}

json_t *view_pack(const struct view *view)
{
    float mean[VIEW_MOST_VALUES];
    int32_t numbers[VIEW_MOST_CHANNELS];
    view_read(view, view->template, mean);
    for (int i = 0; i < view->channel_count; i++)
        numbers[i] = view_channel_number(view, view->channels[i]);
    return json_merged(json_merged(verdict_pack(view->unit), pack_measures(view->unit)),
                       json_pack("{s:o, s:o, s:i, s:o, s:i, s:o}", //
                                 "amplitude",
                                 page_number(view->unit->spikes > 0 ? view->height : NAN),     //
                                 "width", page_number(spike_width(view)),                      //
                                 "peakChannel", view_channel_number(view, view->peak_channel), //
                                 "channels", json_integers(numbers, view->channel_count),      //
                                 "step", view->step,                                           //
                                 "mean", page_floats(mean, view_size(view))));
}

json_t *report_group_pack(const struct report_group *group)
{
    return json_pack("{s:i, s:o, s:I, s:i, s:o, s:b, s:i, s:b, s:f}",                  //
                     "number", group->number,                                          //
                     "label", page_text(group->label ? group->label : ""),             //
                     "spikes", (json_int_t)group->spikes,                              //
                     "unitCount", group->unit_count,                                   //
                     "verdicts", verdict_counts_pack(group->units, group->unit_count), //
                     "waveforms", group->waveforms,                                    //
                     "channelCount", group->channels,                                  //
                     "microvolts", group->microvolts != NULL,                          //
                     "sampleRate", group->sample_rate);
}
