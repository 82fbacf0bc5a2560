#include "commands/sort/result_report.h"

#include "base/algebra.h"
#include "commands/sort/report_trace.h"
#include "commands/sort/truth.h"
#include "output/report/page.h"
#include "output/report/report.h"

#include <math.h>

static struct report_group describe_group(const struct run *run, const struct group *group)
{
    const struct model *model = &group->result.model;
    struct report_group described = {.number = group->number,
                                     .label = group->dataset.label,
                                     .spikes = group->result.features.rows,
                                     .unit_count = model->unit_count,
                                     .units = group->result.units,
                                     .templates = group->result.templates,
                                     .channels = 1,
                                     .samples = model_columns(model)};
    if (model->kind != KIND_WAVEFORMS)
        return described;
    described.waveforms = true;
    described.channels = model->channels;
    described.samples = model->samples;
    described.sample_rate = group->dataset.sample_rate;
    described.baselines = model->alignment.baselines;
    described.microvolts = group->dataset.microvolts;
    if (model->probe) {
        described.microvolts = model->microvolts; /* its templates are scaled already */
        described.unit_channel_numbers = group->result.template_columns;
    } else if (run->input.continuous) {
        described.channel_numbers = run->input.recording.groups[group - run->groups].channels;
    }
    return described;
}

/* The weighted mean of a unit's components, placed as features.npy has its rows. */
static void find_centre(const struct model *model, int32_t unit, int dimensions, double *centre)
{
    const struct mixture *mixture = &model->mixture;
    double total = 0;
    for (int component = 0; component < mixture->count; component++)
        if (model->component_units[component] == unit) {
            add_scaled(centre, mixture->weights[component], mixture_mean(mixture, component),
                       dimensions);
            total += mixture->weights[component];
        }
    scale(centre, total > 0 ? 1 / total : 0, dimensions);
    if (!model->basis && model->kind == KIND_FEATURES)
        add_scaled(centre, 1, model->centre, dimensions);
}

/* A long table of given centres is cut short. */
static json_t *pack_settings(const struct sieve_settings *settings)
{
    char text[16384] = {0};
    FILE *file = fmemopen(text, sizeof text - 1, "w");
    if (!file)
        return NULL;
    settings_write(settings, file);
    const bool whole = fclose(file) == 0 && !text[sizeof text - 3];
    return json_pack("{s:o, s:b}", "text", page_text(text), "whole", whole);
}

static json_t *pack_fit(const struct group *group)
{
    const struct history *history = &group->result.clustering.outcome.history;
    const struct cluster_settings *cluster = &group->settings.cluster;
    const bool searched = cluster->k == AUTOMATIC;
    json_t *steps = json_array();
    for (const struct history_step *step = history->steps; step < history->steps + history->count;
         step++)
        steps = json_appended(steps, json_pack("[i, o, i]", step->iteration,
                                               page_number(step->objective), step->components));
    const char *objective = searched || cluster->method != CLUSTER_KMEANS ? "Mean log-likelihood"
                            : cluster->metric == METRIC_EUCLIDEAN         ? "Inertia"
                                                                          : "Objective";
    return json_pack("{s:o, s:b, s:s, s:b}", "history", steps, "searched", searched, "objective",
                     objective, "reduced", group->result.model.basis != NULL);
}

/* Fills in what the page of a dense probe needs. It fails only for want of memory. */
static bool describe_probe(const struct group *group, struct report *report, struct pool *pool)
{
    const struct probe_units *probe = report->probe = group->result.probe;
    const int64_t count = 2L * report->group.unit_count;
    double *places = TAKE(pool, double, count);
    TRY(places);
    for (int64_t i = 0; i < count; i++)
        places[i] = probe->places[i];
    report->dimensions = 2;
    report->centres = places;
    return true;
}

/* The same for an electrode. */
static bool describe_electrode(const struct run *run, const struct group *group,
                               struct report *report, struct pool *pool)
{
    const struct model *model = &group->result.model;
    const int dimensions = (int)smaller(report->features.columns, REPORT_MOST_FEATURES);
    const int64_t room = (int64_t)REPORT_MOST_UNITS * dimensions;
    double *centres = TAKE(pool, double, room), *truth = TAKE(pool, double, room);
    TRY(centres && truth);
    for (int64_t i = 0; i < smaller(model->unit_count, REPORT_MOST_UNITS); i++)
        find_centre(model, (int32_t)i + 1, dimensions, centres + i * dimensions);
    report->rows = rows_source(&group->dataset.rows);
    report->peak_reach = (int)ceil(model->alignment.width / 2);
    report->noise = run->input.continuous ? model->detection.noise : NULL;
    report->threshold = model->detection.threshold;
    report->dimensions = dimensions;
    report->centres = centres;
    report->true_centres = truth;
    report->true_count = true_centres(run, group, dimensions, REPORT_MOST_UNITS, truth);
    return report->true_count >= 0;
}

static bool write_group(FILE *file, const struct run *run, const struct group *group, json_t *about)
{
    const sieve_result *result = &group->result;
    AUTO(pool) pool = {0};
    struct report report = {.group = describe_group(run, group),
                            .features = result->features,
                            .labels = result->labels,
                            .times = group->dataset.times,
                            .excluded = group->dataset.excluded,
                            .sessions = group->dataset.sessions,
                            .frames = group->dataset.frames,
                            .threads = group_writing_threads(group)};
    if (!(result->probe ? describe_probe(group, &report, &pool)
                        : describe_electrode(run, group, &report, &pool))) {
        json_decref(about);
        return false;
    }
    if (run->input.continuous)
        report_trace_take(&run->input.recording, group, &pool, &report.trace);
    about = json_merged(
        about, json_pack("{s:o, s:b}", "fit", pack_fit(group), "inArray", run->group_count > 1));
    return report_write(file, group->dataset.name, &report, about);
}

static bool write_index(FILE *file, const struct run *run, json_t *about)
{
    AUTO(pool) pool = {0};
    struct report_group *groups = TAKE(&pool, struct report_group, run->group_count);
    const struct input_settings *input = &run->settings.input;
    const char *first = input->path ? input->path : run->input.recording.name;
    const char *title = input->extra_count == 0
                            ? first
                            : pool_print(&pool, "%s and %d more", first, input->extra_count);
    if (!groups || !title) {
        json_decref(about);
        return false;
    }
    for (int i = 0; i < run->group_count; i++)
        groups[i] = describe_group(run, &run->groups[i]);
    return report_write_index(file, title, groups, run->group_count, about);
}

bool run_write_report(FILE *file, const struct run *run, const struct group *group,
                      const struct sieve_settings *settings, json_t *summary)
{
    /* The lists that have no bound. */
    json_object_del(summary, "groups");
    json_t *ratios = json_object_get(summary, "explained_variance_ratio");
    while (json_array_size(ratios) > REPORT_MOST_FEATURES)
        json_array_remove(ratios, json_array_size(ratios) - 1);

    json_t *about =
        json_pack("{s:o, s:o}", "summary", summary, "settings", pack_settings(settings));
    return group ? write_group(file, run, group, about) : write_index(file, run, about);
}
