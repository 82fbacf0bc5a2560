#include "pipeline/online/new_units.h"

#include "base/algebra.h"
#include "base/select.h"
#include "compute/device.h"
#include "pipeline/steps.h"
#include "stages/features/variation.h"
#include "stages/search/search.h"

#include <math.h>
#include <string.h>

enum { FEWEST_SPIKES = 30, MOST_COMPONENTS = 1000 };

/* The live model describes only the present, so its labels are taken for only so many spikes. */
enum { COMPARED_SPIKES = 4096 };

/* In standard deviations. Means within SAME are one neuron, and those beyond OTHER are two. */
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

/* The search has no waveforms, so their heights were kept for it. */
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
    const struct mixture *found = &comparison->found->mixture;
    const struct mixture *online = &comparison->new_units->model.mixture;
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

double new_units_displacement(const struct mixture *mixture, int component, const double *anchor)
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
        const double share =
            comparison->confirmed[component]
                ? 1
                : CREEP / fmax(new_units_displacement(online, component, anchor), CREEP);
        scale(anchor, 1 - share, online->dimensions);
        add_scaled(anchor, share, mixture_mean(online, component), online->dimensions);
    }
}

/* ---- Units that hold two neurons ---- */

/* How the live model labels the latest spikes of a unit that the search has found. */
struct fresh_unit {
    double spikes;   /* in the whole search */
    bool known;      /* whether any of its components is */
    bool background; /* whether its heaviest is */
    double weight;   /* of that one */
    int32_t holder;  /* the live unit that has most of them, or 0 */
    int64_t early;   /* of its spikes, among the first of the search */
    int32_t number;  /* that it is to have in the live model, or 0 if it is not to be taken */
};

/* Counts the latest spikes of each pair of a fresh unit and a live one, unit 0 included, and each
 * fresh unit's early ones. */
static bool count_pairs(const struct comparison *comparison, int64_t *pairs,
                        struct fresh_unit *units, sieve_error *error)
{
    const struct new_units *new_units = comparison->new_units;
    const struct model *model = &new_units->model;
    const struct model fresh = {.precision = model->precision,
                                .mixture = comparison->found->mixture,
                                .unit_count = comparison->found->count,
                                .component_units = comparison->found->units,
                                .outlier_distance = comparison->found->outlier_distance};
    AUTO(pool) pool = {0};
    struct classifier by_live = model_classifier(model, &new_units->settings.compute, &pool);
    struct classifier by_fresh = model_classifier(&fresh, &new_units->settings.compute, &pool);
    TRY(pool_check(&pool, error));
    const int64_t count = new_units->features.rows;
    for (int64_t first = 0; first < count; first += BLOCK_ROWS) {
        const struct matrix block =
            matrix_slice(&new_units->features, first, smaller(BLOCK_ROWS, count - first));
        int32_t live[BLOCK_ROWS], found[BLOCK_ROWS];
        classifier_label(&by_live, &block, NULL, &(struct classification){.labels = live});
        classifier_label(&by_fresh, &block, new_units->times + first,
                         &(struct classification){.labels = found});
        for (int64_t i = 0; i < block.rows; i++) {
            units[found[i]].early += first + i < count / 4;
            pairs[found[i] * (model->unit_count + 1L) + live[i]] +=
                first + i >= count - COMPARED_SPIKES;
        }
    }
    return true;
}

/* Finds the live unit that a fresh one is part of, or 0. A fresh unit that has most of the spikes
 * of two live ones is part of neither. */
static int32_t find_holder(const int64_t *pairs, int64_t fresh, int64_t rows, int64_t columns)
{
    const int64_t *own = pairs + fresh * columns;
    int64_t all = 0;
    int32_t holder = 0;
    for (int32_t live = 0; live < columns; live++) {
        all += own[live];
        holder = own[live] > own[holder] ? live : holder;
    }
    for (int32_t live = 1; live < columns; live++) {
        int64_t lives = 0;
        for (int64_t row = 0; row < rows; row++)
            lives += pairs[row * columns + live];
        if (live != holder && 2 * own[live] > larger(lives, FEWEST_SPIKES))
            return 0;
    }
    return 2 * own[holder] > all && own[holder] >= FEWEST_SPIKES ? holder : 0;
}

/* `units` has a place for each fresh unit's number. */
static bool describe_units(const struct comparison *comparison, struct fresh_unit *units,
                           sieve_error *error)
{
    const struct found_units *found = comparison->found;
    const int live_units = comparison->new_units->model.unit_count;
    AUTO(pool) pool = {0};
    int64_t *pairs = TAKE(&pool, int64_t, (found->count + 1L) * (live_units + 1));
    TRY(pool_check(&pool, error) && count_pairs(comparison, pairs, units, error));
    for (int fresh = 0; fresh < found->mixture.count; fresh++) {
        struct fresh_unit *unit = &units[found->units[fresh]];
        const double weight = found->mixture.weights[fresh];
        unit->known |= is_known(comparison, fresh);
        unit->spikes += weight * (double)comparison->new_units->features.rows;
        if (weight > unit->weight)
            unit->background = is_background(comparison, mixture_mean(&found->mixture, fresh));
        unit->weight = fmax(unit->weight, weight);
    }
    for (int64_t unit = 1; unit <= found->count; unit++)
        units[unit].holder = find_holder(pairs, unit, found->count + 1, live_units + 1);
    return true;
}

/* If the search has made several units of a live one, they take its place. The one that fired most
 * at first keeps its number, so a newcomer does not take it. Mere background is not split, and nor
 * is a unit that a person has made or judged. */
static void split_unit(struct new_units *new_units, int32_t live, struct fresh_unit *units,
                       int count)
{
    struct fresh_unit *largest = NULL;
    int parts = 0, neurons = 0;
    for (struct fresh_unit *unit = units + 1; unit <= units + count; unit++)
        if (unit->holder == live && unit->number == 0) {
            largest = !largest || unit->early > largest->early ? unit : largest;
            parts++;
            neurons += !unit->background;
        }
    if (parts < 2 || neurons == 0 || new_units->model.units[live - 1].curated ||
        new_units->model.units[live - 1].parent_count > 0)
        return;
    for (struct fresh_unit *unit = units + 1; unit <= units + count; unit++)
        if (unit->holder == live && unit->number == 0)
            unit->number = unit == largest ? live : ++new_units->unit_count;
}

/* A fresh unit is new if it has enough spikes and none of its components is known. */
static bool choose_units(const struct comparison *comparison, bool *unwanted, sieve_error *error)
{
    struct new_units *new_units = comparison->new_units;
    const struct found_units *found = comparison->found;
    AUTO(pool) pool = {0};
    struct fresh_unit *units = TAKE(&pool, struct fresh_unit, found->count + 1);
    TRY(pool_check(&pool, error) && describe_units(comparison, units, error));
    new_units->unit_count = new_units->model.unit_count;
    for (struct fresh_unit *unit = units + 1; unit <= units + found->count; unit++)
        if (!unit->known && unit->spikes >= FEWEST_SPIKES)
            unit->number = ++new_units->unit_count;
    for (int32_t live = 1; live <= new_units->model.unit_count; live++)
        split_unit(new_units, live, units, found->count);

    for (int fresh = 0, kept = 0; fresh < found->mixture.count; fresh++) {
        const int32_t number = units[found->units[fresh]].number;
        unwanted[fresh] = number == 0;
        if (number > 0)
            new_units->units[kept++] = number;
    }
    return true;
}

/* ---- The search ---- */

/* The fresh components must be of the model's kind, whatever the settings say. */
static bool search_afresh(const struct new_units *new_units,
                          const struct waveform_prior *waveform_prior, struct found_units *found,
                          sieve_error *error)
{
    struct sieve_settings settings = new_units->settings;
    pipeline_take_model_kind(&new_units->model, &settings);
    AUTO(open_device) cpu = {0};
    AUTO(device_array) points = {0};
    const struct search_input input = {&points, new_units->times, new_units->timed,
                                       .waveform_prior = waveform_prior};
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

    bool *unwanted = TAKE(&new_units->pool, bool, found.mixture.count);
    new_units->units = TAKE(&new_units->pool, int32_t, found.mixture.count);
    TRY(pool_check(&new_units->pool, error) && choose_units(&comparison, unwanted, error));
    move_anchors(&comparison);
    mixture_remove(&found.mixture, unwanted);
    mixture_move(&found.mixture, &new_units->found);
    return mixture_settle(&new_units->found, error);
}

static bool is_replaced(const struct new_units *new_units, int32_t unit)
{
    for (int i = 0; i < new_units->found.count; i++)
        if (new_units->units[i] == unit)
            return true;
    return false;
}

bool new_units_admit(const struct new_units *new_units, struct model *model, sieve_error *error)
{
    struct mixture *mixture = &model->mixture;
    const int known = mixture->count, added = new_units->found.count;
    const size_t dimensions = mixture->dimensions;
    AUTO(pool) pool = {0};
    int32_t *units = TAKE(&pool, int32_t, known + added);
    bool *replaced = TAKE(&pool, bool, known + added);
    TRY(pool_check(&pool, error) && mixture_reshape(mixture, known + added, 1, error));
    int count = 0;
    for (int component = 0; component < known; component++) {
        const double *anchor = new_units->anchors + component * dimensions;
        replaced[component] = is_replaced(new_units, model->component_units[component]);
        if (replaced[component])
            continue;
        if (new_units_displacement(mixture, component, anchor) > 1)
            copy(mixture_mean(mixture, component), anchor, mixture->dimensions);
        memmove(new_units->anchors + count * dimensions, anchor, dimensions * sizeof *anchor);
        units[count++] = model->component_units[component];
    }
    for (int i = 0; i < added; i++) {
        mixture_copy_component(&new_units->found, i, mixture, known + i);
        units[count++] = new_units->units[i];
    }
    mixture_remove(mixture, replaced);
    mixture_factorise(mixture);
    return model_set_units(model, units, new_units->unit_count, error);
}

void new_units_free(struct new_units *new_units)
{
    model_free(&new_units->model);
    mixture_free(&new_units->found);
    pool_free(&new_units->pool);
}
