#include "pipeline/recording/template_fit.h"

#include "base/algebra.h"
#include "stages/detect/detector.h"
#include "stages/preprocess/preprocess.h"

#include <math.h>

/* Each unit has an equal say, however seldom it fires. */
enum { SPIKES_A_UNIT = 100, MOST_SPIKES = 4000 };

struct regression {
    int terms, columns;   /* the features and a constant; the wide waveform's values */
    double *gram, *cross; /* terms x terms, terms x columns */
    double *features, *cut, *aligned, *narrow;
};

/* Fills `cut` from the recording. It is not whole near the ends, or if a part is blanked. */
static bool cut_wide(struct preprocessor *preprocessor, const struct model *model, int64_t place,
                     double *cut, bool *whole, sieve_error *error)
{
    const int samples = model_wide_samples(model);
    const int count = preprocessor->filter.length + samples;
    const int64_t first = place - model->detection.before - model->margin +
                          preprocessor->filter.delay + samples - count;
    *whole = false;
    if (first < 0 || first + count > preprocessor->recording->frames ||
        count > preprocessor->most_frames)
        return true;
    preprocessor_restart(preprocessor);
    TRY(preprocessor_read(preprocessor, first, count, error));
    double sum = 0;
    for (int channel = 0; channel < model->channels; channel++) {
        const float *trace = preprocessor->by_column[model->detection.group.channels[channel]];
        for (int i = 0; i < samples; i++)
            sum += cut[channel * samples + i] = trace[count - samples + i];
    }
    *whole = !isnan(sum);
    return true;
}

static void add_spike(const struct regression *regression, const struct pipeline_group *group,
                      int64_t row)
{
    const struct model *model = &group->result->model;
    const struct source source = rows_source(&group->found.spikes.rows);
    source.read(&source, row, NULL,
                &(struct matrix){regression->narrow, 1, source.columns, PRECISION_DOUBLE});
    const double lag =
        model->alignment.enabled ? alignment_lag(&model->alignment, regression->narrow) : 0;
    waveform_shift(regression->cut, model->channels, model_wide_samples(model), lag,
                   regression->aligned);
    matrix_get_row(&group->result->features, row, regression->features);
    regression->features[regression->terms - 1] = 1;
    add_outer(regression->gram, 1, regression->features, regression->features, regression->terms);
    for (size_t term = 0; term < (size_t)regression->terms; term++)
        add_scaled(regression->cross + term * regression->columns, regression->features[term],
                   regression->aligned, regression->columns);
}

/* With W the Gram matrix's whitening factor, the solution is W' W cross. */
static bool solve(const struct regression *regression, struct model *model, sieve_error *error)
{
    const size_t terms = regression->terms, columns = regression->columns;
    AUTO(pool) pool = {0};
    double *factor = TAKE(&pool, double, terms *terms), *inverse = TAKE(&pool, double, terms);
    model->wide_shapes = TAKE(&model->pool, double, terms *columns);
    TRY(pool_check(&pool, error) && pool_check(&model->pool, error));
    whitening_factor(regression->gram, (int)terms, factor);
    for (size_t term = 0; term < terms; term++) {
        clear(inverse, terms);
        for (size_t i = 0; i < terms; i++)
            add_scaled(inverse, factor[i * terms + term], factor + i * terms, terms);
        multiply_transposed(regression->cross, (int)terms, (int)columns, inverse,
                            model->wide_shapes + term * columns);
    }
    model->wide_centre = model->wide_shapes + (terms - 1) * columns;
    return true;
}

bool template_fit(const struct recording *recording,
                  const struct detection_parameters *const *detections,
                  const struct pipeline_group *group, sieve_error *error)
{
    const sieve_result *result = group->result;
    struct model *model = &group->result->model;
    if (!model->basis)
        return true;
    model->margin = detector_margin(&model->detection);
    const int terms = model->mixture.dimensions + 1;
    const int64_t columns = model_wide_columns(model);
    AUTO(pool) pool = {0};
    const struct regression regression = {terms,
                                          (int)columns,
                                          TAKE(&pool, double, (int64_t)terms *terms),
                                          TAKE(&pool, double, terms *columns),
                                          TAKE(&pool, double, terms),
                                          TAKE(&pool, double, columns),
                                          TAKE(&pool, double, columns),
                                          TAKE(&pool, double, columns)};
    int64_t *credit = TAKE(&pool, int64_t, model->unit_count);
    TRY(pool_check(&pool, error));

    /* Only a common reference needs the other groups' channels. */
    const struct detection_parameters *own = &model->detection;
    const bool alone = own->filter.reference == REFERENCE_NONE;
    AUTO(preprocessor) preprocessor = {0};
    TRY(preprocessor_open(recording, alone ? &own : detections, alone ? 1 : recording->group_count,
                          false, &group->settings->compute, &preprocessor, error));

    const int64_t quota = smaller(SPIKES_A_UNIT, MOST_SPIKES / model->unit_count + 1);
    int64_t used = 0;
    for (int64_t row = 0; row < result->features.rows; row++) {
        const int unit = result->labels[row] - 1;
        if (unit < 0 || (credit[unit] += quota) < result->units[unit].spikes)
            continue;
        credit[unit] -= result->units[unit].spikes;
        bool whole = false;
        TRY(cut_wide(&preprocessor, model, group->found.frames[row], regression.cut, &whole,
                     error));
        if (whole) {
            add_spike(&regression, group, row);
            used++;
        }
    }
    if (used < 4L * terms)
        model->margin = 0;
    return model->margin == 0 || solve(&regression, model, error);
}
