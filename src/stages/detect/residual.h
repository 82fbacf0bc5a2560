/* A window on one group's traces, less the spikes that have been fitted to them.
 *
 * Places are sample numbers of the recording. The traces and the fit are kept apart, because a
 * spike's tail is fitted before its samples have come; the residual is then the same bytes whenever
 * they do. */
#pragma once

#include "types/detection_parameters.h"

struct residual {
    const struct detection_parameters *detection;
    int capacity;
    int64_t start, end;  /* of the samples held */
    float *traces, *fit; /* channels x capacity */

    /* How far the residual's farthest channel is on the spikes' side, in deviations. */
    float *depths;
};

/* It begins with `quiet` samples of zeros before `first`. Usable once the pool is checked. */
struct residual residual_take(struct pool *pool, const struct detection_parameters *detection,
                              int capacity, int64_t first, int quiet);

static inline float residual_depth(const struct residual *residual, int64_t place)
{
    return residual->depths[place - residual->start];
}

/* Adds `count` samples of each of the group's columns, from `offset` on. There must be room. */
void residual_append(struct residual *residual, const float *const *by_column, int offset,
                     int count);

/* Drops the samples before `place`. `ahead` is how far the fit may reach beyond the end. */
void residual_forget(struct residual *residual, int64_t place, int ahead);

/* Copies `count` samples of each channel. False if any is NaN. */
bool residual_cut(const struct residual *residual, int64_t first, int count, float *waveform);

/* Adds `sign` times a waveform of `count` samples a channel to the fit. */
void residual_fit(struct residual *residual, int64_t first, int count, const float *waveform,
                  float sign);
