#include "commands/sweep/record.h"

#include "commands/sort/truth.h"
#include "output/report/page.h"

#include <string.h>

/* The scatter has an even sample of the first group's spikes, in its first features. */
enum { MOST_POINTS = 2000, MOST_FEATURES = 4, MOST_TRUE_UNITS = 100 };

static json_t *pack_scatter(const struct run *run)
{
    const sieve_result *result = &run->groups->result;
    const struct matrix *features = &result->features;
    const int64_t count = smaller(features->rows, MOST_POINTS);
    const int dimensions = (int)smaller(features->columns, MOST_FEATURES);
    AUTO(pool) pool = {0};
    double *row = TAKE(&pool, double, features->columns);
    double *truth = TAKE(&pool, double, MOST_TRUE_UNITS *MOST_FEATURES);
    float *values = TAKE(&pool, float, count *dimensions);
    int32_t *labels = TAKE(&pool, int32_t, count);
    const int true_count =
        truth ? true_centres(run, run->groups, dimensions, MOST_TRUE_UNITS, truth) : -1;
    if (!row || !values || !labels || true_count < 0)
        return NULL;
    for (int64_t point = 0; point < count; point++) {
        const int64_t spike = point * features->rows / count;
        labels[point] = result->labels[spike];
        matrix_get_row(features, spike, row);
        for (int j = 0; j < dimensions; j++)
            values[point * dimensions + j] = (float)row[j];
    }
    return json_pack(
        "{s:{s:o, s:i, s:b, s:o}, s:o}", "cloud", "values", page_floats(values, count * dimensions),
        "dimensions", dimensions, "reduced", result->model.basis != NULL, "truth",
        json_table(truth, true_count, dimensions), "labels", page_counts(labels, count));
}

static json_t *pack_details(const struct finished_run *finished)
{
    const struct history *history = &finished->run->groups->result.clustering.outcome.history;
    json_t *steps = json_array();
    for (int i = 0; i < history->count; i++)
        steps = json_appended(steps, json_pack("[i, o]", history->steps[i].iteration,
                                               page_number(history->steps[i].objective)));
    return json_merged(pack_scatter(finished->run), json_pack("{s:o, s:O?}", "history", steps,
                                                              "errors", finished->centre_errors));
}

static json_t *pack_totals(const struct run *run)
{
    const struct run_totals totals = run_totals(run);
    const double *seconds = totals.seconds;
    double total = 0;
    for (int stage = 0; stage <= STAGE_APPLY; stage++)
        total += seconds[stage];
    return json_pack(
        "{s:I, s:I, s:I, s:s, s:f, s:f, s:f, s:f, s:f, s:f, s:f}", "spikes", totals.spikes, "units",
        totals.units, "iterations", totals.iterations, "device", totals.device, "seconds", total,
        "read_seconds", seconds[STAGE_READ] + seconds[STAGE_UPLOAD], "detect_seconds",
        seconds[STAGE_DETECT], "pca_seconds", seconds[STAGE_PCA] + seconds[STAGE_ALIGN],
        "init_seconds", seconds[STAGE_INIT], "cluster_seconds", seconds[STAGE_CLUSTER],
        "apply_seconds", seconds[STAGE_APPLY]);
}

/* The objectives of several groups do not add up to anything. */
static json_t *pack_fit(const struct finished_run *finished)
{
    const struct group *group = finished->run->groups;
    const struct cluster_settings *cluster = &group->settings.cluster;
    const struct outcome *outcome = &group->result.clustering.outcome;
    if (finished->run->group_count > 1 || group->result.clustering.runs == 0)
        return json_object();
    const bool kmeans = cluster->method == CLUSTER_KMEANS && cluster->k != AUTOMATIC;
    return json_pack("{s:o, s:s, s:b, s:O?}", "objective", page_number(outcome->objective),
                     "objective_kind", kmeans ? "inertia" : "log-likelihood", "converged",
                     outcome->converged, "centre_error",
                     json_array_get(finished->centre_errors, outcome->iterations));
}

json_t *record_of_run(const struct finished_run *finished)
{
    const sieve_score *score = finished->score;
    json_t *record = json_pack("{s:s, s:I, s:s, s:o}", "status", STATUS_DONE, "input",
                               (json_int_t)finished->input, "reused", finished->reused, "details",
                               pack_details(finished));
    if (score)
        record =
            json_merged(record, json_pack("{s:f, s:f, s:f}", "accuracy", score->accuracy, "recall",
                                          score->recall, "precision", score->precision));
    return json_merged(json_merged(record, pack_totals(finished->run)), pack_fit(finished));
}

/* A message may name a file in any encoding, which JSON cannot hold. */
json_t *record_of_failure(const char *status, const char *message)
{
    char plain[sizeof((sieve_error *)0)->message];
    snprintf(plain, sizeof plain, "%s", message);
    for (char *letter = plain; *letter; letter++)
        *letter = (char)((unsigned char)*letter < 0x80 ? *letter : '?');
    json_t *text = json_string(message);
    return json_pack("{s:s, s:o}", "status", status, "message", text ? text : json_string(plain));
}

bool record_has_status(const json_t *record, const char *status)
{
    const char *own = json_string_value(json_object_get(record, "status"));
    return own && strcmp(own, status) == 0;
}

bool record_has_input(const json_t *record, uint64_t digest)
{
    return json_integer_value(json_object_get(record, "input")) == (json_int_t)digest;
}
