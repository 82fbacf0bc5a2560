#include "pipeline/online/initial_fit.h"

#include "base/algebra.h"
#include "pipeline/apply.h"
#include "pipeline/fit.h"
#include "pipeline/resolve.h"

static bool make_room(struct initial_fit *initial_fit, const struct rows *spikes, bool timed,
                      sieve_error *error)
{
    const int64_t room = initial_fit->settings.stream.learn_spikes;
    struct dataset *kept = &initial_fit->spikes;
    initial_fit->values =
        matrix_take(&kept->pool, room, spikes->channels * spikes->samples, PRECISION_DOUBLE);
    kept->times = timed ? TAKE(&kept->pool, double, room) : NULL;
    kept->rows = rows_packed(initial_fit->values.values, DTYPE_FLOAT64, 0, spikes->channels,
                             spikes->samples);
    kept->name = "stdin";
    kept->sample_rate = initial_fit->settings.input.sample_rate;
    kept->layout_known = spikes->channels > 1;
    return pool_check(&kept->pool, error);
}

bool initial_fit_add(struct initial_fit *initial_fit, const struct rows *spikes,
                     const double *times, int64_t *added, sieve_error *error)
{
    struct dataset *kept = &initial_fit->spikes;
    if (!initial_fit->values.values)
        TRY(make_room(initial_fit, spikes, times, error));
    *added = smaller(spikes->count, initial_fit->values.rows - kept->rows.count);
    const struct source source = rows_source(spikes);
    const struct matrix room = matrix_slice(&initial_fit->values, kept->rows.count, *added);
    source.read(&source, 0, NULL, &room);
    if (times && kept->times)
        copy(kept->times + kept->rows.count, times, *added);
    kept->rows.count += *added;
    return true;
}

bool initial_fit_run(void *context, sieve_error *error)
{
    struct initial_fit *initial_fit = context;
    struct sieve_settings settings = initial_fit->settings;
    if (initial_fit->spikes.layout_known)
        settings.input.layout = LAYOUT_SIDE_BY_SIDE; /* as they were kept */
    __attribute__((cleanup(result_clear))) sieve_result result = {0};
    TRY(table_read(&settings.cluster.centers, &result.pool, error));
    TRY(resolve_settings(&initial_fit->spikes, &settings, NULL, error));
    TRY(fit_model(&initial_fit->spikes, &settings, NULL, &result, error));
    TRY(apply_model(&initial_fit->spikes, &settings.compute, NULL, &result, error));
    if (settings.cluster.init != INIT_GIVEN)
        TRY(result_rank_units(&result, error));
    initial_fit->interleaved = settings.input.layout == LAYOUT_INTERLEAVED;
    return model_copy(&result.model, &initial_fit->model, error) &&
           mixture_settle(&initial_fit->model.mixture, error);
}

void initial_fit_free(struct initial_fit *initial_fit)
{
    dataset_free(&initial_fit->spikes);
    model_free(&initial_fit->model);
    *initial_fit = (struct initial_fit){.settings = initial_fit->settings};
}
