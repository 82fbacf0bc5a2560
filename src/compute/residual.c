#include "compute/residual.h"
#include "compute/match_operations.h"

#include <string.h>

struct residual residual_take(const struct device *device,
                              const struct detection_parameters *detection, int64_t first,
                              int longest_wait, struct pool *pool)
{
    const int channels = detection->group.count;
    const int history = detection_samples(detection) + 2 * detection_most_margin(detection);
    const int capacity = RESIDUAL_PIECE + 2 * (history + longest_wait);
    return (struct residual){device,
                             detection,
                             .start = first - history,
                             .end = first,
                             .cursor = 0,
                             history,
                             {traces_take(pool, channels, capacity),
                              traces_take(pool, channels, capacity),
                              traces_take(pool, channels, capacity)},
                             TAKE(pool, float, capacity)};
}

static struct residual_view view_of(const struct residual *residual, int64_t first, int count)
{
    const int64_t offset = first - residual->start;
    return (struct residual_view){traces_of_samples(&residual->view.traces, offset, count),
                                  traces_of_samples(&residual->view.fit, offset, count),
                                  traces_of_samples(&residual->view.scales, offset, count)};
}

static void find_extremes(const struct residual *residual, int64_t first, int count)
{
    const struct residual_view view = view_of(residual, first, count);
    residual->device->detect->extremes(residual->device, &view, residual->detection->polarity,
                                       residual->extremes + (first - residual->start));
}

void residual_refresh(const struct residual *residual)
{
    find_extremes(residual, residual->start, (int)(residual->end - residual->start));
}

static void copy_traces(const struct traces *to, const struct traces *from)
{
    for (int channel = 0; channel < from->channels; channel++)
        memmove(traces_channel(to, channel), traces_channel(from, channel),
                sizeof(float) * from->samples);
}

/* Drops the samples before `place`. The fit may reach `ahead` samples beyond the end. */
static void forget(struct residual *residual, int64_t place, int ahead)
{
    const int kept = (int)(residual->end - place), dropped = (int)(place - residual->start);
    struct residual_view from = view_of(residual, place, kept);
    from.fit.samples += ahead;
    copy_traces(&residual->view.traces, &from.traces);
    copy_traces(&residual->view.scales, &from.scales);
    copy_traces(&residual->view.fit, &from.fit);
    for (int channel = 0; channel < from.fit.channels; channel++)
        memset(traces_channel(&residual->view.fit, channel) + kept + ahead, 0,
               sizeof(float) * dropped);
    memmove(residual->extremes, residual->extremes + dropped, sizeof(float) * kept);
    residual->start = place;
}

void residual_append(struct residual *residual, const struct traces *traces,
                     const struct traces *scales)
{
    const int count = traces->samples, margin = detection_most_margin(residual->detection);
    if (residual->end + count + margin > residual->start + residual->view.traces.samples)
        forget(residual, smaller(residual->cursor, residual->end) - residual->history, margin);
    const struct residual_view room = view_of(residual, residual->end, count);
    copy_traces(&room.traces, traces);
    copy_traces(&room.scales, scales);
    find_extremes(residual, residual->end, count);
    residual->end += count;
}

void residual_skip(struct residual *residual, int64_t count)
{
    residual->start += count;
    residual->end += count;
    residual->cursor += count;
}

int64_t residual_find(const struct residual *residual, int64_t first, int64_t end, double least)
{
    if (first >= end)
        return end;
    return first + residual->device->detect->find(residual->device,
                                                  residual->extremes + (first - residual->start),
                                                  end - first, (float)least);
}

uint32_t residual_cut(const struct residual *residual, int64_t place, float *waveform)
{
    const struct detection_parameters *detection = residual->detection;
    const struct residual_view view =
        view_of(residual, place - detection->before, detection_samples(detection));
    return residual->device->detect->extract(residual->device, &view, waveform);
}

/* A slow rebound may come after the waveform, so it is taken to have at least this share of the
 * peak's height. */
static const double LEAST_REBOUND = 0.5;

struct after_wave residual_after_wave(const struct residual *residual, int64_t place,
                                      const float *waveform)
{
    const struct detection_parameters *detection = residual->detection;
    const float extreme = residual_extreme(residual, place), sign = extreme > 0 ? -1 : 1;
    const int samples = detection_samples(detection);
    double height = LEAST_REBOUND * fabsf(extreme);
    for (int channel = 0; channel < detection->group.count; channel++, waveform += samples) {
        float rebound = 0;
#pragma omp simd reduction(max : rebound)
        for (int i = detection->before; i < samples; i++)
            rebound = sign * waveform[i] > rebound ? sign * waveform[i] : rebound;
        height = fmax(height, rebound / residual_noise(residual, place, channel));
    }
    return (struct after_wave){place, height};
}

void residual_fit(struct residual *residual, int64_t place, int margin, const float *drawn,
                  float factor)
{
    const int64_t first = place - residual->detection->before - margin;
    const int count = detection_samples(residual->detection) + 2 * margin;
    const struct residual_view view = view_of(residual, first, count);
    residual->device->match->add(residual->device, drawn, factor, &view.fit);
    find_extremes(residual, first, (int)smaller(count, residual->end - first));
}

double residual_energy(const struct residual *residual, int64_t first, int64_t end)
{
    const struct residual_view view = view_of(residual, first, (int)(end - first));
    double energy = 0;
    for (int channel = 0; channel < view.traces.channels; channel++) {
        const float *trace = traces_channel(&view.traces, channel);
        const float *fit = traces_channel(&view.fit, channel);
        const float *scales = traces_channel(&view.scales, channel);
        for (int i = 0; i < view.traces.samples; i++) {
            const double value = scales[i] * (trace[i] - fit[i]);
            energy += isnan(value) ? 0 : value * value;
        }
    }
    return energy;
}
