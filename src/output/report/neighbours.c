/* Each unit's nearest units, and the correlograms.
 *
 * Their cost is bounded twice. A unit with too many spikes keeps those in the first part of each
 * of some equal periods: whole stretches, so that short intervals survive, and stretches that all
 * units share. And a correlogram stops when it has counted its share of pairs. */
#include "base/algebra.h"
#include "output/report/page.h"
#include "output/report/page_data.h"

#include <math.h>
#include <stdlib.h>

enum { NEIGHBOURS = 3, BINS_A_SIDE = 50, PERIODS = 32 };
enum { MOST_SPIKES = 1000000, MOST_SPIKES_A_UNIT = 50000, MOST_PAIRS = 16000000 };
static const double BIN_SECONDS = 1e-3;

/* In bins. Times are whole samples, so many lags lie on an edge, where rounding must not decide. */
static const double EDGE_MARGIN = 1e-3;

struct train {
    double *times;
    int64_t count, room;
    double part; /* of each period */
    bool whole, in_order;
};

static int by_time(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void fill_trains(const struct page_data *page, struct train *trains)
{
    const struct report *report = page->report;
    const double frequency = page->duration > 0 ? PERIODS / page->duration : 0;
    for (int64_t row = 0; row < report->group.spikes; row++) {
        struct train *train = &trains[page_data_label(page, row)];
        const double time = report->times[row], periods = (time - page->start) * frequency;
        if (train->count == train->room || periods - (int)fmin(periods, PERIODS) >= train->part)
            continue;
        train->in_order &= train->count == 0 || time >= train->times[train->count - 1];
        train->times[train->count++] = time;
    }
}

/* By label, or NULL for want of memory. */
static struct train *gather_trains(const struct page_data *page, struct pool *pool)
{
    const int64_t quota = smaller(MOST_SPIKES / page->unit_count, MOST_SPIKES_A_UNIT);
    struct train *trains = TAKE(pool, struct train, page->unit_count + 1);
    for (int label = 1; trains && label <= page->unit_count; label++) {
        const int64_t spikes = page->views[label - 1].unit->spikes;
        const int64_t room = smaller(spikes, 2 * quota);
        trains[label] =
            (struct train){TAKE(pool, double, room), .room = room,
                           .part = (double)quota / (double)larger(spikes, 1), .in_order = true};
    }
    if (!trains || pool->refused_bytes > 0)
        return NULL;
    fill_trains(page, trains);
    for (int label = 1; label <= page->unit_count; label++) {
        struct train *train = &trains[label];
        train->whole = train->count == page->views[label - 1].unit->spikes;
        if (!train->in_order)
            qsort(train->times, train->count, sizeof *train->times, by_time);
    }
    return trains;
}

/* Counts the lags of `to`'s spikes after `from`'s. A lag on an edge goes to the outer bin. */
static json_t *pack_correlogram(const struct train *from, const struct train *to, int64_t pairs)
{
    int32_t counts[2 * BINS_A_SIDE] = {0};
    const double reach = BINS_A_SIDE * BIN_SECONDS;
    int64_t spike = 0;
    for (int64_t first = 0; spike < from->count && pairs > 0; spike++) {
        const double time = from->times[spike];
        while (first < to->count && to->times[first] - time < -reach)
            first++;
        for (int64_t i = first; i < to->count && to->times[i] - time < reach; i++, pairs--) {
            const double lag = to->times[i] - time;
            const int bin = (int)(fabs(lag) / BIN_SECONDS + EDGE_MARGIN);
            if (bin < BINS_A_SIDE && (from != to || i != spike))
                counts[lag < 0 ? BINS_A_SIDE - 1 - bin : BINS_A_SIDE + bin]++;
        }
    }
    return json_pack("{s:o, s:f, s:b}", "counts", page_integers(counts, LENGTH(counts)), "binMs",
                     1e3 * BIN_SECONDS, "whole", from->whole && to->whole && spike == from->count);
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

static json_t *pack_pair(const struct page_data *page, const struct train *trains, int from, int to)
{
    const int64_t pairs = MOST_PAIRS / (page->unit_count * (NEIGHBOURS + 1));
    return trains ? pack_correlogram(&trains[from + 1], &trains[to + 1], pairs) : json_null();
}

bool neighbours_add(const struct page_data *page, json_t *units)
{
    AUTO(pool) pool = {0};
    const bool timed = page->report->times && page->unit_count > 0;
    const struct train *trains = timed ? gather_trains(page, &pool) : NULL;
    TRY(trains || !timed);
    for (int index = 0; index < page->unit_count; index++) {
        int nearest[NEIGHBOURS + 1];
        const int count = find_neighbours(page, index, nearest);
        json_t *neighbours = json_array();
        for (int i = 0; i < count; i++)
            neighbours = json_appended(neighbours,
                                       json_pack("{s:i, s:o}", "index", nearest[i], "correlogram",
                                                 pack_pair(page, trains, index, nearest[i])));
        json_t *more = json_pack("{s:o, s:o}", "neighbours", neighbours, "correlogram",
                                 pack_pair(page, trains, index, index));
        TRY(json_object_update_new(json_array_get(units, index), more) == 0);
    }
    return true;
}
