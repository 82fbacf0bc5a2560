/* Dropping the components that are not neurons. Their rows go to their neighbours. */
#include "stages/search/state.h"

#include <math.h>

static const struct prune_parameters *const parameters = &search_parameters.prune;

/* The logarithm of a component's geometric mean deviation. */
static double log_width(const struct mixture *mixture, int component)
{
    double sum = 0;
    for (int j = 0; j < mixture->dimensions; j++)
        sum -= log(mixture_factor(mixture, component)[mixture_diagonal(mixture, j)]);
    return sum / mixture->dimensions;
}

static double typical_log_width(const struct mixture *mixture)
{
    double sum = 0, total = 0;
    for (int component = 0; component < mixture->count; component++) {
        sum += mixture->weights[component] * log_width(mixture, component);
        total += mixture->weights[component];
    }
    return sum / total;
}

static bool holds_tails(const struct search *search, int component, double typical)
{
    const double members = (double)search->assignments.members[component].count;
    return log_width(&search->mixture, component) > typical + parameters->tail_width &&
           members < parameters->tail_share * (double)search->rows.rows &&
           search->assignments.losses[component] < parameters->tail_loss * members;
}

bool prune_components(struct search *search, bool *changed, sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    const struct members *members = search->assignments.members;
    const int count = mixture->count;
    AUTO(pool) pool = {0};
    bool *dropped = TAKE(&pool, bool, count);
    TRY(pool_check(&pool, error));

    const double typical = typical_log_width(mixture),
                 compact = parameters->most_variance * mixture->dimensions;
    int largest = 0;
    for (int component = 0; component < count; component++) {
        dropped[component] = members[component].count < parameters->fewest_rows ||
                             !assignments_are_compact(&search->assignments, component, compact) ||
                             holds_tails(search, component, typical);
        largest = members[component].count > members[largest].count ? component : largest;
    }
    dropped[largest] = false;
    mixture_remove(mixture, dropped);
    *changed = mixture->count < count;
    return true;
}
