/* The sample of spikes behind the scatter, the amplitudes and the waveforms' spread. It is even
 * within each unit, and gives a rare unit more than its share. */
#include "output/report/page.h"
#include "output/report/page_data.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_POINTS = 10000, FEWEST_POINTS = 3000, FEATURE_VALUES = 240000, RARE_POINTS = 200 };
enum { PROBE_POINTS = 60000, MOST_TRACES = 30, MOST_TRACE_VALUES = 60000 };

/* With up to this many channels, the page offers the peak on each. */
enum { MOST_HEIGHTS = 8 };

/* The sums over one unit's sampled waveforms. */
struct spread {
    int taken, traces;
    double *squares; /* of the differences from the template */
    float *mean, *trace_values;
};

struct sample {
    const struct page_data *page;
    int64_t count;
    int64_t *rows; /* rising */
    int32_t *labels;
    float *times, *amplitudes;

    /* Not on a probe, whose spikes have no waveforms of their own. */
    struct spread *spreads; /* by unit */
    int heights_a_point, traces_a_unit;
    float *features, *heights;
    double *row;
};

void points_set_sample_sizes(const struct page_data *page)
{
    const struct report *report = page->report;
    const int64_t spikes = report->group.spikes, labels = page->unit_count + 1;
    const int64_t affordable = FEATURE_VALUES / larger(report->dimensions, 1);
    const int64_t budget =
        report->probe ? PROBE_POINTS : larger(FEWEST_POINTS, smaller(affordable, MOST_POINTS));
    const int64_t least = smaller(RARE_POINTS, budget / (2 * labels));
    int64_t left = spikes;
    for (int label = page->unit_count; label >= 0; label--) {
        const int64_t own = label > 0 ? page->views[label - 1].unit->spikes : left;
        page->members[label].sampled =
            spikes > budget ? least + (budget - least * labels) * own / spikes : spikes;
        left -= own;
    }
}

static int by_row(const void *left, const void *right)
{
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static bool list_points(struct sample *sample, struct pool *pool)
{
    const struct page_data *page = sample->page;
    const struct report *report = page->report;
    for (int label = 0; label <= page->unit_count; label++)
        sample->count += page->members[label].sampled;
    sample->rows = TAKE(pool, int64_t, sample->count);
    sample->labels = TAKE(pool, int32_t, sample->count);
    sample->times = TAKE(pool, float, sample->count);
    sample->amplitudes = TAKE(pool, float, sample->count);
    TRY(pool->refused_bytes == 0);
    for (int64_t label = 0, point = 0; label <= page->unit_count; label++)
        for (int64_t i = 0; i < page->members[label].sampled; i++)
            sample->rows[point++] = page->members[label].rows[i];
    qsort(sample->rows, sample->count, sizeof *sample->rows, by_row);
    for (int64_t point = 0; point < sample->count; point++) {
        const int64_t row = sample->rows[point];
        sample->labels[point] = report->labels[row] <= page->unit_count ? report->labels[row] : 0;
        sample->times[point] =
            (float)(report->times ? report->times[row] - page->valid.start : (double)row);
    }
    return true;
}

static bool take_spreads(struct sample *sample, struct pool *pool)
{
    const struct page_data *page = sample->page;
    const struct report *report = page->report;
    const int64_t size = page->unit_count > 0 ? view_size(page->views) : 0;
    const int channels = report->group.channels;
    sample->heights_a_point = channels > 1 && channels <= MOST_HEIGHTS ? channels : 0;
    sample->traces_a_unit =
        (int)smaller(MOST_TRACES, MOST_TRACE_VALUES / larger(page->unit_count * size, 1));
    sample->features = TAKE(pool, float, sample->count * report->dimensions);
    sample->heights = TAKE(pool, float, sample->count * sample->heights_a_point);
    sample->row = TAKE(pool, double, larger(report->rows.columns, report->features.columns));
    sample->spreads = TAKE(pool, struct spread, page->unit_count);
    for (int index = 0; sample->spreads && index < page->unit_count; index++) {
        struct spread *spread = &sample->spreads[index];
        spread->squares = TAKE(pool, double, size);
        spread->mean = TAKE(pool, float, size);
        spread->trace_values = TAKE(pool, float, size * sample->traces_a_unit);
        if (spread->mean)
            view_read(&page->views[index], page->views[index].template, spread->mean);
    }
    return pool->refused_bytes == 0;
}

static void add_waveform(const struct sample *sample, int32_t label)
{
    const struct view *view = &sample->page->views[label - 1];
    struct spread *spread = &sample->spreads[label - 1];
    float values[VIEW_MOST_VALUES];
    const int64_t size = view_size(view), sampled = sample->page->members[label].sampled;
    view_read(view, sample->row, values);
    for (int j = 0; j < size; j++)
        spread->squares[j] += pow((double)values[j] - spread->mean[j], 2);
    if (spread->traces * sampled < (int64_t)++spread->taken * sample->traces_a_unit)
        view_read(view, sample->row, spread->trace_values + spread->traces++ * size);
}

/* A spike without a unit has no known peak, so its whole length counts. */
static float height(const struct sample *sample, const struct view *view, int channel)
{
    const struct report *report = sample->page->report;
    return (float)channel_height(&report->group, sample->row, channel, view ? view->peak_sample : 0,
                                 view ? report->peak_reach : report->group.samples);
}

static void read_point(const struct sample *sample, int64_t point)
{
    const struct report *report = sample->page->report;
    const int32_t label = sample->labels[point];
    matrix_get_row(&report->features, sample->rows[point], sample->row);
    for (int j = 0; j < report->dimensions; j++)
        sample->features[point * report->dimensions + j] = (float)sample->row[j];

    const struct matrix one = {sample->row, 1, report->rows.columns, PRECISION_DOUBLE};
    const struct view *view = label > 0 ? &sample->page->views[label - 1] : NULL;
    report->rows.read(&report->rows, sample->rows[point], NULL, &one);
    for (int channel = 0; channel < sample->heights_a_point; channel++)
        sample->heights[point * sample->heights_a_point + channel] = height(sample, view, channel);
    sample->amplitudes[point] = view ? height(sample, view, view->peak_channel) : NAN;
    if (view)
        add_waveform(sample, label);
}

static json_t *pack_spread(const struct spread *spread, int64_t size)
{
    float deviations[VIEW_MOST_VALUES];
    for (int j = 0; j < size; j++)
        deviations[j] = (float)sqrt(spread->squares[j] / (double)larger(spread->taken, 1));
    return json_pack("{s:o, s:o}", "spread", page_floats(deviations, size), "traces",
                     page_floats(spread->trace_values, spread->traces * size));
}

/* This and the next also fill in the amplitudes. */
static json_t *pack_waveform_points(struct sample *sample, json_t *units, struct pool *pool)
{
    const struct page_data *page = sample->page;
    if (!take_spreads(sample, pool))
        return NULL;
    for (int64_t point = 0; point < sample->count; point++)
        read_point(sample, point);
    for (int index = 0; index < page->unit_count; index++)
        if (json_object_update_new(json_array_get(units, index),
                                   pack_spread(&sample->spreads[index], view_size(page->views))))
            return NULL;
    return json_pack("{s:o, s:o}", "features",
                     page_floats(sample->features, sample->count * page->report->dimensions),
                     "heights",
                     page_floats(sample->heights, sample->count * sample->heights_a_point));
}

static json_t *pack_probe_points(const struct sample *sample, struct pool *pool)
{
    const struct probe_units *probe = sample->page->report->probe;
    float *depths = TAKE(pool, float, sample->count);
    if (!depths)
        return NULL;
    for (int64_t point = 0; point < sample->count; point++) {
        const int64_t row = sample->rows[point], index = sample->labels[point] - 1;
        const float unit_depth = index >= 0 ? probe->places[2 * index + 1] : NAN;
        depths[point] = probe->depths ? probe->depths[row] : unit_depth;
        sample->amplitudes[point] =
            index >= 0 ? probe->amplitudes[row] * (float)sample->page->views[index].height : NAN;
    }
    return json_pack("{s:o}", "depths", page_floats(depths, sample->count));
}

json_t *points_pack(const struct page_data *page, json_t *units)
{
    AUTO(pool) pool = {0};
    struct sample sample = {.page = page};
    if (!list_points(&sample, &pool))
        return NULL;
    json_t *own = page->report->probe ? pack_probe_points(&sample, &pool)
                                      : pack_waveform_points(&sample, units, &pool);
    return json_merged(own, json_pack("{s:o, s:o, s:o}",                                  //
                                      "labels", page_counts(sample.labels, sample.count), //
                                      "times", page_floats(sample.times, sample.count),   //
                                      "amplitudes", page_floats(sample.amplitudes, sample.count)));
}
