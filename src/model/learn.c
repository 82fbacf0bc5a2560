/* Each spike belongs to one component of its previous unit. The spikes of a component that now have
 * the same label form a part. A component that is still one part only changes its unit, so merges
 * and untouched units are exact. One that was cut is replaced by a component for each part, which
 * drifts as it did. */
#include "model/learn.h"

#include "base/algebra.h"

#include <math.h>

/* A smaller part gets a component only if it is the largest that its label has. */
enum { FEWEST_SPIKES = 10, NO_PART = -1 };

/* A unit is a parent if it gave this share of the new unit's spikes. */
static const double LEAST_INHERITANCE = 0.05;

struct part {
    int component;
    int32_t unit;
    double share; /* of the component's spikes */
    bool whole;
    double spikes, weight; /* the weights u of a t-distribution, added up */
    double *offset, *scatter;
};

struct learning {
    struct model *model;
    const struct curated_spikes *spikes;
    int32_t discard;  /* the number of the unit of spikes that were given none */
    int *components;  /* of each spike, or NO_PART for an outlier that has stayed one */
    float *distances; /* of each spike from its component, squared */
    int64_t *counts;  /* components x (discard + 1) */
    int *places;      /* the same shape: an index of `parts`, or NO_PART */
    struct part *parts;
    int part_count;
    double *row;
    struct pool pool;
};

static void learning_free(struct learning *learning)
{
    pool_free(&learning->pool);
}

static int64_t cell(const struct learning *learning, int component, int32_t unit)
{
    return (int64_t)component * (learning->discard + 1) + (unit ? unit : learning->discard);
}

static int epoch_of(const struct learning *learning, int64_t spike)
{
    const struct mixture *mixture = &learning->model->mixture;
    return mixture_epoch(mixture,
                         learning->spikes->times ? learning->spikes->times[spike] : INFINITY);
}

/* The likeliest of the components that the spike may be of, or the nearest if none is likely at
 * all. `place` is the spike's in its block. */
static int choose_component(const struct learning *learning, int64_t spike,
                            struct block_scores scores, int64_t place)
{
    const struct model *model = learning->model;
    const int32_t previous = learning->spikes->previous[spike];
    int best = NO_PART;
    float most = -INFINITY;
    for (int64_t component = 0; component < model->mixture.count; component++) {
        if (previous ? model->component_units[component] != previous
                     : !learning->spikes->labels[spike])
            continue;
        const float responsibility = scores.responsibilities[component * BLOCK_ROWS + place];
        const float distance = scores.distances[component * BLOCK_ROWS + place];
        if ((responsibility > 0 ? responsibility : -distance) > most) {
            most = responsibility > 0 ? responsibility : -distance;
            best = (int)component;
            learning->distances[spike] = distance;
        }
    }
    return best;
}

static void count_spikes(const struct learning *learning, struct classifier *classifier)
{
    const struct curated_spikes *spikes = learning->spikes;
    for (int64_t first = 0; first < spikes->features.rows; first += BLOCK_ROWS) {
        const struct matrix block = matrix_slice(
            &spikes->features, first, smaller(BLOCK_ROWS, spikes->features.rows - first));
        const struct block_scores scores =
            classifier_score(classifier, &block, spikes->times ? spikes->times + first : NULL);
        for (int64_t spike = first; spike < first + block.rows; spike++) {
            const int component = learning->components[spike] =
                choose_component(learning, spike, scores, spike - first);
            if (component != NO_PART)
                learning->counts[cell(learning, component, spikes->labels[spike])]++;
        }
    }
}

/* Counts over the components of `parent`, or over all components if that is 0. */
static int64_t count_passed(const struct learning *learning, int32_t parent, int32_t unit)
{
    int64_t count = 0;
    for (int component = 0; component < learning->model->mixture.count; component++)
        if (!parent || learning->model->component_units[component] == parent)
            count += learning->counts[cell(learning, component, unit)];
    return count;
}

/* A component with no spikes takes the label that most of its unit's spikes were given. If the unit
 * had no spikes either, it keeps its number, unless other spikes now have that number. */
static int32_t heir_of(const struct learning *learning, int component)
{
    const int32_t owner = learning->model->component_units[component];
    int32_t heir = count_passed(learning, 0, owner) > 0 ? learning->discard : owner;
    int64_t most = 0;
    for (int32_t unit = 1; unit <= learning->discard; unit++) {
        const int64_t count = count_passed(learning, owner, unit);
        heir = count > most ? unit : heir;
        most = larger(most, count);
    }
    return heir;
}

static bool deserves_component(const struct learning *learning, int component, int32_t unit)
{
    const int64_t count = learning->counts[cell(learning, component, unit)];
    if (count == 0 || count >= FEWEST_SPIKES || unit == learning->discard)
        return count >= FEWEST_SPIKES;
    for (int other = 0; other < learning->model->mixture.count; other++) {
        const int64_t rival = learning->counts[cell(learning, other, unit)];
        if (rival > count || (rival == count && other < component))
            return false;
    }
    return true;
}

static void list_parts(struct learning *learning, int component)
{
    struct part *first = learning->parts + learning->part_count, *end = first;
    double total = 0;
    for (int32_t unit = 1; unit <= learning->discard; unit++) {
        const int64_t place = cell(learning, component, unit);
        const bool kept = deserves_component(learning, component, unit);
        learning->places[place] = kept ? (int)(end - learning->parts) : NO_PART;
        if (kept) {
            const double spikes = (double)learning->counts[place];
            *end++ = (struct part){component, unit, .share = spikes};
            total += spikes;
        }
    }
    if (end == first) {
        *end++ = (struct part){component, heir_of(learning, component), .share = 1};
        total = 1;
    }
    const struct mixture *mixture = &learning->model->mixture;
    for (struct part *part = first; part < end; part++) {
        part->share /= total;
        part->whole = end == first + 1;
        part->offset = TAKE(&learning->pool, double, mixture->dimensions);
        if (!part->whole && mixture->covariance == COVARIANCE_FULL)
            part->scatter = TAKE(&learning->pool, double, mixture_matrix_size(mixture));
    }
    learning->part_count += (int)(end - first);
}

static void sum_parts(const struct learning *learning)
{
    const struct mixture *mixture = &learning->model->mixture;
    const int dimensions = mixture->dimensions;
    for (int64_t spike = 0; spike < learning->spikes->features.rows; spike++) {
        const int component = learning->components[spike];
        const int place =
            component == NO_PART
                ? NO_PART
                : learning->places[cell(learning, component, learning->spikes->labels[spike])];
        if (place == NO_PART || learning->parts[place].whole)
            continue;
        struct part *part = &learning->parts[place];
        const int epoch = epoch_of(learning, spike);
        matrix_get_row(&learning->spikes->features, spike, learning->row);
        const double square = learning->distances[spike];
        const double weight = mixture->freedom > 0
                                  ? (mixture->freedom + dimensions) / (mixture->freedom + square)
                                  : 1;
        add_scaled(learning->row, -1, mixture_path(mixture, component, epoch), dimensions);
        add_scaled(part->offset, weight, learning->row, dimensions);
        if (part->scatter)
            add_outer(part->scatter, weight, learning->row, learning->row, dimensions);
        part->weight += weight;
        part->spikes++;
    }
}

/* To stabilise small parts, the whole component's covariance is added as a prior worth one spike
 * per dimension. The components of k-means keep their equal weights. */
static void fit_part(const struct part *part, struct mixture *mixture, int component)
{
    const int dimensions = mixture->dimensions;
    scale(part->offset, 1 / part->weight, dimensions);
    add_scaled(mixture_mean(mixture, component), 1, part->offset, dimensions);
    for (int epoch = 0; mixture->epochs > 1 && epoch < mixture->epochs; epoch++)
        add_scaled(mixture_path(mixture, component, epoch), 1, part->offset, dimensions);
    if (mixture->metric.kind == METRIC_COSINE)
        make_unit_length(mixture_mean(mixture, component), dimensions);
    if (mixture->covariance != COVARIANCE_SPHERICAL)
        mixture->weights[component] *= part->share;
    if (!part->scatter)
        return;
    double *covariance = mixture_covariance(mixture, component);
    add_outer(part->scatter, -part->weight, part->offset, part->offset, dimensions);
    scale(covariance, dimensions / (dimensions + part->spikes), mixture_matrix_size(mixture));
    add_scaled(covariance, 1 / (dimensions + part->spikes), part->scatter,
               mixture_matrix_size(mixture));
}

/* Fills rows that are then put in the table. A unit that took in no other keeps its parents. */
static bool find_parents(const struct learning *learning, struct model_unit *rows,
                         sieve_error *error)
{
    struct model *model = learning->model;
    for (int32_t unit = 1; unit <= learning->discard; unit++) {
        const double least = LEAST_INHERITANCE * (double)count_passed(learning, 0, unit);
        struct model_unit *row = &rows[unit - 1];
        for (int32_t parent = 1; least > 0 && parent <= model->unit_count; parent++) {
            if (parent == unit || (double)count_passed(learning, parent, unit) < least)
                continue;
            if (!row->parents)
                row->parents = TAKE(&model->pool, int32_t, (int)(1 / LEAST_INHERITANCE) + 1);
            TRY(pool_check(&model->pool, error));
            row->parents[row->parent_count++] = parent;
        }
    }
    return true;
}

static bool replace_components(struct learning *learning, sieve_error *error)
{
    struct model *model = learning->model;
    AUTO(mixture) learnt = {0};
    int32_t *units = TAKE(&learning->pool, int32_t, learning->part_count);
    struct model_unit *rows = TAKE(&learning->pool, struct model_unit, learning->discard);
    TRY(pool_check(&learning->pool, error) && find_parents(learning, rows, error) &&
        mixture_copy(&model->mixture, learning->part_count, model->mixture.epochs, &learnt, error));
    int unit_count = learning->spikes->highest;
    for (int component = 0; component < learning->part_count; component++) {
        const struct part *part = &learning->parts[component];
        mixture_copy_component(&model->mixture, part->component, &learnt, component);
        if (!part->whole)
            fit_part(part, &learnt, component);
        units[component] = part->unit;
        unit_count = (int)larger(unit_count, part->unit);
    }
    mixture_factorise(&learnt);
    mixture_move(&learnt, &model->mixture);
    TRY(model_set_units(model, units, unit_count, error));
    for (int index = 0; index < unit_count; index++)
        if (rows[index].parent_count > 0)
            model->units[index] = rows[index];
    if (unit_count == learning->discard) {
        model->units[unit_count - 1].curated = true;
        model->units[unit_count - 1].verdict = SIEVE_NOISE;
    }
    return true;
}

bool model_learn(struct model *model, const struct curated_spikes *spikes, sieve_error *error)
{
    AUTO(learning) learning = {model, spikes, .discard = spikes->highest + 1};
    const int64_t cells = (int64_t)model->mixture.count * (learning.discard + 1);
    learning.components = TAKE(&learning.pool, int, spikes->features.rows);
    learning.distances = TAKE(&learning.pool, float, spikes->features.rows);
    struct classifier classifier =
        model_classifier(model, &(struct compute_settings){0}, &learning.pool);
    learning.counts = TAKE(&learning.pool, int64_t, cells);
    learning.places = TAKE(&learning.pool, int, cells);
    learning.parts = TAKE(&learning.pool, struct part, cells);
    learning.row = TAKE(&learning.pool, double, model->mixture.dimensions);
    TRY(pool_check(&learning.pool, error));
    count_spikes(&learning, &classifier);
    for (int component = 0; component < model->mixture.count; component++)
        list_parts(&learning, component);
    TRY(pool_check(&learning.pool, error));
    sum_parts(&learning);
    return replace_components(&learning, error);
}
