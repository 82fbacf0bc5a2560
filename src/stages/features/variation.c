#include "stages/features/variation.h"

#include "base/algebra.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* Standard deviations: of the size and of a channel's gain, as shares of the waveform, and of the
 * timing, in widths of the peak. */
static const double SIZE = 0.05;
static const double GAIN = 0.03;
static const double TIMING = 0.05;

/* And of any other feature, as a share of the waveform's length among the features. */
static const double SHAPE = 0.03;

/* The features of a change to `count` values of the waveform from `first` on. */
static void project(const struct waveform_space *space, const double *change, int first, int count,
                    double *features)
{
    const size_t columns = space->raw->columns;
    for (int i = 0; i < space->dimensions; i++)
        features[i] = dot(space->basis + i * columns + first, change + first, count);
}

/* The waveform that has these features, from its baseline. */
static void rebuild(const struct waveform_space *space, const double *features, double *waveform)
{
    const int columns = space->raw->columns;
    multiply_transposed(space->shapes, space->dimensions, columns, features, waveform);
    for (int j = 0; j < columns; j++)
        waveform[j] +=
            space->centre[j] - space->alignment->baselines[j / space->alignment->samples];
}

void variation_add(const void *context, const double *mean, double *covariance)
{
    const struct waveform_space *space = context;
    const struct alignment *alignment = space->alignment;
    const int samples = alignment->samples, columns = alignment->channels * samples;
    const int dimensions = space->dimensions;
    double waveform[ALIGN_MOST_VALUES], slope[ALIGN_MOST_VALUES], features[ALIGN_MOST_VALUES];

    rebuild(space, mean, waveform);
    for (int j = 0; j < columns; j++)
        slope[j] =
            (waveform[j + (j % samples < samples - 1)] - waveform[j - (j % samples > 0)]) / 2;

    project(space, waveform, 0, columns, features);
    add_outer(covariance, SIZE * SIZE, features, features, dimensions);
    const double shape_variance = SHAPE * SHAPE * dot(features, features, dimensions);
    for (size_t j = 0; j < (size_t)dimensions; j++)
        covariance[j * (dimensions + 1)] += shape_variance;

    const double lag = TIMING * alignment->width;
    project(space, slope, 0, columns, features);
    add_outer(covariance, lag * lag, features, features, dimensions);

    for (int first = 0; first < columns; first += samples) {
        project(space, waveform, first, samples, features);
        add_outer(covariance, GAIN * GAIN, features, features, dimensions);
    }
}

double variation_height(const void *context, int64_t row)
{
    const struct waveform_space *space = context;
    double waveform[ALIGN_MOST_VALUES];
    space->raw->read(space->raw, row, NULL,
                     &(struct matrix){waveform, 1, space->raw->columns, PRECISION_DOUBLE});
    return alignment_height(space->alignment, waveform);
}

double variation_height_at(const void *context, const double *features)
{
    const struct waveform_space *space = context;
    double waveform[ALIGN_MOST_VALUES];
    multiply_transposed(space->shapes, space->dimensions, space->raw->columns, features, waveform);
    add_scaled(waveform, 1, space->centre, space->raw->columns);
    return alignment_height(space->alignment, waveform);
}

double variation_contrast(const void *context, const double *first, const double *second)
{
    const struct waveform_space *space = context;
    const struct alignment *alignment = space->alignment;
    if (alignment->channels == 1)
        return 1;
    const int reach = (int)lround(alignment->width / 2);
    double size = DBL_MIN, change = 0;
    for (int column = 0; column < space->raw->columns; column++) {
        if (abs(column % alignment->samples - alignment->peak) > reach)
            continue;
        double mean = space->centre[column] - alignment->baselines[column / alignment->samples],
               difference = 0;
        for (size_t i = 0; i < (size_t)space->dimensions; i++) {
            const double shape = space->shapes[i * space->raw->columns + column];
            mean += shape * (first[i] + second[i]) / 2;
            difference += shape * (first[i] - second[i]);
        }
        size += mean * mean;
        change += difference * difference;
    }
    return sqrt(change / size);
}

void variation_collide(const void *context, const double *first, const double *second, int lags,
                       double *features)
{
    const struct waveform_space *space = context;
    const struct alignment *alignment = space->alignment;
    const int channels = alignment->channels, samples = alignment->samples,
              columns = space->raw->columns;
    double own[ALIGN_MOST_VALUES], other[ALIGN_MOST_VALUES];
    double sum[ALIGN_MOST_VALUES], aligned[ALIGN_MOST_VALUES];
    multiply_transposed(space->shapes, space->dimensions, columns, first, own);
    add_scaled(own, 1, space->centre, columns);
    rebuild(space, second, other);
    for (int step = 0; step < lags; step++) {
        waveform_shift(other, channels, samples, samples * ((double)step / lags - 0.5), sum);
        add_scaled(sum, 1, own, columns);
        waveform_shift(sum, channels, samples,
                       alignment->enabled ? alignment_lag(alignment, sum) : 0, aligned);
        add_scaled(aligned, -1, space->centre, columns);
        project(space, aligned, 0, columns, features + (size_t)step * space->dimensions);
    }
}
