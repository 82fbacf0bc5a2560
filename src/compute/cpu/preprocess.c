#include "base/lanes.h"
#include "base/parallel.h"
#include "base/select.h"
#include "compute/cpu/cpu.h"
#include "compute/preprocess_operations.h"
#include "types/channel_group.h"

#include <math.h>
#include <string.h>

enum { VALUES_A_THREAD = 1 << 15, RUN = 256, QUAD = 4, AHEAD = 32, FRAMES_A_LINE = 8 };

static int threads_for(const struct device *device, const struct traces *traces)
{
    const int64_t values = (int64_t)traces->channels * traces->samples;
    return (int)smaller(device->threads, values / VALUES_A_THREAD + 1);
}

/* The difference is taken in a type that holds it exactly, or else in double. */
#define CONVERT(type, exact)                                                                       \
    for (int i = 0; i < count; i++) {                                                              \
        type value;                                                                                \
        memcpy(&value, bytes + i * stride, sizeof value);                                          \
        trace[i] = source.sign * (float)((exact)value - (exact)source.origin);                     \
    }                                                                                              \
    return

static void convert_channel(const struct rows *frames, struct trace_source source, int count,
                            float *restrict trace)
{
    const int64_t stride = frames->row_stride;
    const char *restrict bytes = (const char *)frames->data + source.column * frames->sample_stride;
    /* clang-format off */
    switch (frames->dtype) {
    case DTYPE_INT16:   CONVERT(int16_t, float);
    case DTYPE_UINT16:  CONVERT(uint16_t, float);
    case DTYPE_FLOAT32: CONVERT(float, double);
    default:            break;
    }
    /* clang-format on */
    for (int done = 0; done < count; done += RUN) {
        const int length = (int)smaller(RUN, count - done);
        struct rows run = rows_packed(bytes + done * stride, frames->dtype, 1, 1, length);
        run.sample_stride = stride;
        const struct source reader = rows_source(&run);
        double values[RUN];
        reader.read(&reader, 0, NULL, &(struct matrix){values, 1, length, PRECISION_DOUBLE});
        for (int i = 0; i < length; i++)
            trace[done + i] = source.sign * (float)(values[i] - source.origin);
    }
}

/* Whether these sources are neighbouring columns of counts, as a tetrode's mostly are. */
static bool is_quad(const struct rows *frames, const struct trace_source *sources, int count)
{
    bool quad = count >= QUAD && frames->dtype == DTYPE_INT16;
    for (int i = 1; quad && i < QUAD; i++)
        quad = sources[i].column == sources->column + i;
    return quad;
}

/* Two neighbouring counts, of which the first is the lower half. Shifts take them apart in a vector
 * far faster than shuffles would. */
typedef uint32_t count_pair __attribute__((aligned(1), may_alias));

static inline float scale_count(struct trace_source source, uint32_t in_upper_half)
{
    return source.sign * ((float)((int32_t)in_upper_half >> 16) - (float)source.origin);
}

static VECTORISED void split_quads(const count_pair *pairs, const struct trace_source *sources,
                                   float *to, int64_t pitch, int count)
{
    const struct trace_source a = sources[0], b = sources[1], c = sources[2], d = sources[3];
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
        to[i] = scale_count(a, pairs[2 * i] << 16);
        to[pitch + i] = scale_count(b, pairs[2 * i]);
        to[2 * pitch + i] = scale_count(c, pairs[2 * i + 1] << 16);
        to[3 * pitch + i] = scale_count(d, pairs[2 * i + 1]);
    }
}

/* One load fetches a frame's four counts. */
static void convert_quad(const struct rows *frames, const struct trace_source *sources,
                         const struct traces *traces)
{
    const int64_t stride = frames->row_stride;
    const char *bytes = (const char *)frames->data + sources->column * frames->sample_stride;
    for (int done = 0; done < traces->samples; done += RUN, bytes += RUN * stride) {
        const int count = (int)smaller(RUN, traces->samples - done);
        count_pair gathered[RUN][2];
        const bool packed = stride == sizeof *gathered;
        for (int i = 0; !packed && i < count; i++) {
            __builtin_prefetch(bytes + (i + AHEAD) * stride);
            memcpy(gathered[i], bytes + i * stride, sizeof *gathered);
        }
        for (int i = 0; packed && i < RUN; i += FRAMES_A_LINE) /* the hardware stops at a page */
            __builtin_prefetch(bytes + (i + 3 * RUN) * stride);
        split_quads(packed ? (const count_pair *)bytes : *gathered, sources, traces->values + done,
                    traces->stride, count);
    }
}

/* A recording of one wire. */
static VECTORISED void convert_counts(const struct rows *frames, struct trace_source source,
                                      const struct traces *trace)
{
    typedef int16_t loose_count __attribute__((aligned(1), may_alias));
    const loose_count *counts = frames->data;
    float *to = trace->values;
    FOR_LANES (i, 0, trace->samples)
        to[i] = source.sign * ((float)counts[i] - (float)source.origin);
}

static void convert_some(const struct rows *frames, const struct trace_source *sources,
                         const struct traces *traces, int first)
{
    const int count = (int)smaller(QUAD, traces->channels - first);
    const struct traces part = traces_of_channels(traces, first, count);
    if (is_quad(frames, sources + first, count))
        convert_quad(frames, sources + first, &part);
    else if (frames->dtype == DTYPE_INT16 && frames->row_stride == sizeof(int16_t))
        convert_counts(frames, sources[first], &part);
    else
        for (int i = 0; i < count; i++)
            convert_channel(frames, sources[first + i], part.samples, traces_channel(&part, i));
}

static void convert(const struct device *device, const struct rows *frames,
                    const struct trace_source *sources, const struct traces *traces)
{
    PARALLEL_LOOP(threads_for(device, traces), quad, (traces->channels + QUAD - 1) / QUAD,
                  convert_some(frames, sources, traces, QUAD * quad));
}

/* Traces are floats, so the device must have been opened in single precision. */
static void filter(const struct device *device, struct spline_taps taps, const struct traces *input,
                   const struct traces *output)
{
    const struct kernels *kernels = ((const struct cpu_device *)device)->kernels;
    PARALLEL_LOOP(threads_for(device, output), channel, output->channels,
                  kernels->correlate_spline(taps.weights, taps.older, taps.length,
                                            traces_channel(input, channel),
                                            traces_channel(output, channel), output->samples));
}

static void reference_sample(const struct traces *traces, int sample)
{
    float values[RECORDING_MOST_CHANNELS];
    int count = 0;
    for (int channel = 0; channel < traces->channels; channel++) {
        values[count] = traces_channel(traces, channel)[sample];
        count += !isnan(values[count]);
    }
    if (count == 0)
        return;
    const float upper = select_rank(values, count, count / 2);
    const float lower = count % 2 ? upper : select_rank(values, count / 2, count / 2 - 1);
    for (int channel = 0; channel < traces->channels; channel++)
        traces_channel(traces, channel)[sample] -= (lower + upper) / 2;
}

static void reference(const struct device *device, const struct traces *traces)
{
    PARALLEL_LOOP(threads_for(device, traces), sample, traces->samples,
                  reference_sample(traces, sample));
}

static bool has_blank(const float *values, int count)
{
    for (int i = 0; i < count; i++)
        if (isnan(values[i]))
            return true;
    return false;
}

/* A blank counts as the most steps, so a smaller sum holds none. */
static VECTORISED void sum_windows(const float *values, int count, float steps, int first_window,
                                   int window, int32_t *sums)
{
    for (int first = 0, length = first_window; first < count; first += length, length = window) {
        const int end = (int)smaller(first + length, count);
        int32_t sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int i = first; i < end; i++)
            sum += noise_steps(values[i], steps);
        const bool blank = sum >= NOISE_MOST_STEPS && has_blank(values + first, end - first);
        *sums++ = blank ? NOISE_BLANK : sum;
    }
}

static void noise(const struct device *device, const struct traces *trace, float unit,
                  int first_window, int window, int32_t *sums)
{
    (void)device;
    sum_windows(trace->values, trace->samples, NOISE_STEPS * unit, first_window, window, sums);
}

const struct preprocess_operations cpu_preprocess_operations = {convert, filter, reference, noise};
