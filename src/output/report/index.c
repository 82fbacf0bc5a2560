/* The index over the groups of an array. */
#include "output/report/page.h"
#include "output/report/units.h"

enum { MOST_GROUPS = 1024, MOST_UNITS = 4096, MOST_SAMPLES = 64 };

static json_t *pack_group(const struct report_group *group, int most_units)
{
    json_t *units = json_array();
    for (int index = 0; index < smaller(group->unit_count, most_units); index++) {
        const struct view view = view_of_unit(group, index, 1, MOST_SAMPLES);
        units = json_appended(units, view_pack(&view));
    }
    return json_merged(report_group_pack(group), json_pack("{s:o}", "units", units));
}

bool report_write_index(FILE *file, const char *title, const struct report_group *groups, int count,
                        json_t *about)
{
    static const char *const SCRIPTS[] = {"units.js", "run.js", "index.js", NULL};
    const int shown = (int)smaller(count, MOST_GROUPS);
    bool calibrated = true;
    for (int i = 0; i < shown; i++)
        calibrated &= groups[i].microvolts != NULL;
    json_t *list = json_array();
    for (int i = 0; i < shown; i++) {
        struct report_group group = groups[i];
        group.microvolts = calibrated ? group.microvolts : NULL; /* a column has one unit */
        list = json_appended(list, pack_group(&group, MOST_UNITS / shown));
    }
    return page_write(
        file, title, SCRIPTS,
        json_merged(about, json_pack("{s:o, s:i}", "groups", list, "groupCount", count)));
}
