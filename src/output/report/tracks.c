#include "output/report/tracks.h"

#include "output/report/page.h"
#include "output/report/units.h"

enum { MOST_UNITS = 2500, MOST_VALUES = 600000, MOST_CHANNELS = 8 };

/* Marks the cells that the page has room for, each whole: first those that were followed. */
static int choose_cells(const struct report_tracked_unit *units, int count, int *sizes, bool *shown)
{
    int taken = 0;
    for (int i = 0; i < count; i++)
        sizes[units[i].line.cell]++;
    for (int alone = 0; alone < 2; alone++)
        for (int cell = 1; cell <= count; cell++)
            if ((sizes[cell] == 1) == alone && taken + sizes[cell] <= MOST_UNITS) {
                shown[cell] = true;
                taken += sizes[cell];
            }
    return taken;
}

static json_t *pack_unit(const struct report_tracked_unit *unit, int most_values)
{
    const struct report_group *group = unit->group;
    const sieve_tracked_unit *line = &unit->line;
    const struct view view = view_of_unit(group, line->unit - 1, MOST_CHANNELS, most_values);
    json_t *scale =
        json_pack("{s:i, s:b, s:b, s:f}", "number", group->number, "waveforms", true, "microvolts",
                  group->microvolts != NULL, "sampleRate", group->sample_rate);
    return json_merged(view_pack(&view),
                       json_pack("{s:i, s:i, s:f, s:o, s:o, s:o}", "session", line->session, "cell",
                                 line->cell, "probability", line->probability, "group", scale,
                                 "correlogram", correlogram_pack(unit->narrow), "wideCorrelogram",
                                 correlogram_pack(unit->wide)));
}

bool report_write_tracks(FILE *file, const char *const *results, int result_count,
                         const struct report_tracked_unit *units, int count)
{
    static const char *const SCRIPTS[] = {"units.js", "waveforms.js", "correlogram.js", "tracks.js",
                                          NULL};
    AUTO(pool) pool = {0};
    int *sizes = TAKE(&pool, int, count + 1), cells = 0, followed = 0;
    bool *shown = TAKE(&pool, bool, count + 1);
    const char *title = pool_print(&pool, "%s to %s", results[0], results[result_count - 1]);
    TRY(sizes && shown && title);
    const int taken = choose_cells(units, count, sizes, shown);
    const int most_values = (int)smaller(MOST_VALUES / larger(taken, 1), VIEW_MOST_VALUES);
    json_t *list = json_array(), *names = json_array();
    for (int i = 0; i < count; i++) {
        cells += sizes[i + 1] > 0;
        followed += sizes[i + 1] > 1;
        if (shown[units[i].line.cell])
            list = json_appended(list, pack_unit(&units[i], most_values));
    }
    for (int i = 0; i < result_count; i++)
        names = json_appended(names, page_text(results[i]));
    return page_write(file, title, SCRIPTS,
                      json_pack("{s:o, s:o, s:i, s:i, s:i}", "results", names, "units", list,
                                "unitCount", count, "cellCount", cells, "followed", followed));
}
