/* The sample of spikes behind the scatter, the amplitudes and the waveforms' spread. It is even
 * within each unit, and gives a rare unit more than its share. */
#include "output/report/page.h"
#include "output/report/page_data.h"

#include <math.h>

enum { MOST_POINTS = 10000, FEWEST_POINTS = 3000, FEATURE_VALUES = 240000, RARE_POINTS = 200 };
enum { MOST_TRACES = 30, MOST_TRACE_VALUES = 60000 };

/* With up to this many channels, the scatter offers the height on each. */
enum { MOST_HEIGHTS = 8 };

/* One unit's part of the sample. */
struct share {
    int64_t spikes, quota, credit;
    int taken, traces;
    double *squares; /* the sums of the squared differences from the template */
    float *mean, *trace_values;
};

struct sample {
    const struct page_data *page;
    struct share *shares; /* by label */
    int count, heights_a_point, traces_a_unit;
    int32_t *labels;
    float *features, *times, *amplitudes, *heights;
    double *row;
};

/* Returns the sum of the quotas. */
static int64_t share_out(const struct page_data *page, struct share *shares)
{
    const struct report *report = page->report;
    const int64_t spikes = report->group.spikes, labels = page->unit_count + 1;
    shares[0].spikes = spikes;
    for (int label = 1; label < labels; label++) {
        shares[label].spikes = page->views[label - 1].unit->spikes;
        shares[0].spikes -= shares[label].spikes;
    }
    const int64_t affordable = FEATURE_VALUES / larger(report->dimensions, 1);
    const int64_t budget = larger(FEWEST_POINTS, smaller(affordable, MOST_POINTS));
    const int64_t least = smaller(RARE_POINTS, budget / (2 * labels));
    int64_t total = 0;
    for (struct share *share = shares; share < shares + labels; share++) {
        share->quota = share->spikes;
        if (spikes > budget)
            share->quota =
                smaller(share->spikes, least + (budget - least * labels) * share->spikes / spikes);
        total += share->quota;
    }
    return total;
}

static bool take_arrays(struct sample *sample, struct pool *pool)
{
    const struct page_data *page = sample->page;
    const struct report *report = page->report;
    const int64_t count = share_out(page, sample->shares);
    const int64_t size = page->unit_count > 0 ? view_size(page->views) : 0;
    const int channels = report->group.channels;
    sample->heights_a_point = channels > 1 && channels <= MOST_HEIGHTS ? channels : 0;
    sample->traces_a_unit =
        (int)smaller(MOST_TRACES, MOST_TRACE_VALUES / larger(page->unit_count * size, 1));
    sample->labels = TAKE(pool, int32_t, count);
    sample->features = TAKE(pool, float, count * report->dimensions);
    sample->times = TAKE(pool, float, count);
    sample->amplitudes = TAKE(pool, float, count);
    sample->heights = TAKE(pool, float, count * sample->heights_a_point);
    sample->row = TAKE(pool, double, larger(report->rows.columns, report->features.columns));
    for (int label = 1; label <= page->unit_count; label++) {
        struct share *share = &sample->shares[label];
        share->squares = TAKE(pool, double, size);
        share->mean = TAKE(pool, float, size);
        share->trace_values = TAKE(pool, float, size * sample->traces_a_unit);
        if (share->mean)
            view_read(&page->views[label - 1], page->views[label - 1].template, share->mean);
    }
    return pool->refused_bytes == 0;
}

static void add_waveform(const struct sample *sample, const struct view *view, struct share *share)
{
    float values[VIEW_MOST_VALUES];
    const int64_t size = view_size(view);
    view_read(view, sample->row, values);
    for (int j = 0; j < size; j++)
        share->squares[j] += pow((double)values[j] - share->mean[j], 2);
    if (share->traces * share->quota < (int64_t)++share->taken * sample->traces_a_unit)
        view_read(view, sample->row, share->trace_values + share->traces++ * size);
}

/* A spike without a unit has no known peak, so its whole length counts. */
static float height(const struct sample *sample, const struct view *view, int channel)
{
    const struct report *report = sample->page->report;
    return (float)channel_height(&report->group, sample->row, channel, view ? view->peak_sample : 0,
                                 view ? report->peak_reach : report->group.samples);
}

static void add_point(struct sample *sample, int64_t row, int32_t label)
{
    const struct page_data *page = sample->page;
    const struct report *report = page->report;
    const int64_t point = sample->count++;
    sample->labels[point] = label;
    sample->times[point] = (float)(report->times ? report->times[row] - page->start : (double)row);
    matrix_get_row(&report->features, row, sample->row);
    for (int j = 0; j < report->dimensions; j++)
        sample->features[point * report->dimensions + j] = (float)sample->row[j];

    const struct matrix one = {sample->row, 1, report->rows.columns, PRECISION_DOUBLE};
    const struct view *view = label > 0 ? &page->views[label - 1] : NULL;
    report->rows.read(&report->rows, row, NULL, &one);
    for (int channel = 0; channel < sample->heights_a_point; channel++)
        sample->heights[point * sample->heights_a_point + channel] = height(sample, view, channel);
    sample->amplitudes[point] = view ? height(sample, view, view->peak_channel) : NAN;
    if (view)
        add_waveform(sample, view, &sample->shares[label]);
}

static json_t *pack_spread(const struct share *share, int64_t size)
{
    float spread[VIEW_MOST_VALUES];
    for (int j = 0; j < size; j++)
        spread[j] = (float)sqrt(share->squares[j] / (double)larger(share->taken, 1));
    return json_pack("{s:o, s:o}", "spread", page_floats(spread, size), "traces",
                     page_floats(share->trace_values, share->traces * size));
}

json_t *points_pack(const struct page_data *page, json_t *units)
{
    const struct report *report = page->report;
    AUTO(pool) pool = {0};
    struct sample sample = {page, .shares = TAKE(&pool, struct share, page->unit_count + 1)};
    if (!sample.shares || !take_arrays(&sample, &pool))
        return NULL;
    for (int64_t row = 0; row < report->group.spikes; row++) {
        const int32_t label = page_data_label(page, row);
        struct share *share = &sample.shares[label];
        share->credit += share->quota;
        if (share->credit >= share->spikes) {
            share->credit -= share->spikes;
            add_point(&sample, row, label);
        }
    }
    for (int index = 0; index < page->unit_count; index++)
        if (json_object_update_new(json_array_get(units, index),
                                   pack_spread(&sample.shares[index + 1], view_size(page->views))))
            return NULL;
    const int64_t count = sample.count;
    return json_pack("{s:o, s:o, s:o, s:o, s:o}",                                          //
                     "labels", page_integers(sample.labels, count),                        //
                     "features", page_floats(sample.features, count * report->dimensions), //
                     "times", page_floats(sample.times, count),                            //
                     "amplitudes", page_floats(sample.amplitudes, count),                  //
                     "heights", page_floats(sample.heights, count * sample.heights_a_point));
}
