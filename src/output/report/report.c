/* The page of one group. Its size is bounded, since every part of it shares out a fixed budget. */
#include "output/report/page.h"
#include "output/report/page_data.h"
#include "output/sessions.h"

#include <math.h>

/* A probe's page has no single waveforms, and so has more room for the means. */
enum { MOST_TEMPLATE_VALUES = 200000, MOST_PROBE_TEMPLATE_VALUES = 500000, MOST_GAPS = 2000 };

static void make_views(const struct page_data *page)
{
    const int64_t all = page->report->probe ? MOST_PROBE_TEMPLATE_VALUES : MOST_TEMPLATE_VALUES;
    const int most_values = (int)smaller(all / larger(page->unit_count, 1), VIEW_MOST_VALUES);
    for (int index = 0; index < page->unit_count; index++)
        page->views[index] =
            view_of_unit(&page->report->group, index, VIEW_MOST_CHANNELS, most_values);
}

static bool gather_spikes(struct page_data *page, struct pool *pool)
{
    const struct report *report = page->report;
    const struct labelled_spikes spikes = {report->group.spikes, page->unit_count, report->labels,
                                           .times = report->times};
    points_set_sample_sizes(page);
    TRY(members_gather(&spikes, report->threads, pool, page->members));
    const struct period period =
        report->times ? members_period(&spikes, page->members) : (struct period){0};
    return valid_time_make(period.start, period.stop, report->excluded, pool, &page->valid);
}

static json_t *pack_centre(const double *centres, int index, int dimensions)
{
    float centre[REPORT_MOST_FEATURES];
    for (int j = 0; j < dimensions; j++)
        centre[j] = (float)centres[index * dimensions + j];
    return page_floats(centre, dimensions);
}

/* On the scale of the unit's amplitudes, or NaN. */
static double threshold_of(const struct report *report, const struct view *view, int index)
{
    if (report->probe)
        return report->probe->thresholds[index] * view->height;
    const double gain =
        report->group.microvolts ? fabs(report->group.microvolts[view->peak_channel]) : 1;
    return report->noise ? report->threshold * report->noise[view->peak_channel] * gain : NAN;
}

static json_t *pack_units(const struct page_data *page)
{
    const struct report *report = page->report;
    json_t *units = json_array();
    for (int index = 0; index < page->unit_count; index++) {
        const struct view *view = &page->views[index];
        json_t *more = json_pack("{s:o, s:o}", "centre",
                                 pack_centre(report->centres, index, report->dimensions),
                                 "threshold", page_number(threshold_of(report, view, index)));
        units = json_appended(units, json_merged(view_pack(view), more));
    }
    return units;
}

/* The start and the stop of each stretch that was left out, or of an even sample of very many. */
static json_t *pack_gaps(const struct valid_time *valid)
{
    float ends[2 * MOST_GAPS];
    const int64_t gaps = valid->count + 1, shown = smaller(gaps, MOST_GAPS);
    int64_t count = 0;
    for (int64_t i = 0; i < shown; i++) {
        const int64_t gap = i * gaps / shown;
        const double start = gap > 0 ? valid->stretches[gap - 1].stop : valid->start;
        const double stop = gap < valid->count ? valid->stretches[gap].start : valid->stop;
        ends[count] = (float)(start - valid->start);
        ends[count + 1] = (float)(stop - valid->start);
        count += start < stop ? 2 : 0;
    }
    return page_floats(ends, count);
}

static json_t *pack_session(const struct page_data *page, const struct session_counts *counts,
                            int index)
{
    const struct session_span *span = &page->report->sessions.list[index];
    const bool timed = page->report->times;
    float values[REPORT_MOST_PROBE_UNITS] = {0};
    for (int unit = 0; unit < page->unit_count; unit++)
        values[unit] = timed ? (float)session_counts_rate(counts, unit, index)
                             : (float)counts->spikes[unit * counts->sessions + index];
    return json_pack("{s:o, s:o, s:o}", "path", page_text(span->path ? span->path : ""), "start",
                     page_number(timed ? span->start - page->valid.start : (double)span->first),
                     "activity", page_floats(values, page->unit_count));
}

/* Each unit's activity in a session is its rate, or without times its count. */
static json_t *pack_sessions(const struct page_data *page, struct pool *pool)
{
    const struct report *report = page->report;
    struct session_counts counts;
    json_t *list = session_counts_make(report->sessions, report->labels, page->unit_count,
                                       report->excluded, pool, &counts)
                       ? json_array()
                       : NULL;
    for (int i = 0; list && i < report->sessions.count; i++)
        list = json_appended(list, pack_session(page, &counts, i));
    return list;
}

static json_t *pack_time(const struct page_data *page)
{
    const struct valid_time *valid = &page->valid;
    const bool timed = page->report->times;
    return json_pack("{s:o, s:o, s:o}", "duration", page_number(timed ? valid->seconds : NAN),
                     "span", page_number(timed ? valid->stop - valid->start : NAN), "gaps",
                     pack_gaps(valid));
}

static json_t *pack_report(const struct report *report)
{
    AUTO(pool) pool = {0};
    const int unit_count = (int)smaller(
        report->group.unit_count, report->probe ? REPORT_MOST_PROBE_UNITS : REPORT_MOST_UNITS);
    struct page_data page = {report, unit_count, .views = TAKE(&pool, struct view, unit_count),
                             .members = TAKE(&pool, struct members, unit_count + 1)};
    if (!page.views || !page.members)
        return NULL;
    make_views(&page);
    if (!gather_spikes(&page, &pool))
        return NULL;
    json_t *units = pack_units(&page), *truth = json_array();
    json_t *points = trains_add(&page, units) ? points_pack(&page, units) : NULL;
    json_t *probe = probe_pack(&page, units);
    for (int index = 0; index < report->true_count; index++)
        truth = json_appended(truth, pack_centre(report->true_centres, index, report->dimensions));
    json_t *data = json_pack("{s:o, s:o, s:o, s:o, s:o, s:i, s:i}",                            //
                             "group", report_group_pack(&report->group),                       //
                             "units", units, "points", points, "truth", truth, "probe", probe, //
                             "dimensions", report->dimensions,                                 //
                             "featureCount", report->features.columns);
    json_t *more = json_pack("{s:o, s:o}", "sessions", pack_sessions(&page, &pool), "trace",
                             trace_pack(&page));
    return json_merged(json_merged(data, more), pack_time(&page));
}

bool report_write(FILE *file, const char *title, const struct report *report, json_t *about)
{
    static const char *const SCRIPTS[] = {
        "units.js", "run.js",   "waveforms.js", "separation.js", "correlogram.js", "detail.js",
        "peaks.js", "probe.js", "trace.js",     "merges.js",     "curation.js",    "report.js",
        NULL};
    return page_write(file, title, SCRIPTS, json_merged(about, pack_report(report)));
}

static bool set_verdicts(json_t *data, const void *context)
{
    const struct report_group *group = context;
    const json_t *units = json_object_get(data, "units");
    for (int i = 0; i < smaller(group->unit_count, (int64_t)json_array_size(units)); i++)
        TRY(json_object_update_new(json_array_get(units, i), verdict_pack(&group->units[i])) == 0);
    return json_object_set_new(json_object_get(data, "group"), "verdicts",
                               verdict_counts_pack(group->units, group->unit_count)) == 0;
}

bool report_update_verdicts(FILE *file, const char *page, size_t size,
                            const struct report_group *group)
{
    return page_rewrite(file, page, size, set_verdicts, group);
}
