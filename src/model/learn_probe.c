/* A template whose spikes were all given one unit passes them on whole. One that was cut is shared
 * out by Fisher's linear discriminant: with S the parts' pooled covariance, a part with the mean m
 * and n spikes scores m' S^-1 (x - m / 2) + log n. */
#include "model/learn_probe.h"

#include "base/algebra.h"

#include <stdlib.h>

enum { FEWEST_OF_A_PART = 10, FEATURES = PROBE_FEATURES };

/* A unit is a parent if it gave the new unit at least one in this many of its spikes. */
enum { MOST_PARENTS = 20 };

/* A spike, to be sorted by the two numbers. */
struct entry {
    int32_t major, minor;
    int64_t row;
};

static int by_numbers(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->major != b->major   ? a->major - b->major
           : a->minor != b->minor ? a->minor - b->minor
                                  : (a->row > b->row) - (a->row < b->row);
}

/* The end of the entries that share the first one's major number, or both its numbers. */
static const struct entry *run_end(const struct entry *first, const struct entry *end, bool both)
{
    const struct entry *next = first;
    while (next < end && next->major == first->major && (!both || next->minor == first->minor))
        next++;
    return next;
}

/* The entries are one unit's spikes, by their previous labels. */
static bool inherit(struct model *model, const struct entry *first, const struct entry *end,
                    int32_t *template_id, sieve_error *error)
{
    struct model_unit *unit = &model->units[first->major - 1];
    int32_t parents[MOST_PARENTS];
    int count = 0;
    int64_t most = 0;
    for (const struct entry *run = first, *next; run < end; run = next) {
        next = run_end(run, end, true);
        if (run->minor > 0 && next - run > most) {
            most = next - run;
            *template_id = probe_unit_template(model->probe, run->minor - 1);
        }
        if (run->minor > 0 && run->minor != run->major &&
            MOST_PARENTS * (next - run) >= end - first)
            parents[count++] = run->minor;
    }
    if (count > 0) {
        unit->parent_count = count;
        unit->parents = pool_copy(&model->pool, parents, count, sizeof *parents);
    }
    return pool_check(&model->pool, error);
}

static bool replace_curation(struct model *model, struct probe_curation curation,
                             sieve_error *error)
{
    struct probe_model *probe = pool_copy(&model->pool, model->probe, 1, sizeof *probe);
    const struct probe_curation *kept = pool_copy(&model->pool, &curation, 1, sizeof curation);
    TRY(pool_check(&model->pool, error));
    probe->curation = kept;
    model->probe = probe;
    return true;
}

bool model_add_probe_units(struct model *model, const int32_t *previous,
                           const struct given_labels *given, int highest, sieve_error *error)
{
    const struct probe_model *probe = model->probe;
    struct probe_curation curation =
        probe->curation ? *probe->curation : (struct probe_curation){0};
    curation.unit_count = highest;
    curation.unit_templates = TAKE(&model->pool, int32_t, highest);
    AUTO(pool) pool = {0};
    struct entry *entries = TAKE(&pool, struct entry, given->count);
    TRY(pool_check(&model->pool, error) && pool_check(&pool, error));
    for (int index = 0; index < model->unit_count; index++)
        curation.unit_templates[index] = probe_unit_template(probe, index);
    TRY(model_set_units(model, NULL, highest, error));

    for (int64_t row = 0; row < given->count; row++)
        entries[row] = (struct entry){given->labels[row], previous[row], row};
    qsort(entries, given->count, sizeof *entries, by_numbers);
    for (const struct entry *first = entries, *next; first < entries + given->count; first = next) {
        next = run_end(first, entries + given->count, false);
        TRY(first->major == 0 ||
            inherit(model, first, next, &curation.unit_templates[first->major - 1], error));
    }
    return replace_curation(model, curation, error);
}

struct learning {
    struct model *model;
    const struct given_labels *given;
    struct probe_curation curation;
};

static bool add_part(struct learning *learning, struct template_part part, sieve_error *error)
{
    struct probe_curation *curation = &learning->curation;
    struct pool *pool = &learning->model->pool;
    curation->parts = pool_grow(pool, curation->parts, curation->part_count, sizeof part);
    TRY(pool_check(pool, error));
    curation->parts[curation->part_count++] = part;
    return true;
}

/* Also adds the spikes' squares about it to `scatter`, unless that is NULL. */
static void find_mean(const struct learning *learning, const struct entry *first,
                      const struct entry *end, double *mean, double *scatter)
{
    const struct matched_spike *spikes = learning->given->spikes;
    clear(mean, FEATURES);
    for (const struct entry *entry = first; entry < end; entry++)
        for (int j = 0; j < FEATURES; j++)
            mean[j] += spikes[entry->row].features[j] / (double)(end - first);
    for (const struct entry *entry = first; scatter && entry < end; entry++) {
        double offset[FEATURES];
        for (int j = 0; j < FEATURES; j++)
            offset[j] = spikes[entry->row].features[j] - mean[j];
        add_outer(scatter, 1, offset, offset, FEATURES);
    }
}

/* `factor` whitens the pooled covariance. */
static bool add_fitted_part(struct learning *learning, const struct entry *first,
                            const struct entry *end, const double *factor, sieve_error *error)
{
    double mean[FEATURES], whitened[FEATURES], weights[FEATURES];
    find_mean(learning, first, end, mean, NULL);
    multiply(factor, FEATURES, FEATURES, mean, whitened);
    multiply_transposed(factor, FEATURES, FEATURES, whitened, weights);
    struct template_part part = {.template_id = first->major, .unit = first->minor};
    for (int j = 0; j < FEATURES; j++)
        part.weights[j] = (float)weights[j];
    part.weights[FEATURES] =
        (float)(log((double)(end - first)) - dot(whitened, whitened, FEATURES) / 2);
    return add_part(learning, part, error);
}

/* The entries are one template's spikes, by their labels. The features are whitened, so the
 * covariance starts from a few spikes' worth of the identity. */
static bool fit_parts(struct learning *learning, const struct entry *first, const struct entry *end,
                      sieve_error *error)
{
    double scatter[FEATURES * FEATURES] = {0}, factor[FEATURES * FEATURES], mean[FEATURES];
    const struct entry *largest = first;
    for (const struct entry *run = first; run < end; run = run_end(run, end, true)) {
        find_mean(learning, run, run_end(run, end, true), mean, scatter);
        if (run_end(run, end, true) - run > run_end(largest, end, true) - largest)
            largest = run;
    }
    for (int64_t j = 0; j < FEATURES; j++)
        scatter[j * (FEATURES + 1)] += FEATURES;
    scale(scatter, 1 / (double)(end - first + FEATURES), LENGTH(scatter));
    whitening_factor(scatter, FEATURES, factor);
    TRY(add_fitted_part(learning, largest, run_end(largest, end, true), factor, error));
    for (const struct entry *run = first, *next; run < end; run = next) {
        next = run_end(run, end, true);
        TRY(run == largest || next - run < FEWEST_OF_A_PART ||
            add_fitted_part(learning, run, next, factor, error));
    }
    return true;
}

/* A template whose spikes already get their labels, or that has none, stays as it is. */
static bool learn_template(struct learning *learning, int template_id, const struct entry *first,
                           const struct entry *end, sieve_error *error)
{
    const struct probe_model *probe = learning->model->probe;
    for (const struct entry *entry = first; entry < end; entry++)
        if (entry->minor != probe_spike_unit(probe, &learning->given->spikes[entry->row]))
            return fit_parts(learning, first, end, error);
    int count = 0;
    const struct template_part *parts = probe_template_parts(probe, template_id, &count);
    for (int i = 0; i < count; i++)
        TRY(add_part(learning, parts[i], error));
    return true;
}

bool model_learn_probe(struct model *model, const struct given_labels *given, sieve_error *error)
{
    struct learning learning = {model, given, *model->probe->curation};
    learning.curation.part_count = 0;
    learning.curation.parts = NULL;
    AUTO(pool) pool = {0};
    struct entry *entries = TAKE(&pool, struct entry, given->count);
    TRY(pool_check(&pool, error));
    for (int64_t row = 0; row < given->count; row++)
        entries[row] = (struct entry){given->spikes[row].template_id, given->labels[row], row};
    qsort(entries, given->count, sizeof *entries, by_numbers);
    const struct entry *first = entries, *end = entries + given->count;
    while (first < end && first->major < 0) /* a spike with no template teaches nothing */
        first++;
    for (int template_id = 0; template_id < template_bank_units(&model->probe->bank);
         template_id++) {
        const struct entry *next =
            first < end && first->major == template_id ? run_end(first, end, false) : first;
        TRY(learn_template(&learning, template_id, first, next, error));
        first = next;
    }
    return replace_curation(model, learning.curation, error);
}
