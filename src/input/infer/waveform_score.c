/* Whether the channels of a layout look like spikes: multiples of one smooth shape, with their peak
 * at one time. */
#include "base/algebra.h"
#include "base/select.h"
#include "input/infer/layout_measures.h"

#include <math.h>

enum { POWER_STEPS = 6 };

/* Every channel of every sampled row, less the line between the ends of the channel's mean. */
struct traces {
    int rows, channels, samples;
    double *values;
    double *shape, *scratch; /* samples */
    float *sorted;           /* samples */
};

static double *trace(const struct traces *traces, int index)
{
    return traces->values + (size_t)index * traces->samples;
}

static int extreme(const double *values, int count)
{
    int peak = 0;
    for (int i = 1; i < count; i++)
        peak = fabs(values[i]) > fabs(values[peak]) ? i : peak;
    return peak;
}

static void gather(const struct subsample *subsample, bool interleaved, const struct traces *traces)
{
    const size_t step = interleaved ? traces->channels : 1;
    for (int channel = 0; channel < traces->channels; channel++) {
        const size_t first = (size_t)channel * (interleaved ? 1 : traces->samples);
        const double *mean = subsample->mean + first;
        const int last = traces->samples - 1;
        for (int t = 0; t <= last; t++) {
            const double level = mean[0] + (mean[last * step] - mean[0]) * t / last;
            for (int row = 0; row < traces->rows; row++)
                trace(traces, row * traces->channels + channel)[t] =
                    subsample_row(subsample, row)[first + t * step] - level;
        }
    }
}

/* The largest share of the rows whose peaks lie within a quarter of the window. */
static double peak_share(const struct traces *traces)
{
    const int samples = traces->samples, width = samples / 4 + 1;
    double *peaks = traces->scratch, within = 0, most = 0;
    clear(peaks, samples);
    for (int row = 0; row < traces->rows; row++)
        peaks[extreme(trace(traces, row * traces->channels), traces->channels * samples) %
              samples]++;
    for (int t = 0; t < samples; t++) {
        within += peaks[t] - (t >= width ? peaks[t - width] : 0);
        most = fmax(most, within);
    }
    return most / traces->rows;
}

/* Pixels and event counts rest at their lowest value, whereas a voltage swings to both sides of its
 * baseline. Constant columns, such as a dead wire's, are ignored. */
static bool rests_on_floor(const struct subsample *subsample)
{
    double lowest = INFINITY;
    for (int64_t i = 0; i < (int64_t)subsample->rows * subsample->columns; i++)
        lowest = fmin(lowest, subsample->values[i]);
    int64_t resting = 0, all = 0;
    for (int j = 0; j < subsample->columns; j++) {
        int ties = 0;
        for (int row = 0; row < subsample->rows; row++)
            ties += subsample_row(subsample, row)[j] == lowest;
        if (ties < subsample->rows)
            resting += ties, all += subsample->rows;
    }
    return 3 * resting >= all;
}

static bool normalise(const struct traces *traces, const double *shape)
{
    const double length = sqrt(dot(shape, shape, traces->samples));
    for (int t = 0; t < traces->samples; t++)
        traces->shape[t] = shape[t] / length;
    return isnormal(length);
}

/* The traces' first singular vector, by power iteration. False if they are flat. */
static bool find_shape(const struct traces *traces)
{
    const int count = traces->rows * traces->channels, samples = traces->samples;
    TRY(normalise(traces, trace(traces, extreme(traces->values, count * samples) / samples)));
    for (int step = 0; step < POWER_STEPS; step++) {
        clear(traces->scratch, samples);
        for (int i = 0; i < count; i++)
            add_scaled(traces->scratch, dot(trace(traces, i), traces->shape, samples),
                       trace(traces, i), samples);
        TRY(normalise(traces, traces->scratch));
    }
    return true;
}

/* Sums for the correlation between neighbouring samples, each waveform about its own mean. */
struct smoothness {
    double steps, spread;
};

static void smoothness_add(struct smoothness *sums, const double *values, int count)
{
    double sum = values[0];
    for (int t = 1; t < count; t++) {
        sums->steps += (values[t] - values[t - 1]) * (values[t] - values[t - 1]);
        sum += values[t];
    }
    sums->spread += dot(values, values, count) - sum * sum / count;
}

static double correlation(struct smoothness sums)
{
    return sums.spread > 0 ? 1 - sums.steps / (2 * sums.spread) : 0;
}

/* Of what the shape leaves unexplained. */
static double noise_smoothness(const struct traces *traces)
{
    const int samples = traces->samples;
    struct smoothness sums = {0};
    for (int i = 0; i < traces->rows * traces->channels; i++) {
        copy(traces->scratch, trace(traces, i), samples);
        add_scaled(traces->scratch, -dot(traces->scratch, traces->shape, samples), traces->shape,
                   samples);
        smoothness_add(&sums, traces->scratch, samples);
    }
    return correlation(sums);
}

static double energy_at(const struct traces *traces, int time)
{
    double sum = 0;
    for (int i = 0; i < traces->rows * traces->channels; i++)
        sum += trace(traces, i)[time] * trace(traces, i)[time];
    return sum;
}

/* The height of the shape's opposite lobe, as a share of its peak. Across channels there is
 * none. */
static double rebound(const struct traces *traces, int peak)
{
    double most = 0;
    for (int t = 0; t < traces->samples; t++)
        most = fmax(most, -traces->shape[t] / traces->shape[peak]);
    return most;
}

/* The shape's peak over its median size. */
static double crest(const struct traces *traces, int peak)
{
    for (int t = 0; t < traces->samples; t++)
        traces->sorted[t] = (float)fabs(traces->shape[t]);
    return fabs(traces->shape[peak]) / select_quantile(traces->sorted, traces->samples, 0.5);
}

static struct waveform_score judge(const struct traces *traces)
{
    static const double SHARED = 0.4, SMOOTH = 0.75, CONTINUOUS = 0.2, TALL = 8;
    if (!find_shape(traces))
        return (struct waveform_score){0};
    struct smoothness sums = {0};
    smoothness_add(&sums, traces->shape, traces->samples);
    const double smoothness = correlation(sums), shared = peak_share(traces);
    const int peak = extreme(traces->shape, traces->samples);
    /* A spike that is too brief to be smooth still stands high above a quiet baseline. */
    const bool smooth = smoothness > (crest(traces, peak) > TALL ? CONTINUOUS : SMOOTH);
    /* Principal components are largest at the start of a row, whereas a waveform starts at its
     * baseline. */
    const bool rises = peak > 2 && energy_at(traces, peak) > 2 * energy_at(traces, 0);
    return (struct waveform_score){
        .spike = smooth && shared > SHARED && rises && peak < traces->samples - 2,
        .score = smoothness + shared + rebound(traces, peak) + 2 * noise_smoothness(traces)};
}

bool waveform_score_measure(const struct subsample *subsample, struct layout layout,
                            struct waveform_score *waveform_score, sieve_error *error)
{
    *waveform_score = (struct waveform_score){0};
    if (layout.samples < FEWEST_SAMPLES || rests_on_floor(subsample))
        return true;
    const int64_t values = (int64_t)subsample->rows * subsample->columns;
    AUTO(pool) pool = {0};
    const struct traces traces = {.rows = subsample->rows,
                                  .channels = layout.channels,
                                  .samples = layout.samples,
                                  .values = TAKE(&pool, double, values),
                                  .shape = TAKE(&pool, double, layout.samples),
                                  .scratch = TAKE(&pool, double, layout.samples),
                                  .sorted = TAKE(&pool, float, layout.samples)};
    TRY(pool_check(&pool, error));
    gather(subsample, layout.interleaved, &traces);
    *waveform_score = judge(&traces);
    return true;
}
