/* Merging two components into one, and giving several components one unit. */
#include "base/algebra.h"
#include "stages/search/split_test.h"

#include <math.h>
#include <stdlib.h>

static const struct merge_parameters *const parameters = &search_parameters.merge;

struct pair {
    int a, b;
    double overlap;
};

static int by_falling_overlap(const void *left, const void *right)
{
    const struct pair *x = left, *y = right;
    if (x->overlap != y->overlap)
        return x->overlap > y->overlap ? -1 : 1;
    return x->a != y->a ? x->a - y->a : x->b - y->b;
}

/* Lists the pairs in which one is among the other's nearest, the most overlapping first. */
static bool list_neighbours(const struct search *search, struct pool *pool, struct pair **list,
                            int *count, sieve_error *error)
{
    const int64_t components = search->mixture.count;
    const struct assignments *assignments = &search->assignments;
    struct pair *pairs = *list = TAKE(pool, struct pair, components * components);
    int *seen = TAKE(pool, int, components);
    TRY(pool_check(pool, error));
    int64_t all = 0;
    for (int a = 0; a < components; a++)
        for (int b = 0; b < a; b++) {
            const double sizes =
                (double)assignments->members[a].count * (double)assignments->members[b].count;
            const double shared =
                assignments->overlap[a * components + b] + assignments->overlap[b * components + a];
            const double overlap = shared / sqrt(sizes + 1);
            if (overlap > parameters->least_overlap)
                pairs[all++] = (struct pair){b, a, overlap};
        }
    qsort(pairs, all, sizeof *pairs, by_falling_overlap);
    *count = 0;
    for (int64_t i = 0; i < all; i++)
        if (smaller(seen[pairs[i].a]++, seen[pairs[i].b]++) < parameters->neighbours)
            pairs[(*count)++] = pairs[i];
    return true;
}

static double mass_lost_to_others(const struct search *search, int component, int partner)
{
    const struct assignments *assignments = &search->assignments;
    const double to_partner =
        assignments->overlap[(int64_t)component * search->mixture.count + partner];
    return (assignments->lost_mass[component] - to_partner) /
           (double)(assignments->members[component].count + 1);
}

/* Component a takes the moments of both. */
static void absorb(struct mixture *mixture, int a, int b)
{
    const int dimensions = mixture->dimensions;
    const double share = mixture->weights[b] / (mixture->weights[a] + mixture->weights[b]);
    double *covariance = mixture_covariance(mixture, a), total = 0;
    scale(covariance, 1 - share, mixture_matrix_size(mixture));
    add_scaled(covariance, share, mixture_covariance(mixture, b), mixture_matrix_size(mixture));
    for (int epoch = 0; epoch < mixture->epochs; epoch++)
        total += mixture_presence(mixture, a)[epoch] + mixture_presence(mixture, b)[epoch];
    for (int epoch = 0; epoch < mixture->epochs; epoch++) {
        const double own = mixture_presence(mixture, a)[epoch];
        const double other = mixture_presence(mixture, b)[epoch];
        double *point = mixture_path(mixture, a, epoch), step[SEARCH_MOST_DIMENSIONS];
        for (int j = 0; j < dimensions; j++)
            step[j] = mixture_path(mixture, b, epoch)[j] - point[j];
        add_outer(covariance, own * other / (own + other) / total, step, step, dimensions);
        add_scaled(point, other / (own + other), step, dimensions);
    }
    mixture->weights[a] += mixture->weights[b];
}

/* A component merges once a round. If its likeliest partner is taken, it waits for the next. */
bool merge_components(struct search *search, bool *changed, sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    AUTO(pool) pool = {0};
    bool *busy = TAKE(&pool, bool, mixture->count), *gone = TAKE(&pool, bool, mixture->count);
    struct pair *pairs = NULL;
    int count = 0;
    TRY(list_neighbours(search, &pool, &pairs, &count, error));

    *changed = false;
    for (const struct pair *pair = pairs; pair < pairs + count; pair++) {
        if (busy[pair->a] || busy[pair->b]) {
            if (pair->overlap > parameters->close_overlap)
                busy[pair->a] = busy[pair->b] = true;
            continue;
        }
        struct split_test test;
        TRY(test_pair(search, mixture, search->assignments.members, pair->a, pair->b, &test,
                      error));
        const bool surrounded =
            fmin(mass_lost_to_others(search, pair->a, pair->b),
                 mass_lost_to_others(search, pair->b, pair->a)) > parameters->most_lost_share;
        if ((test.strength >= 1 && !surrounded) || test.separation > parameters->most_separation)
            continue;
        absorb(mixture, pair->a, pair->b);
        busy[pair->a] = busy[pair->b] = gone[pair->b] = *changed = true;
    }
    mixture_remove(mixture, gone);
    mixture_factorise(mixture);
    return true;
}

/* A component joins a larger one's unit, and only one, so a small one cannot bridge two neurons. */
bool unite_components(const struct search *search, int32_t *units, int *count, sieve_error *error)
{
    const struct mixture *mixture = &search->mixture;
    const struct members *members = search->assignments.members;
    AUTO(pool) pool = {0};
    int *leaders = TAKE(&pool, int, mixture->count);
    struct pair *pairs = NULL;
    int pair_count = 0;
    TRY(list_neighbours(search, &pool, &pairs, &pair_count, error));
    for (int component = 0; component < mixture->count; component++)
        leaders[component] = component;

    for (const struct pair *pair = pairs; pair < pairs + pair_count; pair++) {
        const bool a_leads = members[pair->a].count >= members[pair->b].count;
        const int leader = a_leads ? pair->a : pair->b, follower = a_leads ? pair->b : pair->a;
        struct split_test test;
        TRY(test_pair(search, mixture, members, leader, follower, &test, error));
        const bool one_background =
            test.cut_off == 2 &&
            search->split_bias * test.contrast < parameters->background_contrast &&
            test.separation < parameters->background_separation;
        if ((test.strength < 1 || one_background) && leaders[follower] == follower)
            leaders[follower] = leader;
    }
    *count = 0;
    for (int component = 0; component < mixture->count; component++)
        if (leaders[component] == component)
            units[component] = ++*count;
    for (int component = 0; component < mixture->count; component++) {
        int leader = component;
        while (leaders[leader] != leader)
            leader = leaders[leader];
        units[component] = units[leader];
    }
    return true;
}
