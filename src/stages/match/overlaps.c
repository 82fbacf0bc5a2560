/* Explaining a short stretch of trace as a sum of templates: greedily, the highest peak first, and
 * then by turns, each spike with the others taken away. */
#include "stages/match/matcher.h"

#include <stdlib.h>

enum { MOST_TRIES = 2 * MATCHER_MOST_SPIKES, SWEEPS = 2, NUDGE = 2 };

/* The limits that a doubtful spike must meet, when it is first found and once its neighbours have
 * settled. It is in doubt if it falls short of the threshold, or may be what is left of a
 * neighbour. */
struct limits {
    double least_size, most_size, most_misfit;
};
static ON_DEVICE const struct limits TENTATIVE = {0.5, 1.6, 10}, FINAL = {0.65, 1.4, 4};

/* A neuron does not fire twice within this, in seconds. */
static const double SHORTEST_INTERVAL = 0.001;

/* The share of a spike's after-wave that subtracting its unit's template may leave behind. */
static const double AFTER_WAVE_LEFT = 0.3;

/* A phase of the other sign may be the spike's peak if it has this share of the highest one's
 * height. Two readings of a spike are equally good if they explain this nearly the same energy. */
static const double RIVAL_PHASE = 0.5, EQUALLY_GOOD = 0.1;

static ON_DEVICE void fit(struct matcher *matcher, const struct matched_spike *spike, float factor)
{
    residual_fit(matcher->residual, spike->place, matcher->templates->margin, spike->drawn, factor);
}

/* Spikes are swapped, not overwritten, since each owns its arrays. */
static ON_DEVICE void swap(struct matched_spike *one, struct matched_spike *other)
{
    const struct matched_spike kept = *one;
    *one = *other;
    *other = kept;
}

static ON_DEVICE void fill_missing(const struct matcher *matcher, const struct matched_spike *spike)
{
    const struct detection_parameters *detection = matcher->residual->detection;
    const size_t samples = detection_samples(detection), margin = matcher->templates->margin;
    for (int channel = 0; channel < detection->group.count; channel++)
        if (spike->missing >> channel & 1)
            lanes_move(spike->waveform + channel * samples,
                       spike->drawn + channel * (samples + 2 * margin) + margin, (int)samples);
}

/* Matches what the residual holds at a place. False if too much of it is blank. */
static ON_DEVICE bool examine(struct matcher *matcher, int64_t place,
                              const struct match_bounds *bounds, struct matched_spike *spike)
{
    const struct residual *residual = matcher->residual;
    const struct template_source *templates = matcher->templates;
    const uint32_t missing = residual_cut(residual, place, spike->waveform);
    const struct match_bank *bank = templates->bank(templates->context, missing);
    if (!bank)
        return false;
    spike->place = place;
    spike->height = residual_height(residual, place);
    spike->missing = missing;
    spike->match =
        match_waveform(bank, &templates->room, spike->waveform,
                       templates->time(templates->context, place), bounds, spike->shares);
    return true;
}

static ON_DEVICE void draw_template(const struct matcher *matcher,
                                    const struct matched_spike *spike)
{
    const struct template_source *templates = matcher->templates;
    match_draw(templates->bank(templates->context, spike->missing), &spike->match, spike->drawn);
}

/* Completes a spike that was examined, and subtracts it. Peaks of noise never get here. */
static ON_DEVICE void accept_spike(struct matcher *matcher, struct matched_spike *spike)
{
    draw_template(matcher, spike);
    spike->after_wave = residual_after_wave(matcher->residual, spike->place, spike->waveform);
    if (spike->match.unit > 0 && matcher->templates->margin > 0)
        spike->after_wave.height *= AFTER_WAVE_LEFT;
    fill_missing(matcher, spike);
    fit(matcher, spike, 1);
}

static ON_DEVICE bool is_under(const struct matcher *matcher, const struct matched_spike *spike,
                               struct after_wave wave)
{
    const struct detection_parameters *detection = matcher->residual->detection;
    return !detection->version_1_rules && spike->place > wave.place &&
           spike->height < after_wave_bound(wave, spike->place, detection->sample_rate);
}

/* Only the neighbours that were found before it can cast doubt on a spike. */
static ON_DEVICE bool is_credible(const struct matcher *matcher, int index, struct limits limits)
{
    const struct detection_parameters *detection = matcher->residual->detection;
    const struct matched_spike *spike = &matcher->spikes[index];
    const struct match *match = &spike->match;
    const int shortest = samples_in(SHORTEST_INTERVAL, detection->sample_rate);
    bool in_doubt =
        spike->height <= detection->threshold || is_under(matcher, spike, matcher->after_wave);
    for (int i = -1; i < index; i++) {
        const struct matched_spike *other = i < 0 ? &matcher->previous : &matcher->spikes[i];
        const int64_t distance = llabs(spike->place - other->place);
        if (distance < shortest && match->unit == other->match.unit)
            return false;
        in_doubt |= distance <= detection_exclusion(detection) ||
                    (i >= 0 && is_under(matcher, spike, other->after_wave));
    }
    return !in_doubt ||
           (match->unit > 0 && match->height > MATCHER_NEURON_HEIGHT * detection->threshold &&
            match->size > limits.least_size && match->size < limits.most_size &&
            match->misfit < limits.most_misfit);
}

/* The highest peak from `first` to `last` that has not been tried, or -1. With a `sign` other than
 * 0, only peaks of that sign count. */
static ON_DEVICE int64_t highest_untried(const struct matcher *matcher, int64_t first, int64_t last,
                                         float sign, const int64_t *tried, int tries)
{
    const struct residual *residual = matcher->residual;
    int64_t highest = -1;
    double least = matcher->templates->least_height;
    for (int64_t place = first; (place = residual_find(residual, place, last + 1, least)) <= last;
         place++) {
        bool fresh = sign * residual_extreme(residual, place) >= 0;
        for (int i = 0; fresh && i < tries; i++)
            fresh = llabs(place - tried[i]) > 1;
        if (fresh) {
            highest = place;
            least = residual_height(residual, place);
        }
    }
    return highest;
}

/* The energy from `first` up to `end` that is left once the spike's template is subtracted. */
static ON_DEVICE double energy_without(struct matcher *matcher, const struct matched_spike *spike,
                                       int64_t first, int64_t end)
{
    draw_template(matcher, spike);
    fit(matcher, spike, 1);
    const double energy = residual_energy(matcher->residual, first, end);
    fit(matcher, spike, -1);
    return energy;
}

/* Where a spike's two phases are of similar height, noise decides which is the higher. So the model
 * chooses which is the peak. If it knows the neuron by both, as two units, the commoner of the two
 * takes all its spikes. */
static ON_DEVICE void choose_phase(struct matcher *matcher, struct matched_spike *spike,
                                   int64_t first, int64_t last)
{
    const struct residual *residual = matcher->residual;
    const struct detection_parameters *detection = residual->detection;
    const int64_t place = spike->place, reach = detection_wait(detection);
    const int64_t other =
        highest_untried(matcher, larger(place - reach, first), smaller(place + reach, last),
                        -residual_extreme(residual, place), NULL, 0);
    struct matched_spike *runner_up = &matcher->spikes[MATCHER_MOST_SPIKES];
    if (other < 0 || residual_height(residual, other) < RIVAL_PHASE * spike->height ||
        !examine(matcher, other, NULL, runner_up))
        return;
    const int64_t start = smaller(place, other) - detection->before;
    const int64_t end = larger(place, other) + detection->after;
    const double energy = residual_energy(residual, start, end);
    const double explained = energy - energy_without(matcher, spike, start, end);
    const double by_runner_up = energy - energy_without(matcher, runner_up, start, end);
    if (fabs(explained - by_runner_up) < EQUALLY_GOOD * explained
            ? runner_up->match.weight > spike->match.weight
            : by_runner_up > explained)
        swap(spike, runner_up);
}

static ON_DEVICE void find_greedily(struct matcher *matcher, int64_t first, int64_t last)
{
    const struct detection_parameters *detection = matcher->residual->detection;
    const bool phased = detection->polarity == POLARITY_BOTH && !detection->version_1_rules;
    const struct match_bounds credible = {MATCHER_NEURON_HEIGHT * detection->threshold,
                                          TENTATIVE.least_size, TENTATIVE.most_size};
    int64_t tried[MOST_TRIES];
    int tries = 0;
    for (int attempt = 0; attempt < MOST_TRIES && matcher->count < MATCHER_MOST_SPIKES; attempt++) {
        const int64_t place = highest_untried(matcher, first, last, 0, tried, tries);
        struct matched_spike *spike = &matcher->spikes[matcher->count];
        if (place < 0)
            return;
        const bool faint = residual_height(matcher->residual, place) <= detection->threshold;
        const bool examined = examine(matcher, place, faint && !phased ? &credible : NULL, spike);
        if (examined && phased)
            choose_phase(matcher, spike, first, last);
        if (examined && is_credible(matcher, matcher->count, TENTATIVE)) {
            accept_spike(matcher, spike);
            matcher->count++;
        } else {
            tried[tries++] = place;
        }
    }
}

/* With its neighbours gone, a peak may lie a little elsewhere. */
static ON_DEVICE void match_again(struct matcher *matcher, int64_t first, int64_t last)
{
    const struct residual *residual = matcher->residual;
    for (int i = 0; i < matcher->count; i++) {
        struct matched_spike *spike = &matcher->spikes[i];
        const int64_t old = spike->place;
        int64_t place = old;
        fit(matcher, spike, -1);
        for (int64_t near = larger(old - NUDGE, first); near <= smaller(old + NUDGE, last); near++)
            if (residual_height(residual, near) > residual_height(residual, place))
                place = near;
        if (!examine(matcher, place, NULL, spike))
            examine(matcher, old, NULL, spike);
        accept_spike(matcher, spike);
    }
}

static ON_DEVICE bool drop_incredible(struct matcher *matcher)
{
    const int count = matcher->count;
    for (int index = count - 1; index >= 0; index--) {
        if (is_credible(matcher, index, FINAL))
            continue;
        fit(matcher, &matcher->spikes[index], -1);
        matcher->count--;
        for (int i = index; i < matcher->count; i++)
            swap(&matcher->spikes[i], &matcher->spikes[i + 1]);
    }
    return matcher->count < count;
}

ON_DEVICE void overlaps_resolve(struct matcher *matcher, int64_t first, int64_t last)
{
    matcher->count = 0;
    find_greedily(matcher, first, last);
    for (int sweep = 0; sweep < SWEEPS && matcher->count > 1; sweep++)
        match_again(matcher, first, last);
    if (drop_incredible(matcher))
        match_again(matcher, first, last);

    struct matched_spike *spikes = matcher->spikes;
    for (int sorted = 1; sorted < matcher->count; sorted++)
        for (int i = sorted - 1; i >= 0 && spikes[i].place > spikes[i + 1].place; i--)
            swap(&spikes[i], &spikes[i + 1]);
    for (int i = 0; i < matcher->count; i++) {
        matcher->previous = spikes[i];
        matcher->after_wave = after_wave_larger(matcher->after_wave, spikes[i].after_wave,
                                                matcher->residual->detection->sample_rate);
    }
}
