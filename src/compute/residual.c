#include "compute/residual.h"

struct residual residual_take(const struct detection_parameters *detection, int longest_wait,
                              struct pool *pool)
{
    const int channels = detection->group.count;
    const int history = detection_samples(detection) + 2 * detection_most_margin(detection);
    const int capacity = RESIDUAL_PIECE + 2 * (history + longest_wait) + LANES_RUN;
    const struct residual residual = {.detection = detection,
                                      .history = history,
                                      .traces = traces_take(pool, channels, capacity),
                                      .fit = traces_take(pool, channels, capacity),
                                      .scales = traces_take(pool, channels, capacity),
                                      .extremes = TAKE(pool, float, capacity + LANES_RUN)};
    return residual;
}

ON_DEVICE void residual_restart(struct residual *residual, int64_t first, int64_t cursor)
{
    residual->start = first - residual->history;
    residual->end = first;
    residual->cursor = cursor;
    for (int channel = 0; channel < residual->traces.channels; channel++) {
        lanes_fill(traces_channel(&residual->traces, channel), residual->history, 0);
        lanes_fill(traces_channel(&residual->scales, channel), residual->history, 0);
        lanes_fill(traces_channel(&residual->fit, channel), residual->fit.samples, 0);
    }
    lanes_fill(residual->extremes, residual->history, 0);
}

/* One channel of the three arrays, from a place on. */
struct residual_row {
    float *trace, *fit, *scales;
};

static inline ON_DEVICE struct residual_row row_at(const struct residual *residual, int channel,
                                                   int64_t place)
{
    const int64_t offset = place - residual->start;
    const struct residual_row row = {traces_channel(&residual->traces, channel) + offset,
                                     traces_channel(&residual->fit, channel) + offset,
                                     traces_channel(&residual->scales, channel) + offset};
    return row;
}

/* A value counts by the larger of its products with these. */
struct sides {
    float up, down;
};

static inline ON_DEVICE struct sides sides_sought(const struct residual *residual)
{
    const enum polarity polarity = residual->detection->polarity;
    const struct sides sides = {polarity == POLARITY_NEGATIVE ? -1.0F : 1.0F,
                                polarity == POLARITY_POSITIVE ? 1.0F : -1.0F};
    return sides;
}

/* A NaN loses every comparison, so it never replaces an extreme. */
static inline ON_DEVICE float farther_out(struct sides sides, float value, float extreme)
{
    const float one = sides.up * value, other = sides.down * value;
    return (one > other ? one : other) > fabsf(extreme) ? value : extreme;
}

static VECTORISED void find_extremes(const struct residual *residual, int64_t first, int count)
{
    const struct sides sides = sides_sought(residual);
    float *extremes = residual->extremes + (first - residual->start);
    lanes_fill(extremes, count, 0);
    for (int channel = 0; channel < residual->traces.channels; channel++) {
        const struct residual_row row = row_at(residual, channel, first);
        FOR_LANES (i, 0, count)
            extremes[i] =
                farther_out(sides, row.scales[i] * (row.trace[i] - row.fit[i]), extremes[i]);
    }
}

/* Copies samples to the end, and finds their extremes in the same loop, as if none were fitted. */
static VECTORISED void take_samples(const struct residual *residual, const struct traces *traces,
                                    const struct traces *scales)
{
    const struct sides sides = sides_sought(residual);
    float *extremes = residual->extremes + (residual->end - residual->start);
    lanes_fill(extremes, traces->samples, 0);
    for (int channel = 0; channel < traces->channels; channel++) {
        const struct residual_row row = row_at(residual, channel, residual->end);
        const float *values = traces_channel(traces, channel);
        const float *factors = traces_channel(scales, channel);
        FOR_LANES (i, 0, traces->samples) {
            const float value = values[i], scale = factors[i];
            row.trace[i] = value;
            row.scales[i] = scale;
            extremes[i] = farther_out(sides, scale * value, extremes[i]);
        }
    }
}

ON_DEVICE void residual_refresh(const struct residual *residual)
{
    find_extremes(residual, residual->start, (int)(residual->end - residual->start));
}

/* Drops the samples before `place`. The fit may reach `ahead` samples beyond the end. */
static ON_DEVICE void forget(struct residual *residual, int64_t place, int ahead)
{
    const int kept = (int)(residual->end - place), dropped = (int)(place - residual->start);
    for (int channel = 0; channel < residual->traces.channels; channel++) {
        const struct residual_row row = row_at(residual, channel, residual->start);
        lanes_move(row.trace, row.trace + dropped, kept);
        lanes_move(row.scales, row.scales + dropped, kept);
        lanes_move(row.fit, row.fit + dropped, kept + ahead);
        lanes_fill(row.fit + kept + ahead, dropped, 0);
    }
    lanes_move(residual->extremes, residual->extremes + dropped, kept);
    residual->start = place;
}

/* Whole runs, so that the samples which come next begin a cache line. */
static ON_DEVICE int64_t samples_to_keep(const struct residual *residual)
{
    const int64_t needed = larger(residual->end - residual->cursor, 0) + residual->history;
    return smaller((needed + LANES_RUN - 1) / LANES_RUN * LANES_RUN,
                   residual->end - residual->start);
}

ON_DEVICE void residual_append(struct residual *residual, const struct traces *traces,
                               const struct traces *scales)
{
    const int count = traces->samples, margin = detection_most_margin(residual->detection);
    if (residual->end + count + margin > residual->start + residual->traces.samples)
        forget(residual, residual->end - samples_to_keep(residual), margin);
    take_samples(residual, traces, scales);
    find_extremes(residual, residual->end, (int)smaller(count, margin));
    residual->end += count;
}

/* The first peak above `least` in a run of LANES_RUN values, or LANES_RUN. Most runs are all low.
 */
static inline ON_DEVICE int find_in_run(const float *values, float least)
{
    int high = 0, found = LANES_RUN;
    FOR_LANES_REDUCING (reduction(| : high), i, 0, LANES_RUN)
        high |= fabsf(values[i]) > least;
    if (!lanes_any(high))
        return LANES_RUN;
    FOR_LANES_REDUCING (reduction(min : found), i, 0, LANES_RUN) {
        const float height = fabsf(values[i]);
        const int is_peak =
            (height > least) & (height > fabsf(values[i - 1])) & (height >= fabsf(values[i + 1]));
        const int place = is_peak ? i : LANES_RUN;
        found = place < found ? place : found;
    }
    return lanes_min(found);
}

VECTORISED int64_t residual_find(const struct residual *residual, int64_t first, int64_t end,
                                 double least)
{
    for (; first < end; first += LANES_RUN) {
        const int found = find_in_run(residual->extremes + (first - residual->start), (float)least);
        if (found < LANES_RUN)
            return smaller(first + found, end);
    }
    return end;
}

VECTORISED uint32_t residual_cut(const struct residual *residual, int64_t place, float *waveform)
{
    const int count = detection_samples(residual->detection);
    uint32_t missing = 0;
    for (int channel = 0; channel < residual->traces.channels; channel++, waveform += count) {
        const struct residual_row row =
            row_at(residual, channel, place - residual->detection->before);
        int blank = 0;
        FOR_LANES_REDUCING (reduction(| : blank), i, 0, count) {
            waveform[i] = row.trace[i] - row.fit[i];
            blank |= isnan(waveform[i]);
        }
        if (lanes_any(blank)) {
            lanes_fill(waveform, count, 0);
            missing |= 1U << channel;
        }
    }
    return missing;
}

/* A slow rebound may come after the waveform, so it is taken to have at least this share of the
 * peak's height. */
static const double LEAST_REBOUND = 0.5;

ON_DEVICE struct after_wave residual_after_wave(const struct residual *residual, int64_t place,
                                                const float *waveform)
{
    const struct detection_parameters *detection = residual->detection;
    const float extreme = residual_extreme(residual, place), sign = extreme > 0 ? -1 : 1;
    const int samples = detection_samples(detection);
    struct after_wave wave = {place, LEAST_REBOUND * fabsf(extreme)};
    for (int channel = 0; channel < detection->group.count; channel++, waveform += samples) {
        float rebound = 0;
        FOR_LANES_REDUCING (reduction(max : rebound), i, detection->before, samples)
            rebound = sign * waveform[i] > rebound ? sign * waveform[i] : rebound;
        const double height = lanes_max(rebound) / residual_noise(residual, place, channel);
        wave.height = height > wave.height ? height : wave.height;
    }
    return wave;
}

VECTORISED void residual_fit(struct residual *residual, int64_t place, int margin,
                             const float *drawn, float factor)
{
    const int64_t first = place - residual->detection->before - margin;
    const int count = detection_samples(residual->detection) + 2 * margin;
    for (int channel = 0; channel < residual->fit.channels; channel++, drawn += count) {
        float *fit = row_at(residual, channel, first).fit;
        FOR_LANES (i, 0, count)
            fit[i] += factor * drawn[i];
    }
    find_extremes(residual, first, (int)smaller(count, residual->end - first));
}

VECTORISED double residual_energy(const struct residual *residual, int64_t first, int64_t end)
{
    const int count = (int)(end - first);
    double energy = 0;
    for (int channel = 0; channel < residual->traces.channels; channel++) {
        const struct residual_row row = row_at(residual, channel, first);
        FOR_LANES_REDUCING (reduction(+ : energy), i, 0, count) {
            const float value = row.scales[i] * (row.trace[i] - row.fit[i]);
            const double known = isnan(value) ? 0 : value;
            energy += known * known;
        }
    }
    return lanes_sum(energy);
}
