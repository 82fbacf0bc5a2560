#include "pipeline/apply.h"

#include "base/algebra.h"
#include "compute/device.h"
#include "model/classify.h"

#include <math.h>
#include <omp.h>

/* Sums are taken chunk by chunk, and the chunks in order, whichever thread takes them. */
enum { CHUNK_ROWS = 64 * BLOCK_ROWS };

struct job {
    struct source raw;
    const double *times;
    bool has_features;
    sieve_result *result;
};

/* One thread's tools, and its sums over a chunk. */
struct worker {
    struct labeller labeller;
    double *row;
    double *waveforms; /* units x columns */
    double *expected;  /* units */
};

static void sum_block(struct worker *worker, const struct job *job, int64_t first, int count)
{
    const struct model *model = &job->result->model;
    const int32_t *labels = job->result->labels + first;
    for (int64_t unit = 1; unit <= model->unit_count; unit++) {
        const float *shares = worker->labeller.shares + unit * BLOCK_ROWS;
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int i = 0; i < count; i++)
            sum += shares[i];
        worker->expected[unit - 1] += sum;
    }
    const struct matrix one = {worker->row, 1, job->raw.columns, PRECISION_DOUBLE};
    for (int i = 0; model->kind == KIND_WAVEFORMS && i < count; i++) {
        if (labels[i] == 0)
            continue;
        job->raw.read(&job->raw, first + i, NULL, &one);
        add_scaled(worker->waveforms + (int64_t)(labels[i] - 1) * one.columns, 1, worker->row,
                   one.columns);
    }
}

static void sort_block(struct worker *worker, const struct job *job, int64_t first, int count)
{
    sieve_result *result = job->result;
    const struct matrix features = matrix_slice(&result->features, first, count);
    if (!job->has_features)
        labeller_extract(&worker->labeller, &job->raw, first, &features);
    labeller_label(&worker->labeller, &features, job->times ? job->times + first : NULL,
                   result->labels + first, result->probabilities + first);
    sum_block(worker, job, first, count);
    /* Rows that are their own features are reported as they came, not centred. */
    if (!result->model.basis && result->model.kind == KIND_FEATURES)
        job->raw.read(&job->raw, first, NULL, &features);
}

static void sort_all(struct worker *workers, int threads, const struct job *job,
                     const sieve_observer *observer)
{
    sieve_result *result = job->result;
    const int64_t units = result->model.unit_count, rows = job->raw.rows;
    const int64_t summed = result->model.kind == KIND_WAVEFORMS ? units * job->raw.columns : 0;
#pragma omp parallel for ordered schedule(dynamic) num_threads(threads)
    for (int64_t chunk = 0; chunk < rows; chunk += CHUNK_ROWS) {
        struct worker *worker = &workers[omp_get_thread_num()];
        const int64_t end = smaller(chunk + CHUNK_ROWS, rows);
        clear(worker->waveforms, summed);
        clear(worker->expected, units);
        for (int64_t first = chunk; first < end; first += BLOCK_ROWS)
            sort_block(worker, job, first, (int)smaller(BLOCK_ROWS, end - first));
#pragma omp ordered
        {
            add_scaled(result->templates, 1, worker->waveforms, summed);
            add_scaled(result->expected, 1, worker->expected, units);
        }
        if (omp_get_thread_num() == 0)
            observer_progress(observer, "sorting", (double)end / (double)rows);
    }
}

/* Turns each unit's sum of waveforms into its template. */
static void describe_units(sieve_result *result)
{
    const struct model *model = &result->model;
    const int columns = model_columns(model);
    const bool waveforms = model->kind == KIND_WAVEFORMS;
    for (int64_t spike = 0; spike < result->features.rows; spike++)
        if (result->labels[spike] > 0)
            result->units[result->labels[spike] - 1].spikes++;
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
}

static bool take_arrays(const struct source *raw, sieve_result *result, sieve_error *error)
{
    const struct model *model = &result->model;
    const int64_t units = model->unit_count;
    struct pool *pool = &result->pool;
    if (!result->features.values)
        result->features =
            matrix_take(pool, raw->rows, model->mixture.dimensions, model->precision);
    result->labels = TAKE(pool, int32_t, raw->rows);
    result->probabilities = TAKE(pool, float, raw->rows);
    result->units = TAKE(pool, sieve_unit, units);
    result->templates = TAKE(pool, double, units * raw->columns);
    result->expected = TAKE(pool, double, units);
    return pool_check(pool, error);
}

bool apply_model(const struct dataset *dataset, const struct compute_settings *compute,
                 const sieve_observer *observer, sieve_result *result, sieve_error *error)
{
    const struct model *model = &result->model;
    const bool own_history = model->mixture.epochs > 1 &&
                             model->fingerprint == model_dataset_fingerprint(model, dataset);
    AUTO(pool) pool = {0};
    const struct job job = {.raw = rows_source(&dataset->rows),
                            .times = own_history ? model_times(model, dataset, &pool) : NULL,
                            .has_features = result->features.values && !result->features_on_gpu,
                            .result = result};
    TRY(take_arrays(&job.raw, result, error));

    const int threads = (int)smaller(compute_threads(compute), job.raw.rows / CHUNK_ROWS + 1);
    const int64_t units = model->unit_count;
    struct worker *workers = TAKE(&pool, struct worker, threads);
    for (int thread = 0; workers && thread < threads; thread++)
        workers[thread] = (struct worker){
            labeller_take(&pool, compute, model), TAKE(&pool, double, job.raw.columns),
            TAKE(&pool, double, units *job.raw.columns), TAKE(&pool, double, units)};
    TRY(pool_check(&pool, error));

    sort_all(workers, threads, &job, observer);
    describe_units(result);
    return true;
}
