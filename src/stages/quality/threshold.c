/* How many of a neuron's spikes stayed under the detection threshold.
 *
 * A neuron's peaks are about normally distributed, with at least the spread of the noise. What was
 * detected is that distribution with its lower part cut off, and the median of what is left tells
 * how large that part was. Background activity piles up against the threshold, so by this measure
 * most of it is missing. A neuron may drift towards the threshold, so the recording is taken in
 * stretches. */
#include "base/select.h"
#include "stages/quality/measures.h"

#include <math.h>
#include <string.h>

enum { SPIKES_A_STRETCH = 50 };

/* A normal distribution has this share below one standard deviation above its mean. */
static const double ONE_DEVIATION = 0.8413;

/* The standard error of a median of n normal values, times the root of n. */
static const double MEDIAN_ERROR = 1.2533;

static double normal_below(double z)
{
    return erfc(-z * M_SQRT1_2) / 2;
}

/* The share of N(mean, 1) above 0, for the mean at which that part has the given median. */
static double detected_share(double median)
{
    enum { HALVINGS = 20 };
    double low = -2, high = fmin(fmax(median, 0), 8);
    for (int i = 0; i < HALVINGS; i++) {
        const double mean = (low + high) / 2;
        if (2 * normal_below(mean - median) < normal_below(mean))
            low = mean;
        else
            high = mean;
    }
    return normal_below(low);
}

struct error_share threshold_loss(const float *margins, int64_t count, double noise)
{
    const int64_t stretches = larger(count / SPIKES_A_STRETCH, 1);
    float values[UNIT_SAMPLE], medians[UNIT_SAMPLE / SPIKES_A_STRETCH];
    memcpy(values, margins, count * sizeof *values);
    for (int64_t stretch = 0; stretch < stretches; stretch++) {
        const int64_t first = stretch * count / stretches, end = (stretch + 1) * count / stretches;
        medians[stretch] = select_quantile(values + first, end - first, 0.5);
        for (int64_t i = first; i < end; i++)
            values[i] -= medians[stretch];
    }
    /* The upper side, since the threshold has cut the lower one. */
    const double spread = fmax(select_quantile(values, count, ONE_DEVIATION), noise);
    const double doubt = MEDIAN_ERROR / sqrt((double)count);
    double likely = 0, cautious = 0; /* the neuron's spikes for each detected one */
    for (int64_t stretch = 0; stretch < stretches; stretch++) {
        likely += 1 / detected_share(medians[stretch] / spread) / (double)stretches;
        cautious += 1 / detected_share(medians[stretch] / spread - doubt) / (double)stretches;
    }
    return (struct error_share){1 - 1 / likely, 1 - 1 / cautious};
}
