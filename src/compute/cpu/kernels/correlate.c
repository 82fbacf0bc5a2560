/* A filter's taps slid along a trace, with a lane for each output. Every output is summed in the
 * same order, so it comes out the same wherever it lies in a block.
 *
 * Loads that straddle cache lines are the limit. Taps that lie a vector apart meet the same vectors
 * of the trace, so they are taken together. */
#include "compute/cpu/kernels/variant.h"
#include "types/spline_taps.h"

enum { VECTORS_AT_ONCE = 8, MOST_TOGETHER = 4 };

/* A spline's outputs are made so many at a time, to bound the smoothed trace. */
enum { SPLINE_RUN = 2048 };

INLINE void add_taps(const real *taps, const real *trace, vector *sums, const int count,
                     const int together)
{
    FOR_EACH (step, count + together - 1) {
        vector values = load(trace + step * LANES);
        KEEP_IN_REGISTER(values);
        FOR_EACH (tap, together)
            if (step >= tap && step - tap < count)
                sums[step - tap] = fused(splat(taps[tap * LANES]), values, sums[step - tap]);
    }
}

/* The taps between the multiples of `step` are 0. */
INLINE void add_all_taps(const real *taps, int length, const int step, const real *trace,
                         vector *sums, const int count)
{
    int done = 0;
    FOR_EACH (fewer, MOST_TOGETHER - 1) {
        const int together = MOST_TOGETHER - (int)fewer;
        for (; done + together * LANES <= length; done += together * LANES)
            for (int tap = done; tap < done + LANES; tap += step)
                add_taps(taps + tap, trace + tap, sums, count, together);
    }
    for (int tap = done; tap < length; tap += step)
        add_taps(taps + tap, trace + tap, sums, count, 1);
}

/* The first `older` weights meet the smoothed trace, and the others the trace itself. */
INLINE void correlate_vectors(const real *weights, int older, int length, const real *smoothed,
                              const real *trace, real *outputs, const int count)
{
    vector sums[VECTORS_AT_ONCE];
    FOR_EACH (i, count)
        sums[i] = splat(0);
    add_all_taps(weights, older, (int)smaller(SPLINE_STEP, LANES), smoothed, sums, count);
    add_all_taps(weights + older, length - older, 1, trace + older, sums, count);
    FOR_EACH (i, count)
        store(outputs + i * LANES, sums[i]);
}

INLINE void correlate_run(const real *weights, int older, int length, const real *smoothed,
                          const real *trace, real *outputs, int count)
{
    int done = 0;
    for (; done + VECTORS_AT_ONCE * LANES <= count; done += VECTORS_AT_ONCE * LANES)
        correlate_vectors(weights, older, length, smoothed + done, trace + done, outputs + done,
                          VECTORS_AT_ONCE);
    for (; done < count; done += 2 * LANES)
        correlate_vectors(weights, older, length, smoothed + done, trace + done, outputs + done, 2);
}

void VARIANT(correlate)(const void *taps, int length, const void *trace, void *outputs, int count)
{
    correlate_run(taps, 0, length, trace, trace, outputs, count);
}

void VARIANT(correlate_spline)(const void *weights, int older, int length, const void *trace,
                               void *outputs, int count)
{
    real triangle[SPLINE_TRIANGLE];
    _Alignas(VECTOR_BYTES) real smoothed[SPLINE_RUN + SPLINE_MOST_TAPS + 4 * LANES];
    FOR_EACH (i, SPLINE_TRIANGLE)
        triangle[i] = spline_triangle((int)i);
    for (int done = 0; done < count; done += SPLINE_RUN) {
        const int run = (int)smaller(SPLINE_RUN, count - done), needed = run + older - SPLINE_STEP;
        const real *from = (const real *)trace + done;
        if (older > 0) {
            correlate_run(triangle, 0, SPLINE_TRIANGLE, from, from, smoothed, needed);
            store(smoothed + needed, splat(0)); /* for the lanes beyond the last output */
            store(smoothed + needed + LANES, splat(0));
        }
        correlate_run(weights, older, length, smoothed, from, (real *)outputs + done, run);
    }
}
