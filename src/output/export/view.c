/* Curation tools show features channel by channel, and ours mix the channels. So each channel gets
 * principal axes of its own. */
#include "output/export/view.h"

#include "base/algebra.h"
#include "compute/device.h"
#include "pipeline/extract.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

enum { SURVEYED_VALUES = 1 << 20, LONGEST_BASE = 200, LONGEST_EXTENSION = 16 };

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
    AUTO(subsample) survey = {0};
    AUTO(open_device) cpu = {0};
    TRY(subsample_take(&view->aligned, SURVEYED_VALUES / (int)larger(1, columns), &survey, error) &&
        device_open_cpu(compute, &cpu, error));
    copy(view->centre, survey.mean, columns);
    for (int64_t start = 0; start < columns; start += samples) {
        struct rows rows =
            rows_packed(survey.values + start, DTYPE_FLOAT64, survey.rows, 1, samples);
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
    group->features =
        (struct source){stored->count, model->channels * CHANNEL_AXES, read_scores, view, false};
    group->depth = CHANNEL_AXES;
    return stored->count == 0 || fit_axes(compute, view, error);
}

static int by_time(const void *left, const void *right, void *context)
{
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    const double *times = context;
    return times[a] != times[b] ? (times[a] > times[b]) - (times[a] < times[b]) : (a > b) - (a < b);
}

static void order_rows(double *times, int64_t count, int64_t *order)
{
    bool in_order = true;
    for (int64_t row = 0; row < count; row++) {
        order[row] = row;
        in_order &= !times || row == 0 || times[row - 1] <= times[row];
    }
    if (!in_order)
        qsort_r(order, (size_t)count, sizeof *order, by_time, times);
}

bool export_view(const struct stored_group *stored, const struct dataset *dataset,
                 const struct compute_settings *compute, struct pool *pool,
                 struct export_group *group, sieve_error *error)
{
    const struct model *model = &stored->model;
    int64_t *order = TAKE(pool, int64_t, stored->count);
    int64_t *frames =
        dataset && model->detection.columns ? TAKE(pool, int64_t, stored->count) : NULL;
    TRY(pool_check(pool, error));
    for (int64_t row = 0; frames && row < stored->count; row++)
        frames[row] = extract_frame(dataset, row);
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
                                   .frames = frames,
                                   .order = order,
                                   .dataset = dataset,
                                   .channels = clustered.columns,
                                   .features = clustered,
                                   .depth = 1};
    return model->kind != KIND_WAVEFORMS || model->samples < CHANNEL_AXES ||
           view_waveforms(stored, compute, pool, group, error);
}

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* TT1.ntt is named TT1. Axona's trial.4 and Klusters' trial.spk.4 are trial_4, with the base trial.
 */
static bool name_group(struct export_group *group, struct pool *pool, sieve_error *error)
{
    char *base = pool_print(pool, "%s", strcmp(group->path, "-") == 0 ? "" : basename(group->path));
    TRY(pool_check(pool, error));
    for (char *letter = base; *letter; letter++)
        *letter = isascii(*letter) && iscntrl(*letter) ? '_' : *letter;
    const bool numbered = matches("*.+([0-9])", base),
               twice = matches("*.@(spk|fet).+([0-9])", base);
    char *dot = strrchr(base, '.');
    group->extension = pool_print(pool, "%.*s", LONGEST_EXTENSION, dot ? dot : "");
    if (dot)
        dot[twice ? -(int)strlen(".spk") : 0] = '\0';
    group->base = pool_print(pool, "%.*s", LONGEST_BASE, *base ? base : "spikes");
    TRY(pool_check(pool, error));
    group->name =
        numbered ? pool_print(pool, "%s_%s", group->base, group->extension + 1) : group->base;
    return pool_check(pool, error);
}

bool export_name_groups(struct export_group *groups, int count, struct pool *pool,
                        sieve_error *error)
{
    bool shared = false;
    for (int i = 0; i < count; i++) {
        TRY(name_group(&groups[i], pool, error));
        for (int earlier = 0; !shared && earlier < i; earlier++)
            shared = strcmp(groups[earlier].name, groups[i].name) == 0;
    }
    for (int i = 0; shared && i < count; i++)
        groups[i].name = pool_print(pool, "%s_%d", groups[i].name, groups[i].number);
    return pool_check(pool, error);
}
