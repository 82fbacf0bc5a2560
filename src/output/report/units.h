/* What both pages show of a unit: its measures and its template. */
#pragma once

#include "output/report/report.h"

enum { VIEW_MOST_CHANNELS = 16, VIEW_MOST_VALUES = 2048 };

/* The part of a unit's waveforms that is drawn: every `step`th sample of its largest channels. */
struct view {
    const struct report_group *group;
    const sieve_unit *unit;
    const double *template;
    int peak_channel, peak_sample; /* where the template is farthest from the baseline */
    double height;                 /* and how far that is */
    int channel_count, channels[VIEW_MOST_CHANNELS];
    int step, samples;
};

struct view view_of_unit(const struct report_group *group, int index, int most_channels,
                         int most_values);

static inline int view_size(const struct view *view)
{
    return view->channel_count * view->samples;
}

/* Gives the values about their baselines, and in microvolts where the gain is known. */
void view_read(const struct view *view, const double *row, float *values);

/* In the same terms, a channel's largest magnitude within `reach` samples of the unit's peak. */
double channel_height(const struct report_group *group, const double *row, int channel, int peak,
                      int reach);

/* What one of the template's channels is called: in a recording, its column. */
int view_channel_number(const struct view *view, int channel);

json_t *view_pack(const struct view *view);

/* A unit's verdict and reason, and how many units have each verdict, from the best to the worst. */
json_t *verdict_pack(const sieve_unit *unit);
json_t *verdict_counts_pack(const sieve_unit *units, int count);

/* The group's counts, and what its axes are measured in. */
json_t *report_group_pack(const struct report_group *group);
