#include "output/export/timeline.h"

#include "base/observer.h"

#include <fnmatch.h>
#include <math.h>

/* A file of spikes does not say when the recording began. Its clock is taken to have begun with it,
 * unless that puts a silence before the first spike that is longer than both of these. */
static const double LEAD_IN_SECONDS = 10, LEAD_IN_SHARE = 0.05;

/* The times in these formats count from the start by definition. */
static bool counts_from_start(const struct export_group *group)
{
    return fnmatch("*.@(nwb|spk.+([0-9])|fet.+([0-9]))", group->path,
                   FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

struct timeline timeline_choose(const struct export_job *job)
{
    struct timeline timeline = {0};
    double first = INFINITY, last = -INFINITY, recorded_before = NAN;
    for (const struct export_group *group = job->groups; group < job->groups + job->group_count;
         group++) {
        if (group->count == 0)
            continue;
        const int64_t row = group->order[0];
        if (group->frames && group->times[row] < first)
            recorded_before = (double)group->frames[row] / group->sample_rate;
        first = fmin(first, group->times[row]);
        last = fmax(last, group->times[group->order[group->count - 1]]);
        timeline.sample_rate = fmax(timeline.sample_rate, group->sample_rate);
    }
    if (isinf(first))
        return (struct timeline){0, job->groups->sample_rate};
    if (first >= 0 && counts_from_start(job->groups))
        return timeline;
    if (!isnan(recorded_before))
        timeline.origin = first - recorded_before;
    else if (first < 0 || first > fmax(LEAD_IN_SECONDS, LEAD_IN_SHARE * (last - first)))
        timeline.origin = floor(first);
    return timeline;
}

void timeline_explain(const struct timeline *timeline, const struct export_job *job,
                      const char *program, const char *way_back)
{
    for (int i = 0; i < job->group_count; i++)
        if (job->groups[i].count > 0 && job->groups[i].frames)
            return;
    if (timeline->origin != 0 || job->recording_columns > 0)
        observer_note(job->observer, "time 0 in %s is %.0f s on the rig's clock%s; %s", program,
                      timeline->origin,
                      job->recording_columns > 0 ? ", which may not be the recording's first sample"
                                                 : "",
                      way_back);
}

int64_t timeline_sample(const struct timeline *timeline, const struct export_group *group,
                        int64_t row)
{
    return group->frames ? group->frames[row]
                         : llround((group->times[row] - timeline->origin) * timeline->sample_rate);
}
