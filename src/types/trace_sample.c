#include "types/trace_sample.h"

#include "base/select.h"
#include "types/matrix.h"

#include <math.h>

float trace_sample_noise(const struct trace_sample *sample, int channel, const float *taps,
                         int length)
{
    enum { MOST = 16384 };
    float magnitudes[MOST];
    const int64_t room = sample->length - length, count = smaller(room, MOST);
    for (int64_t i = 0; i < count; i++) {
        const float *values = trace_sample_row(sample, channel) + i * room / count;
        float sum = taps ? 0 : *values;
#pragma omp simd reduction(+ : sum)
        for (int tap = 0; tap < (taps ? length : 0); tap++)
            sum += taps[tap] * values[tap];
        magnitudes[i] = fabsf(sum);
    }
    return select_quantile(magnitudes, count, 0.5) / 0.6745F;
}
