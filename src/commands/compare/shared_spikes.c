#include "commands/compare/shared_spikes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Times that are exactly a window apart in samples may be a little more in rounded seconds. */
static const double ROUNDING = 1e-9;

/* No recording has so many spikes at one moment, and the work would grow as their square. */
enum { MOST_IN_WINDOW = 2000 };

/* The place of the first unit whose number is not below `label`. */
static int find_number(const struct compared *sorting, int32_t label)
{
    int low = 0;
    for (int high = sorting->unit_count; low < high;) {
        const int middle = (low + high) / 2;
        if (sorting->numbers[middle] < label)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool sorting_index_units(struct compared *sorting, struct pool *pool, sieve_error *error)
{
    int32_t *numbers = sorting->numbers = TAKE(pool, int32_t, COMPARE_MOST_UNITS);
    TRY(pool_check(pool, error));
    for (int64_t spike = 0; spike < sorting->spikes; spike++) {
        const int32_t label = sorting->units[spike];
        const int place = find_number(sorting, label);
        if (label < 1 || (place < sorting->unit_count && numbers[place] == label))
            continue;
        if (sorting->unit_count == COMPARE_MOST_UNITS)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%s: has over %d different labels, which is the limit; check that they "
                        "are units, and not times",
                        sorting->name, COMPARE_MOST_UNITS);
        memmove(numbers + place + 1, numbers + place,
                (size_t)(sorting->unit_count++ - place) * sizeof *numbers);
        numbers[place] = label;
    }
    for (int32_t *unit = sorting->units; unit < sorting->units + sorting->spikes; unit++)
        *unit = *unit < 1 ? NO_UNIT : find_number(sorting, *unit);
    return true;
}

bool sortings_share_rows(const struct compared *truth, const struct compared *found, double window)
{
    TRY(truth->spikes == found->spikes);
    for (int64_t row = 0; truth->times && found->times && row < truth->spikes; row++)
        TRY(fabs(truth->times[row] - found->times[row]) <= window + ROUNDING);
    return true;
}

static void count_rows(const struct compared *truth, const struct compared *found, bool curated,
                       struct overlap *overlap)
{
    for (int64_t row = 0; row < truth->spikes; row++) {
        const int64_t real = truth->units[row], unit = found->units[row];
        if (unit == NO_UNIT || (curated && real == NO_UNIT))
            continue;
        overlap->found_spikes[unit]++;
        if (real != NO_UNIT)
            overlap->shared[real * found->unit_count + unit]++;
    }
}

struct event {
    double time;
    int32_t unit;
};

static int by_time(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

static void order_events(const struct compared *sorting, struct event *events)
{
    for (int64_t spike = 0; spike < sorting->spikes; spike++)
        events[spike] = (struct event){sorting->times[spike], sorting->units[spike]};
    qsort(events, (size_t)sorting->spikes, sizeof *events, by_time);
}

struct sweep {
    struct event *real; /* the true spikes, in order */
    int64_t first, end; /* those within the window of the present found spike */
    int found_units;
    int64_t *unused;  /* by pair of units: the first true spike that the pair has not passed */
    int64_t *matched; /* by true unit: 1 + the last found spike that it took */
};

/* For each pair of units, a found spike takes the earliest true one still free. That makes the
 * most matches, with no spike in two. */
static void match_spike(struct sweep *sweep, int64_t spike, int32_t unit, bool curated,
                        struct overlap *overlap)
{
    bool near_unit = false;
    for (int64_t i = sweep->first; i < sweep->end; i++) {
        const int64_t real = sweep->real[i].unit, pair = real * sweep->found_units + unit;
        near_unit |= real != NO_UNIT;
        if (real == NO_UNIT || i < sweep->unused[pair] || sweep->matched[real] > spike)
            continue;
        sweep->unused[pair] = i + 1;
        sweep->matched[real] = spike + 1;
        overlap->shared[pair]++;
    }
    const bool left_out = curated && sweep->end > sweep->first && !near_unit;
    overlap->found_spikes[unit] += !left_out;
}

static bool count_times(const struct compared *truth, const struct compared *found,
                        const struct compare_settings *settings, struct overlap *overlap,
                        sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct event *events = TAKE(&pool, struct event, found->spikes);
    struct sweep sweep = {
        .real = TAKE(&pool, struct event, truth->spikes),
        .found_units = found->unit_count,
        .unused = TAKE(&pool, int64_t, ((int64_t)truth->unit_count * found->unit_count)),
        .matched = TAKE(&pool, int64_t, truth->unit_count)};
    TRY(pool_check(&pool, error));
    order_events(found, events);
    order_events(truth, sweep.real);

    const double window = settings->window + ROUNDING;
    for (int64_t spike = 0; spike < found->spikes; spike++) {
        const double time = events[spike].time;
        while (sweep.end < truth->spikes && sweep.real[sweep.end].time - time <= window)
            sweep.end++;
        while (sweep.first < sweep.end && time - sweep.real[sweep.first].time > window)
            sweep.first++;
        if (sweep.end - sweep.first > MOST_IN_WINDOW)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%s: has over %d spikes within compare.window of %g s; check that both "
                        "are in seconds",
                        truth->name, MOST_IN_WINDOW, time);
        if (events[spike].unit != NO_UNIT)
            match_spike(&sweep, spike, events[spike].unit, settings->curated == TOGGLE_ON, overlap);
    }
    return true;
}

bool overlap_count(const struct compared *truth, const struct compared *found,
                   const struct compare_settings *settings, struct overlap *overlap,
                   sieve_error *error)
{
    struct pool *pool = &overlap->pool;
    overlap->true_spikes = TAKE(pool, int64_t, truth->unit_count);
    overlap->found_spikes = TAKE(pool, int64_t, found->unit_count);
    overlap->shared = TAKE(pool, int64_t, ((int64_t)truth->unit_count * found->unit_count));
    TRY(pool_check(pool, error));
    for (int64_t spike = 0; spike < truth->spikes; spike++)
        if (truth->units[spike] != NO_UNIT)
            overlap->true_spikes[truth->units[spike]]++;
    if (settings->by == COMPARE_TIMES)
        return count_times(truth, found, settings, overlap, error);
    count_rows(truth, found, settings->curated == TOGGLE_ON, overlap);
    return true;
}

void overlap_free(struct overlap *overlap)
{
    pool_free(&overlap->pool);
}
