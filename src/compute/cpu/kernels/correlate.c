/* A filter's taps slid along a trace, with a lane for each output. Every output is summed tap by
 * tap, so it comes out the same wherever it lies in a block. */
#include "compute/cpu/kernels/variant.h"

enum { VECTORS_AT_ONCE = 8 };

INLINE void correlate_vectors(const real *taps, int length, const real *trace, real *outputs,
                              const int count)
{
    vector sums[VECTORS_AT_ONCE];
    FOR_EACH (i, count)
        sums[i] = splat(0);
    for (int tap = 0; tap < length; tap++)
        FOR_EACH (i, count)
            sums[i] = fused(splat(taps[tap]), load(trace + tap + i * LANES), sums[i]);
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
