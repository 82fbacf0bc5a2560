#include "stages/preprocess/band_pass.h"

#include "base/algebra.h"
#include "settings/settings.h"
#include "types/detection_parameters.h"

#include <math.h>

static const double LOOKAHEAD = 0.0005; /* seconds */

/* The forward response is kept for this many periods of the low edge: it has fallen by e^-6. */
static const double PERIODS = 1.35;

/* An upper edge is lowered to this share of the sample rate, if need be. */
static const double HIGHEST_EDGE = 0.45;

/* A spline is within a thousandth of the response if its step is at most this share of the low
 * edge's period, and it ends this many periods of the upper edge before the response's peak. */
static const double LONGEST_STEP = 0.061, SHARP_PERIODS = 2.5;

/* Runs a second-order Butterworth section, made by the bilinear transform, over the values. */
static void butterworth(double *values, int count, double edge, bool high_pass)
{
    const double k = tan(M_PI * edge), gain = 1 / (1 + M_SQRT2 * k + k * k);
    const double b0 = high_pass ? gain : gain * k * k, b1 = high_pass ? -2 * b0 : 2 * b0;
    const double a1 = 2 * (k * k - 1) * gain, a2 = (1 - M_SQRT2 * k + k * k) * gain;
    double first = 0, second = 0;
    for (int i = 0; i < count; i++) {
        const double in = values[i], out = b0 * in + first;
        first = b1 * in - a1 * out + second;
        second = b0 * in - a2 * out;
        values[i] = out;
    }
}

/* Cutting the response short lets a little of the offset and the slow waves through. A smooth bump
 * and its slope are taken off, which restores the double zero at 0 Hz. */
static void reject_slow_waves(double *taps, int length)
{
    for (int power = 0; power < 2; power++) {
        double moment = 0, of_bump = 0;
        for (int pass = 0; pass < 2; pass++)
            for (int i = 0; i < length; i++) {
                const double lever = power ? i - (length - 1) / 2.0 : 1;
                const double bump = lever * pow(sin(M_PI * (i + 0.5) / length), 2);
                if (pass == 0) {
                    moment += lever * taps[i];
                    of_bump += lever * bump;
                } else {
                    taps[i] -= moment / of_bump * bump;
                }
            }
    }
}

static double gain_at(const double *taps, int length, double frequency)
{
    double real = 0, imaginary = 0;
    for (int i = 0; i < length; i++) {
        real += taps[i] * cos(2 * M_PI * frequency * i);
        imaginary += taps[i] * sin(2 * M_PI * frequency * i);
    }
    return hypot(real, imaginary);
}

/* The spline of these knots at a tap, where knot k stands at tap (k + 1) step - 1. */
static double spline_at(const double *knots, int count, int tap)
{
    const int next = tap / SPLINE_STEP, place = tap % SPLINE_STEP;
    return (next < count ? spline_triangle(place) * knots[next] : 0) +
           (next > 0 && next <= count ? spline_triangle(place + SPLINE_STEP) * knots[next - 1] : 0);
}

/* Least squares by iteration: each tap's error is shared between the two nearest
 * knots, as on a lever. Once the shares cancel, the errors have no sum and no first moment, so the
 * double zero at 0 Hz is kept. */
static void fit_knots(const double *taps, double *knots, double *shares, int count)
{
    enum { SWEEPS = 60 };
    for (int sweep = 0; sweep < SWEEPS; sweep++) {
        clear(shares, count);
        for (int tap = 0; tap < count * SPLINE_STEP; tap++) {
            const int next = (int)larger(tap / SPLINE_STEP, 1);
            const double lever = (tap + 1.0) / SPLINE_STEP - next;
            const double miss = taps[tap] - spline_at(knots, count, tap);
            shares[next - 1] += (1 - lever) * miss;
            shares[next] += lever * miss;
        }
        add_scaled(knots, 1.0 / SPLINE_STEP, shares, count);
    }
}

/* The edges are in cycles a sample. */
static int count_knots(const struct band_pass *filter, double low, double high)
{
    const int sharp = filter->delay + (int)ceil(SHARP_PERIODS / high);
    const int count = (int)smaller(filter->length - sharp, SPLINE_MOST_TAPS) / SPLINE_STEP;
    return SPLINE_STEP * low <= LONGEST_STEP && count > 1 ? count : 0;
}

/* Gives the filter both forms of these taps. */
static bool set_taps(struct band_pass *filter, const double *taps, int count, struct pool *pool,
                     sieve_error *error)
{
    AUTO(pool) scratch = {0};
    double *knots = TAKE(&scratch, double, count), *shares = TAKE(&scratch, double, count);
    const int older = count * SPLINE_STEP;
    filter->taps = TAKE(pool, float, filter->length);
    filter->spline = (struct spline_taps){TAKE(pool, float, filter->length), older, filter->length};
    TRY(pool_check(pool, error) && pool_check(&scratch, error));
    fit_knots(taps, knots, shares, count);
    for (int tap = 0; tap < filter->length; tap++) {
        const double drawn = spline_at(knots, count, tap);
        filter->taps[tap] = (float)(tap < older ? drawn : taps[tap]);
        if (tap >= older)
            filter->spline.weights[tap] = (float)(taps[tap] - drawn);
        else if (tap % SPLINE_STEP == 0)
            filter->spline.weights[tap] = (float)knots[tap / SPLINE_STEP];
    }
    return true;
}

int band_pass_delay(double sample_rate)
{
    return (int)(LOOKAHEAD * sample_rate);
}

static double upper_edge(const struct filter_settings *settings, double sample_rate)
{
    return fmin(settings->high / sample_rate, HIGHEST_EDGE);
}

bool band_pass_design(const struct filter_settings *settings, double sample_rate,
                      struct band_pass *filter, struct pool *pool, sieve_error *error)
{
    const double low = settings->butterworth / sample_rate;
    const double high = upper_edge(settings, sample_rate);
    if (!(2 * low <= high))
        return FAIL(
            error, SIEVE_BAD_SETTING,
            "filter.butterworth is %g Hz, but may be at most half of the band's upper edge, %g Hz; "
            "check filter.high and input.sample_rate",
            settings->butterworth, high * sample_rate);
    const int kept = (int)ceil(PERIODS / low);
    filter->delay = band_pass_delay(sample_rate);
    filter->length = kept + filter->delay;
    AUTO(pool) scratch = {0};
    double *response = TAKE(&scratch, double, filter->length);
    double *both = TAKE(&scratch, double, filter->length);
    TRY(pool_check(&scratch, error));

    response[0] = 1;
    butterworth(response, kept, low, true);
    butterworth(response, kept, high, false);
    for (int ahead = 0; ahead <= filter->delay; ahead++) {
        const double taper = 1 - pow(ahead / (filter->delay + 1.0), 4);
        add_scaled(both + filter->delay - ahead, taper * response[ahead], response, kept);
    }
    reject_slow_waves(both, filter->length);
    const double gain = gain_at(both, filter->length, sqrt(low * high));
    for (int i = 0; i < filter->length; i++)
        response[i] = both[filter->length - 1 - i] / gain;
    return set_taps(filter, response, count_knots(filter, low, high), pool, error);
}

/* Whether a section of this frequency leaves at least half the power at settings.low. */
static bool passes_corner(struct filter_settings settings, double butterworth, double sample_rate,
                          bool *passes, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct band_pass filter;
    settings.butterworth = butterworth;
    TRY(band_pass_design(&settings, sample_rate, &filter, &pool, error));
    double *taps = TAKE(&pool, double, filter.length);
    TRY(pool_check(&pool, error));
    for (int i = 0; i < filter.length; i++)
        taps[i] = filter.taps[i];
    *passes = gain_at(taps, filter.length, settings.low / sample_rate) >= M_SQRT1_2;
    return true;
}

/* The gain at a frequency below the band falls as the section's rises, so bisection finds it. */
bool band_pass_resolve(struct filter_settings *settings, double sample_rate, sieve_error *error)
{
    enum { BISECTIONS = 20 };
    if (settings->low == AUTOMATIC)
        return true;
    const double high = upper_edge(settings, sample_rate) * sample_rate;
    if (!(2 * settings->low <= high))
        return FAIL(error, SIEVE_BAD_SETTING,
                    "filter.low is %g Hz, but may be at most half of the band's upper edge, %g Hz; "
                    "check filter.high and input.sample_rate",
                    settings->low, high);
    double least = FILTER_LOWEST_EDGE, most = high / 2;
    for (int i = 0; i < BISECTIONS; i++) {
        const double middle = sqrt(least * most);
        bool passes = false;
        TRY(passes_corner(*settings, middle, sample_rate, &passes, error));
        *(passes ? &least : &most) = middle;
    }
    settings->butterworth = least;
    settings->low = AUTOMATIC;
    return true;
}
