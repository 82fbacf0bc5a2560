#include "stages/search/history.h"

#include "stages/search/parameters.h"

#include <math.h>

static const struct history_parameters *const parameters = &search_parameters.history;

/* What a reading of two trains together, in time order, finds. */
struct merged_trains {
    /* For each train: its spikes that come soon after one of the other's, and soon before one. */
    int64_t after[2], before[2];

    /* The spikes that do not continue a burst: how many, and the train of each. */
    int64_t first_spikes;
    uint8_t *trains;
};

/* Which train comes next is unpredictable, so it is an index and never a branch. */
static void merge_trains(const double *times, struct members a, struct members b,
                         struct merged_trains *merged)
{
    const double soon = parameters->burst_interval;
    double last[2] = {-INFINITY, -INFINITY};
    for (int64_t i = 0, j = 0; i < a.count || j < b.count;) {
        const int64_t row_a = i < a.count ? a.rows[i] : INT64_MAX;
        const int64_t row_b = j < b.count ? b.rows[j] : INT64_MAX;
        const int train = row_b < row_a;
        const int64_t following = larger(row_a, row_b);
        const double time = times[smaller(row_a, row_b)];
        const bool follows_other = time - last[!train] < soon;
        merged->after[train] += follows_other;
        merged->before[train] += following < INT64_MAX && times[following] - time < soon;
        merged->trains[merged->first_spikes] = (uint8_t)train;
        merged->first_spikes += !follows_other & (time - last[train] >= soon);
        last[train] = time;
        i += !train;
        j += train;
    }
}

/* The spikes of a train that come soon after one of the other's, less those that come soon before
 * one, as a share of all. Firing together, as at a stimulus, adds to both counts alike. */
static double burst_dependence(const struct merged_trains *merged, int train, int64_t count)
{
    const double after = (double)merged->after[train], before = (double)merged->before[train];
    const double chance = parameters->burst_deviations * sqrt(after + before);
    return fmax(after - before - chance, 0) / (double)count;
}

/* The two trains together are cut into periods of equal counts. This is the share of the variance
 * of a spike's group that its period explains. Spikes within bursts are small in every period, and
 * are left out. */
static double period_dependence(const struct merged_trains *merged)
{
    const int64_t count = merged->first_spikes;
    const int64_t periods =
        smaller(parameters->periods, count / parameters->fewest_period_spikes + 1);
    int64_t all_in_b = 0;
    double within = 0;
    for (int64_t period = 0; period < periods; period++) {
        const int64_t first = period * count / periods, end = (period + 1) * count / periods;
        int64_t in_b = 0;
        for (int64_t i = first; i < end; i++)
            in_b += merged->trains[i];
        within += (double)((end - first - in_b) * in_b) / (double)(end - first);
        all_in_b += in_b;
    }
    const int64_t mixed_pairs = (count - all_in_b) * all_in_b;
    return mixed_pairs > 0 ? 1 - within * (double)count / (double)mixed_pairs : 0;
}

double history_dependence(const double *times, struct members a, struct members b, uint8_t *scratch)
{
    struct merged_trains merged = {0};
    merged.trains = scratch;
    merge_trains(times, a, b, &merged);
    /* Place cells favour periods of their own too, so only a nearly clean step counts in full. */
    const double step = pow(period_dependence(&merged), parameters->step_power);
    return fmax(step,
                fmax(burst_dependence(&merged, 0, a.count), burst_dependence(&merged, 1, b.count)));
}
