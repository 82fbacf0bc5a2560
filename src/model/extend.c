/* The fresh units are paired one to one with the model's. A pair may lie as far apart as the units
 * have typically drifted. A fresh unit that is left over, and that no unit of the model accounts
 * for, is a neuron that was silent when the model was fitted. */
#include "model/extend.h"

#include "base/algebra.h"
#include "base/select.h"
#include "math/assignment.h"
#include "stages/features/variation.h"

#include <math.h>

enum { FEWEST_SPIKES = 30 };

/* In standard deviations, with a neuron's own variation counted as noise. Nearer than SAME is the
 * same neuron. A unit that lies within STILL of its partner is not moved. */
static const double SAME = 2.5, STILL = 1;

/* How far a unit may have drifted, as a share of its waveform's size: this many times the median
 * over the units, within these bounds. */
static const double DRIFT_FACTOR = 2.5, LEAST_DRIFT = 0.125, MOST_DRIFT = 0.35;

/* A silent unit keeps this weight at least, so that it is known when it fires again. */
static const double LEAST_WEIGHT = 1e-4;

/* A fresh unit and one of the model's, where their components come nearest. */
struct pair {
    double separation; /* in standard deviations */
    double offset;     /* as a share of the waveform's size */
    int fresh_component, component;
};

struct matching {
    struct model *model;
    const struct fresh_sort *fresh;
    struct pair *pairs; /* fresh units x the model's units */
    double *spikes;     /* of each fresh unit */
    int *partners;      /* of each fresh unit: an index of the model's units, or -1 */
    struct pool pool;
};

static void matching_free(struct matching *matching)
{
    pool_free(&matching->pool);
}

static struct pair *pair_of(const struct matching *matching, int fresh_index, int index)
{
    return &matching->pairs[(int64_t)fresh_index * matching->model->unit_count + index];
}

/* For each component, the matrix that turns a difference from it into standard deviations. */
static double *take_factors(const struct model *model, const struct mixture *mixture,
                            struct pool *pool)
{
    const int64_t dimensions = mixture->dimensions, size = dimensions * dimensions;
    const struct source no_rows = {.columns = model_columns(model)};
    const struct waveform_space space = {&model->alignment, &no_rows,     (int)dimensions,
                                         model->centre,     model->basis, model->shapes};
    double *factors = TAKE(pool, double, size * mixture->count),
           *covariance = TAKE(pool, double, size);
    for (int component = 0; factors && covariance && component < mixture->count; component++) {
        const bool diagonal = mixture_is_diagonal(mixture);
        clear(covariance, size);
        for (int64_t i = 0; i < mixture_matrix_size(mixture); i++)
            covariance[diagonal ? i * (dimensions + 1) : i] =
                mixture_covariance(mixture, component)[i];
        if (model->kind == KIND_WAVEFORMS && model->basis)
            variation_add(&space, mixture_mean(mixture, component), covariance);
        whitening_factor(covariance, (int)dimensions, factors + component * size);
    }
    return factors;
}

/* The shortest way from the model's component to the fresh one, over the epochs that apply. */
static void find_difference(const struct matching *matching, int fresh_component, int component,
                            double *difference)
{
    const struct mixture *fresh = matching->fresh->mixture, *own = &matching->model->mixture;
    double least = INFINITY;
    for (int epoch = matching->model->session ? 0 : own->epochs - 1; epoch < own->epochs; epoch++)
        for (int fresh_epoch = 0; fresh_epoch < fresh->epochs; fresh_epoch++) {
            const double *from = mixture_path(own, component, epoch);
            const double *to = mixture_path(fresh, fresh_component, fresh_epoch);
            const double square = squared_distance(from, to, own->dimensions);
            for (int j = 0; !(square >= least) && j < own->dimensions; j++)
                difference[j] = to[j] - from[j];
            least = fmin(least, square);
        }
}

static double whitened_length(const double *factors, int64_t component, const double *difference,
                              int dimensions)
{
    double sum = 0;
    for (int64_t i = 0; i < dimensions; i++)
        sum += pow(dot(factors + (component * dimensions + i) * dimensions, difference, dimensions),
                   2);
    return sqrt(sum);
}

/* The separation is measured by the wider of the two components, so that a part of a broad unit
 * still belongs to that unit. */
static bool measure_pairs(struct matching *matching, sieve_error *error)
{
    const struct model *model = matching->model;
    const struct fresh_sort *fresh = matching->fresh;
    const int dimensions = model->mixture.dimensions;
    AUTO(pool) pool = {0};
    const double *own_factors = take_factors(model, &model->mixture, &pool);
    const double *fresh_factors = take_factors(model, fresh->mixture, &pool);
    double *origin = TAKE(&pool, double, dimensions), *difference = TAKE(&pool, double, dimensions);
    TRY(pool_check(&pool, error));
    model_origin(model, origin);
    clear(matching->spikes, fresh->unit_count);
    for (int64_t i = 0; i < (int64_t)fresh->unit_count * model->unit_count; i++)
        matching->pairs[i] = (struct pair){.separation = INFINITY, .offset = INFINITY};

    for (int other = 0; other < fresh->mixture->count; other++) {
        const int index = fresh->component_units[other] - 1;
        matching->spikes[index] += fresh->mixture->weights[other] * (double)fresh->spikes;
        for (int own = 0; !fresh->unrelated && own < model->mixture.count; own++) {
            find_difference(matching, other, own, difference);
            const double size =
                squared_distance(mixture_mean(&model->mixture, own), origin, dimensions);
            const struct pair pair = {
                fmin(whitened_length(own_factors, own, difference, dimensions),
                     whitened_length(fresh_factors, other, difference, dimensions)),
                sqrt(dot(difference, difference, dimensions) / size), other, own};
            struct pair *nearest = pair_of(matching, index, model->component_units[own] - 1);
            if (pair.separation < nearest->separation)
                *nearest = pair;
        }
    }
    return true;
}

/* A pair's weight falls with its offset, but is never 0 for one neuron. */
static bool pair_within(const struct matching *matching, double allowance, double *weights,
                        sieve_error *error)
{
    const int fresh_units = matching->fresh->unit_count, units = matching->model->unit_count;
    for (int64_t i = 0; i < (int64_t)fresh_units * units; i++) {
        const struct pair *pair = &matching->pairs[i];
        const bool allowed = pair->separation <= SAME || pair->offset <= allowance;
        weights[i] = allowed ? exp(-fmin(pair->offset, 1) / LEAST_DRIFT) : 0;
    }
    return assignment_solve(weights, fresh_units, units, matching->partners, error);
}

/* The first pairing shows how far the units have drifted, and the second allows for that much. */
static bool pair_units(struct matching *matching, sieve_error *error)
{
    const int count = matching->fresh->unit_count;
    double *weights = TAKE(&matching->pool, double, (int64_t)count * matching->model->unit_count);
    float *offsets = TAKE(&matching->pool, float, count);
    TRY(pool_check(&matching->pool, error) && pair_within(matching, MOST_DRIFT, weights, error));
    int paired = 0;
    for (int i = 0; i < count; i++)
        if (matching->partners[i] >= 0)
            offsets[paired++] = (float)pair_of(matching, i, matching->partners[i])->offset;
    const double typical = paired > 0 ? select_quantile(offsets, paired, 0.5) : 0;
    return pair_within(matching, fmax(LEAST_DRIFT, fmin(DRIFT_FACTOR * typical, MOST_DRIFT)),
                       weights, error);
}

/* Whether most of the units that have a partner lie apart from it. */
static bool have_moved(const struct matching *matching)
{
    int paired = 0, moved = 0;
    for (int i = 0; i < matching->fresh->unit_count; i++)
        if (matching->partners[i] >= 0) {
            paired++;
            moved += pair_of(matching, i, matching->partners[i])->separation > STILL;
        }
    return 2 * moved > paired;
}

static bool is_new(const struct matching *matching, int fresh_index)
{
    TRY(matching->partners[fresh_index] < 0 && matching->spikes[fresh_index] >= FEWEST_SPIKES);
    for (int index = 0; index < matching->model->unit_count; index++)
        TRY(pair_of(matching, fresh_index, index)->separation > SAME);
    return true;
}

/* The pair of a fresh unit whose partner lies farther off than this, or NULL. In a session that the
 * model was fitted to, its own drift applies. */
static const struct pair *displaced(const struct matching *matching, int fresh_index, double least)
{
    const int partner = matching->partners[fresh_index];
    const struct pair *pair = partner >= 0 ? pair_of(matching, fresh_index, partner) : NULL;
    const bool follows_session = matching->model->session > 0;
    return pair && pair->separation > least && !follows_session ? pair : NULL;
}

/* Whether a person cut the two from one unit, and the fresh sort has left the second within it. */
static bool is_other_part(const struct matching *matching, int32_t unit, int32_t other)
{
    const struct model_unit *a = &matching->model->units[unit - 1];
    const struct model_unit *b = &matching->model->units[other - 1];
    TRY(unit != other && a->parent_count == 1 && b->parent_count == 1 &&
        a->parents[0] == b->parents[0]);
    for (int i = 0; i < matching->fresh->unit_count; i++)
        TRY(matching->partners[i] != other - 1);
    return true;
}

/* All of a unit's components go the same way. So do the other parts of a split, whose common centre
 * is what the fresh unit shows. */
static void move_unit(const struct matching *matching, const struct pair *pair)
{
    const struct model *model = matching->model;
    const struct mixture *mixture = &model->mixture;
    const int32_t *units = model->component_units, unit = units[pair->component];
    for (int j = 0; j < mixture->dimensions; j++) {
        double sum = 0, weight = 0;
        for (int i = 0; i < mixture->count; i++)
            if (i == pair->component || is_other_part(matching, unit, units[i])) {
                sum += (mixture->weights[i] + LEAST_WEIGHT) * mixture_mean(mixture, i)[j];
                weight += mixture->weights[i] + LEAST_WEIGHT;
            }
        const double shift =
            mixture_mean(matching->fresh->mixture, pair->fresh_component)[j] - sum / weight;
        for (int i = 0; i < mixture->count; i++)
            if (units[i] == unit || is_other_part(matching, unit, units[i]))
                mixture_mean(mixture, i)[j] += shift;
    }
}

/* `numbers` has each fresh unit's new number, or 0. The new components stand still. */
static bool add_units(struct matching *matching, const int32_t *numbers, int unit_count,
                      sieve_error *error)
{
    struct model *model = matching->model;
    const struct fresh_sort *fresh = matching->fresh;
    struct mixture *mixture = &model->mixture;
    const int known = mixture->count;
    int32_t *units = TAKE(&matching->pool, int32_t, known + fresh->mixture->count);
    TRY(pool_check(&matching->pool, error));
    memcpy(units, model->component_units, known * sizeof *units);
    int count = known;
    for (int other = 0; other < fresh->mixture->count; other++)
        count += numbers[fresh->component_units[other] - 1] > 0;
    TRY(mixture_reshape(mixture, count, mixture->epochs, error));

    double left = 1; /* the share of the spikes that the old units have */
    for (int other = 0, component = known; component < count; other++) {
        units[component] = numbers[fresh->component_units[other] - 1];
        if (units[component] == 0)
            continue;
        const double *mean = mixture_mean(fresh->mixture, other);
        left -= mixture->weights[component] = fresh->mixture->weights[other];
        copy(mixture_mean(mixture, component), mean, mixture->dimensions);
        for (int epoch = 0; epoch < mixture->epochs; epoch++)
            copy(mixture_path(mixture, component, epoch), mean, mixture->dimensions);
        copy(mixture_covariance(mixture, component++), mixture_covariance(fresh->mixture, other),
             mixture_matrix_size(mixture));
    }
    scale(mixture->weights, fmax(left, LEAST_WEIGHT), known);
    mixture_factorise(mixture);
    return model_set_units(model, units, unit_count, error);
}

bool model_extend(struct model *model, const struct fresh_sort *fresh, struct extension *extension,
                  sieve_error *error)
{
    AUTO(matching) matching = {.model = model, .fresh = fresh};
    matching.pairs =
        TAKE(&matching.pool, struct pair, (int64_t)fresh->unit_count * model->unit_count);
    matching.spikes = TAKE(&matching.pool, double, fresh->unit_count);
    matching.partners = TAKE(&matching.pool, int, fresh->unit_count);
    int32_t *numbers = TAKE(&matching.pool, int32_t, fresh->unit_count);
    TRY(pool_check(&matching.pool, error) && measure_pairs(&matching, error) &&
        pair_units(&matching, error));

    /* If units lie away from their whole drift paths, the spikes are from another day whose clock
     * happens to read the same. */
    if (model->session > 0 && have_moved(&matching)) {
        model->session = 0;
        TRY(measure_pairs(&matching, error) && pair_units(&matching, error));
    }

    *extension = (struct extension){0};
    bool lost = have_moved(&matching); /* or some unit has drifted out of its own spikes */
    for (int i = 0; i < fresh->unit_count; i++) {
        numbers[i] = is_new(&matching, i) ? model->unit_count + ++extension->added : 0;
        lost |= displaced(&matching, i, SAME) != NULL;
    }
    if (extension->added == 0 && !lost)
        return true;
    TRY(model->session > 0 || mixture_settle(&model->mixture, error));
    for (int i = 0; i < fresh->unit_count; i++) {
        const struct pair *pair = displaced(&matching, i, STILL);
        if (pair)
            move_unit(&matching, pair);
        extension->moved += pair != NULL;
    }
    return add_units(&matching, numbers, model->unit_count + extension->added, error);
}
