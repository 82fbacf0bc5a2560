#include "commands/sort/summary.h"

#include "base/json_build.h"
#include "base/json_file.h"
#include "formats/format.h"
#include "output/sessions.h"

#include <limits.h>
#include <math.h>
#include <string.h>

static const char *const STAGES[STAGE_COUNT] = {
    [STAGE_READ] = "read",       [STAGE_DETECT] = "detect", [STAGE_UPLOAD] = "upload",
    [STAGE_PCA] = "pca",         [STAGE_ALIGN] = "align",   [STAGE_INIT] = "init",
    [STAGE_CLUSTER] = "cluster", [STAGE_APPLY] = "apply",   [STAGE_QUALITY] = "quality"};

static json_t *pack_seconds(const double *seconds)
{
    json_t *object = json_object();
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        object = json_merged(object, json_pack("{s:f}", STAGES[stage], seconds[stage]));
    return object;
}

static json_t *pack_devices(const bool *on_gpu)
{
    json_t *object = json_object();
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        object =
            json_merged(object, json_pack("{s:s}", STAGES[stage], on_gpu[stage] ? "gpu" : "cpu"));
    return object;
}

static json_t *pack_explained_variance(const struct pca *pca)
{
    json_t *ratios = json_numbers(pca->variances, pca->components);
    for (int i = 0; pca->total_variance > 0 && i < pca->components; i++)
        json_real_set(json_array_get(ratios, i), pca->variances[i] / pca->total_variance);
    return ratios;
}

static json_t *pack_result(const sieve_result *result)
{
    const struct outcome *outcome = &result->clustering.outcome;
    const bool fitted = result->clustering.runs > 0;
    const char *qr = result->pca.qr == QR_CHOLESKY ? "cholesky" : "householder";
    return json_pack("{s:s, s:s, s:I, s:i, s:i, s:o, s:o, s:o, s:s?, s:s, s:s, s:o, s:o}", //
                     "spikesieve", SIEVE_VERSION,                                          //
                     "version", SIEVE_VERSION,                                             //
                     "spikes", (json_int_t)result->features.rows,                          //
                     "units", result->model.unit_count,                                    //
                     "iterations", outcome->iterations,                                    //
                     "converged", fitted ? json_boolean(outcome->converged) : json_null(), //
                     "objective", fitted ? json_real(outcome->objective) : json_null(),    //
                     "explained_variance_ratio",
                     pack_explained_variance(&result->pca),         //
                     "qr", result->pca.components ? qr : NULL,      //
                     "device", result->on_gpu ? "gpu" : "cpu",      //
                     "processor", result->processor,                //
                     "devices", pack_devices(result->stage_on_gpu), //
                     "seconds", pack_seconds(result->seconds));
}

/* Here and below: JSON cannot hold a name that is not UTF-8, so that is null; run.prm has it. */
static json_t *pack_place(const struct run *run, const struct group *group)
{
    const struct dataset *dataset = &group->dataset;
    const char *unit = group->result.model.microvolts ? "microvolts" : "input";
    if (!run->input.continuous)
        return json_pack("{s:i, s:o?, s:o?, s:s, s:o, s:s}", "group", group->number, "label",
                         json_string(dataset->label), "path", json_string(dataset->path), "format",
                         dataset->format->name, "timestamp_rate",
                         dataset->timestamps && dataset->timestamp_rate > 0
                             ? json_real(dataset->timestamp_rate)
                             : json_null(),
                         "amplitude_unit", unit);
    const struct channel_group *place = &run->input.recording.groups[group - run->groups];
    const double clock = run->input.recording.files->leader->timestamp_rate;
    return json_pack("{s:i, s:o, s:f, s:s}", "group", group->number, "channels",
                     json_integers(place->channels, place->count), "timestamp_rate",
                     clock > 0 ? clock : run->input.recording.sample_rate, "amplitude_unit", unit);
}

static json_t *pack_recording(const struct run *run)
{
    if (!run->input.continuous)
        return json_object();
    const struct recording *recording = &run->input.recording;
    json_t *files = json_array();
    for (const struct recording_file *file = recording->files->list; file->dataset; file++)
        files = json_appended(files, json_pack("{s:o?, s:I, s:I}", "path",
                                               json_string(file->dataset->name), "first_sample",
                                               (json_int_t)file->first, "samples",
                                               (json_int_t)file->dataset->rows.count));
    return json_pack("{s:f, s:I, s:o}", "sample_rate", recording->sample_rate, "samples",
                     (json_int_t)recording->frames, "files", files);
}

static json_t *pack_index(const struct run *run)
{
    const struct run_totals totals = run_totals(run);
    json_t *groups = json_array();
    for (const struct group *group = run->groups; group < run->groups + run->group_count; group++) {
        const sieve_result *result = &group->result;
        json_t *counts = json_pack("{s:I, s:i}", "spikes", (json_int_t)result->features.rows,
                                   "units", result->model.unit_count);
        groups = json_appended(groups, json_merged(pack_place(run, group), counts));
    }
    return json_pack("{s:s, s:s, s:I, s:I, s:I, s:s, s:o, s:o, s:o}", "spikesieve", SIEVE_VERSION,
                     "version", SIEVE_VERSION, "spikes", totals.spikes, "units", totals.units,
                     "iterations", totals.iterations, "device", totals.device, "devices",
                     pack_devices(totals.stage_on_gpu), "seconds", pack_seconds(totals.seconds),
                     "groups", groups);
}

json_t *summary_pack_sort(const struct run *run, const struct group *group)
{
    return group ? pack_result(&group->result) : pack_index(run);
}

json_t *summary_pack(const struct run *run, const struct group *group)
{
    json_t *place = group ? pack_place(run, group) : json_object();
    if (group && group->result.model.mixture.epochs > 1)
        place =
            json_merged(place, json_pack("{s:i}", "drift_session", group->result.model.session));
    if (group && group->dataset.sessions.count > 0)
        place = json_merged(place,
                            json_pack("{s:o}", "sessions", sessions_pack(group->dataset.sessions)));
    if (group && group->result.misfit)
        place = json_merged(place, json_pack("{s:s}", "misfit", group->result.misfit));
    if (group && group->curation)
        place = json_merged(place, json_pack("{s:O}", "curation", group->curation));
    return json_merged(json_merged(summary_pack_sort(run, group), place), pack_recording(run));
}

void summary_unpack(const json_t *summary, sieve_result *result)
{
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        const char *device = json_member_text(json_object_get(summary, "devices"), STAGES[stage]);
        result->stage_on_gpu[stage] = strcmp(device, "gpu") == 0;
        result->seconds[stage] =
            json_member_number(json_object_get(summary, "seconds"), STAGES[stage]);
    }
    const char *misfit = json_member_text(summary, "misfit");
    result->misfit = *misfit ? pool_print(&result->pool, "%s", misfit) : NULL;
    const double iterations = json_member_number(summary, "iterations");
    result->clustering.outcome.iterations = (int)fmin(fabs(iterations), INT_MAX);
    result->on_gpu = strcmp(json_member_text(summary, "device"), "gpu") == 0;
}
