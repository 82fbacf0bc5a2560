/* Explaining a block by templates. Each round fits the residual's peaks, the highest first, and
 * subtracts what it fits. A spike that has gained a neighbour is then fitted again without it. Two
 * spikes that nearly coincide can mislead each other's fit for good, so those are also tried afresh
 * from several starts. */
#include "compute/cpu/probe/block.h"

#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 3, SWEEPS = 2, STARTS = 4 };

/* Templates judge better than the detector, so they are tried at this share of its threshold. */
static const double SCREENING = 0.85;

/* A peak is not tried again unless its height has changed by so many deviations. */
static const float SAME_HEIGHT = 0.05F;

/* Spikes disturb each other's fit within the first radius, and can be confused within the second
 * and this time. */
static const double NEIGHBOUR_RADIUS = 120;
static const double CLOSE_RADIUS = 70;
static const double CLOSE_SECONDS = 0.0005;

static const struct placed_template *placed_of(const struct probe_block *block,
                                               const struct fit *fit)
{
    return &block->matcher.placed[fit->template_id];
}

/* Where to look for a spike's other candidates, which may be up to some times as large. */
static struct peak place_of(const struct probe_block *block, const struct fit *fit)
{
    const struct placed_template *placed = placed_of(block, fit);
    return (struct peak){fit->sample, placed->peak_channel,
                         .height = fit->amplitude * sqrtf(placed->energy)};
}

static bool is_within(const struct probe_block *block, const struct fit *fit, struct point position,
                      double radius)
{
    return point_distance(placed_of(block, fit)->position, position) <= radius;
}

static void disturb_neighbours(const struct probe_block *block, const struct fit *fit)
{
    struct fit *const *near = block->matcher.near;
    const int count = timeline_find(block, fit->sample, block->model->detection.samples * 2 / 3);
    const struct point position = placed_of(block, fit)->position;
    for (int i = 0; i < count; i++)
        if (near[i] != fit && is_within(block, near[i], position, NEIGHBOUR_RADIUS))
            near[i]->stale = true;
}

/* Subtracts a fit, and keeps it in a slot. Like the next, it does nothing with an empty one. */
static void put(const struct probe_block *block, struct fit *slot, struct fit fit)
{
    *slot = fit;
    if (fit.template_id >= 0) {
        fit_add(block, slot, -1);
        timeline_add(block, slot);
    }
}

static struct fit take(const struct probe_block *block, struct fit *slot)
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
static struct fit refit(struct probe_block *block, struct fit *slot)
{
    const struct fit old = take(block, slot);
    if (old.template_id >= 0) {
        const struct peak place = place_of(block, &old);
        put(block, slot, fit_best(block, &place));
    }
    return old;
}

static void refit_stale(struct probe_block *block)
{
    const struct matcher *matcher = &block->matcher;
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (struct fit *fit = matcher->fits; fit < matcher->fits + matcher->count; fit++) {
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
static float take_pair(const struct probe_block *block, struct fit *const slots[2],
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
static struct fit fit_either(struct probe_block *block, const struct peak places[2])
{
    const struct fit first = fit_best(block, &places[0]);
    const struct fit second = fit_best(block, &places[1]);
    return second.gain > first.gain ? second : first;
}

/* Tries the likeliest templates in turn as the first of two spikes, at no more than its usual size,
 * and keeps the best pair. The second slot may be empty, before and after. */
static void resolve_pair(struct probe_block *block, struct fit *const slots[2],
                         const struct peak places[2])
{
    struct fit best[2], starts[STARTS];
    float best_gain = take_pair(block, slots, best);
    const int count = (int)smaller(fit_options(block, &places[0]), STARTS);
    memcpy(starts, block->matcher.options, (size_t)count * sizeof *starts);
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
            memcpy(best, pair, sizeof best);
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
static struct fit *find_close(const struct probe_block *block, const struct peak *peak,
                              const struct fit *except)
{
    struct fit *const *near = block->matcher.near, *found = NULL;
    const int count = timeline_find(block, peak->sample, block_samples_in(block, CLOSE_SECONDS));
    const struct point position = block->sites->positions[peak->channel];
    for (int i = 0; i < count; i++)
        if (near[i] != except && is_within(block, near[i], position, CLOSE_RADIUS) &&
            (!found || placed_of(block, near[i])->energy > placed_of(block, found)->energy))
            found = near[i];
    return found;
}

static void resolve_contested(struct probe_block *block)
{
    const struct matcher *matcher = &block->matcher;
    for (struct fit *fit = matcher->fits; fit < matcher->fits + matcher->count; fit++) {
        if (!fit->contested || fit->template_id < 0)
            continue;
        fit->contested = false;
        const struct peak place = place_of(block, fit);
        struct fit *other = find_close(block, &place, fit);
        if (other)
            resolve_pair(block, (struct fit *[]){other, fit},
                         (struct peak[]){place_of(block, other), place});
    }
}

/* A peak that no template fits may be left by one template that took the place of two. */
static void fit_peak(struct probe_block *block, const struct peak *peak)
{
    struct matcher *matcher = &block->matcher;
    const struct fit fit = fit_best(block, peak);
    struct fit *slot = &matcher->fits[matcher->count++];
    put(block, slot, fit);
    if (fit.template_id >= 0) {
        slot->contested = true;
        disturb_neighbours(block, slot);
        return;
    }
    struct fit *other =
        peak->height > block->model->detection.threshold ? find_close(block, peak, slot) : NULL;
    if (other) {
        struct peak places[2] = {place_of(block, other), *peak};
        places[1].height = places[0].height;
        resolve_pair(block, (struct fit *[]){other, slot}, places);
    }
    matcher->count -= slot->template_id < 0;
}

/* Whether the last round had the same peak. Both lists fall in height, so `first` only advances. */
static bool was_tried(const struct matcher *matcher, const struct peak *peak, int *first)
{
    const struct peak *tried = matcher->tried;
    while (*first < matcher->tried_count && tried[*first].height > peak->height + SAME_HEIGHT)
        ++*first;
    for (int i = *first; i < matcher->tried_count && tried[i].height > peak->height - SAME_HEIGHT;
         i++)
        if (tried[i].sample == peak->sample && tried[i].channel == peak->channel)
            return true;
    return false;
}

static void fit_peaks(struct probe_block *block)
{
    struct matcher *matcher = &block->matcher;
    const struct peak_finder *finder = &block->finder;
    int first = 0;
    for (int i = 0; i < finder->count && matcher->count < matcher->capacity; i++)
        if (!was_tried(matcher, &finder->peaks[i], &first))
            fit_peak(block, &finder->peaks[i]);
    matcher->tried_count = finder->count;
    memcpy(matcher->tried, finder->peaks, (size_t)finder->count * sizeof *finder->peaks);
}

static int by_time(const void *left, const void *right)
{
    const struct fit *a = left, *b = right;
    const int lead = (a->sample - b->sample) * PHASES + a->phase - b->phase;
    return lead != 0 ? lead : a->template_id - b->template_id;
}

void pursuit_run(struct probe_block *block)
{
    struct matcher *matcher = &block->matcher;
    matcher->count = matcher->tried_count = 0;
    timeline_clear(block);
    for (int round = 0; round < ROUNDS; round++) {
        peaks_find(block, (float)(SCREENING * block->model->detection.threshold));
        fit_peaks(block);
        refit_stale(block);
        resolve_contested(block);
    }
    refit_stale(block);
    int kept = 0;
    for (int i = 0; i < matcher->count; i++)
        if (matcher->fits[i].template_id >= 0)
            matcher->fits[kept++] = matcher->fits[i];
    matcher->count = kept;
    qsort(matcher->fits, kept, sizeof *matcher->fits, by_time);
}
