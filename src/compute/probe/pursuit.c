/* Explaining a block by templates. Each round fits the residual's peaks, the highest first, and
 * subtracts what it fits. A spike that has gained a neighbour is then fitted again without it. Two
 * spikes that nearly coincide can mislead each other's fit for good, so those are also tried afresh
 * from several starts. */
#include "compute/probe/block.h"

#include <stdlib.h>

enum { SWEEPS = 2, STARTS = 4 };

/* A peak is not tried again unless its height has changed by this many deviations. */
static const float SAME_HEIGHT = 0.05F;

/* In micrometres and seconds. Neighbouring spikes disturb each other's fit, and close ones can be
 * confused with each other. */
static const double NEIGHBOUR_RADIUS = 120;
static const double CLOSE_RADIUS = 70;
static const double CLOSE_SECONDS = 0.0005;

ON_DEVICE static const struct placed_template *placed_of(const struct probe_block *block,
                                                         const struct fit *fit)
{
    return &block->pursuit.placed[fit->template_id];
}

/* A fitted spike as a peak, at which other templates can be tried. */
ON_DEVICE static struct peak place_of(const struct probe_block *block, const struct fit *fit)
{
    const struct placed_template *placed = placed_of(block, fit);
    return (struct peak){fit->sample, placed->peak_channel, fit->amplitude * sqrtf(placed->energy),
                         0};
}

ON_DEVICE static bool is_within(const struct probe_block *block, const struct fit *fit,
                                struct point position, double radius)
{
    return point_distance(placed_of(block, fit)->position, position) <= radius;
}

ON_DEVICE static void disturb_neighbours(const struct probe_block *block, const struct fit *fit)
{
    const struct point position = placed_of(block, fit)->position;
    struct timeline_walk walk =
        timeline_around(block, fit->sample, block->model->detection.samples * 2 / 3);
    for (struct fit *other; (other = timeline_next(&walk));)
        if (other != fit && is_within(block, other, position, NEIGHBOUR_RADIUS))
            other->stale = true;
}

/* Subtracts a fit, and keeps it in a slot. A fit without a template is stored but not
 * subtracted. */
ON_DEVICE static void put(const struct probe_block *block, struct fit *slot, struct fit fit)
{
    *slot = fit;
    if (fit.template_id >= 0) {
        fit_add(block, slot, -1);
        timeline_add(block, slot);
    }
}

ON_DEVICE static struct fit take(const struct probe_block *block, struct fit *slot)
{
    const struct fit fit = *slot;
    if (fit.template_id >= 0) {
        fit_add(block, slot, 1);
        timeline_remove(block, slot);
    }
    slot->template_id = -1;
    return fit;
}

/* Returns the fit that the slot had. */
ON_DEVICE static struct fit refit(const struct probe_block *block, struct fit *slot)
{
    const struct fit old = take(block, slot);
    if (old.template_id >= 0) {
        const struct peak place = place_of(block, &old);
        put(block, slot, fit_best(block, &place));
    }
    return old;
}

ON_DEVICE static void refit_stale(const struct probe_block *block)
{
    const struct pursuit *pursuit = &block->pursuit;
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (struct fit *fit = pursuit->fits; fit < pursuit->fits + pursuit->count; fit++) {
            if (!fit->stale || fit->template_id < 0)
                continue;
            const struct fit old = refit(block, fit);
            fit->contested = old.contested;
            if (fit->template_id != old.template_id || abs(fit->sample - old.sample) > 1 ||
                fabsf(fit->amplitude - old.amplitude) > 0.05F) {
                disturb_neighbours(block, &old);
                fit->stale = false;
            }
        }
}

/* Takes both spikes out of their slots, and returns what they gained together. */
ON_DEVICE static float take_pair(const struct probe_block *block, struct fit *const slots[2],
                                 struct fit pair[2])
{
    float gain = 0;
    for (int i = 0; i < 2; i++) {
        pair[i] = take(block, slots[i]);
        gain += pair[i].template_id >= 0 ? fit_gain(block, &pair[i]) : 0;
    }
    return gain;
}

/* The best spike at either of two places. */
ON_DEVICE static struct fit fit_either(const struct probe_block *block, const struct peak places[2])
{
    const struct fit first = fit_best(block, &places[0]);
    const struct fit second = fit_best(block, &places[1]);
    return second.gain > first.gain ? second : first;
}

/* Tries the likeliest templates in turn as the first of two spikes, at no more than its usual size,
 * and keeps the best pair. The second slot may be empty, before and after. */
ON_DEVICE static void resolve_pair(const struct probe_block *block, struct fit *const slots[2],
                                   const struct peak places[2])
{
    struct fit best[2], starts[STARTS];
    float best_gain = take_pair(block, slots, best);
    const int count = (int)smaller(fit_options(block, &places[0]), STARTS);
    for (int start = 0; start < count; start++)
        starts[start] = block->pursuit.options[start];
    bool changed = false;
    for (int start = 0; start < count; start++) {
        starts[start].amplitude = fminf(starts[start].amplitude, 1);
        put(block, slots[0], starts[start]);
        put(block, slots[1], fit_either(block, places));
        if (slots[1]->template_id >= 0) {
            refit(block, slots[0]);
            refit(block, slots[1]);
        }
        struct fit pair[2];
        const float gain = take_pair(block, slots, pair);
        if (gain > best_gain + 1) {
            best_gain = gain;
            best[0] = pair[0];
            best[1] = pair[1];
            changed = true;
        }
    }
    for (int i = 0; i < 2; i++) {
        put(block, slots[i], best[i]);
        slots[i]->contested = false;
    }
    for (int i = 0; changed && i < 2; i++)
        if (best[i].template_id >= 0)
            disturb_neighbours(block, slots[i]);
}

/* The spike of the greatest energy that could be confused with one at a peak, or NULL. */
ON_DEVICE static struct fit *find_close(const struct probe_block *block, const struct peak *peak,
                                        const struct fit *except)
{
    const struct point position = block->sites->positions[peak->channel];
    struct timeline_walk walk =
        timeline_around(block, peak->sample, block_samples_in(block, CLOSE_SECONDS));
    struct fit *found = NULL;
    for (struct fit *other; (other = timeline_next(&walk));)
        if (other != except && is_within(block, other, position, CLOSE_RADIUS) &&
            (!found || placed_of(block, other)->energy > placed_of(block, found)->energy))
            found = other;
    return found;
}

ON_DEVICE static void resolve_contested(const struct probe_block *block)
{
    const struct pursuit *pursuit = &block->pursuit;
    for (struct fit *fit = pursuit->fits; fit < pursuit->fits + pursuit->count; fit++) {
        if (!fit->contested || fit->template_id < 0)
            continue;
        fit->contested = false;
        const struct peak place = place_of(block, fit);
        struct fit *other = find_close(block, &place, fit);
        if (!other)
            continue;
        struct fit *const slots[2] = {other, fit};
        const struct peak places[2] = {place_of(block, other), place};
        resolve_pair(block, slots, places);
    }
}

/* A peak that no template fits may be left by one template that took the place of two. */
ON_DEVICE static void fit_peak(struct probe_block *block, const struct peak *peak)
{
    struct pursuit *pursuit = &block->pursuit;
    const struct fit fit = fit_best(block, peak);
    struct fit *slot = &pursuit->fits[pursuit->count++];
    put(block, slot, fit);
    if (fit.template_id >= 0) {
        slot->contested = true;
        disturb_neighbours(block, slot);
        return;
    }
    struct fit *other =
        peak->height > block->model->detection.threshold ? find_close(block, peak, slot) : NULL;
    if (other) {
        struct fit *const slots[2] = {other, slot};
        struct peak places[2] = {place_of(block, other), *peak};
        places[1].height = places[0].height;
        resolve_pair(block, slots, places);
    }
    pursuit->count -= slot->template_id < 0;
}

/* Whether the last round had the same peak. Both lists fall in height, so `first` only advances. */
ON_DEVICE static bool was_tried(const struct pursuit *pursuit, const struct peak *peak, int *first)
{
    const struct peak *tried = pursuit->tried;
    while (*first < pursuit->tried_count && tried[*first].height > peak->height + SAME_HEIGHT)
        ++*first;
    for (int i = *first; i < pursuit->tried_count && tried[i].height > peak->height - SAME_HEIGHT;
         i++)
        if (tried[i].sample == peak->sample && tried[i].channel == peak->channel)
            return true;
    return false;
}

ON_DEVICE static void fit_peaks(struct probe_block *block)
{
    struct pursuit *pursuit = &block->pursuit;
    const struct peak_lists *finder = &block->finder;
    int first = 0;
    for (int i = 0; i < finder->count && pursuit->count < block->plan->capacity; i++)
        if (!was_tried(pursuit, &finder->peaks[i], &first))
            fit_peak(block, &finder->peaks[i]);
    pursuit->tried_count = finder->count;
    for (int i = 0; i < finder->count; i++)
        pursuit->tried[i] = finder->peaks[i];
}

ON_DEVICE static void drop_empty_slots(struct pursuit *pursuit)
{
    int kept = 0;
    for (int i = 0; i < pursuit->count; i++)
        if (pursuit->fits[i].template_id >= 0)
            pursuit->fits[kept++] = pursuit->fits[i];
    pursuit->count = kept;
}

ON_DEVICE void pursuit_round(struct probe_block *block, int round)
{
    if (round == 0) {
        block->pursuit.count = block->pursuit.tried_count = 0;
        timeline_clear(block);
    }
    fit_peaks(block);
    refit_stale(block);
    resolve_contested(block);
    if (round == PURSUIT_ROUNDS - 1) {
        refit_stale(block);
        drop_empty_slots(&block->pursuit);
    }
}

ON_DEVICE int pursuit_by_time(const void *left, const void *right)
{
    const struct fit *a = (const struct fit *)left, *b = (const struct fit *)right;
    const int lead = (a->sample - b->sample) * PHASES + a->phase - b->phase;
    return lead != 0 ? lead : a->template_id - b->template_id;
}
