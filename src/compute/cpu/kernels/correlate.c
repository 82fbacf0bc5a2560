/* A filter's taps slid along a trace, with a lane for each output. Every output is summed in the
 * same order, so it comes out the same wherever it lies in a block.
 *
 * Loads that straddle cache lines are the limit. Taps that lie a vector apart meet the same vectors
 * of the trace, so they are taken together. */
#include "compute/cpu/kernels/variant.h"

enum { VECTORS_AT_ONCE = 8 };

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

INLINE void correlate_vectors(const real *taps, int length, const real *trace, real *outputs,
                              const int count)
{
    vector sums[VECTORS_AT_ONCE];
    FOR_EACH (i, count)
        sums[i] = splat(0);
    int done = 0;
    for (; done + 4 * LANES <= length; done += 4 * LANES)
        for (int tap = done; tap < done + LANES; tap++)
            add_taps(taps + tap, trace + tap, sums, count, 4);
    for (; done + 2 * LANES <= length; done += 2 * LANES)
        for (int tap = done; tap < done + LANES; tap++)
            add_taps(taps + tap, trace + tap, sums, count, 2);
    for (int tap = done; tap < length; tap++)
        add_taps(taps + tap, trace + tap, sums, count, 1);
    FOR_EACH (i, count)
        store(outputs + i * LANES, sums[i]);
}

void VARIANT(correlate)(const void *taps, int length, const void *trace, void *outputs, int count)
{
    const real *from = trace;
    real *to = outputs;
    int done = 0;
    for (; done + VECTORS_AT_ONCE * LANES <= count; done += VECTORS_AT_ONCE * LANES)
        correlate_vectors(taps, length, from + done, to + done, VECTORS_AT_ONCE);
    for (; done < count; done += 2 * LANES)
        correlate_vectors(taps, length, from + done, to + done, 2);
}
