/* An artefact is a frame in which many channels at once are far outside their noise, or are zero
 * because the frame has been blanked. The test is stricter than that for blanking: to leave a large
 * spike out of the sample does no harm. */
#include "stages/preprocess/sample_artefacts.h"

#include "base/memory.h"
#include "types/matrix.h"

#include <math.h>

static const float OUTLIER_DEVIATIONS = 4.5F;

/* The filters ring for about this long on either side of an artefact. */
static const double RINGING_SECONDS = 0.002;

/* An ordinary spike is large on no more channels than this. */
enum { SPIKE_CHANNELS = 16 };

enum { FRAMES_AT_ONCE = 2048 };

/* For each frame, counts the channels on which it is not noise. */
static void count_outliers(const struct trace_sample *sample, const float *noise, int threads,
                           int *counts)
{
#pragma omp parallel for num_threads(threads)
    for (int first = 0; first < sample->length; first += FRAMES_AT_ONCE) {
        const int end = (int)smaller(first + FRAMES_AT_ONCE, sample->length);
        for (int channel = 0; channel < sample->channels; channel++) {
            const float *values = trace_sample_row(sample, channel);
            const float limit = OUTLIER_DEVIATIONS * noise[channel];
            if (limit == 0)
                continue;
#pragma omp simd
            for (int i = first; i < end; i++)
                counts[i] += (fabsf(values[i]) > limit) | (values[i] == 0);
        }
    }
}

/* Lists the frames that are out of reach of every artefact, and returns their number. An artefact
 * covers a third of the channels and more than a spike does, or else all of a small probe. */
static int list_clean(const struct trace_sample *sample, const int *counts, int reach, int *clean)
{
    const int64_t most =
        larger(sample->channels / 3, smaller(SPIKE_CHANNELS, sample->channels - 1));
    int count = 0;
    for (int i = 0, spoilt_until = 0; i < sample->length; i++)
        if (counts[i] > most) {
            while (count > 0 && clean[count - 1] >= i - reach)
                count--;
            spoilt_until = i + reach + 1;
        } else if (i >= spoilt_until) {
            clean[count++] = i;
        }
    return count;
}

bool sample_artefacts_remove(struct trace_sample *sample, double sample_rate, int fewest,
                             int threads, sieve_error *error)
{
    AUTO(pool) pool = {0};
    float *noise = TAKE(&pool, float, sample->channels);
    int *counts = TAKE(&pool, int, sample->length), *clean = TAKE(&pool, int, sample->length);
    TRY(pool_check(&pool, error));
#pragma omp parallel for num_threads(threads)
    for (int channel = 0; channel < sample->channels; channel++)
        noise[channel] = trace_sample_noise(sample, channel, NULL, 0);
    count_outliers(sample, noise, threads, counts);
    const int length = list_clean(sample, counts, (int)(RINGING_SECONDS * sample_rate), clean);
    if (length == sample->length || length < fewest)
        return true;
#pragma omp parallel for num_threads(threads)
    for (int channel = 0; channel < sample->channels; channel++) {
        float *values = trace_sample_row(sample, channel);
        for (int i = 0; i < length; i++)
            values[i] = values[clean[i]];
    }
    sample->length = length;
    return true;
}
