#include "pipeline/online/new_units.h"

#include "base/algebra.h"
#include "base/select.h"
#include "stages/search/search.h"
#include "compute/device.h"
#include "stages/features/variation.h"

#include <math.h>

enum { FEWEST_SPIKES = 30, MOST_COMPONENTS = 1000 };

/* In standard deviations: nearer than this is the same neuron, and farther than that another. */
static const double SAME = 2.5, OTHER = 4;

/* A weak neuron that the first fit left in the threshold's background needs to stand out from it by
 * less. The background is what lies within this many times the lowest heights. */
static const double EMERGED = 2, BACKGROUND = 1.25;

/* An anchor that no review confirms creeps after its mean by this much, for a neuron may drift
 * while it fires too seldom to be found. */
static const double CREEP = 0.25;

struct judge {
    struct review *review;
    const struct waveform_lore *lore;
    const struct found_units *found;
    double *covariance, *factor; /* the measure of distances from one fresh component */
    double lowest_height;
    bool *confirmed; /* per live component */
};

/* The waveforms are gone by now, but their heights were kept. */
struct lore_context {
    struct waveform_space space;
    const float *heights;
};

static double height_of_row(const void *context, int64_t row)
{
    return ((const struct lore_context *)context)->heights[row];
}

bool review_is_possible(const struct model *model)
{
    return model->mixture.dimensions <= SEARCH_MOST_DIMENSIONS &&
           model->mixture.count < MOST_COMPONENTS;
}

static double distance(const double *factor, const double *a, const double *b, int dimensions)
{
    double difference[SEARCH_MOST_DIMENSIONS], whitened[SEARCH_MOST_DIMENSIONS];
    for (int j = 0; j < dimensions; j++)
        difference[j] = a[j] - b[j];
    multiply(factor, dimensions, dimensions, difference, whitened);
    return sqrt(dot(whitened, whitened, dimensions));
}

/* A neuron's own variation counts as noise, as it does offline. */
static void take_measure(const struct judge *judge, int fresh)
{
    const struct mixture *mixture = &judge->found->mixture;
    const int dimensions = mixture->dimensions;
    clear(judge->covariance, (int64_t)dimensions * dimensions);
    if (!mixture_is_diagonal(mixture))
        copy(judge->covariance, mixture_covariance(mixture, fresh), mixture_matrix_size(mixture));
    for (size_t j = 0; mixture_is_diagonal(mixture) && j < (size_t)dimensions; j++)
        judge->covariance[j * (dimensions + 1)] = mixture_covariance(mixture, fresh)[j];
    if (judge->lore)
        judge->lore->add_variation(judge->lore->context, mixture_mean(mixture, fresh),
                                   judge->covariance);
    whitening_factor(judge->covariance, dimensions, judge->factor);
}

static bool is_background(const struct judge *judge, const double *mean)
{
    return judge->lore &&
           variation_height_at(judge->lore->context, mean) < BACKGROUND * judge->lowest_height;
}

/* Whether a fresh component's path passes near an anchor. If it ends at that component's mean, the
 * mean has followed one neuron, and is confirmed. */
static bool is_known(const struct judge *judge, int fresh)
{
    const struct mixture *found = &judge->found->mixture, *live = &judge->review->model.mixture;
    const int dimensions = live->dimensions;
    bool known = false;
    take_measure(judge, fresh);
    for (int component = 0; component < live->count; component++) {
        const double *anchor = judge->review->anchors + (size_t)component * dimensions;
        double nearest = INFINITY;
        for (int epoch = 0; epoch < found->epochs; epoch++)
            nearest = fmin(nearest, distance(judge->factor, anchor,
                                             mixture_path(found, fresh, epoch), dimensions));
        const bool emerges =
            !is_background(judge, mixture_mean(found, fresh)) && is_background(judge, anchor);
        known |= nearest < (emerges ? EMERGED : OTHER);
        judge->confirmed[component] |=
            nearest < SAME &&
            distance(judge->factor, mixture_mean(live, component),
                     mixture_path(found, fresh, found->epochs - 1), dimensions) < SAME;
    }
    return known;
}

/* The distance of a live mean from its anchor, in that component's own deviations. */
static double strayed(const struct mixture *mixture, int component, const double *anchor)
{
    const double *mean = mixture_mean(mixture, component);
    const double *factor = mixture_factor(mixture, component);
    if (!mixture_is_diagonal(mixture))
        return distance(factor, mean, anchor, mixture->dimensions);
    double sum = 0;
    for (int j = 0; j < mixture->dimensions; j++)
        sum += pow(factor[j] * (mean[j] - anchor[j]), 2);
    return sqrt(sum);
}

static void move_anchors(const struct judge *judge)
{
    const struct mixture *live = &judge->review->model.mixture;
    for (int component = 0; component < live->count; component++) {
        double *anchor = judge->review->anchors + (size_t)component * live->dimensions;
        const double share =
            judge->confirmed[component] ? 1 : CREEP / fmax(strayed(live, component, anchor), CREEP);
        scale(anchor, 1 - share, live->dimensions);
        add_scaled(anchor, share, mixture_mean(live, component), live->dimensions);
    }
}

/* A fresh unit is new if it has enough spikes and none of its components is known. */
static bool choose_newcomers(const struct judge *judge, bool *old, sieve_error *error)
{
    struct review *review = judge->review;
    const struct found_units *found = judge->found;
    AUTO(pool) pool = {0};
    double *spikes = TAKE(&pool, double, found->count + 1);
    int32_t *numbers = TAKE(&pool, int32_t, found->count + 1);
    TRY(pool_check(&pool, error));
    for (int fresh = 0; fresh < found->mixture.count; fresh++)
        spikes[found->units[fresh]] +=
            is_known(judge, fresh) ? -INFINITY
                                   : found->mixture.weights[fresh] * (double)review->features.rows;

    review->unit_count = review->model.unit_count;
    for (int fresh = 0, kept = 0; fresh < found->mixture.count; fresh++) {
        const int32_t unit = found->units[fresh];
        old[fresh] = spikes[unit] < FEWEST_SPIKES;
        if (old[fresh])
            continue;
        if (numbers[unit] == 0)
            numbers[unit] = ++review->unit_count;
        review->units[kept++] = numbers[unit];
    }
    return true;
}

/* The fresh components must be of the model's kind, whatever the settings say. */
static bool search_afresh(const struct review *review, const struct waveform_lore *lore,
                          struct found_units *found, sieve_error *error)
{
    const struct mixture *mixture = &review->model.mixture;
    struct sieve_settings settings = review->settings;
    settings.compute.precision = review->model.precision;
    settings.cluster.covariance = mixture->covariance;
    settings.cluster.method = mixture->freedom > 0 ? CLUSTER_TMIX : CLUSTER_GMM;
    if (mixture->freedom > 0)
        settings.cluster.freedom = mixture->freedom;
    const struct search_input input = {review->features, review->times, review->timed, lore};
    struct cluster_report report;
    AUTO(open_device) cpu = {0};
    return device_open_cpu(&settings.compute, &cpu, error) &&
           search_units(cpu.device, &input, &settings, NULL, found, &report, error);
}

bool review_run(void *context, sieve_error *error)
{
    struct review *review = context;
    const struct model *model = &review->model;
    const int64_t dimensions = model->mixture.dimensions;
    const struct source no_rows = {.columns = model_columns(model)};
    const struct lore_context known = {
        {&model->alignment, &no_rows, (int)dimensions, model->centre, model->basis, model->shapes},
        review->heights};
    const struct waveform_lore lore = {variation_add, height_of_row, variation_contrast, &known,
                                       variation_collide};
    AUTO(found_units) found = {0};
    struct judge judge = {.review = review,
                          .lore = model->kind == KIND_WAVEFORMS && model->basis ? &lore : NULL,
                          .found = &found,
                          .covariance = TAKE(&review->pool, double, dimensions *dimensions),
                          .factor = TAKE(&review->pool, double, dimensions *dimensions),
                          .confirmed = TAKE(&review->pool, bool, model->mixture.count)};
    TRY(search_afresh(review, judge.lore, &found, error));
    judge.lowest_height = select_quantile(review->heights, review->features.rows, 0.01);

    bool *old = TAKE(&review->pool, bool, found.mixture.count);
    review->units = TAKE(&review->pool, int32_t, found.mixture.count);
    TRY(pool_check(&review->pool, error) && choose_newcomers(&judge, old, error));
    move_anchors(&judge);
    mixture_remove(&found.mixture, old);
    mixture_move(&found.mixture, &review->newcomers);
    return mixture_settle(&review->newcomers, error);
}

bool review_admit(const struct review *review, struct model *model, sieve_error *error)
{
    struct mixture *mixture = &model->mixture;
    const int known = mixture->count, added = review->newcomers.count;
    int32_t *units = TAKE(&model->pool, int32_t, known + added);
    TRY(pool_check(&model->pool, error) && mixture_reshape(mixture, known + added, 1, error));
    for (int component = 0; component < known; component++) {
        const double *anchor = review->anchors + (size_t)component * mixture->dimensions;
        units[component] = model->units[component];
        if (strayed(mixture, component, anchor) > 1)
            copy(mixture_mean(mixture, component), anchor, mixture->dimensions);
    }
    for (int i = 0; i < added; i++) {
        mixture_copy_component(&review->newcomers, i, mixture, known + i);
        units[known + i] = review->units[i];
    }
    model->units = units;
    model->unit_count = review->unit_count;
    return true;
}

void review_free(struct review *review)
{
    model_free(&review->model);
    mixture_free(&review->newcomers);
    pool_free(&review->pool);
}
