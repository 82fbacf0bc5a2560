#include "stages/search/history.h"

#include "stages/search/parameters.h"

#include <math.h>

static const struct history_parameters *const parameters = &search_parameters.history;

/* The spikes of `own` that come soon after one of `other`, less those that come soon before one, as
 * a share of all. Firing together, as at a stimulus, adds to both counts alike. */
static double burst_dependence(const double *times, struct members own, struct members other)
{
    double after = 0, before = 0;
    for (int64_t i = 0, next = 0; i < own.count; i++) {
        const double time = times[own.rows[i]];
        while (next < other.count && other.rows[next] < own.rows[i])
            next++;
        after += next > 0 && time - times[other.rows[next - 1]] < parameters->burst_interval;
        before += next < other.count && times[other.rows[next]] - time < parameters->burst_interval;
    }
    const double chance = parameters->burst_deviations * sqrt(after + before);
    return fmax(after - before - chance, 0) / (double)own.count;
}

/* The two trains together are cut into periods of equal counts. This is the share of the variance
 * of a spike's group that its period explains. */
static double period_dependence(struct members a, struct members b)
{
    const int64_t count = a.count + b.count;
    const int64_t periods =
        smaller(parameters->periods, count / parameters->fewest_period_spikes + 1);
    double within = 0;
    for (int64_t period = 1, i = 0, j = 0; period <= periods; period++) {
        const int64_t first_i = i, first_j = j;
        while (i + j < period * count / periods)
            if (j == b.count || (i < a.count && a.rows[i] < b.rows[j]))
                i++;
            else
                j++;
        within += (double)((i - first_i) * (j - first_j)) / (double)(i - first_i + j - first_j);
    }
    return 1 - within * (double)count / (double)(a.count * b.count);
}

double history_dependence(const double *times, struct members a, struct members b)
{
    /* Place cells favour periods of their own too, so only a nearly clean step counts in full. */
    const double step = pow(period_dependence(a, b), parameters->step_power);
    return fmax(step, fmax(burst_dependence(times, a, b), burst_dependence(times, b, a)));
}
