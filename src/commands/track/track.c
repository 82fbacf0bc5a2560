/* Following cells across separately sorted sessions. */
#include "base/observer.h"
#include "base/plain_locale.h"
#include "commands/stream/result.h"
#include "commands/track/tracking.h"
#include "compute/blas_hold.h"
#include "compute/device.h"
#include "output/directory.h"

#include <stdlib.h>

static void tracking_free(struct tracking *tracking)
{
    pool_free(&tracking->pool);
}

static bool write_table(FILE *file, const void *content)
{
    const sieve_tracks *tracks = content;
    fputs("session,group,unit,cell,probability\n", file);
    for (const sieve_tracked_unit *unit = tracks->units; unit < tracks->units + tracks->unit_count;
         unit++)
        fprintf(file, "%d,%d,%d,%d,%.4f\n", unit->session, unit->group, unit->unit, unit->cell,
                unit->probability);
    return true;
}

static bool write_page(FILE *file, const void *content)
{
    const struct tracking *tracking = content;
    AUTO(pool) pool = {0};
    struct report_tracked_unit *units =
        TAKE(&pool, struct report_tracked_unit, tracking->line_count);
    const char **paths = TAKE(&pool, const char *, tracking->session_count);
    TRY(units && paths);
    for (int i = 0; i < tracking->session_count; i++)
        paths[i] = tracking->sessions[i].path;
    for (int i = 0; i < tracking->line_count; i++) {
        const struct tracked_line *line = &tracking->lines[i];
        const int index = line->unit.unit - 1;
        units[i] =
            (struct report_tracked_unit){line->unit, &line->group->shown,
                                         &line->group->narrow[index], &line->group->wide[index]};
    }
    return report_write_tracks(file, paths, tracking->session_count, units, tracking->line_count);
}

/* JSON cannot hold a name that is not UTF-8, so that is null. */
static json_t *pack_summary(const struct tracking *tracking, const sieve_tracks *tracks)
{
    json_t *results = json_array();
    for (int i = 0; i < tracking->session_count; i++)
        results = json_appended(results, json_pack("o?", json_string(tracking->sessions[i].path)));
    return json_pack("{s:s, s:s, s:o, s:i, s:i}", "spikesieve", SIEVE_VERSION, "version",
                     SIEVE_VERSION, "results", results, "units", tracks->unit_count, "cells",
                     tracks->cell_count);
}

/* The table lies in the same block, after its heading. */
static sieve_tracks *take_tracks(const struct tracking *tracking, sieve_error *error)
{
    sieve_tracks *tracks =
        calloc(1, sizeof *tracks + tracking->line_count * sizeof(sieve_tracked_unit));
    if (!tracks) {
        error_set(error, SIEVE_NO_MEMORY, "out of memory");
        return NULL;
    }
    sieve_tracked_unit *units = (sieve_tracked_unit *)(tracks + 1);
    *tracks = (sieve_tracks){tracking->line_count, .units = units};
    for (int i = 0; i < tracking->line_count; i++) {
        units[i] = tracking->lines[i].unit;
        tracks->cell_count = (int)larger(tracks->cell_count, units[i].cell);
    }
    return tracks;
}

/* The table must not take the place of one of the results. */
static bool claim_folder(struct tracking *tracking, const char *destination, bool replace,
                         struct directory *folder, sieve_error *error)
{
    const char **inputs = TAKE(&tracking->pool, const char *, tracking->session_count + 1);
    for (int i = 0; inputs && i < tracking->session_count; i++)
        inputs[i] = pool_print(&tracking->pool, "%s/summary.json", tracking->sessions[i].path);
    return pool_check(&tracking->pool, error) &&
           directory_begin(destination, replace, inputs, folder, error);
}

static bool follow(struct tracking *tracking, const char *const *results,
                   const sieve_settings *settings, bool replace, struct directory *folder,
                   const sieve_observer *observer, sieve_error *error)
{
    if (tracking->session_count < 2)
        return FAIL(error, SIEVE_BAD_SETTING, "name two or more result folders to link");
    tracking->sessions = TAKE(&tracking->pool, struct tracked_session, tracking->session_count);
    TRY(pool_check(&tracking->pool, error));
    for (int i = 0; i < tracking->session_count; i++)
        tracking->sessions[i].path = results[i];
    TRY(!settings->output.dir ||
        claim_folder(tracking, settings->output.dir, replace, folder, error));
    for (int i = 0; i < tracking->session_count; i++)
        TRY(observer_allows(observer, error) &&
            stream_result_locate(&tracking->sessions[i].path, settings, observer, &tracking->pool,
                                 error) &&
            tracking_read(tracking, i, compute_threads(&settings->compute), error));
    return tracking_link(tracking, observer, error);
}

sieve_tracks *sieve_track(const char *const *results, int count, const sieve_settings *settings,
                          bool replace, const sieve_observer *observer, sieve_error *error)
{
    HOLD_BLAS;
    USE_PLAIN_LOCALE;
    AUTO(tracking) tracking = {.session_count = count};
    AUTO(directory) folder = {0};
    sieve_tracks *tracks = follow(&tracking, results, settings, replace, &folder, observer, error)
                               ? take_tracks(&tracking, error)
                               : NULL;
    if (!tracks || !settings->output.dir ||
        (directory_write(&folder, "tracks.csv", write_table, tracks, error) &&
         directory_write(&folder, "report.html", write_page, &tracking, error) &&
         directory_write_summary(&folder, pack_summary(&tracking, tracks), error) &&
         directory_commit(&folder, error)))
        return tracks;
    free(tracks);
    return NULL;
}

void sieve_tracks_free(sieve_tracks *tracks)
{
    free(tracks);
}
