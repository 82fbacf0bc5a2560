/* The page of one group. Its size is bounded, since every part of it shares out a fixed budget. */
#include "output/report/page.h"
#include "output/report/page_data.h"

enum { MOST_TEMPLATE_VALUES = 200000 };

static void span_times(const struct report *report, struct page_data *page)
{
    if (!report->times || report->group.spikes == 0)
        return;
    const double *times = report->times;
    double first = times[0], last = first;
#pragma omp simd reduction(min : first) reduction(max : last)
    for (int64_t row = 0; row < report->group.spikes; row++) {
        first = times[row] < first ? times[row] : first;
        last = times[row] > last ? times[row] : last;
    }
    page->start = first;
    page->duration = last - first;
}

static json_t *pack_centre(const double *centres, int index, int dimensions)
{
    float centre[REPORT_MOST_FEATURES];
    for (int j = 0; j < dimensions; j++)
        centre[j] = (float)centres[index * dimensions + j];
    return page_floats(centre, dimensions);
}

static json_t *pack_units(const struct page_data *page)
{
    const struct report *report = page->report;
    const int most_values =
        (int)smaller(MOST_TEMPLATE_VALUES / larger(page->unit_count, 1), VIEW_MOST_VALUES);
    json_t *units = json_array();
    for (int index = 0; index < page->unit_count; index++) {
        page->views[index] = view_of_unit(&report->group, index, VIEW_MOST_CHANNELS, most_values);
        json_t *centre =
            json_pack("{s:o}", "centre", pack_centre(report->centres, index, report->dimensions));
        units = json_appended(units, json_merged(view_pack(&page->views[index]), centre));
    }
    return units;
}

static json_t *pack_report(const struct report *report)
{
    AUTO(pool) pool = {0};
    const int unit_count = (int)smaller(report->group.unit_count, REPORT_MOST_UNITS);
    struct page_data page = {report, unit_count, .views = TAKE(&pool, struct view, unit_count)};
    if (!page.views)
        return NULL;
    span_times(report, &page);
    json_t *units = pack_units(&page), *truth = json_array();
    json_t *points = neighbours_add(&page, units) ? points_pack(&page, units) : NULL;
    for (int index = 0; index < report->true_count; index++)
        truth = json_appended(truth, pack_centre(report->true_centres, index, report->dimensions));
    return json_pack("{s:o, s:o, s:o, s:o, s:i, s:i, s:o}",            //
                     "group", report_group_pack(&report->group),       //
                     "units", units, "points", points, "truth", truth, //
                     "dimensions", report->dimensions,                 //
                     "featureCount", report->features.columns,         //
                     "duration", report->times ? page_number(page.duration) : json_null());
}

bool report_write(FILE *file, const char *title, const struct report *report, json_t *about)
{
    static const char *const SCRIPTS[] = {
        "units.js", "run.js", "waveforms.js", "separation.js", "detail.js", "report.js", NULL};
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
