/* Aligning waveforms, a warp for each. types/alignment.h gives the method. */
#pragma once

#include "rows.cuh"

constexpr int ALIGN_WARPS = 8;

/* A waveform that has lost its baselines. Its ends are repeated beyond its samples. */
template <typename Real> struct Waveform {
    const Real *values;
    int channels, samples;

    __device__ Real at(int channel, int sample) const
    {
        return values[channel * samples + max(0, min(sample, samples - 1))];
    }

    __device__ Real sign_on(const alignment &shape, int channel) const
    {
        const bool shared = shape.shared_sign && shape.polarity == POLARITY_BOTH;
        Real value = at(shared ? 0 : channel, shape.peak);
        for (int other = 1; shared && other < channels; other++)
            if (fabs(at(other, shape.peak)) > fabs(value))
                value = at(other, shape.peak);
        return polarity_sign(shape.polarity, value < 0);
    }

    /* The sum over the channels of the smoothed waveform's fourth power, on the peak's side. It is
     * taken in double, which alone has the range for it. */
    __device__ double height(const alignment &shape, int lag, Real half_width) const
    {
        const int taps = int(ceil(half_width)) - 1;
        double sum = 0;
        for (int channel = 0; channel < channels; channel++) {
            const Real factor = sign_on(shape, channel) * Real(alignment_weight(&shape, channel));
            Real smooth = 0;
            for (int tap = -taps; tap <= taps; tap++)
                smooth += factor * (half_width - abs(tap)) * at(channel, shape.peak + lag + tap);
            const double above = fmax(smooth, Real(0));
            sum += above * above * (above * above);
        }
        return sum;
    }
};

/* `heights` is indexed by the lag. The vertex does not depend on the heights' scale. */
template <typename Real> __device__ Real lag_of_peak(const double *heights, peak_search search)
{
    int best = 0;
    for (int lag = -search.reach; lag <= search.reach; lag++)
        best = heights[lag] > heights[best] ? lag : best;
    while (best < search.farthest && heights[best + 1] > heights[best])
        best++;
    while (best > -search.farthest && heights[best - 1] > heights[best])
        best--;
    const double top = fmax(heights[best], fmax(heights[best - 1], heights[best + 1]));
    const double scale = top > 0 ? 1 / top : 0;
    const auto root = [&](int lag) { return sqrt(sqrt(Real(heights[lag] * scale))); };
    const Real before = root(best - 1), after = root(best + 1);
    const Real curvature = before + after - 2 * root(best);
    const Real vertex = curvature < 0 ? (before - after) / (2 * curvature) : 0;
    return best + fmax(Real(-0.5), fmin(vertex, Real(0.5)));
}

template <typename Real>
__global__ void align_rows(const Real *rows, int64_t count, alignment shape, peak_search search,
                           Real *aligned)
{
    __shared__ double all_heights[ALIGN_WARPS][2 * ALIGN_MOST_LAG + 1];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const int columns = shape.channels * shape.samples;
    const int64_t row = int64_t{blockIdx.x} * ALIGN_WARPS + warp;
    if (row >= count)
        return;
    const Waveform<Real> waveform = {rows + row * columns, shape.channels, shape.samples};
    double *heights = all_heights[warp] + ALIGN_MOST_LAG;
    for (int lag = lane - search.farthest - 1; lag <= search.farthest + 1; lag += WARP)
        heights[lag] = waveform.height(shape, lag, search.half_width);
    __syncwarp();

    /* Catmull and Rom's cubic. */
    const Real lag = lag_of_peak<Real>(heights, search), f = lag - floor(lag);
    const Real weights[] = {((2 - f) * f - 1) * f / 2, ((3 * f - 5) * f * f + 2) / 2,
                            ((4 - 3 * f) * f + 1) * f / 2, (f - 1) * f * f / 2};
    for (int column = lane; column < columns; column += WARP) {
        const int channel = column / shape.samples,
                  first = column % shape.samples + int(floor(lag)) - 1;
        Real sum = 0;
#pragma unroll
        for (int i = 0; i < 4; i++)
            sum += weights[i] * waveform.at(channel, first + i);
        aligned[row * columns + column] = sum;
    }
}
