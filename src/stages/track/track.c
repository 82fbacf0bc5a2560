#include "stages/track/track.h"

#include "base/select.h"
#include "stages/track/posterior.h"
#include "stages/track/shift.h"

/* In micrometres: units on a probe that lie farther apart, once it is aligned, are not compared. */
static const float REACH = 40;

/* Where the gains are unknown, noise that differs by more than this is put down to them. */
static const double SAME_NOISE = 1.5;

/* Two units of one session that differ by no more than this, and the noise, are one neuron that
 * the sort has cut in two. They would share its links, and then neither would have them. */
static const double ONE_NEURON[DISTANCE_COUNT] = {[IN_FOOTPRINT] = 0.08, [IN_SHAPE] = 0.08};
static const double NOISE_MARGIN = 1.5;

enum { REFINEMENTS = 2 };

struct side {
    const struct track_units *units;
    struct waveform *waveforms;
    int *wholes;
};

static double typical_noise(const struct track_units *units, struct pool *pool)
{
    double *levels = pool_copy(pool, units->noise, units->count, sizeof *levels);
    return levels ? select_median(levels, units->count) : 0;
}

/* What brings the later waveforms to the scale of the earlier. */
static double find_gain(const struct track_units *earlier, const struct track_units *later,
                        struct pool *pool)
{
    const double ratio = typical_noise(earlier, pool) / typical_noise(later, pool);
    if ((earlier->in_microvolts && later->in_microvolts) || !(ratio > 0 && isfinite(ratio)))
        return 1;
    return earlier->in_microvolts != later->in_microvolts || fabs(log(ratio)) > log(SAME_NOISE)
               ? ratio
               : 1;
}

static bool take_side(const struct track_units *units, const struct track_units *grid, double gain,
                      struct pool *pool, struct side *side)
{
    *side = (struct side){units, .waveforms = TAKE(pool, struct waveform, units->count)};
    TRY(side->waveforms);
    for (int i = 0; i < units->count; i++)
        TRY(waveform_take(units, i, grid, gain, pool, &side->waveforms[i]));
    return true;
}

static bool compare_units(const struct side *a, const struct side *b, bool on_probe,
                          struct track_pair *pair)
{
    const struct waveform *one = &a->waveforms[pair->earlier], *other = &b->waveforms[pair->later];
    return !(on_probe && point_distance(one->centre, other->centre) > REACH) &&
           waveform_compare(one, other, pair);
}

static bool are_one_neuron(const struct side *side, int a, int b)
{
    struct track_pair pair = {.earlier = a, .later = b};
    TRY(!side->units->drawn_by_hand[a] && !side->units->drawn_by_hand[b] &&
        compare_units(side, side, side->units->positions, &pair));
    for (int i = 0; i < DISTANCE_COUNT; i++)
        TRY(pair.distances[i] <= hypot(ONE_NEURON[i], NOISE_MARGIN * pair.errors[i]));
    return true;
}

static bool find_wholes(struct side *side, struct pool *pool)
{
    const struct track_units *units = side->units;
    int *wholes = side->wholes = TAKE(pool, int, units->count);
    TRY(wholes);
    for (int unit = 0; unit < units->count; unit++) {
        wholes[unit] = unit;
        for (int other = 0; other < units->count; other++)
            if (units->spikes[other] > units->spikes[wholes[unit]] &&
                are_one_neuron(side, unit, other))
                wholes[unit] = other;
    }
    return true;
}

/* Adds the pairs of a unit from each side, or with one side twice, those within it. */
static bool list_pairs(const struct side *a, const struct side *b, bool on_probe, struct pool *pool,
                       struct track_pairs *pairs)
{
    for (int i = 0; i < a->units->count; i++)
        for (int j = a == b ? i + 1 : 0; j < b->units->count; j++) {
            struct track_pair pair = {.earlier = i, .later = j};
            if (a->wholes[i] != i || b->wholes[j] != j || !compare_units(a, b, on_probe, &pair))
                continue;
            pairs->list = pool_grow(pool, pairs->list, pairs->count, sizeof pair);
            TRY(pairs->list);
            pairs->list[pairs->count++] = pair;
        }
    return true;
}

static bool weigh_pairs(const struct side sides[2], bool on_probe, struct pool *pool,
                        struct track_pairs *pairs, sieve_error *error)
{
    AUTO(pool) scratch = {0};
    struct track_pairs strangers = {0};
    *pairs = (struct track_pairs){.shift = NAN, .wholes = {sides[0].wholes, sides[1].wholes}};
    list_pairs(&sides[0], &sides[1], on_probe, pool, pairs);
    for (int i = 0; i < 2 && scratch.refused_bytes == 0; i++)
        list_pairs(&sides[i], &sides[i], on_probe, &scratch, &strangers);
    return pool_check(pool, error) && pool_check(&scratch, error) &&
           posterior_sample(pairs, sides[0].units->count, sides[1].units->count, &strangers, error);
}

/* Each side goes half of the way, so that interpolation blurs both alike. */
static bool move_sides(const struct side sides[2], const struct shift *shift, struct pool *pool,
                       struct side moved[2])
{
    for (int i = 0; i < 2; i++) {
        moved[i] = (struct side){sides[i].units, TAKE(pool, struct waveform, sides[i].units->count),
                                 sides[i].wholes};
        TRY(moved[i].waveforms);
        for (int unit = 0; unit < sides[i].units->count; unit++) {
            const struct waveform *waveform = &sides[i].waveforms[unit];
            const double own = shift_at(shift, waveform->centre.y);
            const double way = i == 0 ? own : -shift_at(shift, waveform->centre.y - own);
            TRY(waveform_move(waveform, sides[i].units, (float)way / 2, sides[0].units, pool,
                              &moved[i].waveforms[unit]));
        }
    }
    return true;
}

static bool compare_on_probe(const struct side sides[2], struct pool *pool,
                             struct track_pairs *pairs, sieve_error *error)
{
    struct shift shift;
    TRY(shift_estimate(sides[0].units, sides[0].waveforms, sides[1].waveforms,
                       sides[1].units->count, &shift, error));
    for (int round = 0; round <= REFINEMENTS; round++) {
        AUTO(pool) scratch = {0};
        struct side moved[2];
        if (!move_sides(sides, &shift, &scratch, moved))
            return pool_check(&scratch, error);
        TRY(weigh_pairs(moved, true, round < REFINEMENTS ? &scratch : pool, pairs, error));
        shift_refine(pairs, moved[0].waveforms, moved[1].waveforms, &shift);
    }
    pairs->shift = shift_at(&shift, (shift.lowest + shift.highest) / 2);
    return true;
}

bool track_compare(const struct track_units *earlier, const struct track_units *later,
                   struct pool *pool, struct track_pairs *pairs, sieve_error *error)
{
    *pairs = (struct track_pairs){.shift = NAN};
    if (earlier->count == 0 || later->count == 0)
        return true;
    AUTO(pool) scratch = {0};
    struct side sides[2];
    if (!take_side(earlier, earlier, 1, &scratch, &sides[0]) ||
        !take_side(later, earlier, find_gain(earlier, later, &scratch), &scratch, &sides[1]))
        return pool_check(&scratch, error);
    if (!find_wholes(&sides[0], pool) || !find_wholes(&sides[1], pool))
        return pool_check(pool, error);
    return earlier->positions && later->positions ? compare_on_probe(sides, pool, pairs, error)
                                                  : weigh_pairs(sides, false, pool, pairs, error);
}
