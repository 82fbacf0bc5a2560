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
    initial_fit->arranged = pipeline.spikes.rows;
    initial_fit->labels =
        pool_copy(&initial_fit->pool, result.labels, pipeline.spikes.rows.count, sizeof(int32_t));
    return pool_check(&initial_fit->pool, error) &&
           model_copy(&result.model, &initial_fit->model, error) &&
           mixture_settle(&initial_fit->model.mixture, error);
}

static void clear_unused_channels(const struct model *model, const struct matrix *waveforms)
{
    double *trace = waveforms->values;
    for (int64_t i = 0; i < waveforms->rows * model->channels; i++, trace += model->samples)
        if (model->detection.noise[i % model->channels] == 0)
            clear(trace, model->samples);
}

/* Counts the spikes of each pair of a found unit and an earlier one, unit 0 included. */
static bool count_pairs(const struct initial_fit *initial_fit, const struct model *earlier,
                        int64_t *pairs, sieve_error *error)
{
    const struct compute_settings *compute = &initial_fit->settings.compute;
    AUTO(pool) pool = {0};
    struct matrix waveforms;
    TRY(rows_copy(&initial_fit->arranged, PRECISION_DOUBLE, &pool, &waveforms, error));
    clear_unused_channels(earlier, &waveforms);
    const struct rows rows = rows_of_matrix(&waveforms);
    const struct source source = rows_source(&rows);
    struct projector *projector = model_projector(earlier, compute, &pool);
    struct classifier classifier = model_classifier(earlier, compute, &pool);
    struct matrix features =
        matrix_take(&pool, BLOCK_ROWS, earlier->mixture.dimensions, earlier->precision);
    TRY(pool_check(&pool, error));
    for (int64_t first = 0; first < source.rows; first += BLOCK_ROWS) {
        int32_t labels[BLOCK_ROWS];
        features.rows = smaller(BLOCK_ROWS, source.rows - first);
        projector_run(projector, &source, first, &features);
        classifier_label(&classifier, &features, NULL, &(struct classification){.labels = labels});
        for (int64_t i = 0; i < features.rows; i++)
            pairs[initial_fit->labels[first + i] * (earlier->unit_count + 1L) + labels[i]]++;
    }
    return true;
}

/* The earlier unit that shares most of the spikes of each with this one, or 0. */
static int32_t find_same_unit(const int64_t *pairs, int64_t unit, int64_t rows, int64_t columns)
{
    for (int32_t old = 1; old < columns; old++) {
        int64_t own = 0, earlier = 0;
        for (int64_t column = 0; column < columns; column++)
            own += pairs[unit * columns + column];
        for (int64_t row = 0; row < rows; row++)
            earlier += pairs[row * columns + old];
        if (2 * pairs[unit * columns + old] > larger(own, earlier))
            return old;
    }
    return 0;
}

bool initial_fit_number(struct initial_fit *initial_fit, const struct model *earlier,
                        int numbers_used, sieve_error *error)
{
    struct model *model = &initial_fit->model;
    const int64_t rows = model->unit_count + 1, columns = earlier ? earlier->unit_count + 1 : 1;
    int64_t *pairs = TAKE(&initial_fit->pool, int64_t, (rows * columns));
    int32_t *numbers = TAKE(&initial_fit->pool, int32_t, rows);
    TRY(pool_check(&initial_fit->pool, error) &&
        (!earlier || count_pairs(initial_fit, earlier, pairs, error)));
    int highest = (int)larger(numbers_used, columns - 1);
    for (int unit = 1; unit < rows; unit++) {
        const int32_t old = find_same_unit(pairs, unit, rows, columns);
        numbers[unit] = old > 0 ? old : ++highest;
    }
    for (int component = 0; component < model->mixture.count; component++)
        model->component_units[component] = numbers[model->component_units[component]];
    return model_set_units(model, model->component_units, highest, error);
}

void initial_fit_free(struct initial_fit *initial_fit)
{
    pool_free(&initial_fit->pool);
    model_free(&initial_fit->model);
    *initial_fit =
        (struct initial_fit){.settings = initial_fit->settings, .arrange = initial_fit->arrange};
}
