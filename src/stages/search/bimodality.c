#include "stages/search/bimodality.h"

#include <math.h>

enum { ITERATIONS = 20 };
/* Each peak's variance is drawn to their common one with the weight of this many values. */
static const double SHRINKAGE = 20;
static const double LEAST_BACKGROUND = 1e-3, TINY = 1e-12;
/* As a share of a peak's height. It gives every bin a logarithm. */
static const double LEAST_DENSITY = 1.8e-35;

void histogram_add(struct histogram *histogram, double value)
{
    const double place = (value - histogram->start) / histogram->step;
    if (!(place >= 0 && place < HISTOGRAM_BINS - 1))
        return;
    const int bin = (int)place;
    histogram->counts[bin] += 1 - (place - bin);
    histogram->counts[bin + 1] += place - bin;
}

static double bin_centre(const struct histogram *histogram, int bin)
{
    return histogram->start + bin * histogram->step;
}

/* From bin to bin a Gaussian changes by a ratio, and that ratio by a constant factor. So it is
 * followed downhill both ways from its highest bin, with a product in place of each exponential. */
static void evaluate(const struct histogram *histogram, const struct peak *peak, double *densities)
{
    const double height = peak->share / sqrt(2 * M_PI * peak->variance);
    const double centre = (peak->centre - histogram->start) / histogram->step; /* in bins */
    const double curvature = histogram->step * histogram->step / peak->variance;
    const int top = (int)fmin(fmax(centre + 0.5, 0), HISTOGRAM_BINS - 1);
    const double offset = top - centre, factor = exp(-curvature);
    const double highest = exp(-curvature * offset * offset / 2);
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++)
        densities[bin] = height * LEAST_DENSITY;
    for (int way = -1; way <= 1; way += 2) {
        double density = highest, ratio = exp(-curvature * (way * offset + 0.5));
        for (int bin = top; bin >= 0 && bin < HISTOGRAM_BINS && density > LEAST_DENSITY;
             bin += way) {
            densities[bin] = height * density;
            density *= ratio;
            ratio *= factor;
        }
    }
}

/* The moments of counts in the histogram's bins. `share` is their sum. */
static struct peak moments(const struct histogram *histogram, const double *counts)
{
    double sum = TINY, first = 0, second = 0;
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++) {
        const double x = bin_centre(histogram, bin);
        sum += counts[bin];
        first += counts[bin] * x;
        second += counts[bin] * x * x;
    }
    const double centre = first / sum;
    return (struct peak){sum, centre, fmax(second / sum - centre * centre, TINY)};
}

/* The E-step: the part of each bin's count that belongs to each peak, and both peaks' density
 * there. */
static void claim(const struct histogram *histogram, const struct peak peaks[2],
                  double claims[2][HISTOGRAM_BINS], double *densities)
{
    const double outliers = fmax(1 - peaks[0].share - peaks[1].share, LEAST_BACKGROUND);
    const double background = outliers / (HISTOGRAM_BINS * histogram->step);
    evaluate(histogram, &peaks[0], claims[0]);
    evaluate(histogram, &peaks[1], claims[1]);
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++) {
        densities[bin] = claims[0][bin] + claims[1][bin];
        const double count_per_density = histogram->counts[bin] / (densities[bin] + background);
        claims[0][bin] *= count_per_density;
        claims[1][bin] *= count_per_density;
    }
}

static void maximise(const struct histogram *histogram, double claims[2][HISTOGRAM_BINS],
                     double total, struct peak peaks[2])
{
    const struct peak a = moments(histogram, claims[0]), b = moments(histogram, claims[1]);
    const double common = fmax((a.share * a.variance + b.share * b.variance) / (a.share + b.share),
                               histogram->step * histogram->step / 2);
    for (int i = 0; i < 2; i++) {
        const struct peak *own = i ? &b : &a;
        peaks[i] = (struct peak){own->share / total, own->centre,
                                 (own->share * own->variance + SHRINKAGE * common) /
                                     (own->share + SHRINKAGE)};
    }
}

/* The log-likelihood, per value, of the best Gaussian with this variance. */
static double gaussian_fit(double variance)
{
    return -0.5 * log(2 * M_PI * M_E * variance);
}

/* A skewed peak is two half Gaussians of one height. If L and R are the sums of squares left and
 * right of its mode, the best one fits like a Gaussian of variance (L^1/3 + R^1/3)^3 / 4n. */
static double skewed_variance(const struct histogram *histogram, const double *counts, double total)
{
    double least = INFINITY;
    for (int mode = 0; mode < 2 * HISTOGRAM_BINS; mode++) {
        double left = TINY, right = TINY;
        int bin = 0;
        for (; 2 * bin <= mode; bin++)
            left += counts[bin] * (2 * bin - mode) * (2 * bin - mode) / 4;
        for (; bin < HISTOGRAM_BINS; bin++)
            right += counts[bin] * (2 * bin - mode) * (2 * bin - mode) / 4;
        least = fmin(least, cbrt(left) + cbrt(right));
    }
    return least * least * least * histogram->step * histogram->step / (4 * total);
}

struct bimodality bimodality_fit(const struct histogram *histogram, struct peak peaks[2])
{
    const double total = moments(histogram, histogram->counts).share;
    double claims[2][HISTOGRAM_BINS], densities[HISTOGRAM_BINS], inliers[HISTOGRAM_BINS];
    claim(histogram, peaks, claims, densities);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        maximise(histogram, claims, total, peaks);
        claim(histogram, peaks, claims, densities);
    }

    double two_peaks = 0;
    for (int bin = 0; bin < HISTOGRAM_BINS; bin++) {
        inliers[bin] = claims[0][bin] + claims[1][bin];
        two_peaks += inliers[bin] * log(densities[bin] / (peaks[0].share + peaks[1].share));
    }
    const struct peak one = moments(histogram, inliers);
    const double skewed = skewed_variance(histogram, inliers, one.share);
    return (struct bimodality){
        .separation = fabs(peaks[0].centre - peaks[1].centre) /
                      sqrt((peaks[0].variance + peaks[1].variance) / 2),
        .gain = two_peaks - one.share * gaussian_fit(one.variance),
        .gain_over_skewed = two_peaks - one.share * gaussian_fit(fmin(skewed, one.variance))};
}
