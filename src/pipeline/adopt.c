/* Taking a model that was fitted to other spikes. */
#include "pipeline/recording/recording.h"

enum { MOST_SAMPLED_SPIKES = 1 << 16 };

/* Every so many of the spikes, with their features. */
struct sample {
    struct rows rows;
    struct matrix features;
    double *times; /* in the unit of the model's clock, or NULL */
    struct pool pool;
};

static void sample_free(struct sample *sample)
{
    pool_free(&sample->pool);
}

static bool take_sample(const struct pipeline *pipeline, struct sample *sample, sieve_error *error)
{
    const struct model *model = &pipeline->result->model;
    const struct spikes *spikes = &pipeline->spikes;
    const int64_t step = spikes->rows.count / MOST_SAMPLED_SPIKES + 1;
    const int64_t count = (spikes->rows.count + step - 1) / step;
    const bool timed = spikes->times || model->clock == CLOCK_ROWS;
    sample->rows = spikes->rows;
    sample->rows.count = count;
    sample->rows.row_stride *= step;
    sample->features =
        matrix_take(&sample->pool, count, model->mixture.dimensions, model->precision);
    sample->times = timed ? TAKE(&sample->pool, double, count) : NULL;
    AUTO(open_device) cpu = {0}; /* which checks the settings that the kernels depend on */
    TRY(device_open_cpu(&pipeline->settings->compute, &cpu, error));
    struct projector *projector =
        model_projector(model, &pipeline->settings->compute, &sample->pool);
    TRY(pool_check(&sample->pool, error));

    for (int64_t i = 0; timed && i < count; i++)
        sample->times[i] =
            model->clock == CLOCK_ROWS ? (double)(i * step) : spikes->times[i * step];
    const struct source source = rows_source(&sample->rows);
    for (int64_t first = 0; first < count; first += BLOCK_ROWS) {
        const struct matrix block =
            matrix_slice(&sample->features, first, smaller(BLOCK_ROWS, count - first));
        projector_run(projector, &source, first, &block);
    }
    return true;
}

bool pipeline_adopt(struct pipeline *pipeline, sieve_error *error)
{
    if (pipeline->recording)
        return recording_adopt(pipeline, error);
    struct model *model = &pipeline->result->model;
    if (model->mixture.epochs == 1)
        return true;
    AUTO(sample) sample = {0};
    TRY(take_sample(pipeline, &sample, error));
    const struct rows rows = rows_of_matrix(&sample.features);
    const struct source features = rows_source(&rows);
    return session_choose(model, &features, sample.times, error);
}
