/* The files of a result. */
#include "commands/sort/result_report.h"
#include "commands/sort/resume.h"
#include "commands/sort/summary.h"
#include "compute/device.h"
#include "output/intervals_csv.h"
#include "output/sessions.h"
#include "output/spikes_csv.h"
#include "output/units_csv.h"

/* Each has a dozen files open while it is being written. */
enum { MOST_GROUPS_AT_ONCE = 16 };

/* The part of a run that one folder holds. */
struct scope {
    const struct run *run;
    const struct group *group; /* NULL for the index over them all */
};

static bool write_units(FILE *file, const void *content)
{
    const struct scope *scope = content;
    const bool index = !scope->group;
    fputs(index ? "group," : "", file);
    const struct group *group = index ? scope->run->groups : scope->group;
    (group->result.model.probe ? units_csv_write_probe_header : units_csv_write_header)(file);
    for (int left = index ? scope->run->group_count : 1; left > 0; left--, group++)
        for (int i = 0; i < group->result.model.unit_count; i++) {
            if (index)
                fprintf(file, "%d,", group->number);
            if (group->result.model.probe)
                units_csv_write_probe_unit(file, &group->result.units[i],
                                           group->result.model.probe);
            else
                units_csv_write_unit(file, &group->result.units[i]);
        }
    return true;
}

static bool write_settings(FILE *file, const void *content)
{
    settings_write(content, file);
    return true;
}

/* Several groups, or a recording's, resolve their settings each in its own way, so only the given
 * ones repeat the run. */
static const struct sieve_settings *settings_of(struct scope scope)
{
    const bool resolved = scope.run->group_count == 1 && !scope.run->input.continuous;
    return resolved ? &scope.group->settings : &scope.run->settings;
}

static bool write_report(FILE *file, const void *content)
{
    const struct scope *scope = content;
    const struct group *group = scope->group;
    return run_write_report(file, scope->run, group, settings_of(*scope),
                            summary_pack_sort(scope->run, group));
}

static bool writes_beside(const struct group *group)
{
    return compute_threads(&group->settings.compute) > 1;
}

static bool start_array(const struct group *group, const char *name, struct array array,
                        struct directory *folder, sieve_error *error)
{
    struct array *kept = TAKE(&folder->pool, struct array, 1);
    TRY(pool_check(&folder->pool, error));
    *kept = array;
    return directory_start(folder, name, npy_fill, kept, writes_beside(group), error);
}

bool run_start_features(const struct group *group, struct directory *folder, sieve_error *error)
{
    const struct rows rows = rows_of_matrix(&group->result.features);
    const struct array features = {rows.data, rows.dtype, 2, {rows.count, rows.samples}};
    const struct array times = {group->dataset.times, DTYPE_FLOAT64, 1, {rows.count}};
    const struct array frames = {group->dataset.frames, DTYPE_INT64, 1, {rows.count}};
    return pool_check(&group->dataset.pool, error) &&
           (!frames.values || start_array(group, "samples.npy", frames, folder, error)) &&
           (!times.values || start_array(group, "times.npy", times, folder, error)) &&
           start_array(group, "features.npy", features, folder, error);
}

bool run_start_labels(const struct group *group, struct directory *folder, sieve_error *error)
{
    const sieve_result *result = &group->result;
    struct spikes_csv *spikes = TAKE(&folder->pool, struct spikes_csv, 1);
    TRY(pool_check(&folder->pool, error));
    *spikes = (struct spikes_csv){result->features.rows, group->dataset.timestamps,
                                  group->dataset.times,  result->labels,
                                  result->probabilities, group_writing_threads(group)};
    const struct array labels = {result->labels, DTYPE_INT32, 1, {spikes->count}};
    return directory_start(folder, "spikes.csv", spikes_csv_write, spikes, writes_beside(group),
                           error) &&
           start_array(group, "labels.npy", labels, folder, error);
}

static bool start_templates(const struct group *group, struct directory *folder, sieve_error *error)
{
    const struct model *model = &group->result.model;
    const double *values = result_templates(&group->result, &folder->pool);
    struct array templates = {
        values, DTYPE_FLOAT64, 3, {model->unit_count, model->channels, model->samples}};
    if (model->kind == KIND_FEATURES)
        templates =
            (struct array){values, DTYPE_FLOAT64, 2, {model->unit_count, model_columns(model)}};
    return start_array(group, "templates.npy", templates, folder, error);
}

static bool start_probe(const struct group *group, struct directory *folder, sieve_error *error)
{
    const sieve_result *result = &group->result;
    const struct probe_units *probe = result->probe;
    const struct array amplitudes = {probe->amplitudes, DTYPE_FLOAT32, 1, {result->features.rows}};
    const struct array channels = {
        result->template_columns, DTYPE_INT32, 2, {result->model.unit_count, probe->width}};
    const struct array motion = {
        probe->motion, DTYPE_FLOAT32, 2, {probe->motion_bins, probe->motion_levels}};
    return start_array(group, "amplitudes.npy", amplitudes, folder, error) &&
           start_array(group, "template_channels.npy", channels, folder, error) &&
           start_array(group, "motion.npy", motion, folder, error);
}

static bool start_sessions(const struct group *group, struct directory *folder, sieve_error *error)
{
    const struct dataset *spikes = &group->dataset;
    const struct array numbers = {
        sessions_of_spikes(spikes->sessions, &folder->pool), DTYPE_INT32, 1, {spikes->rows.count}};
    struct session_counts *counts = TAKE(&folder->pool, struct session_counts, 1);
    TRY(pool_check(&folder->pool, error));
    session_counts_make(spikes->sessions, group->result.labels, group->result.model.unit_count,
                        spikes->excluded, &folder->pool, counts);
    return start_array(group, "sessions.npy", numbers, folder, error) &&
           directory_start(folder, "sessions.csv", session_counts_write, counts,
                           writes_beside(group), error);
}

bool run_write_units(const struct run *run, const struct group *group, struct directory *folder,
                     sieve_error *error)
{
    return directory_write(folder, "units.csv", write_units, &(struct scope){run, group}, error);
}

/* A lone report is written on this thread, while the other files are on their way. */
static bool start_overview(const struct run *run, const struct group *group,
                           struct directory *folder, sieve_error *error)
{
    const struct scope *scope =
        pool_copy(&folder->pool, &(struct scope){run, group}, 1, sizeof *scope);
    const bool beside = writes_beside(group ? group : run->groups);
    return pool_check(&folder->pool, error) &&
           directory_start(folder, "run.prm", write_settings, settings_of(*scope), beside, error) &&
           directory_start(folder, "units.csv", write_units, scope, beside, error) &&
           directory_start(folder, "report.html", write_report, scope, beside && folder->inner,
                           error);
}

/* Every file but the summary. */
static bool start_group(const struct run *run, const struct group *group, struct directory *folder,
                        sieve_error *error)
{
    const bool beside = writes_beside(group);
    TRY(directory_has_started(folder, "features.npy") || run_start_features(group, folder, error));
    TRY(directory_has_started(folder, "labels.npy") || run_start_labels(group, folder, error));
    TRY(!group->result.probe || start_probe(group, folder, error));
    TRY(group->dataset.sessions.count == 0 || start_sessions(group, folder, error));
    TRY(!group->extraction_model || directory_start(folder, EXTRACTION_MODEL, model_write,
                                                    group->extraction_model, beside, error));
    if (run->input.continuous || group->dataset.excluded.count > 0)
        TRY(directory_start(folder, "intervals.csv", intervals_csv_write, &group->dataset.excluded,
                            beside, error));
    return start_templates(group, folder, error) &&
           directory_start(folder, "model.json", model_write, &group->result.model, beside,
                           error) &&
           start_overview(run, group, folder, error);
}

bool run_write_group(const struct run *run, const struct group *group, struct directory *folder,
                     sieve_error *error)
{
    return start_group(run, group, folder, error) &&
           directory_write_summary(folder, summary_pack(run, group), error);
}

/* The folders of the groups that are being written. Group i has folder i % count. */
struct open_groups {
    int count;
    struct directory folders[MOST_GROUPS_AT_ONCE];
};

static void open_groups_free(struct open_groups *open)
{
    for (int i = 0; i < open->count; i++)
        directory_free(&open->folders[i]);
}

/* At each step one group is finished, and a later one started in its place. */
static bool write_groups(const struct run *run, struct directory *folder, sieve_error *error)
{
    AUTO(open_groups) open = {
        .count = (int)smaller(compute_threads(&run->settings.compute), MOST_GROUPS_AT_ONCE)};
    for (int next = 0, oldest = -open.count; oldest < run->group_count; next++, oldest++) {
        struct directory *own = &open.folders[next % open.count];
        if (oldest >= 0)
            TRY(directory_write_summary(own, summary_pack(run, &run->groups[oldest]), error) &&
                directory_close_inner(own, error));
        if (next < run->group_count)
            TRY(directory_open_group(folder, run->groups[next].number, own, error) &&
                start_group(run, &run->groups[next], own, error));
    }
    return true;
}

static bool copy_groups(const struct run *run, struct directory *folder, sieve_error *error)
{
    for (const struct group *group = run->groups; group < run->groups + run->group_count; group++) {
        AUTO(directory) own = {0};
        TRY(directory_open_group(folder, group->number, &own, error) &&
            run_copy_group(run, group, &own, error) && directory_close_inner(&own, error));
    }
    return true;
}

bool run_write(const struct run *run, struct directory *folder, sieve_error *error)
{
    if (run->group_count == 1)
        return run_write_group(run, run->groups, folder, error);
    return (run->checkpoint ? copy_groups : write_groups)(run, folder, error) &&
           start_overview(run, NULL, folder, error) &&
           directory_write_summary(folder, summary_pack(run, NULL), error);
}
