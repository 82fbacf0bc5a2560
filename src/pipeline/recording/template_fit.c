#include "pipeline/recording/template_fit.h"

#include "base/algebra.h"
#include "pipeline/recording/scanner.h"

#include <math.h>

/* Each unit has an equal say, however seldom it fires. */
enum { SPIKES_A_UNIT = 100, MOST_SPIKES = 4000 };

/* A template has ended where it stays under this many deviations of the noise. */
static const double NEGLIGIBLE = 1;

struct regression {
    int terms, columns;   /* the features and a constant; the wide waveform's values */
    double *gram, *cross; /* terms x terms, terms x columns */
    double *features, *cut, *aligned, *narrow;
};

/* Brings the preprocessor up to a frame, with enough of the past for its filters to have settled.
 */
static bool seek(struct preprocessor *preprocessor, int64_t frame, int64_t settling,
                 sieve_error *error)
{
    int64_t next = preprocessor->first + preprocessor->filtered.samples;
    if (!preprocessor->started || next > frame || next < frame - settling) {
        preprocessor_restart(preprocessor);
        next = larger(frame - settling, 0);
    }
    for (; next < frame; next += preprocessor->most_frames)
        TRY(preprocessor_read(preprocessor, next,
                              (int)smaller(preprocessor->most_frames, frame - next), error));
    return true;
}

/* Fills `cut` from the recording. It is not whole near the ends, or if a part is blanked. */
static bool cut_wide(struct preprocessor *preprocessor, const struct model *model, int index,
                     int64_t place, double *cut, bool *whole, sieve_error *error)
{
    const int samples = model_wide_samples(model);
    const int64_t first =
        place - model->detection.before - model->margin + preprocessor->filter.delay;
    *whole = false;
    if (first < preprocessor->filter.length || first + samples > preprocessor->recording->frames)
        return true;
    TRY(seek(preprocessor, first, preprocessor_settling(preprocessor), error) &&
        preprocessor_read(preprocessor, first, samples, error));
    double sum = 0;
    for (int channel = 0; channel < model->channels; channel++) {
        const float *trace = preprocessor->groups[index].channels[channel].filtered;
        for (int i = 0; i < samples; i++)
            sum += cut[channel * samples + i] = trace[i];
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

/* The least margin, from a waveform's length after its peak up, that holds every template. */
static int needed_margin(const struct model *model, double *template)
{
    const int samples = model_wide_samples(model);
    int end = model->margin + model->samples + model->detection.after;
    for (int component = 0; component < model->mixture.count; component++) {
        multiply_transposed(model->wide_shapes, model->mixture.dimensions,
                            model_wide_columns(model), mixture_mean(&model->mixture, component),
                            template);
        add_scaled(template, 1, model->wide_centre, model_wide_columns(model));
        for (int channel = 0; channel < model->channels; channel++)
            for (int i = end; i < samples; i++)
                if (fabs(template[channel * samples + i]) >
                    NEGLIGIBLE * model->detection.noise[channel])
                    end = i + 1;
    }
    return end - model->margin - model->samples;
}

/* Most spikes are short, and matching takes time in proportion to a template's length. No spike
 * begins as long before its peak as it may last after it, so what lies there is not its own. */
static void trim(struct model *model, int margin)
{
    const size_t old_samples = model_wide_samples(model), cut = model->margin - margin;
    model->margin = margin;
    const size_t samples = model_wide_samples(model), dimensions = model->mixture.dimensions;
    for (size_t trace = 0; trace < (dimensions + 1) * model->channels; trace++) {
        double *values = model->wide_shapes + trace * samples;
        copy(values, model->wide_shapes + trace * old_samples + cut, (int64_t)samples);
        clear(values, margin - model->detection.after);
    }
    model->wide_centre = model->wide_shapes + dimensions * model_wide_columns(model);
}

/* A neighbour would be learnt as part of the spike. With `strict`, none may lie near on either
 * side. Without, the last spike of a burst will do. */
static bool is_alone(const struct pipeline_group *group, int64_t row, bool strict)
{
    const struct model *model = &group->result->model;
    const int reach = model->samples + model->margin;
    const int64_t *frame = group->found.frames + row;
    return (!strict || row == 0 || frame[0] - frame[-1] > reach) &&
           (row == group->found.spikes.rows.count - 1 || frame[1] - frame[0] > reach);
}

/* How a unit's spikes are sampled: evenly, from those that are alone. */
struct sampling {
    int64_t alone[2]; /* their count, by `strict` */
    int64_t credit;
};

static void count_alone(const struct pipeline_group *group, struct sampling *samplings)
{
    for (int64_t row = 0; row < group->found.spikes.rows.count; row++)
        for (int strict = 0; strict < 2; strict++)
            samplings[group->result->labels[row]].alone[strict] += is_alone(group, row, strict);
}

static bool is_sampled(const struct pipeline_group *group, int64_t row, struct sampling *samplings)
{
    const int unit = group->result->labels[row];
    const int64_t quota = smaller(SPIKES_A_UNIT, MOST_SPIKES / group->result->model.unit_count + 1);
    struct sampling *sampling = &samplings[unit];
    const bool strict = 2 * sampling->alone[true] >= smaller(quota, sampling->alone[false]);
    if (unit == 0 || !is_alone(group, row, strict) ||
        (sampling->credit += quota) < sampling->alone[strict])
        return false;
    sampling->credit -= sampling->alone[strict];
    return true;
}

bool template_fit(const struct recording *recording,
                  const struct detection_parameters *const *detections, int index,
                  const struct pipeline_group *group, sieve_error *error)
{
    struct model *model = &group->result->model;
    if (!model->basis)
        return true;
    model->margin = detection_most_margin(&model->detection);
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
    struct sampling *samplings = TAKE(&pool, struct sampling, model->unit_count + 1);
    TRY(pool_check(&pool, error));

    /* Only a common reference needs the other groups' channels. */
    const bool alone = model->detection.filter.reference == REFERENCE_NONE;
    AUTO(open_device) opened = {0};
    AUTO(preprocessor) preprocessor = {0};
    TRY(scanner_open_device(&group->settings->compute, &opened, error) &&
        preprocessor_open(opened.device, recording, alone ? detections + index : detections,
                          alone ? 1 : recording->group_count, false, &preprocessor, error));

    count_alone(group, samplings);
    int64_t used = 0;
    for (int64_t row = 0; row < group->found.spikes.rows.count; row++) {
        if (!is_sampled(group, row, samplings))
            continue;
        bool whole = false;
        TRY(cut_wide(&preprocessor, model, alone ? 0 : index, group->found.frames[row],
                     regression.cut, &whole, error));
        if (whole) {
            add_spike(&regression, group, row);
            used++;
        }
    }
    if (used < 4L * terms) {
        model->margin = 0;
        return true;
    }
    TRY(solve(&regression, model, error));
    trim(model, needed_margin(model, regression.cut));
    return true;
}
