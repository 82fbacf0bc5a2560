#include "pipeline/recording/template_fit.h"

#include "base/algebra.h"
#include "base/parallel.h"
#include "pipeline/recording/wide_cuts.h"

#include <cblas.h>
#include <math.h>

/* Each unit has an equal say, however seldom it fires. */
enum { SPIKES_A_UNIT = 100, MOST_SPIKES = 4000 };

/* A template has ended where it stays under this many deviations of the noise. */
static const double NEGLIGIBLE = 1;

/* So many spikes join the sums in one matrix product. */
enum { BLOCK_SPIKES = 32 };

struct regression {
    int terms, columns;         /* the features and a constant; the wide waveform's values */
    double *gram, *cross;       /* terms x terms, terms x columns */
    double *features, *aligned; /* a row for each spike of a block */
    double *cut, *narrow;
};

/* The spikes of one group that its templates are learnt from. */
struct chosen_spikes {
    int64_t count, *rows;
    float *cuts; /* a wide waveform for each */
};

struct template_job {
    const struct pipeline *pipeline;
    struct chosen_spikes *groups;
};

/* False if the cut is not whole. */
static bool take_cut(const struct regression *regression, const float *cut)
{
    bool blank = false;
    for (int i = 0; i < regression->columns; i++) {
        regression->cut[i] = cut[i];
        blank |= isnan(cut[i]);
    }
    return !blank;
}

/* Makes the spike that has been cut a row of the block. */
static void put_spike(const struct regression *regression, const struct pipeline_group *group,
                      int64_t row, int64_t place)
{
    const struct model *model = &group->result->model;
    const struct source source = rows_source(&group->found.spikes.rows);
    source.read(&source, row, NULL,
                &(struct matrix){regression->narrow, 1, source.columns, PRECISION_DOUBLE});
    const double lag =
        model->alignment.enabled ? alignment_lag(&model->alignment, regression->narrow) : 0;
    waveform_shift(regression->cut, model->channels, model_wide_samples(model), lag,
                   regression->aligned + place * regression->columns);
    double *features = regression->features + place * regression->terms;
    matrix_get_row(&group->result->features, row, features);
    features[regression->terms - 1] = 1;
}

static void add_block(const struct regression *regression, int spikes)
{
    const int terms = regression->terms, columns = regression->columns;
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, terms, terms, spikes, 1,
                regression->features, terms, regression->features, terms, 1, regression->gram,
                terms);
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, terms, columns, spikes, 1,
                regression->features, terms, regression->aligned, columns, 1, regression->cross,
                columns);
}

/* Returns how many of them were whole. */
static int64_t add_spikes(const struct regression *regression, const struct pipeline_group *group,
                          const struct chosen_spikes *chosen)
{
    int64_t used = 0;
    for (int64_t i = 0; i < chosen->count; i++) {
        if (!take_cut(regression, chosen->cuts + i * regression->columns))
            continue;
        put_spike(regression, group, chosen->rows[i], used++ % BLOCK_SPIKES);
        if (used % BLOCK_SPIKES == 0)
            add_block(regression, BLOCK_SPIKES);
    }
    add_block(regression, (int)(used % BLOCK_SPIKES));
    return used;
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

static int64_t quota_of_a_unit(const struct model *model)
{
    return smaller(SPIKES_A_UNIT, MOST_SPIKES / model->unit_count + 1);
}

static bool is_sampled(const struct pipeline_group *group, int64_t row, struct sampling *samplings)
{
    const int unit = group->result->labels[row];
    const int64_t quota = quota_of_a_unit(&group->result->model);
    struct sampling *sampling = &samplings[unit];
    const bool strict = 2 * sampling->alone[true] >= smaller(quota, sampling->alone[false]);
    if (unit == 0 || !is_alone(group, row, strict) ||
        (sampling->credit += quota) < sampling->alone[strict])
        return false;
    sampling->credit -= sampling->alone[strict];
    return true;
}

static bool choose_spikes(const struct pipeline_group *group, struct chosen_spikes *chosen,
                          struct pool *pool, sieve_error *error)
{
    struct model *model = &group->result->model;
    if (group->skipped || model->unit_count == 0 || !model->basis)
        return true;
    model->margin = detection_most_margin(&model->detection);
    struct sampling *samplings = TAKE(pool, struct sampling, model->unit_count + 1);
    chosen->rows = TAKE(pool, int64_t, (quota_of_a_unit(model) * model->unit_count));
    TRY(pool_check(pool, error));
    count_alone(group, samplings);
    for (int64_t row = 0; row < group->found.spikes.rows.count; row++)
        if (is_sampled(group, row, samplings))
            chosen->rows[chosen->count++] = row;
    chosen->cuts = TAKE(pool, float, (chosen->count * model_wide_columns(model)));
    return pool_check(pool, error);
}

static bool cut_chosen(const struct template_job *job, sieve_error *error)
{
    const struct pipeline *pipeline = job->pipeline;
    int64_t count = 0;
    for (int g = 0; g < pipeline->recording->group_count; g++)
        count += job->groups[g].count;
    AUTO(pool) pool = {0};
    struct wide_cut *cuts = TAKE(&pool, struct wide_cut, count), *cut = cuts;
    TRY(pool_check(&pool, error));
    int samples = 0; /* which the groups have in common */
    for (int g = 0; g < pipeline->recording->group_count; g++) {
        const struct chosen_spikes *chosen = &job->groups[g];
        const struct model *model = &pipeline->groups[g].result->model;
        for (int64_t i = 0; i < chosen->count; i++) {
            const int64_t peak = pipeline->groups[g].found.frames[chosen->rows[i]];
            *cut++ = (struct wide_cut){g, peak - model->detection.before - model->margin,
                                       chosen->cuts + i * model_wide_columns(model)};
            samples = model_wide_samples(model);
        }
    }
    return count == 0 || wide_cuts_fill(pipeline, cuts, count, samples, error);
}

static bool fit_group(void *context, int64_t index, sieve_error *error)
{
    const struct template_job *job = context;
    const struct pipeline_group *group = &job->pipeline->groups[index];
    const struct chosen_spikes *chosen = &job->groups[index];
    struct model *model = &group->result->model;
    if (!chosen->rows)
        return true;
    const int terms = model->mixture.dimensions + 1;
    const int64_t columns = model_wide_columns(model);
    AUTO(pool) pool = {0};
    const struct regression regression = {terms,
                                          (int)columns,
                                          TAKE(&pool, double, (int64_t)terms *terms),
                                          TAKE(&pool, double, terms *columns),
                                          TAKE(&pool, double, ((int64_t)BLOCK_SPIKES * terms)),
                                          TAKE(&pool, double, (BLOCK_SPIKES * columns)),
                                          TAKE(&pool, double, columns),
                                          TAKE(&pool, double, columns)};
    TRY(pool_check(&pool, error));
    if (add_spikes(&regression, group, chosen) < 4L * terms) {
        model->margin = 0;
        return true;
    }
    TRY(solve(&regression, model, error));
    trim(model, needed_margin(model, regression.cut));
    return true;
}

bool template_fit(const struct pipeline *pipeline, sieve_error *error)
{
    const int count = pipeline->recording->group_count;
    AUTO(pool) pool = {0};
    struct template_job job = {pipeline, TAKE(&pool, struct chosen_spikes, count)};
    TRY(pool_check(&pool, error));
    for (int i = 0; i < count; i++)
        TRY(choose_spikes(&pipeline->groups[i], &job.groups[i], &pool, error));
    const int threads = compute_threads(&pipeline->groups->settings->compute);
    return cut_chosen(&job, error) &&
           parallel_for(count, (int)smaller(threads, count), fit_group, &job, error);
}
