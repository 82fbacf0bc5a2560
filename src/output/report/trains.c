/* The histograms of spike times, and each unit's nearest units. */
#include "base/algebra.h"
#include "output/report/correlogram.h"
#include "output/report/page.h"
#include "output/report/page_data.h"

#include <math.h>

enum { NEIGHBOURS = 3 };
enum { FEWEST_RATE_BINS = 10, MOST_RATE_BINS = 50, SPIKES_A_RATE_BIN = 15 };

/* The bins of the intervals are even in the logarithm, from 0.1 ms to 10 s. */
enum { INTERVAL_BINS = 50, BINS_A_DECADE = 10 };
static const double SHORTEST_INTERVAL = 1e-4;

struct histograms {
    struct correlogram narrow, wide, across[NEIGHBOURS];
    int neighbour_count, neighbours[NEIGHBOURS + 1];
    int32_t intervals[INTERVAL_BINS];
    int rate_bins;
    float rates[MOST_RATE_BINS];
};

static void count_intervals(const struct members *unit, int64_t used, int32_t *counts)
{
    for (int64_t i = 1; i < used; i++) {
        const double *second = unit->times + correlogram_used_spike(unit, used, i);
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
    const struct correlogram_budget budget = correlogram_budget(page->unit_count, NEIGHBOURS + 2);
    histograms->narrow = correlogram_count(unit, unit, NARROW_BIN, budget);
    histograms->wide = correlogram_count(unit, unit, WIDE_BIN, budget);
    for (int i = 0; i < histograms->neighbour_count; i++)
        histograms->across[i] = correlogram_count(
            unit, &page->members[histograms->neighbours[i] + 1], NARROW_BIN, budget);
    count_intervals(unit, smaller(unit->count, budget.spikes), histograms->intervals);
    measure_rates(&page->valid, unit, histograms);
}

static json_t *pack_histograms(const struct histograms *histograms)
{
    json_t *neighbours = json_array();
    for (int i = 0; i < histograms->neighbour_count; i++)
        neighbours = json_appended(neighbours, json_pack("{s:i, s:o}", "index",
                                                         histograms->neighbours[i], "correlogram",
                                                         correlogram_pack(&histograms->across[i])));
    return json_pack("{s:o, s:o, s:o, s:o, s:o}",                                    //
                     "neighbours", neighbours,                                       //
                     "correlogram", correlogram_pack(&histograms->narrow),           //
                     "wideCorrelogram", correlogram_pack(&histograms->wide),         //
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
