#include "stages/detect/detector.h"

/* A spike has phases of both signs. Of two that lie close, the higher is its peak. But the filter
 * can make the slow rebound of a broad spike higher than its peak, so a phase that follows later,
 * within these seconds, counts only if it is this many times as high. */
static const double REBOUND_SECONDS = 0.0025, REBOUND_RATIO = 1.75;

/* A spike shows its neuron's sign if it reaches this many thresholds, which noise does not, and
 * leads its other phases by this many deviations. A sign is sought if it has this many such spikes,
 * and a larger share of them than collisions would explain. */
static const double CLEAR_HEIGHT = 1.33, CLEAR_LEAD = 2.5, LEAST_MINORITY = 0.003;
enum { FEWEST_OF_MINORITY = 10 };

struct detector detector_take(struct residual *residual, struct pool *pool)
{
    const struct detection_parameters *detection = residual->detection;
    const int64_t columns = (int64_t)detection->group.count * detection_samples(detection);
    const struct detector detector = {.residual = residual, .waveform = TAKE(pool, float, columns)};
    return detector;
}

void detector_restart(struct detector *detector)
{
    const struct detector fresh = {.residual = detector->residual, .waveform = detector->waveform};
    *detector = fresh;
}

/* The highest value of one sign from `first` to `last`, or 0. */
static ON_DEVICE float highest(const struct residual *residual, float sign, int64_t first,
                               int64_t last)
{
    float most = 0;
    for (int64_t place = first; place <= last; place++) {
        const float height = sign * residual_extreme(residual, place);
        most = height > most ? height : most;
    }
    return most;
}

/* Of equal heights, the first is the peak. */
static ON_DEVICE bool is_main_phase(const struct detector *detector, int64_t place)
{
    const struct residual *residual = detector->residual;
    const struct detection_parameters *detection = residual->detection;
    const float height = residual_height(residual, place);
    const float sign = copysignf(1, residual_extreme(residual, place));
    const int near = detection_exclusion(detection);
    for (int step = 1; step <= near; step++)
        if (residual_height(residual, place - step) >= height ||
            residual_height(residual, place + step) > height)
            return false;
    if (highest(residual, -sign, place, place + detection_wait(detection)) > REBOUND_RATIO * height)
        return false;
    const bool rebounds =
        place - detector->place < samples_in(REBOUND_SECONDS, detection->sample_rate) &&
        -sign * REBOUND_RATIO * detector->extreme > height;
    return !rebounds &&
           height > after_wave_bound(detector->after_wave, place, detection->sample_rate);
}

static ON_DEVICE void count_sign(struct detector *detector)
{
    const struct residual *residual = detector->residual;
    const struct detection_parameters *detection = residual->detection;
    const float sign = copysignf(1, detector->extreme), height = fabsf(detector->extreme);
    const float other = highest(residual, -sign, detector->place - detection_wait(detection),
                                detector->place + detection_exclusion(detection));
    detector->clear = !detector->missing && detector->place >= detection_settling(detection) &&
                      height > CLEAR_HEIGHT * detection->threshold && height > other + CLEAR_LEAD;
    detector->rising += detector->clear && sign > 0;
    detector->falling += detector->clear && sign < 0;
}

static ON_DEVICE bool take_peak(struct detector *detector, int64_t place)
{
    const struct residual *residual = detector->residual;
    if (!is_main_phase(detector, place))
        return false;
    detector->place = place;
    detector->extreme = residual_extreme(residual, place);
    detector->missing = residual_cut(residual, place, detector->waveform);
    detector->after_wave = after_wave_larger(
        detector->after_wave, residual_after_wave(residual, place, detector->waveform),
        residual->detection->sample_rate);
    count_sign(detector);
    return true;
}

ON_DEVICE bool detector_next(struct detector *detector)
{
    struct residual *residual = detector->residual;
    const int64_t end = residual->end - detection_wait(residual->detection);
    while (residual->cursor < end) {
        const int64_t place =
            residual_find(residual, residual->cursor, end, residual->detection->threshold);
        residual->cursor = smaller(place + 1, end);
        if (place < end && take_peak(detector, place))
            return true;
    }
    return false;
}

enum polarity detector_polarity(const struct detector *detector)
{
    const double fewer = (double)smaller(detector->rising, detector->falling);
    if (fewer >= FEWEST_OF_MINORITY &&
        fewer > LEAST_MINORITY * (double)(detector->rising + detector->falling))
        return POLARITY_BOTH;
    return detector->rising > detector->falling ? POLARITY_POSITIVE : POLARITY_NEGATIVE;
}
