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

/* Two trains, read together in time order. */
struct merged_trains {
    const double *times;
    struct members trains[2];
    int64_t read[2];
    double last_time;
};

/* The train, 0 or 1, of the next spike that does not continue a burst, or -1 at the end. */
static int next_first_spike(struct merged_trains *merged)
{
    const struct members *a = &merged->trains[0], *b = &merged->trains[1];
    for (int64_t *read = merged->read; read[0] < a->count || read[1] < b->count;) {
        const int train =
            read[0] == a->count || (read[1] < b->count && b->rows[read[1]] < a->rows[read[0]]);
        const double time = merged->times[merged->trains[train].rows[read[train]++]];
        const double interval = time - merged->last_time;
        merged->last_time = time;
        if (interval >= parameters->burst_interval)
            return train;
    }
    return -1;
}

/* The two trains together are cut into periods of equal counts. This is the share of the variance
 * of a spike's group that its period explains. Spikes within bursts are small in every period, and
 * are left out. */
static double period_dependence(const double *times, struct members a, struct members b)
{
    struct merged_trains merged = {times, {a, b}, .last_time = -INFINITY}, counted = merged;
    int64_t sizes[2] = {0};
    for (int train = next_first_spike(&counted); train >= 0; train = next_first_spike(&counted))
        sizes[train]++;
    if (sizes[0] == 0 || sizes[1] == 0)
        return 0;

    const int64_t count = sizes[0] + sizes[1];
    const int64_t periods =
        smaller(parameters->periods, count / parameters->fewest_period_spikes + 1);
    double within = 0;
    for (int64_t period = 1, done = 0; period <= periods; period++) {
        double in_a = 0, in_b = 0;
        for (; done < period * count / periods; done++)
            ++*(next_first_spike(&merged) ? &in_b : &in_a);
        within += in_a * in_b / (in_a + in_b);
    }
    return 1 - within * (double)count / (double)(sizes[0] * sizes[1]);
}

double history_dependence(const double *times, struct members a, struct members b)
{
    /* Place cells favour periods of their own too, so only a nearly clean step counts in full. */
    const double step = pow(period_dependence(times, a, b), parameters->step_power);
    return fmax(step, fmax(burst_dependence(times, a, b), burst_dependence(times, b, a)));
}
