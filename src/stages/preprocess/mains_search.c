/* Whatever repeats with a period shows as a peak of the autocorrelation at that lag. Any steady
 * line in the pass band has a whole number of cycles in one of the periods that are tried, so this
 * finds a lone line of any frequency as well as the mains. */
#include "stages/preprocess/mains.h"

#include "base/observer.h"

#include <math.h>
#include <string.h>

/* A neuron that fires regularly has lost the beat after this many cycles, and the mains has not. */
enum { CYCLES = 4 };

/* In deviations. Clipping gives spikes and artefacts little say. */
static const float CLIP = 2;

/* The share of a channel's variance that must repeat. Removing it adds 3% to the rest. */
static const double LEAST_SHARE = 0.06;

/* Noise has about this many independent values a second. In a short trace the share must also be so
 * many times its standard error. */
static const double VALUES_A_SECOND = 3000, STANDARD_ERRORS = 4;

/* Of periods that serve nearly as well, one within this share of 50 or 60 Hz is preferred. */
static const double NEAR_MAINS = 0.006, PREFERENCE = 1.15;

struct mains_search mains_search_take(const struct device *device,
                                      const struct detection_parameters *detection, int samples,
                                      struct pool *pool)
{
    const int longest = (int)(detection->sample_rate / MAINS_LOWEST);
    const int lags = CYCLES * longest + 1;
    return (struct mains_search){device,
                                 detection,
                                 (int)ceil(detection->sample_rate / MAINS_HIGHEST),
                                 longest,
                                 .clipped = traces_take(pool, 1, samples),
                                 .products = traces_take(pool, 1, lags),
                                 .sums = traces_take(pool, detection->group.count, lags)};
}

void mains_search_restart(struct mains_search *search, bool thorough)
{
    memset(search->sums.values, 0, sizeof(float) * search->sums.channels * search->sums.stride);
    search->seconds = 0;
    search->cycles = thorough ? CYCLES : 1;
}

static void add_lags(const struct mains_search *search, int channel, int first, int last)
{
    const int length = search->clipped.samples - CYCLES * search->longest;
    const struct traces later = traces_of_samples(&search->clipped, first, length + last - first);
    const struct traces products = traces_of_samples(&search->products, 0, last - first + 1);
    search->device->preprocess->filter(
        search->device, (struct spline_taps){search->clipped.values, 0, length}, &later, &products);
    for (int lag = first; lag <= last; lag++)
        traces_channel(&search->sums, channel)[lag] += products.values[lag - first];
}

void mains_search_add(struct mains_search *search, const struct traces *stretch)
{
    if (stretch->samples <= (CYCLES + 1) * search->longest)
        return;
    search->seconds +=
        (stretch->samples - CYCLES * search->longest) / search->detection->sample_rate;
    for (int channel = 0; channel < stretch->channels; channel++) {
        const double noise = search->detection->noise[channel];
        const float *values = traces_channel(stretch, channel);
        for (int i = 0; noise > 0 && i < stretch->samples; i++) {
            const float value = isnan(values[i]) ? 0 : (float)(values[i] / noise);
            search->clipped.values[i] = value > CLIP ? CLIP : value < -CLIP ? -CLIP : value;
        }
        if (!(noise > 0))
            continue;
        add_lags(search, channel, 0, 0);
        for (int cycles = 1; cycles <= search->cycles; cycles++)
            add_lags(search, channel, cycles * search->shortest, cycles * search->longest);
    }
}

/* The share of the variance that repeats after each cycle, if CYCLES of them take `lag` samples.
 * Two unrelated lines can both be in step after the last cycle, but not after each. */
static double repeated_share(const struct mains_search *search, int channel, int lag)
{
    const float *sums = traces_channel(&search->sums, channel);
    float mean = 0, last = 0;
    for (int part = lag; part <= search->cycles * lag; part += lag) {
        last = fmaxf(sums[part / CYCLES], sums[(part + CYCLES - 1) / CYCLES]);
        mean += last / (float)search->cycles;
    }
    return sums[0] > 0 ? fminf(last, mean) / sums[0] : 0;
}

double mains_search_frequency(const struct mains_search *search)
{
    const double least =
        fmax(LEAST_SHARE, STANDARD_ERRORS / sqrt(VALUES_A_SECOND * search->seconds));
    double best = 0, best_score = 0;
    for (int lag = CYCLES * search->shortest; lag <= CYCLES * search->longest; lag++) {
        const double frequency = CYCLES * search->detection->sample_rate / lag;
        double score = 0, most = 0;
        for (int channel = 0; channel < search->sums.channels; channel++) {
            score += repeated_share(search, channel, lag);
            most = fmax(most, repeated_share(search, channel, lag));
        }
        if (fabs(frequency / 50 - 1) < NEAR_MAINS || fabs(frequency / 60 - 1) < NEAR_MAINS)
            score *= PREFERENCE;
        if (most > least && score > best_score) {
            best = frequency;
            best_score = score;
        }
    }
    return best;
}

void mains_report(double frequency, const sieve_observer *observer)
{
    if (frequency > 0)
        observer_note(observer, "steady interference at multiples of %.1f Hz is removed",
                      frequency);
}
