#include "stages/detect/residual.h"

#include <math.h>
#include <string.h>

struct residual residual_take(struct pool *pool, const struct detection_parameters *detection,
                              int capacity, int64_t first, int quiet)
{
    const int64_t size = (int64_t)detection->group.count * capacity;
    return (struct residual){detection,
                             capacity,
                             first - quiet,
                             first,
                             TAKE(pool, float, size),
                             TAKE(pool, float, size),
                             TAKE(pool, float, capacity)};
}

static float *trace_at(const struct residual *residual, float *rows, int channel, int64_t place)
{
    return rows + (int64_t)channel * residual->capacity + (place - residual->start);
}

/* A NaN loses every comparison, so a blanked channel has no say. */
static void measure_depths(const struct residual *residual, int64_t first, int count)
{
    const struct detection_parameters *detection = residual->detection;
    float *depths = trace_at(residual, residual->depths, 0, first);
    memset(depths, 0, sizeof *depths * count);
    for (int channel = 0; channel < detection->group.count; channel++) {
        const float *trace = trace_at(residual, residual->traces, channel, first);
        const float *fit = trace_at(residual, residual->fit, channel, first);
        const double noise = detection->noise[channel];
        const float unit = noise > 0 ? (float)(1 / noise) : 0;
        const float up = detection->polarity == POLARITY_NEGATIVE ? -unit : unit;
        const float down = detection->polarity == POLARITY_POSITIVE ? unit : -unit;
#pragma omp simd
        for (int i = 0; i < count; i++) {
            const float one = up * (trace[i] - fit[i]), other = down * (trace[i] - fit[i]);
            const float depth = one > other ? one : other;
            depths[i] = depth > depths[i] ? depth : depths[i];
        }
    }
}

void residual_append(struct residual *residual, const float *const *by_column, int offset,
                     int count)
{
    const struct channel_group *group = &residual->detection->group;
    for (int channel = 0; channel < group->count; channel++)
        memcpy(trace_at(residual, residual->traces, channel, residual->end),
               by_column[group->channels[channel]] + offset, sizeof(float) * count);
    measure_depths(residual, residual->end, count);
    residual->end += count;
}

void residual_forget(struct residual *residual, int64_t place, int ahead)
{
    const size_t kept = residual->end - place, dropped = place - residual->start;
    for (int channel = 0; channel < residual->detection->group.count; channel++) {
        float *trace = trace_at(residual, residual->traces, channel, residual->start);
        float *fit = trace_at(residual, residual->fit, channel, residual->start);
        memmove(trace, trace + dropped, sizeof *trace * kept);
        memmove(fit, fit + dropped, sizeof *fit * (kept + ahead));
        memset(fit + kept + ahead, 0, sizeof *fit * dropped);
    }
    memmove(residual->depths, residual->depths + dropped, sizeof(float) * kept);
    residual->start = place;
}

bool residual_cut(const struct residual *residual, int64_t first, int count, float *waveform)
{
    int blank = 0;
    for (int channel = 0; channel < residual->detection->group.count;
         channel++, waveform += count) {
        const float *trace = trace_at(residual, residual->traces, channel, first);
        const float *fit = trace_at(residual, residual->fit, channel, first);
#pragma omp simd reduction(| : blank)
        for (int i = 0; i < count; i++) {
            waveform[i] = trace[i] - fit[i];
            blank |= isnan(waveform[i]);
        }
    }
    return !blank;
}

void residual_fit(struct residual *residual, int64_t first, int count, const float *waveform,
                  float sign)
{
    for (int channel = 0; channel < residual->detection->group.count;
         channel++, waveform += count) {
        float *fit = trace_at(residual, residual->fit, channel, first);
#pragma omp simd
        for (int i = 0; i < count; i++)
            fit[i] += sign * waveform[i];
    }
    measure_depths(residual, first, (int)smaller(count, residual->end - first));
}
