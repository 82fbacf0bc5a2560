#include "stages/track/shift.h"

/* Lengths are in micrometres. A centre is known to within CENTRE_ERROR. */
static const double FARTHEST = 400, STEP = 4, CENTRE_ERROR = 8, KNOT_SPACING = 200;

/* The two ends of a probe may differ in their shift by this share of its length, up to a limit. */
static const double MOST_STRAIN = 0.1, MOST_STRETCH = 80, STRETCH_STEP = 8;

/* A shift of this size has half the prior weight of no shift. */
static const double USUAL_SHIFT = 200;

/* The distances of one neuron's largest channels, which a shift may have changed. */
static const double USUAL_DISTANCES[DISTANCE_COUNT] = {[IN_FOOTPRINT] = 0.2, [IN_SHAPE] = 0.15};

enum { VOTES_A_UNIT = 4 };

struct vote {
    double weight, shift;
};

static double knot_depth(const struct shift *shift, int knot)
{
    return shift->lowest + (shift->highest - shift->lowest) * knot / (shift->knots - 1);
}

/* From 0 at the lowest contact to 1 at the highest. */
static double place_of(const struct shift *shift, double depth)
{
    return fmax(0, fmin((depth - shift->lowest) / fmax(shift->highest - shift->lowest, 1), 1));
}

double shift_at(const struct shift *shift, double depth)
{
    const double place = place_of(shift, depth) * (shift->knots - 1);
    const int knot = (int)fmin(place, shift->knots - 2);
    return shift->values[knot] + (place - knot) * (shift->values[knot + 1] - shift->values[knot]);
}

/* The later units that are most like this one, the most alike first. */
static void cast_votes(const struct waveform *unit, const struct waveform *later, int count,
                       struct vote *votes)
{
    for (const struct waveform *other = later; other < later + count; other++) {
        const double across = (other->centre.x - unit->centre.x) / (2 * CENTRE_ERROR);
        struct vote vote = {0, other->centre.y - unit->centre.y};
        struct track_pair pair;
        if (fabs(vote.shift) > FARTHEST || fabs(across) > 3 ||
            !waveform_compare(unit, other, &pair))
            continue;
        double square = across * across;
        for (int i = 0; i < DISTANCE_COUNT; i++)
            square += pow(pair.distances[i] / hypot(USUAL_DISTANCES[i], pair.errors[i]), 2);
        vote.weight = exp(-square / 2);
        for (int i = 0; i < VOTES_A_UNIT; i++)
            if (vote.weight > votes[i].weight) {
                const struct vote displaced = votes[i];
                votes[i] = vote;
                vote = displaced;
            }
    }
}

/* Each unit counts once, with the best of its votes. */
static double count_votes(const struct shift *shift, const struct waveform *units, int count,
                          const struct vote *votes, double middle, double stretch)
{
    double total = 0;
    for (int unit = 0; unit < count; unit++) {
        const double expected = middle + stretch * (place_of(shift, units[unit].centre.y) - 0.5);
        double best = 0;
        for (int i = 0; i < VOTES_A_UNIT; i++, votes++) {
            const double miss = (votes->shift - expected) / CENTRE_ERROR;
            best = fabs(miss) < 4 ? fmax(best, votes->weight * exp(-miss * miss / 2)) : best;
        }
        total += best;
    }
    return total / (1 + (fabs(middle) + fabs(stretch)) / USUAL_SHIFT);
}

static void span_probe(const struct track_units *units, struct shift *shift)
{
    *shift = (struct shift){.lowest = INFINITY, .highest = -INFINITY};
    for (int channel = 0; channel < units->channel_count; channel++) {
        shift->lowest = fmin(shift->lowest, units->positions[channel].y);
        shift->highest = fmax(shift->highest, units->positions[channel].y);
    }
    shift->knots = (int)fmin(2 + (shift->highest - shift->lowest) / KNOT_SPACING, SHIFT_MOST_KNOTS);
}

bool shift_estimate(const struct track_units *earlier_units, const struct waveform *earlier,
                    const struct waveform *later, int later_count, struct shift *shift,
                    sieve_error *error)
{
    const int count = earlier_units->count;
    AUTO(pool) pool = {0};
    struct vote *votes = TAKE(&pool, struct vote, ((int64_t)count * VOTES_A_UNIT));
    struct waveform *peaks = TAKE(&pool, struct waveform, later_count);
    TRY(pool_check(&pool, error));
    for (int i = 0; i < later_count; i++)
        peaks[i] = waveform_at_peak(&later[i]);
    for (int64_t i = 0; i < count; i++) {
        const struct waveform peak = waveform_at_peak(&earlier[i]);
        cast_votes(&peak, peaks, later_count, votes + i * VOTES_A_UNIT);
    }

    span_probe(earlier_units, shift);
    const int steps = (int)(FARTHEST / STEP);
    const int stretches =
        (int)(fmin(MOST_STRAIN * (shift->highest - shift->lowest), MOST_STRETCH) / STRETCH_STEP);
    double most = 0;
    for (int step = -steps; step <= steps; step++)
        for (int i = -stretches; i <= stretches; i++) {
            const double middle = step * STEP, stretch = i * STRETCH_STEP;
            const double total = count_votes(shift, earlier, count, votes, middle, stretch);
            for (int knot = 0; total > most && knot < shift->knots; knot++)
                shift->values[knot] = middle + stretch * (knot / (shift->knots - 1.0) - 0.5);
            most = fmax(most, total);
        }
    return true;
}

/* A weighted mean about each knot. One pair's worth of weight holds it where it is. */
void shift_refine(const struct track_pairs *pairs, const struct waveform *earlier,
                  const struct waveform *later, struct shift *shift)
{
    for (int knot = 0; knot < shift->knots; knot++) {
        double sum = 0, total = 1;
        for (const struct track_pair *pair = pairs->list; pair < pairs->list + pairs->count;
             pair++) {
            const double depth = earlier[pair->earlier].centre.y;
            const double left = later[pair->later].centre.y - depth;
            const double weight =
                pair->probability *
                exp(-pow((depth - knot_depth(shift, knot)) / KNOT_SPACING, 2) / 2);
            sum += weight * fmax(-2 * CENTRE_ERROR, fmin(left, 2 * CENTRE_ERROR));
            total += weight;
        }
        shift->values[knot] += sum / total;
    }
}
