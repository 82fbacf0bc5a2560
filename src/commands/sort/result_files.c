/* The files of a result. */
#include "base/json_fields.h"
#include "base/plain_locale.h"
#include "base/print_number.h"
#include "commands/sort/result_report.h"
#include "commands/sort/resume.h"
#include "compute/device.h"
#include "formats/format.h"

#include <inttypes.h>

/* What one folder is about. */
struct subject {
    const struct run *run;
    const struct group *group; /* NULL for the index over them all */
};

static char *print_spike(char *to, const struct group *group, int64_t row)
{
    to = print_integer(to, row);
    *to++ = ',';
    if (group->dataset.timestamps)
        to = print_integer(to, group->dataset.timestamps[row]);
    else if (group->dataset.times)
        to = print_seconds(to, group->dataset.times[row]);
    *to++ = ',';
    to = print_integer(to, group->result.labels[row]);
    *to++ = ',';
    to = print_fixed(to, group->result.probabilities[row], 4);
    *to++ = '\n';
    return to;
}

enum { PIECE_LINES = 4096, PIECES = 32 };

struct piece {
    size_t size;
    char text[PIECE_LINES * 4 * (PRINT_MOST_BYTES + 1)];
};

static void print_piece(struct piece *piece, const struct group *group, int64_t first)
{
    USE_PLAIN_LOCALE; /* each thread has its own */
    char *end = piece->text;
    for (int64_t row = first; row < smaller(first + PIECE_LINES, group->result.features.rows);
         row++)
        end = print_spike(end, group, row);
    piece->size = (size_t)(end - piece->text);
}

static bool write_spikes(FILE *file, const void *content)
{
    const struct group *group = content;
    const int64_t rows = group->result.features.rows;
    const int count = rows > (int64_t)PIECES * PIECE_LINES ? PIECES : 1;
    AUTO(pool) pool = {0};
    struct piece *pieces = TAKE(&pool, struct piece, count);
    TRY(pieces);
    fputs("row,timestamp,unit,probability\n", file);
    for (int64_t first = 0; first < rows; first += (int64_t)count * PIECE_LINES) {
#pragma omp parallel for num_threads(smaller(compute_threads(&group->settings.compute), count))
        for (int64_t i = 0; i < count; i++)
            print_piece(&pieces[i], group, first + i * PIECE_LINES);
        for (int i = 0; i < count; i++)
            fwrite(pieces[i].text, 1, pieces[i].size, file);
    }
    return true;
}

static void print_unit(const sieve_unit *unit, FILE *file)
{
    fprintf(file, "%d,%" PRId64 ",%.6g,%.6g,%.6g,%s,%.6g,%.6g,%.6g,%.6g,%.6f,%.6f,%.6g,%.6g,%s\n",
            unit->number, unit->spikes, unit->rate, unit->amplitude, unit->snr, unit->noise_source,
            unit->isolation_distance, unit->l_ratio, unit->isi_violation_ratio,
            unit->presence_ratio, unit->false_positives, unit->misses, unit->nn_hit_rate,
            unit->nn_miss_rate, sieve_verdict_name(unit->verdict));
}

static bool write_units(FILE *file, const void *content)
{
    const struct subject *subject = content;
    const bool index = !subject->group;
    fputs(index ? "group," : "", file);
    fputs("unit,count,rate,amplitude,snr,noise_source,isolation_distance,l_ratio,"
          "isi_violation_ratio,presence_ratio,false_positives,misses,nn_hit_rate,nn_miss_rate,"
          "verdict\n",
          file);
    const struct group *group = index ? subject->run->groups : subject->group;
    for (int left = index ? subject->run->group_count : 1; left > 0; left--, group++)
        for (int i = 0; i < group->result.model.unit_count; i++) {
            if (index)
                fprintf(file, "%d,", group->number);
            print_unit(&group->result.units[i], file);
        }
    return true;
}

static bool write_settings(FILE *file, const void *content)
{
    settings_write(content, file);
    return true;
}

static json_t *pack_seconds(const double *seconds)
{
    return json_pack("{s:f, s:f, s:f, s:f, s:f, s:f}", "read", seconds[STAGE_READ], "detect",
                     seconds[STAGE_DETECT], "pca", seconds[STAGE_PCA], "init", seconds[STAGE_INIT],
                     "cluster", seconds[STAGE_CLUSTER], "apply", seconds[STAGE_APPLY]);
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
    return json_pack("{s:s, s:s, s:I, s:i, s:i, s:o, s:o, s:o, s:s?, s:s, s:s, s:o}",      //
                     "spikesieve", SIEVE_VERSION,                                          //
                     "version", SIEVE_VERSION,                                             //
                     "spikes", (json_int_t)result->features.rows,                          //
                     "units", result->model.unit_count,                                    //
                     "iterations", outcome->iterations,                                    //
                     "converged", fitted ? json_boolean(outcome->converged) : json_null(), //
                     "objective", fitted ? json_real(outcome->objective) : json_null(),    //
                     "explained_variance_ratio",
                     pack_explained_variance(&result->pca),    //
                     "qr", result->pca.components ? qr : NULL, //
                     "device", result->on_gpu ? "gpu" : "cpu", //
                     "processor", result->processor,           //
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
    const double clock = run->input.recording.leader->timestamp_rate;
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
    for (const struct recording_file *file = recording->files; file->dataset; file++)
        files = json_appended(files, json_pack("{s:o?, s:I, s:I}", "path",
                                               json_string(file->dataset->name), "first_sample",
                                               (json_int_t)file->first, "samples",
                                               (json_int_t)file->dataset->rows.count));
    return json_pack("{s:f, s:I, s:o}", "sample_rate", recording->sample_rate, "samples",
                     (json_int_t)recording->frames.rows, "files", files);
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
    return json_pack("{s:s, s:s, s:I, s:I, s:I, s:s, s:o, s:o}", "spikesieve", SIEVE_VERSION,
                     "version", SIEVE_VERSION, "spikes", totals.spikes, "units", totals.units,
                     "iterations", totals.iterations, "device", totals.device, "seconds",
                     pack_seconds(totals.seconds), "groups", groups);
}

static bool write_summary(FILE *file, const void *content)
{
    const struct subject *subject = content;
    const struct run *run = subject->run;
    const struct group *group = subject->group;
    json_t *summary =
        group ? json_merged(pack_result(&group->result), pack_place(run, group)) : pack_index(run);
    return json_write(json_merged(summary, pack_recording(run)), file);
}

static bool write_arrays(const sieve_result *result, const double *times, struct directory *folder,
                         sieve_error *error)
{
    const struct model *model = &result->model;
    const struct rows features = rows_of_matrix(&result->features);
    const int64_t spikes = features.count;
    AUTO(pool) pool = {0};
    const double *values = result_templates(result, &pool);
    TRY(pool_check(&pool, error));
    struct array templates = {
        values, DTYPE_FLOAT64, 3, {model->unit_count, model->channels, model->samples}};
    if (model->kind == KIND_FEATURES)
        templates =
            (struct array){values, DTYPE_FLOAT64, 2, {model->unit_count, model_columns(model)}};

    if (times)
        TRY(directory_write_array(folder, "times.npy",
                                  (struct array){times, DTYPE_FLOAT64, 1, {spikes}}, error));
    TRY(directory_write_array(folder, "labels.npy",
                              (struct array){result->labels, DTYPE_INT32, 1, {spikes}}, error));
    TRY(directory_write_array(
        folder, "features.npy",
        (struct array){features.data, features.dtype, 2, {spikes, features.samples}}, error));
    return directory_write_array(folder, "templates.npy", templates, error);
}

/* Several groups, or a recording's, resolve their settings each in its own way, so only the given
 * ones repeat the run. */
static const struct sieve_settings *settings_of(struct subject subject)
{
    const bool resolved = subject.run->group_count == 1 && !subject.run->input.continuous;
    return resolved ? &subject.group->settings : &subject.run->settings;
}

static bool write_report(FILE *file, const void *content)
{
    const struct subject *subject = content;
    const struct group *group = subject->group;
    return run_write_report(file, subject->run, group, settings_of(*subject),
                            group ? pack_result(&group->result) : pack_index(subject->run));
}

static bool write_overview(struct subject subject, struct directory *folder, sieve_error *error)
{
    return directory_write(folder, "units.csv", write_units, &subject, error) &&
           directory_write(folder, "run.prm", write_settings, settings_of(subject), error) &&
           directory_write(folder, "report.html", write_report, &subject, error) &&
           directory_write(folder, "summary.json", write_summary, &subject, error);
}

bool run_write_group(const struct run *run, const struct group *group, struct directory *folder,
                     sieve_error *error)
{
    return write_arrays(&group->result, group->dataset.times, folder, error) &&
           directory_write(folder, "spikes.csv", write_spikes, group, error) &&
           directory_write(folder, "model.json", model_write, &group->result.model, error) &&
           write_overview((struct subject){run, group}, folder, error);
}

bool run_write(const struct run *run, struct directory *folder, sieve_error *error)
{
    if (run->group_count == 1)
        return run_write_group(run, run->groups, folder, error);
    for (const struct group *group = run->groups; group < run->groups + run->group_count; group++)
        TRY(directory_enter_group(folder, group->number, error) &&
            (run->checkpoint ? run_copy_group : run_write_group)(run, group, folder, error) &&
            directory_leave_group(folder, error));
    return write_overview((struct subject){run, NULL}, folder, error);
}
