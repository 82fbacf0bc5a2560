#include "stages/preprocess/mains.h"

#include <math.h>

/* The taps of the windowed sinc that delays by a fraction of a sample. */
enum { TAPS = 16 };

/* The error is clipped at this many deviations of the noise, plus the size of the prediction, or
 * a multiple of that while the prediction builds up. */
static const float CLIP = 3, BUILDING_UP = 5;

/* The shares of a timing error that correct the next piece and the period. The period stays within
 * this share of its first value. */
static const double PHASE_GAIN = 0.6, PERIOD_GAIN = 0.12, WANDER = 0.01;

/* Interference with less than this slope, in deviations a second, hardly steers the period. */
static const double FAINT_SLOPE = 1000;

/* Steady interference leaves at most this multiple of the noise's variance, and this share of its
 * own. Spikes that jitter by a twentieth of a millisecond leave more. */
static const double STEADY_NOISE = 2, STEADY_SHARE = 0.04;

struct mains_canceller mains_canceller_take(const struct detection_parameters *detection,
                                            int family, struct pool *pool)
{
    const double period = detection->sample_rate / detection->mains[family];
    const int channels = detection->group.count;
    const int piece = (int)(period * (1 - 2 * WANDER)) - TAPS / 2 - 1;
    const int past = (int)(period * (1 + 2 * WANDER)) + TAPS;
    const struct mains_canceller canceller = {.detection = detection,
                                              .first_period = period,
                                              .period = period,
                                              .piece = piece,
                                              .history = traces_take(pool, channels, past + piece),
                                              .predicted = traces_take(pool, channels, piece),
                                              .errors = traces_take(pool, channels, piece)};
    return canceller;
}

ON_DEVICE void mains_canceller_restart(struct mains_canceller *canceller)
{
    const struct traces *history = &canceller->history, *predicted = &canceller->predicted;
    lanes_fill(history->values, (int)(history->channels * history->stride), 0);
    lanes_fill(predicted->values, (int)(predicted->channels * predicted->stride), 0);
    canceller->correction = 0;
    canceller->filled = 0;
    canceller->pieces = 0;
}

ON_DEVICE void mains_canceller_seek(struct mains_canceller *canceller, int64_t first)
{
    mains_canceller_restart(canceller);
    canceller->period = canceller->first_period;
    canceller->filled = (int)(-(canceller->piece - first % canceller->piece) % canceller->piece);
}

/* The samples by which the signal ran ahead of the prediction in the last piece. This also adds to
 * the sums that show steadiness. */
static VECTORISED double assess_piece(struct mains_canceller *canceller)
{
    const struct detection_parameters *detection = canceller->detection;
    const double faint = FAINT_SLOPE / detection->sample_rate;
    double cross = 0, square = faint * faint * canceller->piece;
    for (int channel = 0; channel < detection->group.count; channel++) {
        const float *predicted = traces_channel(&canceller->predicted, channel);
        const float *errors = traces_channel(&canceller->errors, channel);
        const double noise = detection->noise[channel];
        const float unit = noise > 0 ? (float)(1 / noise) : 0;
        float own_cross = 0, own_square = 0, weight = 0, prediction = 0, error = 0;
        FOR_LANES_REDUCING (reduction(+ : own_cross, own_square, weight, prediction, error), i, 1, canceller->piece - 1) {
            const float slope = unit * (predicted[i + 1] - predicted[i - 1]) / 2;
            own_cross += unit * errors[i] * slope;
            own_square += slope * slope;
            const float power = unit * predicted[i] * unit * predicted[i];
            weight += power;
            prediction += power * power;
            error += power * unit * errors[i] * unit * errors[i];
        }
        if (canceller->pieces >= MAINS_SETTLING_CYCLES) {
            canceller->weight += lanes_sum(weight);
            canceller->weighted_prediction += lanes_sum(prediction);
            canceller->weighted_error += lanes_sum(error);
        }
        cross += lanes_sum(own_cross);
        square += lanes_sum(own_square);
    }
    return cross / square;
}

static ON_DEVICE void follow_period(struct mains_canceller *canceller)
{
    const double first = canceller->first_period;
    const double most = WANDER * first;
    double error = assess_piece(canceller);
    error = fmax(-most, fmin(error, most));
    canceller->correction = -PHASE_GAIN * error;
    canceller->period =
        fmax(first - most, fmin(canceller->period - PERIOD_GAIN * error, first + most));
}

/* Taps that read `fraction` of a sample after tap TAPS / 2 - 1, under Blackman's window. */
static ON_DEVICE void design_delay(double fraction, float *taps)
{
    for (int j = 0; j < TAPS; j++) {
        const double angle = M_PI * (j + 1 - TAPS / 2.0 - fraction);
        const double window = 0.42 + 0.5 * cos(2 * angle / TAPS) + 0.08 * cos(4 * angle / TAPS);
        taps[j] = (float)(angle == 0 ? 1 : window * sin(angle) / angle);
    }
}

static VECTORISED void predict_piece(struct mains_canceller *canceller)
{
    const int past = canceller->history.samples - canceller->piece;
    const double place = past - canceller->period - canceller->correction;
    float taps[TAPS];
    design_delay(place - floor(place), taps);
    for (int channel = 0; channel < canceller->history.channels; channel++) {
        float *history = traces_channel(&canceller->history, channel);
        float *predicted = traces_channel(&canceller->predicted, channel);
        const float *cycle = history + (int)place + 1 - TAPS / 2;
        lanes_move(history, history + canceller->piece, past);
        FOR_LANES (i, 0, canceller->piece) {
            float sum = 0;
            for (int j = 0; j < TAPS; j++)
                sum += taps[j] * cycle[i + j];
            predicted[i] = sum;
        }
    }
}

/* The first cycles are averaged with equal weights, so that the prediction builds up at once. */
static VECTORISED void cancel(const struct mains_canceller *canceller, int channel, float *values,
                              int count)
{
    const int done = canceller->filled, past = canceller->history.samples - canceller->piece;
    const float *predicted = traces_channel(&canceller->predicted, channel) + done;
    float *errors = traces_channel(&canceller->errors, channel) + done;
    float *history = traces_channel(&canceller->history, channel) + past + done;
    const float rate = 1 / (float)smaller(canceller->pieces + 1, MAINS_SETTLING_CYCLES);
    const float growth = 2 * canceller->pieces < MAINS_SETTLING_CYCLES ? BUILDING_UP : 1;
    const float least_limit = CLIP * (float)fmax(canceller->detection->noise[channel], 0.0);
    FOR_LANES (i, 0, count) {
        const float error = values[i] - predicted[i],
                    limit = least_limit + growth * fabsf(predicted[i]);
        const float clipped = error > limit ? limit : error < -limit ? -limit : error;
        errors[i] = isnan(error) ? 0 : clipped;
        history[i] = predicted[i] + rate * errors[i];
        values[i] = error;
    }
}

ON_DEVICE void mains_canceller_push(struct mains_canceller *canceller, const struct traces *traces)
{
    const int idle = (int)smaller(larger(-canceller->filled, 0), traces->samples);
    canceller->filled += idle;
    for (int done = idle, count = 0; done < traces->samples; done += count) {
        count = (int)smaller(traces->samples - done, canceller->piece - canceller->filled);
        for (int channel = 0; channel < traces->channels; channel++)
            cancel(canceller, channel, traces_channel(traces, channel) + done, count);
        canceller->filled += count;
        if (canceller->filled < canceller->piece)
            continue;
        follow_period(canceller);
        predict_piece(canceller);
        canceller->filled = 0;
        canceller->pieces++;
    }
}

bool mains_canceller_is_steady(const struct mains_canceller *canceller)
{
    return canceller->weight > 0 &&
           canceller->weighted_error <=
               STEADY_NOISE * canceller->weight + STEADY_SHARE * canceller->weighted_prediction;
}
