#include "pipeline/result_files.h"

#include "io/text_print.h"
#include "pipeline/json.h"

#include <inttypes.h>

struct spike_table {
    const sieve_result *result;
    const struct dataset *dataset;
};

static char *print_spike(char *to, const struct spike_table *table, int64_t row)
{
    to = print_integer(to, row);
    *to++ = ',';
    if (table->dataset->times)
        to = print_seconds(to, table->dataset->times[row]);
    *to++ = ',';
    to = print_integer(to, table->result->labels[row]);
    *to++ = ',';
    to = print_fixed(to, table->result->probabilities[row], 4);
    *to++ = '\n';
    return to;
}

static bool write_spikes(FILE *file, const void *content)
{
    enum { LINES = 512, LONGEST_LINE = 4 * (PRINT_MOST_BYTES + 1) };
    const struct spike_table *table = content;
    const int64_t rows = table->result->features.rows;
    char text[LINES * LONGEST_LINE];
    fputs("row,timestamp,unit,probability\n", file);
    for (int64_t first = 0; first < rows; first += LINES) {
        char *end = text;
        for (int64_t row = first; row < smaller(first + LINES, rows); row++)
            end = print_spike(end, table, row);
        fwrite(text, 1, (size_t)(end - text), file);
    }
    return true;
}

static bool write_units(FILE *file, const void *content)
{
    const sieve_result *result = content;
    fputs("unit,count,rate,amplitude,snr,noise_source,isolation_distance,l_ratio,"
          "isi_violation_ratio,presence_ratio,false_positives,misses,verdict\n",
          file);
    for (int index = 0; index < result->model.unit_count; index++) {
        const sieve_unit *unit = &result->units[index];
        fprintf(file, "%d,%" PRId64 ",%.6g,%.6g,%.6g,%s,%.6g,%.6g,%.6g,%.6g,%.6f,%.6f,%s\n",
                unit->number, unit->spikes, unit->rate, unit->amplitude, unit->snr,
                unit->noise_source, unit->isolation_distance, unit->l_ratio,
                unit->isi_violation_ratio, unit->presence_ratio, unit->false_positives,
                unit->misses, sieve_verdict_name(unit->verdict));
    }
    return true;
}

static bool write_settings(FILE *file, const void *content)
{
    settings_write(content, file);
    return true;
}

static json_t *pack_seconds(const sieve_result *result)
{
    const double *seconds = result->seconds;
    return json_pack("{s:f, s:f, s:f, s:f, s:f}", "read", seconds[STAGE_READ], "pca",
                     seconds[STAGE_PCA], "init", seconds[STAGE_INIT], "cluster",
                     seconds[STAGE_CLUSTER], "apply", seconds[STAGE_APPLY]);
}

static json_t *pack_explained_variance(const struct pca *pca)
{
    json_t *ratios = json_numbers(pca->variances, pca->components);
    for (int i = 0; pca->total_variance > 0 && i < pca->components; i++)
        json_real_set(json_array_get(ratios, i), pca->variances[i] / pca->total_variance);
    return ratios;
}

static bool write_summary(FILE *file, const void *content)
{
    const sieve_result *result = content;
    const struct outcome *outcome = &result->clustering.outcome;
    const bool fitted = result->clustering.runs > 0;
    const char *qr = result->pca.qr == QR_CHOLESKY ? "cholesky" : "householder";
    return json_write(
        json_pack("{s:s, s:s, s:I, s:i, s:i, s:o, s:o, s:o, s:s?, s:s, s:s, s:o}",      //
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
                  "seconds", pack_seconds(result)),
        file);
}

static bool write_arrays(const sieve_result *result, const double *times, struct folder *folder,
                         sieve_error *error)
{
    const struct model *model = &result->model;
    const struct rows features = rows_of_matrix(&result->features);
    const int64_t spikes = features.count;
    struct array templates = {
        result->templates, DTYPE_FLOAT64, 3, {model->unit_count, model->channels, model->samples}};
    if (model->kind == KIND_FEATURES)
        templates = (struct array){
            result->templates, DTYPE_FLOAT64, 2, {model->unit_count, model_columns(model)}};

    if (times)
        TRY(folder_write_array(folder, "times.npy",
                               (struct array){times, DTYPE_FLOAT64, 1, {spikes}}, error));
    TRY(folder_write_array(folder, "labels.npy",
                           (struct array){result->labels, DTYPE_INT32, 1, {spikes}}, error));
    TRY(folder_write_array(
        folder, "features.npy",
        (struct array){features.data, features.dtype, 2, {spikes, features.samples}}, error));
    return folder_write_array(folder, "templates.npy", templates, error);
}

bool result_write(const sieve_result *result, const struct dataset *dataset,
                  const struct sieve_settings *settings, struct folder *folder, sieve_error *error)
{
    const struct spike_table spikes = {result, dataset};
    return write_arrays(result, dataset->times, folder, error) &&
           folder_write(folder, "spikes.csv", write_spikes, &spikes, error) &&
           folder_write(folder, "units.csv", write_units, result, error) &&
           folder_write(folder, "model.json", model_write, &result->model, error) &&
           folder_write(folder, "run.prm", write_settings, settings, error) &&
           folder_write(folder, "summary.json", write_summary, result, error);
}
