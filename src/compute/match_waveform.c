#include "compute/match_bank.h"

#include <math.h>

/* Distances stop at the first, so that even a waveform whose squares overflow has finite terms. A
 * term whose logarithm is below the second, beside the largest, counts as 0. */
static const float FARTHEST = 1e36F, LOG_NEGLIGIBLE = -41;

struct match_room match_room_take(const struct match_bank *bank, struct pool *pool)
{
    const int features = match_padded(bank->dimensions);
    const int lags = match_padded(2 * ALIGN_MOST_LAG + 1);
    const struct match_room room = {
        TAKE(pool, double, lags),
        TAKE(pool, float, ((lags + 2L * ALIGN_MOST_TAPS) * bank->channels)),
        TAKE(pool, float, ((int64_t)lags * bank->channels)),
        TAKE(pool, float, ((int64_t)bank->channels * bank->samples)),
        TAKE(pool, float, features),
        TAKE(pool, float, match_padded(bank->components)),
        TAKE(pool, float, ((int64_t)features * bank->pitch)),
        TAKE(pool, float, bank->pitch),
        TAKE(pool, float, bank->pitch),
        TAKE(pool, float, bank->units + 1)};
    return room;
}

/* ---- Timing. types/alignment.h gives the method. ---- */

static inline ON_DEVICE int within(int value, int least, int most)
{
    return value < least ? least : value > most ? most : value;
}

static inline ON_DEVICE float at_peak(const struct match_bank *bank, const float *waveform,
                                      int channel)
{
    return waveform[channel * bank->samples + bank->peak] - bank->baselines[channel];
}

static inline ON_DEVICE float sign_on(const struct match_bank *bank, const float *waveform,
                                      int channel)
{
    const bool shared = bank->shared_sign && bank->polarity == POLARITY_BOTH;
    float value = at_peak(bank, waveform, shared ? 0 : channel);
    for (int other = 1; shared && other < bank->channels; other++)
        if (fabsf(at_peak(bank, waveform, other)) > fabsf(value))
            value = at_peak(bank, waveform, other);
    return (float)polarity_sign(bank->polarity, value < 0);
}

/* Each channel's samples about the peak, less its baseline and times its sign and weight. They lie
 * sample by sample, so that the smoothing can take all the channels as one row. */
static VECTORISED void take_peak(const struct match_bank *bank, const float *waveform, int reach,
                                 float *near)
{
    const int channels = bank->channels, last = bank->samples - 1;
    for (int channel = 0; channel < channels; channel++) {
        const float *values = waveform + (int64_t)channel * bank->samples;
        const float baseline = bank->baselines[channel];
        const float factor = sign_on(bank, waveform, channel) * bank->channel_weights[channel];
        FOR_LANES (i, 0, 2 * reach + 1)
            near[i * channels + channel] =
                factor * (values[within(bank->peak - reach + i, 0, last)] - baseline);
    }
}

/* The fourth powers are taken in double, which alone has the range for them. */
static VECTORISED double find_lag(const struct match_bank *bank, const struct match_room *room,
                                  const float *waveform)
{
    const float half_width = (float)bank->search.half_width;
    const int taps = (int)ceilf(half_width) - 1, most = bank->search.farthest + 1;
    const int channels = bank->channels, values = match_padded((2 * most + 1) * channels);
    float *near = room->near, *smooth = room->smooth;
    take_peak(bank, waveform, most + taps, near);
    lanes_fill(smooth, values, 0);
    for (int tap = 0; tap <= 2 * taps; tap++)
        FOR_LANES (i, 0, values)
            smooth[i] += (half_width - fabsf((float)(tap - taps))) * near[i + tap * channels];
    FOR_LANES (lag, 0, 2 * most + 1) {
        double height = 0;
        for (int channel = 0; channel < channels; channel++) {
            const double twice =
                smooth[lag * channels + channel] + fabsf(smooth[lag * channels + channel]);
            height += twice * twice * (twice * twice);
        }
        room->heights[lag] = height;
    }
    return alignment_vertex(room->heights + most, bank->search);
}

/* Reads each channel `lag` samples further on, by Catmull and Rom's cubic, and scales it. The
 * channels are first taken as one long row, and their ends are then done again. */
static VECTORISED void shift_waveform(const float *from, int channels, int samples, double lag,
                                      float factor, float *to)
{
    const int offset = (int)floor(lag) - 1, last = samples - 1;
    const float f = (float)(lag - floor(lag)), half = factor / 2;
    const float a = half * ((2 - f) * f - 1) * f, b = half * ((3 * f - 5) * f * f + 2);
    const float c = half * ((4 - 3 * f) * f + 1) * f, d = half * (f - 1) * f * f;
    const int begin = within(-offset, 0, samples), end = within(last - 2 - offset, begin, samples);
    const int whole_end = begin < end ? (channels - 1) * samples + end : 0;
    FOR_LANES (i, begin, whole_end) {
        const float *near = from + (i + offset);
        to[i] = a * near[0] + b * near[1] + c * near[2] + d * near[3];
    }
    for (int channel = 0; channel < channels; channel++, from += samples, to += samples)
        FOR_LANES (edge, 0, samples - (end - begin)) {
            const int i = edge < begin ? edge : edge - begin + end, first = i + offset;
            to[i] = a * from[within(first, 0, last)] + b * from[within(first + 1, 0, last)] +
                    c * from[within(first + 2, 0, last)] + d * from[within(first + 3, 0, last)];
        }
}

/* ---- Labelling ---- */

static VECTORISED void find_features(const struct match_bank *bank, const struct match_room *room,
                                     const float *waveform, double lag)
{
    const int columns = bank->channels * bank->samples;
    const float *centre = bank->values + bank->at.centre;
    float *centred = bank->has_basis ? room->centred : room->features;
    shift_waveform(waveform, bank->channels, bank->samples, lag, 1, centred);
    FOR_LANES (i, 0, columns)
        centred[i] -= centre[i];
    if (bank->has_basis)
        lanes_combine(bank->values + bank->at.basis, centred, columns,
                      match_padded(bank->dimensions), room->features);
}

/* W (features - mean) for every component: d x pitch. */
static VECTORISED void whiten_features(const struct match_bank *bank, const struct match_room *room,
                                       int epoch)
{
    const int d = bank->dimensions, pitch = bank->pitch, width = MATCH_PANEL * pitch;
    const float *factors = bank->values + bank->at.factors, *features = room->features;
    const float *shifts = bank->values + bank->at.shifts + (int64_t)epoch * d * pitch;
    float *whitened = room->whitened;
    for (int row = 0; bank->diagonal && row < d; row++)
        FOR_LANES (i, row * pitch, (row + 1) * pitch)
            whitened[i] = factors[i] * features[row];
    for (int64_t top = 0; !bank->diagonal && top < d; top += MATCH_PANEL) {
        const int columns = (int)smaller(top + MATCH_PANEL, d);
        lanes_combine(factors, features, columns, width, whitened + top * pitch);
        factors += (int64_t)columns * width;
    }
    FOR_LANES (i, 0, d * pitch)
        whitened[i] += shifts[i];
}

/* The gaps are divided by the largest, so that no order overflows. */
static ON_DEVICE float squared_minkowski(const struct match_bank *bank, const float *gaps)
{
    double largest = 0, sum = 0;
    for (int64_t j = 0; j < bank->dimensions; j++)
        largest = fmax(largest, (double)fabsf(gaps[j * bank->pitch]));
    for (int64_t j = 0; largest > 0 && j < bank->dimensions; j++)
        sum += pow(fabsf(gaps[j * bank->pitch]) / largest, bank->order);
    return (float)(largest * largest * pow(sum, 2 / bank->order));
}

static VECTORISED void measure_distances(const struct match_bank *bank,
                                         const struct match_room *room)
{
    const float *gaps = room->whitened;
    float *distances = room->distances;
    if (bank->order > 0) {
        FOR_LANES (component, 0, bank->components)
            distances[component] = squared_minkowski(bank, gaps + component);
        return;
    }
    lanes_fill(distances, bank->pitch, 0);
    for (int row = 0; row < bank->dimensions; row++, gaps += bank->pitch)
        FOR_LANES (component, 0, bank->pitch)
            distances[component] += gaps[component] * gaps[component];
}

/* The index of the first of the greatest values. */
static ON_DEVICE int greatest(const float *values, int count)
{
    int best = 0;
    for (int i = 1; i < count; i++)
        best = values[i] > values[best] ? i : best;
    return best;
}

/* Leaves each component's weighted density in `ranks`, as a share of the likeliest's, whose number
 * it returns. */
static ON_DEVICE int rank_components(const struct match_bank *bank, const struct match_room *room)
{
    const float *offsets = bank->values + bank->at.offsets;
    const float freedom = (float)bank->freedom, power = (freedom + (float)bank->dimensions) / 2;
    float *distances = room->distances, *ranks = room->ranks;
    FOR_LANES (i, 0, bank->components) {
        const float m = distances[i] = distances[i] < FARTHEST ? distances[i] : FARTHEST;
        ranks[i] = offsets[i] - (freedom > 0 ? power * logf(1 + m / freedom) : m / 2);
    }
    const int best = greatest(ranks, bank->components);
    const float top = ranks[best];
    FOR_LANES (i, 0, bank->components)
        ranks[i] = ranks[i] - top > LOG_NEGLIGIBLE ? expf(ranks[i] - top) : 0;
    return best;
}

/* Each unit's probability, from unit 0 on. An outlier has no share in any. */
static ON_DEVICE void share_out(const struct match_bank *bank, const struct match_room *room)
{
    const float *units = bank->values + bank->at.units;
    float total = 0, nearest = FARTHEST;
    for (int i = 0; i < bank->components; i++) {
        total += room->ranks[i];
        nearest = room->distances[i] < nearest ? room->distances[i] : nearest;
    }
    lanes_fill(room->shares, bank->units + 1, 0);
    if (bank->outlier_distance > 0 && !(nearest < bank->outlier_distance))
        return;
    FOR_LANES (alone, 0, 1)
        for (int i = 0; i < bank->components; i++)
            room->shares[(int)units[i]] += room->ranks[i] / total;
}

/* As a share of each component's template. */
static VECTORISED void measure_sizes(const struct match_bank *bank, const struct match_room *room,
                                     int64_t epoch)
{
    const int d = bank->dimensions, pitch = match_padded(bank->components);
    const float *origin = bank->values + bank->at.origin;
    FOR_LANES (j, 0, d)
        room->centred[j] = room->features[j] - origin[j];
    lanes_combine(bank->values + bank->at.gauges + epoch * d * pitch, room->centred, d, pitch,
                  room->sizes);
}

/* A size takes d products and a distance d^2 / 2, so this is asked first. */
static ON_DEVICE bool may_match(const struct match_bank *bank, const struct match_room *room,
                                int epoch, const struct match_bounds *bounds)
{
    bool may = false;
    for (int i = 0; i < bank->components; i++)
        may |= (match_bank_height(bank, i, epoch) > bounds->least_height) &
               (room->sizes[i] > bounds->least_size) & (room->sizes[i] < bounds->most_size);
    return may;
}

ON_DEVICE struct match match_waveform(const struct match_bank *bank, const struct match_room *room,
                                      const float *waveform, double time,
                                      const struct match_bounds *bounds, float *shares)
{
    const int epoch = classifier_epoch(bank->edges, bank->epochs, time);
    const double lag = bank->aligned ? find_lag(bank, room, waveform) : 0;
    find_features(bank, room, waveform, lag);
    measure_sizes(bank, room, epoch);
    if (bounds && !may_match(bank, room, epoch, bounds)) {
        const struct match outlier = {0};
        return outlier;
    }
    whiten_features(bank, room, epoch);
    measure_distances(bank, room);
    const int best = rank_components(bank, room);
    share_out(bank, room);
    if (shares)
        lanes_move(shares, room->shares + 1, bank->units);

    const int unit = greatest(room->shares, bank->units + 1);
    const int64_t mean = (int64_t)best * bank->epochs + epoch;
    const struct match match = {unit,
                                fminf(room->shares[unit], 1),
                                unit > 0 ? bank->values[bank->at.weights + best] : 0,
                                match_bank_height(bank, best, epoch),
                                room->sizes[best],
                                room->distances[best] / (float)bank->dimensions,
                                mean,
                                lag};
    return match;
}

ON_DEVICE void match_draw(const struct match_bank *bank, const struct match *match, float *drawn)
{
    const float size = fmaxf((float)MATCH_SMALLEST, fminf(match->size, (float)MATCH_LARGEST));
    shift_waveform(match_bank_template(bank, match->mean), bank->channels, bank->wide_samples,
                   -match->lag, size, drawn);
}
