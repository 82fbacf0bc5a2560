#include "pipeline/online/initial_fit.h"

#include "base/algebra.h"
#include "pipeline/pipeline.h"

static bool make_room(struct initial_fit *initial_fit, const struct rows *spikes, bool timed,
                      sieve_error *error)
{
    const int64_t room = initial_fit->settings.stream.learn_spikes;
    struct spikes *kept = &initial_fit->spikes;
    initial_fit->values =
        matrix_take(&initial_fit->pool, room, spikes->channels * spikes->samples, PRECISION_DOUBLE);
    kept->times = initial_fit->times = timed ? TAKE(&initial_fit->pool, double, room) : NULL;
    kept->rows = rows_packed(initial_fit->values.values, DTYPE_FLOAT64, 0, spikes->channels,
                             spikes->samples);
    kept->name = "stdin";
    kept->sample_rate = initial_fit->settings.input.sample_rate;

    return pool_check(&initial_fit->pool, error);
}

bool initial_fit_add(struct initial_fit *initial_fit, const struct rows *spikes,
                     const double *times, int64_t *added, sieve_error *error)
{
    struct spikes *kept = &initial_fit->spikes;
    if (!initial_fit->values.values)
        TRY(make_room(initial_fit, spikes, times, error));
    *added = smaller(spikes->count, initial_fit->values.rows - kept->rows.count);
    const struct source source = rows_source(spikes);
    const struct matrix room = matrix_slice(&initial_fit->values, kept->rows.count, *added);
    source.read(&source, 0, NULL, &room);
    if (times && kept->times)
        copy(initial_fit->times + kept->rows.count, times, *added);
    kept->rows.count += *added;
    return true;
}

bool initial_fit_run(void *context, sieve_error *error)
{
    struct initial_fit *initial_fit = context;
    struct sieve_settings settings = initial_fit->settings;
    if (initial_fit->spikes.rows.channels > 1)
        settings.input.layout = LAYOUT_SIDE_BY_SIDE; /* as they were kept */
    __attribute__((cleanup(result_clear))) sieve_result result = {0};
    AUTO(pipeline) pipeline = {initial_fit->spikes, &settings, .result = &result};
    TRY(initial_fit->arrange(&pipeline.spikes.rows, &settings.input, error) &&
        pipeline_fit(&pipeline, error) && pipeline_apply(&pipeline, error));
    initial_fit->interleaved = settings.input.layout == LAYOUT_INTERLEAVED;
    return model_copy(&result.model, &initial_fit->model, error) &&
           mixture_settle(&initial_fit->model.mixture, error);
}

void initial_fit_free(struct initial_fit *initial_fit)
{
    pool_free(&initial_fit->pool);
    model_free(&initial_fit->model);
    *initial_fit =
        (struct initial_fit){.settings = initial_fit->settings, .arrange = initial_fit->arrange};
}
