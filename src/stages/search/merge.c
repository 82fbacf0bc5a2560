/* Merging two components into one, where the density does not need both. */
#include "base/algebra.h"
#include "stages/search/pairs.h"

#include <math.h>

static const struct merge_parameters *const parameters = &search_parameters.merge;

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
bool merge_components(struct search *search, bool keep_shapes, bool *changed, sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    AUTO(pool) pool = {0};
    bool *busy = TAKE(&pool, bool, mixture->count), *gone = TAKE(&pool, bool, mixture->count);
    struct pair *pairs = NULL;
    int count = 0;
    TRY(pairs_test(search, parameters->most_separation, &pool, &pairs, &count, error));

    *changed = false;
    for (const struct pair *pair = pairs; pair < pairs + count; pair++) {
        if (busy[pair->a] || busy[pair->b]) {
            if (pair->overlap > parameters->close_overlap)
                busy[pair->a] = busy[pair->b] = true;
            continue;
        }
        const bool surrounded =
            fmin(mass_lost_to_others(search, pair->a, pair->b),
                 mass_lost_to_others(search, pair->b, pair->a)) > parameters->most_lost_share;
        const bool apart = keep_shapes ? pair->test.both_needed : pair->test.strength >= 1;
        if ((apart && !surrounded) || pair->test.separation > parameters->most_separation)
            continue;
        absorb(mixture, pair->a, pair->b);
        busy[pair->a] = busy[pair->b] = gone[pair->b] = *changed = true;
    }
    if (*changed) {
        mixture_remove(mixture, gone);
        mixture_factorise(mixture);
    }
    return true;
}
