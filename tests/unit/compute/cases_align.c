/* Alignment, against the method of types/alignment.h written out plainly. */
#include "cases.h"

#include <stdlib.h>

static const struct shape {
    int64_t rows;
    int channels, samples, peak;
    double width;
    enum polarity polarity;
    bool shared_sign;
} shapes[] = {
    {1, 1, 12, 3, 1, POLARITY_NEGATIVE, false},     {700, 4, 32, 8, 3.2, POLARITY_NEGATIVE, true},
    {333, 3, 50, 2, 6.5, POLARITY_POSITIVE, false}, {257, 2, 41, 38, 4, POLARITY_BOTH, false},
    {130, 4, 32, 8, 3.2, POLARITY_BOTH, true},      {40, 5, 300, 140, 45, POLARITY_BOTH, false}};

static double value_at(const struct alignment *alignment, const double *row, int channel,
                       int sample)
{
    return row[channel * alignment->samples + smaller(larger(sample, 0), alignment->samples - 1)];
}

static double peak_of(const struct alignment *alignment, const double *row, int channel)
{
    return value_at(alignment, row, channel, alignment->peak) - alignment->baselines[channel];
}

static double largest_peak(const struct alignment *alignment, const double *row)
{
    double lowest = 0, highest = 0;
    for (int channel = 0; channel < alignment->channels; channel++) {
        lowest = fmin(lowest, peak_of(alignment, row, channel));
        highest = fmax(highest, peak_of(alignment, row, channel));
    }
    return highest > -lowest ? highest : lowest;
}

static double height_at(const struct alignment *alignment, const double *row, int lag)
{
    const double half_width = alignment_search(alignment).half_width;
    double sum = 0;
    for (int channel = 0; channel < alignment->channels; channel++) {
        const double at_peak = alignment->shared_sign ? largest_peak(alignment, row)
                                                      : peak_of(alignment, row, channel);
        const double sign = alignment->polarity == POLARITY_BOTH       ? copysign(1, at_peak)
                            : alignment->polarity == POLARITY_POSITIVE ? 1
                                                                       : -1;
        double smooth = 0;
        for (int tap = -ALIGN_MOST_TAPS; tap <= ALIGN_MOST_TAPS; tap++)
            smooth += fmax(half_width - abs(tap), 0) * sign *
                      (value_at(alignment, row, channel, alignment->peak + lag + tap) -
                       alignment->baselines[channel]);
        sum += pow(fmax(smooth, 0) * (alignment->weights ? alignment->weights[channel] : 1), 4);
    }
    return pow(sum, 0.25);
}

static double plain_lag(const struct alignment *alignment, const double *row)
{
    const struct peak_search search = alignment_search(alignment);
    int best = 0;
    for (int lag = -search.reach; lag <= search.reach; lag++)
        if (height_at(alignment, row, lag) > height_at(alignment, row, best))
            best = lag;
    for (int step = 1; step >= -1; step -= 2)
        while (best * step < search.farthest &&
               height_at(alignment, row, best + step) > height_at(alignment, row, best))
            best += step;
    const double before = height_at(alignment, row, best - 1);
    const double after = height_at(alignment, row, best + 1);
    const double curvature = before + after - 2 * height_at(alignment, row, best);
    return best + (curvature < 0 ? fmax(-0.5, fmin((before - after) / curvature / 2, 0.5)) : 0);
}

/* Catmull and Rom's cubic is Hermite's with central differences as its slopes. */
static double plain_sample(const struct alignment *alignment, const double *row, int channel,
                           double place)
{
    double p[4];
    for (int i = 0; i < 4; i++)
        p[i] = value_at(alignment, row, channel, (int)floor(place) - 1 + i);
    const double t = place - floor(place), start = (p[2] - p[0]) / 2, end = (p[3] - p[1]) / 2;
    return p[1] + t * (start + t * (3 * (p[2] - p[1]) - 2 * start - end +
                                    t * (2 * (p[1] - p[2]) + start + end)));
}

/* A Gaussian peak that is early or late, in noise, and with its samples interleaved. */
static void draw_spike(struct trial *trial, const struct alignment *alignment, double sign,
                       int16_t *stored, double *row)
{
    const double late = (random_uniform(&trial->random) - 0.5) * alignment->width;
    for (int channel = 0; channel < alignment->channels; channel++)
        for (int i = 0; i < alignment->samples; i++) {
            const double x = (i - alignment->peak - late) / alignment->width;
            const double value =
                alignment->baselines[channel] + 5 * random_normal(&trial->random) +
                sign * (channel == 1 ? -1000 : 1000) / (channel + 1) * exp(-2.8 * x * x);
            row[channel * alignment->samples + i] = stored[i * alignment->channels + channel] =
                (int16_t)value;
        }
}

/* The aligned rows are checked as they are, and then as the Gram pass and a later pass see them. */
static void check_sums(struct trial *trial, const struct centred_rows *rows,
                       const struct device_array *kept, const double *expected, double tolerance)
{
    const int64_t n = kept->rows, columns = kept->columns;
    double *sums = GUARDED(trial, double, 2 * columns),
           *gram = trial_doubles(trial, columns * columns);
    int32_t *labels = GUARDED(trial, int32_t, n);
    for (int64_t row = 0; row < n; row++)
        labels[row] = 1;
    CALL_FEATURES(trial, gram, rows, sums, gram);
    CALL_FEATURES(trial, sum_by_label, kept, labels,
                  &(struct label_sums){1, .sums = sums + columns});
    for (int64_t j = 0; j < columns; j++) {
        double sum = 0;
        for (int64_t row = 0; row < n; row++)
            sum += expected[row * columns + j];
        assert_near(sums[j], sum, 1e-6 * (double)n);
        assert_near(sums[columns + j], sum, tolerance * (double)n);
    }
}

bool align_case(struct trial *trial, int index)
{
    if (index == LENGTH(shapes) - trial->small)
        return false;
    const struct shape *shape = &shapes[index];
    const int64_t n = shape->rows, columns = (int64_t)shape->channels * shape->samples;
    const struct alignment alignment = {shape->channels,
                                        shape->samples,
                                        trial_doubles(trial, shape->channels),
                                        shape->polarity,
                                        shape->peak,
                                        shape->width,
                                        true,
                                        shape->shared_sign,
                                        shape->channels == 3 ? (double[]){1, 0.1, 0.5} : NULL};
    double *centre = trial_doubles(trial, columns), *row = trial_doubles(trial, columns);
    for (int64_t j = 0; j < columns; j++) {
        alignment.baselines[j / shape->samples] = 20000.25 - 100 * (int)(j / shape->samples);
        centre[j] = 20000 + random_uniform(&trial->random);
    }
    int16_t *stored = GUARDED(trial, int16_t, n * columns);
    double *expected = trial_doubles(trial, n * columns);
    for (int64_t i = 0; i < n; i++) {
        const bool upward =
            shape->polarity == POLARITY_BOTH ? i % 2 : shape->polarity == POLARITY_POSITIVE;
        draw_spike(trial, &alignment, upward ? 1 : -1, stored + i * columns, row);
        const double lag = plain_lag(&alignment, row);
        for (int j = 0; j < columns; j++)
            expected[i * columns + j] =
                plain_sample(&alignment, row, j / shape->samples, j % shape->samples + lag) -
                centre[j];
    }

    const struct rows interleaved =
        rows_interleaved(stored, DTYPE_INT16, n, shape->channels, shape->samples);
    const struct centred_rows rows = {trial_upload(trial, &interleaved), &alignment, centre};
    const struct matrix aligned = trial_matrix(trial, n, (int)columns);
    struct device_array *kept = trial_array(trial);
    CALL_FEATURES(trial, project, &rows, NULL, &aligned, kept);
    const double *actual = trial_values(trial, &aligned),
                 tolerance = 1e-7 + 1e6 * trial_epsilon(trial);
    for (int64_t i = 0; i < n * columns; i++)
        assert_near(actual[i], expected[i], tolerance);
    if (columns < 200)
        check_sums(trial, &rows, kept, expected, tolerance);
    return true;
}
