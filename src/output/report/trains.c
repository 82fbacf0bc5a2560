/* The histograms of spike times, and each unit's nearest units.
 *
 * Their cost is bounded twice. Of a unit with too many spikes, only some evenly spaced stretches
 * are used as the first spikes of pairs. And a correlogram stops when it has counted its share. */
#include "base/algebra.h"
#include "output/report/page.h"
#include "output/report/page_data.h"

#include <math.h>

enum { NEIGHBOURS = 3, BINS_A_SIDE = 50, STRETCHES = 32 };
enum { MOST_SPIKES = 1000000, MOST_SPIKES_A_UNIT = 50000, MOST_PAIRS = 16000000 };
enum { FEWEST_RATE_BINS = 10, MOST_RATE_BINS = 50, SPIKES_A_RATE_BIN = 15 };

/* In seconds. */
static const double NARROW_BIN = 0.001, WIDE_BIN = 0.01;

/* The bins of the intervals are even in the logarithm, from 0.1 ms to 10 s. */
enum { INTERVAL_BINS = 50, BINS_A_DECADE = 10 };
static const double SHORTEST_INTERVAL = 1e-4;

/* In bins. Times are whole samples, so many lags lie on an edge, where rounding must not decide. */
static const double EDGE_MARGIN = 1e-3;

struct correlogram {
    int32_t counts[2 * BINS_A_SIDE];
    double bin;
    bool whole; /* whether every pair was counted */
};

struct histograms {
    struct correlogram narrow, wide, across[NEIGHBOURS];
    int neighbour_count, neighbours[NEIGHBOURS + 1];
    int32_t intervals[INTERVAL_BINS];
    int rate_bins;
    float rates[MOST_RATE_BINS];
};

static int64_t spikes_used(const struct page_data *page, const struct members *unit)
{
    return smaller(unit->count, smaller(MOST_SPIKES / page->unit_count, MOST_SPIKES_A_UNIT));
}

/* The place in a train of the i-th of the spikes that are used. */
static int64_t used_spike(const struct members *unit, int64_t used, int64_t i)
{
    return i + (unit->count - used) * (i * STRETCHES / used) / STRETCHES;
}

/* Moves on to the first spike that is not before `time`, which is mostly near. */
static int64_t skip_to(const struct members *unit, int64_t spike, double time)
{
    enum { NEAR = 16 };
    for (const int64_t end = smaller(spike + NEAR, unit->count); spike < end; spike++)
        if (unit->times[spike] >= time)
            return spike;
    return spike + times_find(unit->times + spike, unit->count - spike, time);
}

/* Counts the lags of `to`'s spikes after `from`'s. A lag on an edge goes to the outer bin. */
static struct correlogram correlate(const struct page_data *page, const struct members *from,
                                    const struct members *to, double bin)
{
    struct correlogram correlogram = {.bin = bin};
    const double reach = BINS_A_SIDE * bin, bins_a_second = 1 / bin;
    const int64_t used = spikes_used(page, from);
    int64_t pairs = MOST_PAIRS / (page->unit_count * (NEIGHBOURS + 2)), done = 0;
    for (int64_t first = 0; done < used && pairs > 0; done++) {
        const int64_t spike = used_spike(from, used, done);
        const double time = from->times[spike];
        first = skip_to(to, first, time - reach);
        for (int64_t i = first; i < to->count && to->times[i] - time < reach; i++, pairs--) {
            const double lag = to->times[i] - time, place = fabs(lag) * bins_a_second + EDGE_MARGIN;
            if (place < BINS_A_SIDE && (from != to || i != spike))
                correlogram
                    .counts[lag < 0 ? BINS_A_SIDE - 1 - (int)place : BINS_A_SIDE + (int)place]++;
        }
    }
    correlogram.whole = done == from->count;
    return correlogram;
}

static void count_intervals(const struct page_data *page, const struct members *unit,
                            int32_t *counts)
{
    const int64_t used = spikes_used(page, unit);
    for (int64_t i = 1; i < used; i++) {
        const double *second = unit->times + used_spike(unit, used, i);
        const double bin =
            BINS_A_DECADE * log10((second[0] - second[-1]) / SHORTEST_INTERVAL) + EDGE_MARGIN;
        if (bin < INTERVAL_BINS)
            counts[(int)fmax(bin, 0)]++;
    }
}

/* A bin's rate is its spikes over its valid time, and is undefined where that is little. */
static void measure_rates(const struct valid_time *valid, const struct members *unit,
                          struct histograms *histograms)
{
    static const double LEAST_VALID_SHARE = 0.1;
    const int bins = histograms->rate_bins =
        (int)larger(FEWEST_RATE_BINS, smaller(unit->count / SPIKES_A_RATE_BIN, MOST_RATE_BINS));
    const double width = (valid->stop - valid->start) / bins;
    for (int bin = 0; bin < bins; bin++) {
        const double from = valid->start + bin * width;
        const double to =
            bin + 1 < bins ? valid->start + (bin + 1) * width : nextafter(valid->stop, INFINITY);
        const double seconds = valid_time_before(valid, to) - valid_time_before(valid, from);
        const int64_t spikes =
            times_find(unit->times, unit->count, to) - times_find(unit->times, unit->count, from);
        histograms->rates[bin] =
            seconds > LEAST_VALID_SHARE * width ? (float)((double)spikes / seconds) : NAN;
    }
}

/* The units whose centres are nearest, the nearest first. Returns their count. */
static int find_neighbours(const struct page_data *page, int index, int nearest[NEIGHBOURS + 1])
{
    const int64_t dimensions = page->report->dimensions;
    const double *centres = page->report->centres;
    double distances[NEIGHBOURS + 1];
    int count = 0;
    for (int other = 0; other < page->unit_count; other++) {
        if (other == index || page->views[other].unit->spikes == 0)
            continue;
        const double distance = squared_distance(centres + index * dimensions,
                                                 centres + other * dimensions, dimensions);
        int place = count;
        for (; place > 0 && distance < distances[place - 1]; place--) {
            distances[place] = distances[place - 1];
            nearest[place] = nearest[place - 1];
        }
        distances[place] = distance;
        nearest[place] = other;
        count += count < NEIGHBOURS;
    }
    return count;
}

static void measure_unit(const struct page_data *page, int index, struct histograms *histograms)
{
    const struct members *unit = &page->members[index + 1];
    histograms->neighbour_count = find_neighbours(page, index, histograms->neighbours);
    if (!page->report->times)
        return;
    histograms->narrow = correlate(page, unit, unit, NARROW_BIN);
    histograms->wide = correlate(page, unit, unit, WIDE_BIN);
    for (int i = 0; i < histograms->neighbour_count; i++)
        histograms->across[i] =
            correlate(page, unit, &page->members[histograms->neighbours[i] + 1], NARROW_BIN);
    count_intervals(page, unit, histograms->intervals);
    measure_rates(&page->valid, unit, histograms);
}

/* One that was never counted, for want of times, has no bin. */
static json_t *pack_correlogram(const struct correlogram *correlogram)
{
    if (correlogram->bin == 0)
        return json_null();
    return json_pack("{s:o, s:f, s:b}", "counts",
                     page_counts(correlogram->counts, LENGTH(correlogram->counts)), "binMs",
                     1e3 * correlogram->bin, "whole", correlogram->whole);
}

static json_t *pack_histograms(const struct histograms *histograms)
{
    json_t *neighbours = json_array();
    for (int i = 0; i < histograms->neighbour_count; i++)
        neighbours = json_appended(neighbours, json_pack("{s:i, s:o}", "index",
                                                         histograms->neighbours[i], "correlogram",
                                                         pack_correlogram(&histograms->across[i])));
    return json_pack("{s:o, s:o, s:o, s:o, s:o}",                                    //
                     "neighbours", neighbours,                                       //
                     "correlogram", pack_correlogram(&histograms->narrow),           //
                     "wideCorrelogram", pack_correlogram(&histograms->wide),         //
                     "intervals", page_counts(histograms->intervals, INTERVAL_BINS), //
                     "rates", page_floats(histograms->rates, histograms->rate_bins));
}

bool trains_add(const struct page_data *page, json_t *units)
{
    AUTO(pool) pool = {0};
    struct histograms *histograms = TAKE(&pool, struct histograms, page->unit_count);
    TRY(histograms);
#pragma omp parallel for schedule(dynamic) num_threads(page->report->threads)
    for (int index = 0; index < page->unit_count; index++)
        measure_unit(page, index, &histograms[index]);
    for (int index = 0; index < page->unit_count; index++)
        TRY(json_object_update_new(json_array_get(units, index),
                                   pack_histograms(&histograms[index])) == 0);
    return true;
}
