/* Curation tools show features channel by channel, and ours mix the channels. So each channel gets
 * principal axes of its own. */
#include "commands/export/view.h"

#include "base/algebra.h"
#include "base/select.h"
#include "commands/export/stored_arrays.h"
#include "compute/device.h"

enum { SUBSAMPLE_VALUES = 1 << 20 };

/* What the group's sources read from. */
struct view {
    const struct model *model;
    struct source clustered, raw, aligned;
    struct aligned_rows aligning;
    double *centre; /* channels x samples */
    double *axes;   /* channels x CHANNEL_AXES x samples */
};

static void store_row(double *values, const double *centre, const struct matrix *block, int64_t row)
{
    if (centre)
        add_scaled(values, -1, centre, block->columns);
    matrix_set_row(block, row, values);
}

/* row = centre + shapes' features */
static void read_rebuilt(const struct source *source, int64_t first, const double *centre,
                         const struct matrix *block)
{
    const struct view *view = source->context;
    const struct model *model = view->model;
    double features[ALIGN_MOST_VALUES], waveform[ALIGN_MOST_VALUES];
    for (int64_t row = 0; row < block->rows; row++) {
        export_read(&view->clustered, first + row, features);
        copy(waveform, model->centre, source->columns);
        for (int64_t i = 0; model->basis && i < view->clustered.columns; i++)
            add_scaled(waveform, features[i], model->shapes + i * source->columns, source->columns);
        if (!model->basis)
            add_scaled(waveform, 1, features, source->columns);
        store_row(waveform, centre, block, row);
    }
}

static void read_scores(const struct source *source, int64_t first, const double *centre,
                        const struct matrix *block)
{
    const struct view *view = source->context;
    const int samples = view->model->samples;
    double waveform[ALIGN_MOST_VALUES], scores[ALIGN_MOST_VALUES];
    const struct matrix one = {waveform, 1, view->aligned.columns, PRECISION_DOUBLE};
    for (int64_t row = 0; row < block->rows; row++) {
        view->aligned.read(&view->aligned, first + row, view->centre, &one);
        for (int64_t i = 0; i < block->columns; i++)
            scores[i] =
                dot(view->axes + i * samples, waveform + i / CHANNEL_AXES * samples, samples);
        store_row(scores, centre, block, row);
    }
}

static bool fit_axes(const struct compute_settings *compute, struct view *view, sieve_error *error)
{
    const int samples = view->model->samples, columns = view->aligned.columns;
    const struct pca_settings settings = {.method = PCA_SVD, .components = CHANNEL_AXES};
    AUTO(subsample) subsample = {0};
    AUTO(open_device) cpu = {0};
    TRY(subsample_take(&view->aligned, SUBSAMPLE_VALUES / (int)larger(1, columns), &subsample,
                       error) &&
        device_open_cpu(compute, &cpu, error));
    copy(view->centre, subsample.mean, columns);
    for (int64_t start = 0; start < columns; start += samples) {
        struct rows rows =
            rows_packed(subsample.values + start, DTYPE_FLOAT64, subsample.rows, 1, samples);
        rows.row_stride = (int64_t)sizeof(double) * columns;

        AUTO(pca) pca = {0};
        TRY(pca_fit_rows(cpu.device, &rows, &settings, &pca, error));
        copy(view->axes + start * CHANNEL_AXES, pca.basis, (int64_t)CHANNEL_AXES * samples);
    }
    return true;
}

static bool view_waveforms(const struct stored_group *stored,
                           const struct compute_settings *compute, struct pool *pool,
                           struct export_group *group, sieve_error *error)
{
    const struct model *model = &stored->model;
    const int64_t columns = model_columns(model);
    struct view *view = TAKE(pool, struct view, 1);
    TRY(pool_check(pool, error));
    *view = (struct view){.model = model,
                          .clustered = group->features,
                          .aligning = {&model->alignment, &view->raw},
                          .centre = TAKE(pool, double, columns),
                          .axes = TAKE(pool, double, (CHANNEL_AXES * columns))};
    TRY(pool_check(pool, error));
    view->raw = group->dataset
                    ? rows_source(&group->dataset->rows)
                    : (struct source){stored->count, (int)columns, read_rebuilt, view, false};
    view->aligned = group->dataset ? aligned_source(&view->aligning) : view->raw;

    group->waveforms = view->raw;
    group->channels = model->channels;
    group->samples = model->samples;
    group->peak = model->alignment.peak;
    group->baselines = model->alignment.baselines;
    group->microvolts = model->microvolts;
    group->columns = model->detection.columns ? model->detection.group.channels : NULL;
    group->positions = model->detection.group.probe.positions;
    group->features =
        (struct source){stored->count, model->channels * CHANNEL_AXES, read_scores, view, false};
    group->depth = CHANNEL_AXES;
    return stored->count == 0 || fit_axes(compute, view, error);
}

static void order_rows(const double *times, int64_t count, int64_t *order)
{
    bool in_order = true;
    for (int64_t row = 0; row < count; row++) {
        order[row] = row;
        in_order &= !times || row == 0 || times[row - 1] <= times[row];
    }
    if (!in_order)
        sort_rows_by(order, count, times);
}

bool view_group(const struct stored_group *stored, const struct dataset *dataset,
                const struct compute_settings *compute, struct pool *pool,
                struct export_group *group, sieve_error *error)
{
    const struct model *model = &stored->model;
    int64_t *order = TAKE(pool, int64_t, stored->count);
    TRY(pool_check(pool, error));
    order_rows(stored->labels.dataset.times, stored->count, order);
    const struct source clustered = rows_source(&stored->features.rows);
    *group = (struct export_group){.count = stored->count,
                                   .labels = stored->labels.values,
                                   .highest = stored->highest,
                                   .unit_count = model->unit_count,
                                   .units = stored->units,
                                   .times = stored->labels.dataset.times,
                                   .sample_rate = dataset && dataset->sample_rate > 0
                                                      ? dataset->sample_rate
                                                      : model->sample_rate,
                                   .frames = dataset ? dataset->frames : NULL,
                                   .order = order,
                                   .dataset = dataset,
                                   .channels = clustered.columns,
                                   .features = clustered,
                                   .depth = 1};
    if (!group->frames && model->detection.columns && stored->count > 0)
        TRY(stored_arrays_frames(stored->folder, stored->count, pool, &group->frames, error));
    if (model->probe)
        return view_probe(stored, pool, group, error);
    return model->kind != KIND_WAVEFORMS || model->samples < CHANNEL_AXES ||
           view_waveforms(stored, compute, pool, group, error);
}
