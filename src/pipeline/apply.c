/* Applying a model: features, labels, templates, and the units' quality. */
#include "base/algebra.h"
#include "pipeline/probe/groups.h"
#include "pipeline/recording/recording.h"
#include "pipeline/steps.h"
#include "stages/quality/quality.h"

#include <math.h>
#include <stdlib.h>

/* Fewer spikes than this are not worth another thread. */
enum { SPIKES_A_THREAD = 1 << 16 };

static int threads_for(const struct pipeline *pipeline)
{
    return (int)smaller(pipeline->opened.device->threads,
                        pipeline->rows.rows / SPIKES_A_THREAD + 1);
}

static bool take_arrays(const struct pipeline *pipeline, sieve_error *error)
{
    sieve_result *result = pipeline->result;
    const int64_t units = result->model.unit_count;
    struct pool *pool = &result->pool;
    if (!result->labels) {
        result->labels = TAKE(pool, int32_t, pipeline->rows.rows);
        result->probabilities = TAKE(pool, float, pipeline->rows.rows);
    }
    result->units = TAKE(pool, sieve_unit, units);
    result->templates = TAKE(pool, double, (units * pipeline->rows.columns));
    result->expected = TAKE(pool, double, units);
    return pool_check(pool, error);
}

static void take_matches(const struct spikes *spikes, sieve_result *result)
{
    memcpy(result->labels, spikes->labels, sizeof *result->labels * spikes->rows.count);
    memcpy(result->probabilities, spikes->probabilities,
           sizeof *result->probabilities * spikes->rows.count);
    copy(result->expected, spikes->expected, result->model.unit_count);
}

static bool classify(const struct pipeline *pipeline, sieve_error *error)
{
    if (pipeline->spikes.labels) {
        take_matches(&pipeline->spikes, pipeline->result);
        return true;
    }
    sieve_result *result = pipeline->result;
    const struct model *model = &result->model;
    AUTO(pool) pool = {0};
    const double *times = model_epoch_times(model, &pipeline->spikes, &pool);
    const struct classifier_terms terms = model_classifier_terms(model);
    const struct classification wanted = {result->labels, result->probabilities,
                                          .expected = result->expected};
    return pool_check(&pool, error) && pipeline->opened.device->cluster->classify(
                                           &pipeline->features, times, &terms, &wanted, error);
}

/* Where the model prefers another unit, the given one has at most the rest of the probability. */
static void take_given_labels(const struct pipeline *pipeline)
{
    const sieve_result *result = pipeline->result;
    for (int64_t row = 0; pipeline->given_labels && row < pipeline->rows.rows; row++) {
        const int32_t label = pipeline->given_labels[row];
        if (label != result->labels[row])
            result->probabilities[row] =
                label && result->labels[row] ? 1 - result->probabilities[row] : 0;
        result->labels[row] = label;
    }
}

static bool count_spikes(const struct pipeline *pipeline, sieve_error *error)
{
    sieve_result *result = pipeline->result;
    const int threads = threads_for(pipeline);
    const int64_t rows = pipeline->rows.rows, stride = result->model.unit_count + 32L;
    AUTO(pool) pool = {0};
    int64_t *counts = TAKE(&pool, int64_t, (threads * stride));
    TRY(pool_check(&pool, error));
#pragma omp parallel for num_threads(threads)
    for (int64_t part = 0; part < threads; part++)
        for (int64_t row = rows * part / threads, end = rows * (part + 1) / threads; row < end;
             row++)
            counts[part * stride + result->labels[row]]++;
    for (int64_t part = 0; part < threads; part++)
        for (int index = 0; index < result->model.unit_count; index++)
            result->units[index].spikes += counts[part * stride + index + 1];
    return true;
}

/* A unit's template is the mean of its waveforms, or else its place in the model. */
static bool describe_units(const struct pipeline *pipeline, sieve_error *error)
{
    sieve_result *result = pipeline->result;
    const struct model *model = &result->model;
    const int columns = model_columns(model);
    const bool waveforms = model->kind == KIND_WAVEFORMS;
    const struct label_sums sums = {model->unit_count, .sums = result->templates};
    TRY(!waveforms || pipeline->opened.device->features->sum_by_label(
                          &pipeline->rows, result->labels, &sums, error));

    for (int index = 0; index < model->unit_count; index++) {
        sieve_unit *unit = &result->units[index];
        double *template = result->templates + (int64_t)index * columns;
        unit->number = index + 1;
        if (waveforms && unit->spikes > 0)
            scale(template, 1 / (double)unit->spikes, columns);
        else
            model_unit_centre(model, unit->number, template);
        for (int j = 0; j < columns; j++) {
            const double baseline = waveforms ? model->alignment.baselines[j / model->samples] : 0;
            const double gain = model->microvolts ? model->microvolts[j / model->samples] : 1;
            unit->amplitude = fmax(unit->amplitude, fabs(gain * (template[j] - baseline)));
        }
    }
    return true;
}

/* The context is a number of spikes, and units with fewer come last. */
static int by_falling_amplitude(const void *left, const void *right, void *context)
{
    const sieve_unit *a = left, *b = right;
    const int64_t fewest = *(const int64_t *)context;
    if ((a->spikes < fewest) != (b->spikes < fewest))
        return a->spikes < fewest ? 1 : -1;
    if (a->amplitude != b->amplitude)
        return a->amplitude > b->amplitude ? -1 : 1;
    return a->number - b->number;
}

/* Numbers the units by falling amplitude, in the result and in its model. Empty ones come last, as
 * do those of a search that have too few spikes to be a neuron. */
static bool rank_units(const struct pipeline *pipeline, sieve_error *error)
{
    sieve_result *result = pipeline->result;
    struct model *model = &result->model;
    const int64_t columns = model_columns(model);
    int32_t *new_numbers = TAKE(&result->pool, int32_t, model->unit_count + 1);
    double *templates = TAKE(&result->pool, double, model->unit_count *columns);
    double *expected = TAKE(&result->pool, double, model->unit_count);
    TRY(pool_check(&result->pool, error));

    int64_t fewest = model->outlier_distance > 0 ? FEWEST_OF_A_NEURON : 1;
    qsort_r(result->units, model->unit_count, sizeof *result->units, by_falling_amplitude, &fewest);
    for (int rank = 0; rank < model->unit_count; rank++) {
        sieve_unit *unit = &result->units[rank];
        memcpy(templates + rank * columns, result->templates + (unit->number - 1) * columns,
               (size_t)columns * sizeof *templates);
        expected[rank] = result->expected[unit->number - 1];
        new_numbers[unit->number] = rank + 1;
        unit->number = rank + 1;
    }
    result->templates = templates;
    result->expected = expected;
    for (int component = 0; component < model->mixture.count; component++)
        model->component_units[component] = new_numbers[model->component_units[component]];
#pragma omp parallel for num_threads(threads_for(pipeline))
    for (int64_t spike = 0; spike < result->features.rows; spike++)
        result->labels[spike] = new_numbers[result->labels[spike]];
    return true;
}

bool pipeline_label(struct pipeline *pipeline, sieve_error *error)
{
    const struct model *model = &pipeline->result->model;
    observer_progress(pipeline->observer, "sorting", 0);
    TRY(pipeline->features.device || pipeline_project(pipeline, model->mixture.dimensions, error));
    const double began = clock_seconds();
    TRY(take_arrays(pipeline, error));
    if (model->unit_count > 0) {
        TRY(classify(pipeline, error));
        take_given_labels(pipeline);
        TRY(count_spikes(pipeline, error) && describe_units(pipeline, error));
    }
    if (pipeline->fitted && pipeline->settings->cluster.init != INIT_GIVEN)
        TRY(rank_units(pipeline, error));
    pipeline_end_stage(pipeline, STAGE_APPLY, began);
    return true;
}

static bool assess_units(const struct pipeline *pipeline, sieve_error *error)
{
    const struct spikes *spikes = &pipeline->spikes;
    sieve_result *result = pipeline->result;
    const struct model *model = &result->model;
    const struct waveforms waveforms = {.rows = rows_source(&spikes->rows),
                                        .channels = model->channels,
                                        .samples = model->samples,
                                        .sample_rate = spikes->sample_rate,
                                        .threshold = model->detection.threshold,
                                        .baselines = model->alignment.baselines,
                                        .templates = result->templates,
                                        .noise =
                                            spikes->duration > 0 ? model->detection.noise : NULL,
                                        .polarity = model->alignment.polarity,
                                        .peak = model->alignment.peak,
                                        .reach = (int)ceil(model->alignment.width / 2)};
    const struct sorting sorting = {.unit_count = model->unit_count,
                                    .features = result->features,
                                    .points = &pipeline->features,
                                    .labels = result->labels,
                                    .probabilities = result->probabilities,
                                    .expected = result->expected,
                                    .times = spikes->times,
                                    .duration = spikes->duration,
                                    .excluded = spikes->excluded,
                                    .waveforms = model->kind == KIND_WAVEFORMS ? &waveforms : NULL};
    return quality_assess(&sorting, &pipeline->settings->compute, &result->pool, result->units,
                          error);
}

/* Rows that are their own features were centred for the sort, but are reported as they came. */
static void restore_rows(struct pipeline *pipeline)
{
    const struct source stored = rows_source(&pipeline->spikes.rows);
    device_array_free(&pipeline->features);
#pragma omp parallel for num_threads(threads_for(pipeline))
    for (int64_t first = 0; first < stored.rows; first += SPIKES_A_THREAD) {
        const struct matrix block = matrix_slice(&pipeline->result->features, first,
                                                 smaller(SPIKES_A_THREAD, stored.rows - first));
        stored.read(&stored, first, NULL, &block);
    }
    pipeline_announce(pipeline, PIPELINE_FEATURES);
}

static bool apply(struct pipeline *pipeline, sieve_error *error)
{
    TRY(pipeline_label(pipeline, error));
    if (!pipeline->opened.device->is_gpu && !model_keeps_rows(&pipeline->result->model))
        pipeline_announce(pipeline, PIPELINE_FEATURES);
    pipeline_announce(pipeline, PIPELINE_LABELS);
    const double began = clock_seconds();
    TRY(assess_units(pipeline, error));
    model_apply_verdicts(&pipeline->result->model, pipeline->result->units);
    pipeline_end_stage(pipeline, STAGE_QUALITY, began);
    if (model_keeps_rows(&pipeline->result->model))
        restore_rows(pipeline);
    return true;
}

bool pipeline_apply(struct pipeline *pipeline, sieve_error *error)
{
    if (pipeline->many_sites)
        return probe_groups_apply(pipeline, error);
    return pipeline->recording ? recording_apply(pipeline, error)
                               : pipeline_run(pipeline, NULL, apply, error);
}
