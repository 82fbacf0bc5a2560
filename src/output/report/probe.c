/* What the page of a dense probe adds: where things lie, and how the tissue moved. */
#include "output/report/page.h"
#include "output/report/page_data.h"

enum { MOST_MOTION_BINS = 1000, MOST_MOTION_LEVELS = 9 };

/* Motion is in recorded time, which leaves out the rig's pauses, and the page in the rig's. So each
 * bin is timed from the last spike before it, or from the first of all. */
static float time_on_page(const struct page_data *page, double recorded)
{
    const struct report *report = page->report;
    if (!report->frames) /* a stream's motion begins at its first spike */
        return (float)recorded;
    const double frame = recorded * report->group.sample_rate;
    int64_t before = 0;
    for (int64_t after = report->group.spikes; after - before > 1;) {
        const int64_t middle = before + (after - before) / 2;
        if ((double)report->frames[middle] <= frame)
            before = middle;
        else
            after = middle;
    }
    return (float)(report->times[before] - page->valid.start +
                   (frame - (double)report->frames[before]) / report->group.sample_rate);
}

static json_t *pack_motion(const struct page_data *page)
{
    const struct probe_units *probe = page->report->probe;
    if (!probe->motion || page->report->group.spikes == 0)
        return json_null();
    const int64_t bins = smaller(probe->motion_bins, MOST_MOTION_BINS);
    const int64_t levels = smaller(probe->motion_levels, MOST_MOTION_LEVELS);
    float values[MOST_MOTION_BINS];
    json_t *list = json_array();
    for (int64_t i = 0; i < levels; i++) {
        const int64_t level = i * (probe->motion_levels - 1) / larger(levels - 1, 1);
        for (int64_t j = 0; j < bins; j++)
            values[j] = probe->motion[j * probe->motion_bins / bins * probe->motion_levels + level];
        list = json_appended(list, json_pack("{s:o, s:o}", "depth",
                                             page_number(probe->level_depths[level]), "shifts",
                                             page_floats(values, bins)));
    }
    for (int64_t j = 0; j < bins; j++) {
        const int64_t bin = j * probe->motion_bins / bins;
        values[j] = time_on_page(page, ((double)bin + 0.5) * probe->bin_seconds);
    }
    return json_pack("{s:o, s:o}", "times", page_floats(values, bins), "levels", list);
}

/* For each channel that is drawn, its index among the probe's positions, or -1. */
static json_t *pack_contacts(const struct probe_units *probe, const struct view *view, int64_t unit)
{
    int32_t contacts[VIEW_MOST_CHANNELS];
    for (int i = 0; i < view->channel_count; i++)
        contacts[i] = probe->unit_channels[unit * probe->width + view->channels[i]];
    return json_integers(contacts, view->channel_count);
}

json_t *probe_pack(const struct page_data *page, json_t *units)
{
    const struct probe_units *probe = page->report->probe;
    if (!probe)
        return json_null();
    for (int index = 0; index < page->unit_count; index++)
        if (json_object_set_new(json_array_get(units, index), "contacts",
                                pack_contacts(probe, &page->views[index], index)))
            return NULL;
    return json_pack("{s:o, s:o}", "positions", page_floats(probe->positions, 2L * probe->channels),
                     "motion", pack_motion(page));
}
