#include "pipeline/online/initial_fit.h"

#include "base/algebra.h"
#include "pipeline/apply.h"
#include "pipeline/fit.h"
#include "pipeline/resolve.h"

static bool make_room(struct lesson *lesson, const struct rows *spikes, bool timed,
                      sieve_error *error)
{
    const int64_t room = lesson->settings.stream.learn_spikes;
    struct dataset *kept = &lesson->spikes;
    lesson->values =
        matrix_take(&kept->pool, room, spikes->channels * spikes->samples, PRECISION_DOUBLE);
    kept->times = timed ? TAKE(&kept->pool, double, room) : NULL;
    kept->rows =
        rows_packed(lesson->values.values, DTYPE_FLOAT64, 0, spikes->channels, spikes->samples);
    kept->name = "stdin";
    kept->sample_rate = lesson->settings.input.sample_rate;
    kept->layout_known = spikes->channels > 1;
    return pool_check(&kept->pool, error);
}

bool lesson_add(struct lesson *lesson, const struct rows *spikes, const double *times,
                int64_t *added, sieve_error *error)
{
    struct dataset *kept = &lesson->spikes;
    if (!lesson->values.values)
        TRY(make_room(lesson, spikes, times, error));
    *added = smaller(spikes->count, lesson->values.rows - kept->rows.count);
    const struct source source = rows_source(spikes);
    const struct matrix room = matrix_slice(&lesson->values, kept->rows.count, *added);
    source.read(&source, 0, NULL, &room);
    if (times && kept->times)
        copy(kept->times + kept->rows.count, times, *added);
    kept->rows.count += *added;
    return true;
}

bool lesson_learn(void *context, sieve_error *error)
{
    struct lesson *lesson = context;
    struct sieve_settings settings = lesson->settings;
    if (lesson->spikes.layout_known)
        settings.input.layout = LAYOUT_SIDE_BY_SIDE; /* as they were kept */
    __attribute__((cleanup(result_clear))) sieve_result result = {0};
    TRY(table_read(&settings.cluster.centers, &result.pool, error));
    TRY(resolve_settings(&lesson->spikes, &settings, NULL, error));
    TRY(fit_model(&lesson->spikes, &settings, NULL, &result, error));
    TRY(apply_model(&lesson->spikes, &settings.compute, NULL, &result, error));
    if (settings.cluster.init != INIT_GIVEN)
        TRY(result_rank_units(&result, error));
    lesson->interleaved = settings.input.layout == LAYOUT_INTERLEAVED;
    return model_copy(&result.model, &lesson->model, error) &&
           mixture_settle(&lesson->model.mixture, error);
}

void lesson_free(struct lesson *lesson)
{
    dataset_free(&lesson->spikes);
    model_free(&lesson->model);
    *lesson = (struct lesson){.settings = lesson->settings};
}
