#include "pipeline/online/new_units.h"

#include "base/algebra.h"
#include "base/select.h"
#include "compute/device.h"
#include "stages/features/variation.h"
#include "stages/search/search.h"

#include <math.h>

enum { FEWEST_SPIKES = 30, MOST_COMPONENTS = 1000 };

/* In standard deviations: nearer than this is the same neuron, and farther than that another. */
static const double SAME = 2.5, OTHER = 4;

/* A weak neuron that the first fit left in the threshold's background needs to stand out from it by
 * less. The background is what lies within this many times the lowest heights. */
static const double EMERGED = 2, BACKGROUND = 1.25;

/* An anchor that no search confirms creeps after its mean by this much, for a neuron may drift
 * while it fires too seldom to be found. */
static const double CREEP = 0.25;

struct comparison {
    struct new_units *new_units;
    const struct waveform_prior *waveform_prior;
    const struct found_units *found;
    double *covariance, *factor; /* the measure of distances from one fresh component */
    double lowest_height;
    bool *confirmed; /* per live component */
};

/* The waveforms are gone by now, but their heights were kept. */
struct prior_context {
    struct waveform_space space;
    const float *heights;
};

static double height_of_row(const void *context, int64_t row)
{
    return ((const struct prior_context *)context)->heights[row];
}

bool new_units_can_search(const struct model *model)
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
static void whiten_for(const struct comparison *comparison, int fresh)
{
    const struct mixture *mixture = &comparison->found->mixture;
    const int dimensions = mixture->dimensions;
    clear(comparison->covariance, (int64_t)dimensions * dimensions);
    if (!mixture_is_diagonal(mixture))
        copy(comparison->covariance, mixture_covariance(mixture, fresh),
             mixture_matrix_size(mixture));
    for (size_t j = 0; mixture_is_diagonal(mixture) && j < (size_t)dimensions; j++)
        comparison->covariance[j * (dimensions + 1)] = mixture_covariance(mixture, fresh)[j];
    if (comparison->waveform_prior)
        comparison->waveform_prior->add_variation(comparison->waveform_prior->context,
                                                  mixture_mean(mixture, fresh),
                                                  comparison->covariance);
    whitening_factor(comparison->covariance, dimensions, comparison->factor);
}

static bool is_background(const struct comparison *comparison, const double *mean)
{
    return comparison->waveform_prior &&
           variation_height_at(comparison->waveform_prior->context, mean) <
               BACKGROUND * comparison->lowest_height;
}

/* Whether a fresh component's path passes near an anchor. If it ends at that component's mean, the
 * mean has followed one neuron, and is confirmed. */
static bool is_known(const struct comparison *comparison, int fresh)
{
    const struct mixture *found = &comparison->found->mixture,
                         *online = &comparison->new_units->model.mixture;
    const int dimensions = online->dimensions;
    bool known = false;
    whiten_for(comparison, fresh);
    for (int component = 0; component < online->count; component++) {
        const double *anchor = comparison->new_units->anchors + (size_t)component * dimensions;
        double nearest = INFINITY;
        for (int epoch = 0; epoch < found->epochs; epoch++)
            nearest = fmin(nearest, distance(comparison->factor, anchor,
                                             mixture_path(found, fresh, epoch), dimensions));
        const bool emerges = !is_background(comparison, mixture_mean(found, fresh)) &&
                             is_background(comparison, anchor);
        known |= nearest < (emerges ? EMERGED : OTHER);
        comparison->confirmed[component] |=
            nearest < SAME &&
            distance(comparison->factor, mixture_mean(online, component),
                     mixture_path(found, fresh, found->epochs - 1), dimensions) < SAME;
    }
    return known;
}

/* The distance of a live mean from its anchor, in that component's own deviations. */
static double displacement(const struct mixture *mixture, int component, const double *anchor)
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

static void move_anchors(const struct comparison *comparison)
{
    const struct mixture *online = &comparison->new_units->model.mixture;
    for (int component = 0; component < online->count; component++) {
        double *anchor = comparison->new_units->anchors + (size_t)component * online->dimensions;
        const double share = comparison->confirmed[component]
                                 ? 1
                                 : CREEP / fmax(displacement(online, component, anchor), CREEP);
        scale(anchor, 1 - share, online->dimensions);
        add_scaled(anchor, share, mixture_mean(online, component), online->dimensions);
    }
}

/* A fresh unit is new if it has enough spikes and none of its components is known. */
static bool choose_new_units(const struct comparison *comparison, bool *old, sieve_error *error)
{
    struct new_units *new_units = comparison->new_units;
    const struct found_units *found = comparison->found;
    AUTO(pool) pool = {0};
    double *spikes = TAKE(&pool, double, found->count + 1);
    int32_t *numbers = TAKE(&pool, int32_t, found->count + 1);
    TRY(pool_check(&pool, error));
    for (int fresh = 0; fresh < found->mixture.count; fresh++)
        spikes[found->units[fresh]] +=
            is_known(comparison, fresh)
                ? -INFINITY
                : found->mixture.weights[fresh] * (double)new_units->features.rows;

    new_units->unit_count = new_units->model.unit_count;
    for (int fresh = 0, kept = 0; fresh < found->mixture.count; fresh++) {
        const int32_t unit = found->units[fresh];
        old[fresh] = spikes[unit] < FEWEST_SPIKES;
        if (old[fresh])
            continue;
        if (numbers[unit] == 0)
            numbers[unit] = ++new_units->unit_count;
        new_units->units[kept++] = numbers[unit];
    }
    return true;
}

/* The fresh components must be of the model's kind, whatever the settings say. */
static bool search_afresh(const struct new_units *new_units,
                          const struct waveform_prior *waveform_prior, struct found_units *found,
                          sieve_error *error)
{
    const struct mixture *mixture = &new_units->model.mixture;
    struct sieve_settings settings = new_units->settings;
    settings.compute.precision = new_units->model.precision;
    settings.cluster.covariance = mixture->covariance;
    settings.cluster.method = mixture->freedom > 0 ? CLUSTER_TMIX : CLUSTER_GMM;
    if (mixture->freedom > 0)
        settings.cluster.freedom = mixture->freedom;
    AUTO(open_device) cpu = {0};
    AUTO(device_array) points = {0};
    const struct search_input input = {&points, new_units->times, new_units->timed, waveform_prior};
    struct cluster_report report;
    return device_open_cpu(&settings.compute, &cpu, error) &&
           device_upload_matrix(cpu.device, &new_units->features, &points, error) &&
           search_units(&input, &settings, NULL, found, &report, error);
}

bool new_units_search(void *context, sieve_error *error)
{
    struct new_units *new_units = context;
    const struct model *model = &new_units->model;
    const int64_t dimensions = model->mixture.dimensions;
    const struct source no_rows = {.columns = model_columns(model)};
    const struct prior_context known = {
        {&model->alignment, &no_rows, (int)dimensions, model->centre, model->basis, model->shapes},
        new_units->heights};
    const struct waveform_prior waveform_prior = {variation_add, height_of_row, variation_contrast,
                                                  &known, variation_collide};
    AUTO(found_units) found = {0};
    struct comparison comparison = {
        .new_units = new_units,
        .waveform_prior = model->kind == KIND_WAVEFORMS && model->basis ? &waveform_prior : NULL,
        .found = &found,
        .covariance = TAKE(&new_units->pool, double, dimensions *dimensions),
        .factor = TAKE(&new_units->pool, double, dimensions *dimensions),
        .confirmed = TAKE(&new_units->pool, bool, model->mixture.count)};
    TRY(search_afresh(new_units, comparison.waveform_prior, &found, error));
    comparison.lowest_height = select_quantile(new_units->heights, new_units->features.rows, 0.01);

    bool *old = TAKE(&new_units->pool, bool, found.mixture.count);
    new_units->units = TAKE(&new_units->pool, int32_t, found.mixture.count);
    TRY(pool_check(&new_units->pool, error) && choose_new_units(&comparison, old, error));
    move_anchors(&comparison);
    mixture_remove(&found.mixture, old);
    mixture_move(&found.mixture, &new_units->found);
    return mixture_settle(&new_units->found, error);
}

bool new_units_admit(const struct new_units *new_units, struct model *model, sieve_error *error)
{
    struct mixture *mixture = &model->mixture;
    const int known = mixture->count, added = new_units->found.count;
    int32_t *units = TAKE(&model->pool, int32_t, known + added);
    TRY(pool_check(&model->pool, error) && mixture_reshape(mixture, known + added, 1, error));
    for (int component = 0; component < known; component++) {
        const double *anchor = new_units->anchors + (size_t)component * mixture->dimensions;
        units[component] = model->component_units[component];
        if (displacement(mixture, component, anchor) > 1)
            copy(mixture_mean(mixture, component), anchor, mixture->dimensions);
    }
    for (int i = 0; i < added; i++) {
        mixture_copy_component(&new_units->found, i, mixture, known + i);
        units[known + i] = new_units->units[i];
    }
    return model_set_units(model, units, new_units->unit_count, error);
}

void new_units_free(struct new_units *new_units)
{
    model_free(&new_units->model);
    mixture_free(&new_units->found);
    pool_free(&new_units->pool);
}
