/* When an electrode moves a little, a neuron grows on some channels and shrinks on others, and its
 * course in time changes less. So the two are measured apart. With u and v the lengths of two
 * waveforms on a channel, and x their product there at the best lag,
 *
 *     footprint^2 = 2 - 2 sum(u v) / (|u| |v|) + (log(|u| / |v|) / 2)^2
 *     shape^2     = 2 - 2 sum(x) / sum(u v)
 */
#include "stages/track/waveform.h"

#include "math/kriging.h"
#include "types/channel_group.h"
#include "types/matrix.h"
#include "types/sinc.h"
#include "types/snippet_set.h"

#include <stdlib.h>

enum { MOST_SOURCES = 32, MOST_TARGETS = 16 };

/* In micrometres: how far from its centre a unit is compared, and how far from any contact, or past
 * the last one, its field can still be interpolated. */
static const float RADIUS = 80, FARTHEST_SOURCE = 30, OVERHANG = 5;
static const double KRIGING_NOISE = 0.003;

/* Interpolating over half of a shift has this share of the squared error of the whole shift. */
static const double ERROR_SHARE = 0.25;

/* Filtered noise stays alike over about this many samples, which multiplies the variance of a
 * waveform's length. */
static const double NOISE_WIDTH = 4;

/* Two sorts may align a waveform differently by up to this share of its samples. */
static const double LONGEST_LAG = 0.2;

static const float *row_of(const struct waveform *waveform, int64_t slot)
{
    return waveform->values + slot * waveform->samples;
}

static double length_of(const float *values, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += (double)values[i] * values[i];
    return sqrt(sum);
}

/* Beyond its ends a waveform keeps its first and last value. */
static float read_between(const float *values, int count, double place)
{
    const int64_t below = (int64_t)floor(place);
    if (place == (double)below)
        return values[larger(0, smaller(below, count - 1))];
    double sum = 0;
    for (int64_t i = below - SINC_REACH + 1; i <= below + SINC_REACH; i++)
        sum += sinc_weight(place - (double)i) * values[larger(0, smaller(i, count - 1))];
    return (float)sum;
}

static int largest_slot(const struct waveform *waveform)
{
    int largest = 0;
    for (int slot = 1; slot < waveform->count; slot++)
        if (length_of(row_of(waveform, slot), waveform->samples) >
            length_of(row_of(waveform, largest), waveform->samples))
            largest = slot;
    return largest;
}

/* The centre of what the channels have above a third of the largest. */
static void locate(struct waveform *waveform, const struct point *positions)
{
    if (!positions || waveform->count == 0)
        return;
    const double floor = length_of(row_of(waveform, largest_slot(waveform)), waveform->samples) / 3;
    double x = 0, y = 0, total = 0;
    for (int slot = 0; slot < waveform->count; slot++) {
        const double weight = fmax(length_of(row_of(waveform, slot), waveform->samples) - floor, 0);
        x += weight * positions[waveform->channels[slot]].x;
        y += weight * positions[waveform->channels[slot]].y;
        total += weight;
    }
    if (total > 0)
        waveform->centre = (struct point){(float)(x / total), (float)(y / total)};
}

static bool allocate(int channels, int samples, struct pool *pool, struct waveform *waveform)
{
    *waveform = (struct waveform){.samples = samples,
                                  .channels = TAKE(pool, int32_t, channels),
                                  .values = TAKE(pool, float, ((int64_t)channels * samples))};
    return waveform->channels && waveform->values;
}

/* The slot with the lowest channel above `after`, or -1. */
static int next_slot(const int32_t *channels, int width, int32_t after)
{
    int next = -1;
    for (int slot = 0; slot < width; slot++)
        if (channels[slot] > after && (next < 0 || channels[slot] < channels[next]))
            next = slot;
    return next;
}

bool waveform_take(const struct track_units *units, int index, const struct track_units *grid,
                   double gain, struct pool *pool, struct waveform *waveform)
{
    TRY(allocate(units->width, grid->samples, pool, waveform));
    const bool timed = units->sample_rate > 0 && grid->sample_rate > 0;
    const double pace = timed ? units->sample_rate / grid->sample_rate : 1;
    const bool same_window = pace == 1 && units->samples == grid->samples;
    const int32_t *channels = units->channels + (int64_t)index * units->width;
    float *to = waveform->values;
    for (int slot = next_slot(channels, units->width, -1); slot >= 0;
         slot = next_slot(channels, units->width, channels[slot])) {
        const float *from =
            units->waveforms + ((int64_t)index * units->width + slot) * units->samples;
        waveform->channels[waveform->count++] = channels[slot];
        for (int i = 0; i < grid->samples; i++)
            *to++ =
                (float)gain * read_between(from, units->samples,
                                           same_window ? i : units->peak + (i - grid->peak) * pace);
    }
    waveform->variance =
        pow(gain * units->noise[index], 2) / (double)larger(units->spikes[index], 1);
    locate(waveform, units->positions);
    return true;
}

/* Lists, in rising order, up to `most` of the points that lie nearest to the centre. A point with
 * an infinite distance is never listed. */
static int list_nearest(const float *distances, int count, int most, int *chosen)
{
    int listed = 0;
    for (int i = 0; i < count; i++) {
        int nearer = 0;
        for (int j = 0; isfinite(distances[i]) && j < count; j++)
            nearer += distances[j] < distances[i] || (distances[j] == distances[i] && j < i);
        if (isfinite(distances[i]) && nearer < most)
            chosen[listed++] = i;
    }
    return listed;
}

static bool is_covered(const struct kriging *kriging, struct point point)
{
    float nearest = INFINITY, lowest = INFINITY, highest = -INFINITY;
    for (int i = 0; i < kriging->count; i++) {
        nearest = fminf(nearest, point_distance(kriging->sources[i], point));
        lowest = fminf(lowest, kriging->sources[i].y);
        highest = fmaxf(highest, kriging->sources[i].y);
    }
    return nearest <= FARTHEST_SOURCE && point.y >= lowest - OVERHANG &&
           point.y <= highest + OVERHANG;
}

/* The share of the field's variance that the sources leave unknown at a point. */
static double unknown_at(const struct kriging *kriging, struct point point)
{
    float weights[MOST_SOURCES];
    kriging_weights(kriging, point, weights);
    double share = 1;
    for (int i = 0; i < kriging->count; i++)
        share -= weights[i] *
                 kriging_correlation(point_distance(kriging->sources[i], point) / kriging->length);
    return fmax(share, 0);
}

/* The other session saw the neuron from other points, unless the shift is one of whole contacts. A
 * compact field is then interpolated badly. Its roughness is measured by the leave-one-out error at
 * each source, which in deviations is (K^-1 y)_i / sqrt(K^-1_ii). */
static double interpolation_error(const struct kriging *kriging, const struct waveform *from,
                                  const int *sources, float shift)
{
    const int count = kriging->count;
    double misses = 0, energy = 0, unknown = 0;
    for (int i = 0; i < count; i++) {
        const double own = pow(length_of(row_of(from, sources[i]), from->samples), 2);
        const struct point source = kriging->sources[i];
        energy += own;
        unknown += own * fmin(unknown_at(kriging, (struct point){source.x, source.y + 2 * shift}),
                              unknown_at(kriging, (struct point){source.x, source.y - 2 * shift}));
        for (int sample = 0; sample < from->samples; sample++) {
            double miss = 0;
            for (int j = 0; j < count; j++)
                miss += (double)kriging->inverse[i * count + j] * row_of(from, sources[j])[sample];
            misses += miss * miss / kriging->inverse[i * count + i];
        }
    }
    return energy > 0 ? ERROR_SHARE * unknown / energy * misses / energy : 0;
}

bool waveform_move(const struct waveform *from, const struct track_units *units, float shift,
                   const struct track_units *grid, struct pool *pool, struct waveform *moved)
{
    float distances[RECORDING_MOST_CHANNELS];
    int sources[MOST_SOURCES] = {0}, targets[MOST_TARGETS] = {0};
    TRY(allocate(MOST_TARGETS, from->samples, pool, moved));
    for (int slot = 0; slot < from->count; slot++)
        distances[slot] = point_distance(units->positions[from->channels[slot]], from->centre);
    struct kriging kriging = {.count = list_nearest(distances, from->count, MOST_SOURCES, sources),
                              .length = (float)FIELD_LENGTH};
    for (int i = 0; i < kriging.count; i++)
        kriging.sources[i] = units->positions[from->channels[sources[i]]];
    kriging_prepare(&kriging, KRIGING_NOISE);

    for (int channel = 0; channel < grid->channel_count; channel++) {
        const struct point point = {grid->positions[channel].x, grid->positions[channel].y - shift};
        const float distance = point_distance(point, from->centre);
        distances[channel] =
            distance <= RADIUS && is_covered(&kriging, point) ? distance : INFINITY;
    }
    moved->count = list_nearest(distances, grid->channel_count, MOST_TARGETS, targets);
    for (int64_t slot = 0; slot < moved->count; slot++) {
        const struct point target = grid->positions[moved->channels[slot] = targets[slot]];
        float weights[MOST_SOURCES];
        kriging_weights(&kriging, (struct point){target.x, target.y - shift}, weights);
        for (int i = 0; i < kriging.count; i++)
            for (int sample = 0; sample < from->samples; sample++)
                moved->values[slot * from->samples + sample] +=
                    weights[i] * row_of(from, sources[i])[sample];
    }
    moved->variance = from->variance;
    moved->interpolation_error = interpolation_error(&kriging, from, sources, shift);
    moved->centre = (struct point){from->centre.x, from->centre.y + shift};
    locate(moved, grid->positions);
    return true;
}

struct waveform waveform_at_peak(const struct waveform *waveform)
{
    static int32_t first_channel = 0;
    struct waveform peak = *waveform;
    peak.count = waveform->count > 0;
    peak.channels = &first_channel;
    peak.values += (int64_t)largest_slot(waveform) * waveform->samples;
    return peak;
}

/* Over the channels that two waveforms share, and the samples that overlap at one lag. */
struct products {
    int channels;
    double own, other; /* sum(u^2) and sum(v^2) */
    double lengths;    /* sum(u v) */
    double values;     /* sum(x) */
};

static struct products multiply_at(const struct waveform *a, const struct waveform *b, int lag)
{
    struct products sums = {0};
    const int count = a->samples - abs(lag);
    for (int i = 0, j = 0; i < a->count && j < b->count;) {
        if (a->channels[i] != b->channels[j]) {
            if (a->channels[i] < b->channels[j])
                i++;
            else
                j++;
            continue;
        }
        const float *x = row_of(a, i++) + larger(-lag, 0), *y = row_of(b, j++) + larger(lag, 0);
        double xx = 0, yy = 0, xy = 0;
#pragma omp simd reduction(+ : xx, yy, xy)
        for (int k = 0; k < count; k++) {
            xx += (double)x[k] * x[k];
            yy += (double)y[k] * y[k];
            xy += (double)x[k] * y[k];
        }
        sums = (struct products){sums.channels + 1, sums.own + xx, sums.other + yy,
                                 sums.lengths + sqrt(xx * yy), sums.values + xy};
    }
    return sums;
}

static double correlation_at(const struct waveform *a, const struct waveform *b, int lag)
{
    const struct products sums = multiply_at(a, b, lag);
    return sums.lengths > 0 ? sums.values / sums.lengths : -1;
}

/* Near its peak the correlation of band-limited signals is a cosine, which three lags determine. */
static double peak_between(double before, double peak, double after)
{
    const double turn = (before + after) / (2 * peak); /* the cosine of one sample's angle */
    if (!(peak > 0 && peak >= before && peak >= after && fabs(turn) < 1))
        return peak;
    return hypot(peak, (after - before) / (2 * sqrt(1 - turn * turn)));
}

bool waveform_compare(const struct waveform *a, const struct waveform *b, struct track_pair *pair)
{
    const int reach = (int)(LONGEST_LAG * a->samples);
    int best = 0;
    double correlation = -INFINITY;
    for (int lag = -reach; lag <= reach; lag++) {
        const double found = correlation_at(a, b, lag);
        best = found > correlation ? lag : best;
        correlation = fmax(correlation, found);
    }
    const struct products sums = multiply_at(a, b, best);
    TRY(sums.lengths > 0);
    if (reach > 0)
        correlation = peak_between(correlation_at(a, b, best - 1), correlation,
                                   correlation_at(a, b, best + 1));
    const double angle = 2 - 2 * sums.lengths / sqrt(sums.own * sums.other);
    const double noise = sums.channels * (a->variance / sums.own + b->variance / sums.other);
    const double interpolation = a->interpolation_error + b->interpolation_error;
    pair->distances[IN_FOOTPRINT] = sqrt(fmax(angle, 0) + pow(log(sums.own / sums.other) / 4, 2));
    pair->distances[IN_SHAPE] = sqrt(fmax(2 - 2 * correlation, 0));
    pair->errors[IN_FOOTPRINT] = sqrt(NOISE_WIDTH * noise + interpolation);
    pair->errors[IN_SHAPE] = sqrt(a->samples * noise + interpolation);
    return true;
}
