/* Learning where the peaks are. Medians are used throughout, so that artefacts have no
 * influence. */
#include "base/select.h"
#include "stages/features/align.h"

#include <math.h>

/* A polarity that less than this share of the spikes have is taken for noise. */
static const double LEAST_MINORITY = 0.03;

/* Sound wires differ in noise by less than this factor. So many rows measure it to a tenth. */
static const double NOISY = 2;
enum { NOISE_ROWS = 128 };

struct fitting {
    const struct subsample *subsample;
    struct alignment *alignment;
    float *scratch; /* a value for each row, or for each sample */
    double *profile;
};

static double value_at(const struct fitting *fitting, int row, int channel, int sample)
{
    const struct alignment *alignment = fitting->alignment;
    const double value =
        subsample_row(fitting->subsample, row)[channel * alignment->samples + sample];
    return alignment_weight(alignment, channel) * (value - alignment->baselines[channel]);
}

/* The median over time of each channel's median waveform. The first guess keeps floats accurate. */
static void find_baselines(const struct fitting *fitting)
{
    struct alignment *alignment = fitting->alignment;
    for (int channel = 0; channel < alignment->channels; channel++) {
        alignment->baselines[channel] =
            fitting->subsample->mean[(size_t)channel * alignment->samples];
        for (int sample = 0; sample < alignment->samples; sample++) {
            for (int row = 0; row < fitting->subsample->rows; row++)
                fitting->scratch[row] = (float)value_at(fitting, row, channel, sample);
            fitting->profile[sample] =
                select_quantile(fitting->scratch, fitting->subsample->rows, 0.5);
        }
        for (int sample = 0; sample < alignment->samples; sample++)
            fitting->scratch[sample] = (float)fitting->profile[sample];
        alignment->baselines[channel] += select_quantile(fitting->scratch, alignment->samples, 0.5);
    }
}

/* A channel's median magnitude at its quietest sample, where the spikes add least to it. Padding
 * with zeros does not count. */
static double channel_noise(const struct fitting *fitting, int channel)
{
    const int rows = (int)smaller(fitting->subsample->rows, NOISE_ROWS);
    double least = INFINITY;
    for (int sample = 0; sample < fitting->alignment->samples; sample++) {
        for (int i = 0; i < rows; i++) {
            const int row = (int)((int64_t)i * fitting->subsample->rows / rows);
            fitting->scratch[i] = (float)fabs(value_at(fitting, row, channel, sample));
        }
        const double median = select_quantile(fitting->scratch, rows, 0.5);
        least = median > 0 ? fmin(least, median) : least;
    }
    return isfinite(least) ? least : 0;
}

/* A very noisy wire would decide where the others' spikes are aligned. It is scaled to count as if
 * its noise were only NOISY times that of the typical live wire. */
static bool find_weights(const struct fitting *fitting, struct pool *pool, sieve_error *error)
{
    const int channels = fitting->alignment->channels;
    AUTO(pool) scratch = {0};
    double *noise = TAKE(&scratch, double, channels), *weights = TAKE(pool, double, channels);
    float *live = TAKE(&scratch, float, channels);
    TRY(pool_check(&scratch, error) && pool_check(pool, error));
    int count = 0;
    for (int channel = 0; channel < channels; channel++) {
        noise[channel] = channel_noise(fitting, channel);
        if (noise[channel] > 0)
            live[count++] = (float)noise[channel];
    }
    const double most = count > 0 ? NOISY * select_rank(live, count, (count - 1) / 2) : 0;
    for (int channel = 0; channel < channels; channel++) {
        const bool noisy = noise[channel] > most;
        weights[channel] = noisy ? fmax(most / noise[channel], ALIGN_LEAST_WEIGHT) : 1;
        if (noisy)
            fitting->alignment->weights = weights;
    }
    return true;
}

/* The channel that lies farthest from its baseline at a sample, on the side that counts. */
static int extreme_channel(const struct fitting *fitting, int row, int sample)
{
    const enum polarity polarity = fitting->alignment->polarity;
    int extreme = 0;
    double largest = -INFINITY;
    for (int channel = 0; channel < fitting->alignment->channels; channel++) {
        const double value = value_at(fitting, row, channel, sample);
        const double height = polarity == POLARITY_NEGATIVE   ? -value
                              : polarity == POLARITY_POSITIVE ? value
                                                              : fabs(value);
        extreme = height > largest ? channel : extreme;
        largest = fmax(height, largest);
    }
    return extreme;
}

/* The median spike at a sample: its largest channel at `reference`, turned upright there. */
static double typical_height(const struct fitting *fitting, int reference, int sample)
{
    const enum polarity polarity = fitting->alignment->polarity;
    for (int row = 0; row < fitting->subsample->rows; row++) {
        const int channel = extreme_channel(fitting, row, reference);
        const bool downward =
            polarity == POLARITY_NEGATIVE ||
            (polarity != POLARITY_POSITIVE && value_at(fitting, row, channel, reference) < 0);
        fitting->scratch[row] =
            (float)((downward ? -1 : 1) * value_at(fitting, row, channel, sample));
    }
    return select_quantile(fitting->scratch, fitting->subsample->rows, 0.5);
}

static void find_peak(const struct fitting *fitting)
{
    struct alignment *alignment = fitting->alignment;
    for (int sample = 0; sample < alignment->samples; sample++) {
        fitting->profile[sample] = typical_height(fitting, sample, sample);
        if (fitting->profile[sample] > fitting->profile[alignment->peak])
            alignment->peak = sample;
    }
}

static enum polarity find_polarity(const struct fitting *fitting)
{
    const int peak = fitting->alignment->peak, rows = fitting->subsample->rows;
    int negative = 0;
    for (int row = 0; row < rows; row++)
        negative += value_at(fitting, row, extreme_channel(fitting, row, peak), peak) < 0;
    if ((double)smaller(negative, rows - negative) > LEAST_MINORITY * rows)
        return POLARITY_BOTH;
    return 2 * negative > rows ? POLARITY_NEGATIVE : POLARITY_POSITIVE;
}

/* How far from the peak, one way, the median spike falls to half its height. */
static double half_width(const struct fitting *fitting, int step)
{
    const int peak = fitting->alignment->peak;
    double higher = typical_height(fitting, peak, peak);
    const double half = higher / 2;
    int distance = 0;
    for (int sample = peak + step; half > 0 && sample >= 0 && sample < fitting->alignment->samples;
         sample += step, distance++) {
        const double lower = typical_height(fitting, peak, sample);
        if (lower <= half)
            return distance + (higher - half) / (higher - lower);
        higher = lower;
    }
    return distance;
}

bool alignment_fit(const struct subsample *subsample, const struct align_settings *settings,
                   struct alignment *alignment, struct pool *pool, sieve_error *error)
{
    AUTO(pool) scratch = {0};
    const struct fitting fitting = {
        subsample, alignment, TAKE(&scratch, float, larger(subsample->rows, alignment->samples)),
        TAKE(&scratch, double, alignment->samples)};
    alignment->baselines = TAKE(pool, double, alignment->channels);
    TRY(pool_check(&scratch, error) && pool_check(pool, error));

    alignment->enabled = settings->enabled == TOGGLE_ON;
    alignment->polarity = settings->polarity;
    alignment->peak = 0;
    alignment->weights = NULL;
    find_baselines(&fitting);
    TRY(alignment->channels == 1 || find_weights(&fitting, pool, error));
    find_peak(&fitting);
    if (alignment->polarity == POLARITY_AUTO)
        alignment->polarity = find_polarity(&fitting);
    alignment->width = fmax(half_width(&fitting, -1) + half_width(&fitting, 1), 1);
    return true;
}
