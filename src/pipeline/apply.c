#include "pipeline/apply.h"

#include "base/algebra.h"
#include "compute/block.h"
#include "compute/device.h"

#include <math.h>
#include <omp.h>
#include <string.h>

/* Waveforms are summed chunk by chunk, and the chunks in order, whichever thread takes them. */
enum { CHUNK_ROWS = 64 * BLOCK_ROWS };

/* One thread's tools. */
struct worker {
    struct projector *projector;
    struct scorer *scorer;
    struct matrix rows;
    float *unit_shares; /* (units + 1) x BLOCK_ROWS */
    double *row, *sums; /* sums: units x columns, of centred waveforms */
};

static struct worker take_worker(struct pool *pool, const struct model *model,
                                 const struct compute_settings *compute)
{
    const int columns = model_columns(model);
    const int64_t units = model->unit_count;
    const struct mixture_terms terms = mixture_terms(&model->mixture);
    return (struct worker){.projector = model->basis ? projector_create(pool, compute, model->basis,
                                                                        terms.dimensions, columns)
                                                     : NULL,
                           .scorer = scorer_create(pool, compute, &terms),
                           .rows = matrix_take(pool, BLOCK_ROWS, columns, model->precision),
                           .unit_shares = TAKE(pool, float, (units + 1) * BLOCK_ROWS),
                           .row = TAKE(pool, double, columns),
                           .sums = TAKE(pool, double, units *columns)};
}

/* A unit's probability is the sum of its components' responsibilities. */
static void choose_units(const struct model *model, const struct block_scores *scores, int count,
                         float *shares, int32_t *labels, float *probabilities)
{
    memset(shares, 0, sizeof *shares * BLOCK_ROWS * (model->unit_count + 1));
    for (int64_t component = 0; component < model->mixture.count; component++) {
        float *share = shares + (int64_t)model->units[component] * BLOCK_ROWS;
        for (int i = 0; i < count; i++)
            share[i] += scores->responsibilities[component * BLOCK_ROWS + i];
    }
    memset(labels, 0, sizeof *labels * count);
    memset(probabilities, 0, sizeof *probabilities * count);
    for (int32_t unit = 1; unit <= model->unit_count; unit++)
        for (int i = 0; i < count; i++) {
            const float share = shares[(int64_t)unit * BLOCK_ROWS + i];
            labels[i] = share > probabilities[i] ? unit : labels[i];
            probabilities[i] = share > probabilities[i] ? share : probabilities[i];
        }
}

static void sort_block(struct worker *worker, const struct source *source, int64_t first, int count,
                       sieve_result *result)
{
    const struct model *model = &result->model;
    const struct matrix rows = matrix_slice(&worker->rows, 0, count);
    const struct matrix features = matrix_slice(&result->features, first, count);
    source->read(source, first, model->centre, &rows);
    if (model->basis)
        projector_run(worker->projector, &rows, &features);
    else
        source->read(source, first, NULL, &features); /* reported in the input's coordinates */
    const struct block_scores scores = scorer_run(worker->scorer, model->basis ? &features : &rows);
    int32_t *labels = result->labels + first;
    choose_units(model, &scores, count, worker->unit_shares, labels, result->probabilities + first);

    for (int i = 0; model->kind == KIND_WAVEFORMS && i < count; i++) {
        if (labels[i] == 0)
            continue;
        matrix_get_row(&rows, i, worker->row);
        add_scaled(worker->sums + (int64_t)(labels[i] - 1) * rows.columns, 1, worker->row,
                   rows.columns);
    }
}

static void sort_all(struct worker *workers, int threads, const struct source *source,
                     const sieve_observer *observer, sieve_result *result)
{
    const int64_t size = (int64_t)result->model.unit_count * source->columns;
#pragma omp parallel for ordered schedule(dynamic) num_threads(threads)
    for (int64_t chunk = 0; chunk < source->rows; chunk += CHUNK_ROWS) {
        struct worker *worker = &workers[omp_get_thread_num()];
        const int64_t end = smaller(chunk + CHUNK_ROWS, source->rows);
        memset(worker->sums, 0, (size_t)size * sizeof *worker->sums);
        for (int64_t first = chunk; first < end; first += BLOCK_ROWS)
            sort_block(worker, source, first, (int)smaller(BLOCK_ROWS, end - first), result);
#pragma omp ordered
        add_scaled(result->templates, 1, worker->sums, size);
        if (omp_get_thread_num() == 0)
            observer_progress(observer, "sorting", (double)end / (double)source->rows);
    }
}

/* Turns each unit's sum of waveforms into its template. */
static void describe_units(sieve_result *result)
{
    const struct model *model = &result->model;
    const int columns = model_columns(model);
    for (int64_t spike = 0; spike < result->features.rows; spike++)
        if (result->labels[spike] > 0)
            result->units[result->labels[spike] - 1].spikes++;
    for (int index = 0; index < model->unit_count; index++) {
        sieve_unit *unit = &result->units[index];
        double *template = result->templates + (int64_t)index * columns;
        unit->number = index + 1;
        if (model->kind == KIND_FEATURES) {
            model_unit_centre(model, unit->number, template);
        } else if (unit->spikes > 0) {
            scale(template, 1 / (double)unit->spikes, columns);
            add_scaled(template, 1, model->centre, columns);
        }
        for (int j = 0; j < columns; j++)
            unit->amplitude = fmax(unit->amplitude, fabs(template[j]));
    }
}

bool apply_model(const struct source *source, const struct compute_settings *compute,
                 const sieve_observer *observer, sieve_result *result, sieve_error *error)
{
    const struct model *model = &result->model;
    result->labels = TAKE(&result->pool, int32_t, source->rows);
    result->probabilities = TAKE(&result->pool, float, source->rows);
    result->units = TAKE(&result->pool, sieve_unit, model->unit_count);
    result->templates = TAKE(&result->pool, double, (int64_t)model->unit_count * source->columns);
    TRY(pool_check(&result->pool, error));

    const int threads = (int)smaller(compute_threads(compute), source->rows / CHUNK_ROWS + 1);
    AUTO(pool) pool = {0};
    struct worker *workers = TAKE(&pool, struct worker, threads);
    for (int thread = 0; workers && thread < threads; thread++)
        workers[thread] = take_worker(&pool, model, compute);
    TRY(pool_check(&pool, error));

    sort_all(workers, threads, source, observer, result);
    describe_units(result);
    return true;
}
