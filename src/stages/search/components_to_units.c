/* From components to units. The mixture has as many components as the rows' density needs, and that
 * is more than there are neurons: bursts, overlapping spikes and above all the background that the
 * threshold cuts off have shapes that no single t-distribution fits. */
#include "stages/search/history.h"
#include "stages/search/pairs.h"

#include <math.h>
#include <omp.h>

static const struct unite_parameters *const parameters = &search_parameters.unite;

/* Each group of components is named by one of them, at whose index its sums are stored. */
struct groups {
    const struct search *search;
    int count;     /* of the components */
    int *names;    /* per component: its group */
    double *sizes; /* in rows */
    double
        *shared; /* count x count: the rows that two groups lose to each other, over their limit */
    struct pool pool;
};

static void groups_free(struct groups *groups)
{
    pool_free(&groups->pool);
}

/* Two neurons seldom have the same peak on every channel. The more alike two components are there,
 * the less they may overlap and still be in two units. */
static double overlap_limit(const struct search *search, int a, int b)
{
    const struct waveform_prior *prior = search->waveform_prior;
    const struct mixture *mixture = &search->mixture;
    const double contrast =
        prior ? prior->contrast(prior->context, mixture_mean(mixture, a), mixture_mean(mixture, b))
              : 1;
    const double limit =
        fmax(parameters->overlap_per_contrast * contrast * contrast, parameters->least_overlap);
    return fmin(limit, parameters->most_overlap) * pow(search->split_bias, parameters->bias_power);
}

static bool groups_start(struct groups *groups, sieve_error *error)
{
    const struct assignments *assignments = &groups->search->assignments;
    const int64_t count = groups->count = groups->search->mixture.count;
    groups->names = TAKE(&groups->pool, int, count);
    groups->sizes = TAKE(&groups->pool, double, count);
    groups->shared = TAKE(&groups->pool, double, (count * count));
    TRY(pool_check(&groups->pool, error));
    for (int a = 0; a < count; a++) {
        groups->names[a] = a;
        groups->sizes[a] = (double)larger(assignments->members[a].count, 1);
        for (int b = 0; b < a; b++)
            groups->shared[a * count + b] = groups->shared[b * count + a] =
                (assignments->overlap[a * count + b] + assignments->overlap[b * count + a]) /
                overlap_limit(groups->search, a, b);
    }
    return true;
}

/* Joins the groups of two components. */
static void groups_join(struct groups *groups, int first, int second)
{
    const int a = groups->names[first], b = groups->names[second];
    const int64_t count = groups->count;
    if (a == b)
        return;
    groups->sizes[a] += groups->sizes[b];
    for (int other = 0; other < count; other++) {
        groups->shared[a * count + other] += groups->shared[b * count + other];
        groups->shared[other * count + a] = groups->shared[a * count + other];
        if (groups->names[other] == b)
            groups->names[other] = a;
    }
}

/* Overlapping spikes lie in small groups about every neuron, and the larger the neuron, the further
 * out they can be seen. So a far smaller component needs a stronger test to be a unit. */
static double strength_needed(double larger_size, double smaller_size)
{
    const double excess = log(larger_size / (smaller_size * parameters->satellite_ratio));
    return fmin(1 + parameters->satellite_slope * fmax(excess, 0), parameters->satellite_strength);
}

/* A component joins one larger one at most, so a small one cannot bridge two neurons. */
static bool join_inseparable(struct groups *groups, sieve_error *error)
{
    const struct members *members = groups->search->assignments.members;
    bool *joined = TAKE(&groups->pool, bool, groups->count);
    struct pair *pairs = NULL;
    int pair_count = 0;
    TRY(pairs_test(groups->search, INFINITY, &groups->pool, &pairs, &pair_count, error));
    for (const struct pair *pair = pairs; pair < pairs + pair_count; pair++) {
        const bool a_leads = members[pair->a].count >= members[pair->b].count;
        const int large = a_leads ? pair->a : pair->b, small = a_leads ? pair->b : pair->a;
        const double needed =
            strength_needed((double)members[large].count + 1, (double)members[small].count + 1);
        if (joined[small] || pair->test.strength >= needed)
            continue;
        groups_join(groups, large, small);
        joined[small] = true;
    }
    return true;
}

/* If a spike's time predicts which of two components it is in, as in bursts, the two may differ
 * more than usual and still be one neuron. */
static bool join_by_history(struct groups *groups, sieve_error *error)
{
    const struct search *search = groups->search;
    const struct members *members = search->assignments.members;
    const int64_t count = groups->count;
    double *dependences = TAKE(&groups->pool, double, (count * count));
    const int threads = search->points->device->threads;
    uint8_t *scratch = TAKE(&groups->pool, uint8_t, (threads * search->rows.rows));
    TRY(pool_check(&groups->pool, error));
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int a = 0; a < count; a++)
        for (int b = 0; b < a; b++)
            if (groups->names[a] != groups->names[b] && members[a].count && members[b].count)
                dependences[a * count + b] =
                    history_dependence(search->times, members[a], members[b],
                                       scratch + omp_get_thread_num() * search->rows.rows);

    for (int a = 0; a < count; a++)
        for (int b = 0; b < a; b++) {
            const double dependence = dependences[a * count + b];
            if (dependence < search_parameters.history.least_dependence)
                continue;
            double strength = 0;
            TRY(test_variation(search, a, b, 1 + search_parameters.history.variation * dependence,
                               &strength, error));
            if (strength < 1)
                groups_join(groups, a, b);
        }
    return true;
}

/* Components that pass the test two at a time may still be pieces of one cloud. Such a piece loses
 * many rows to the rest, so groups are joined while any overlap too much, the worst first. */
static void join_overlapping(struct groups *groups)
{
    const int64_t count = groups->count;
    for (;;) {
        int worst_a = 0, worst_b = 0;
        double most = 1;
        for (int a = 0; a < count; a++)
            for (int b = 0; groups->names[a] == a && b < a; b++) {
                const double overlap =
                    groups->shared[a * count + b] / sqrt(groups->sizes[a] * groups->sizes[b]);
                if (groups->names[b] == b && overlap > most) {
                    most = overlap;
                    worst_a = a;
                    worst_b = b;
                }
            }
        if (worst_a == worst_b)
            return;
        groups_join(groups, worst_a, worst_b);
    }
}

bool unite_components(const struct search *search, int32_t *units, int *count, sieve_error *error)
{
    AUTO(groups) groups = {.search = search};
    TRY(groups_start(&groups, error) && join_inseparable(&groups, error));
    if (search->timed && search->waveform_prior)
        TRY(join_by_history(&groups, error));
    join_overlapping(&groups);

    *count = 0;
    for (int component = 0; component < groups.count; component++)
        if (groups.names[component] == component)
            units[component] = ++*count;
    for (int component = 0; component < groups.count; component++)
        units[component] = units[groups.names[component]];
    return true;
}
