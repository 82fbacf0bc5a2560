/* Explaining a short stretch of trace as a sum of templates: greedily, the deepest trough first,
 * and then by turns, each spike with the others taken away. */
#include "stages/detect/detector.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_TRIES = 2 * MOST_EVENTS, SWEEPS = 2, NUDGE = 2 };

/* What a spike in doubt must meet, when it is first found and once its neighbours have settled. It
 * is in doubt if it falls short of the threshold, or may be what is left of a neighbour. */
struct standard {
    double least_size, most_size, most_misfit;
};
static const struct standard TENTATIVE = {0.5, 1.6, 10}, FINAL = {0.65, 1.4, 4};

/* A neuron does not fire twice within this, in seconds. */
static const double SHORTEST_INTERVAL = 0.001;

static void fit(struct detector *detector, const struct trough_event *event, float sign)
{
    const struct detection_parameters *detection = detector->detection;
    const int margin = detector->matcher->margin;
    residual_fit(&detector->residual, event->place - detection->before - margin,
                 detection_samples(detection) + 2 * margin, event->template, sign);
}

/* Matches what the residual holds at a place. False if part of it is blanked. */
static bool examine(struct detector *detector, int64_t place, struct trough_event *event)
{
    const struct detection_parameters *detection = detector->detection;
    if (!residual_cut(&detector->residual, place - detection->before, detection_samples(detection),
                      event->waveform))
        return false;
    event->place = place;
    event->depth = residual_depth(&detector->residual, place);
    event->match = detector->matcher->match(detector->matcher->context, event->waveform, place,
                                            event->template);
    return true;
}

/* Only the neighbours that were found before it can cast doubt on an event. */
static bool is_credible(const struct detector *detector, int index, struct standard standard)
{
    const struct trough_event *event = &detector->events[index];
    const struct match *match = &event->match;
    const int shortest = samples_in(SHORTEST_INTERVAL, detector->detection->sample_rate);
    bool in_doubt = event->depth <= detector->detection->threshold;
    for (int i = -1; i < index; i++) {
        const struct trough_event *other = i < 0 ? &detector->previous : &detector->events[i];
        const int64_t distance = llabs(event->place - other->place);
        if (distance < shortest && match->unit == other->match.unit)
            return false;
        in_doubt |= distance <= detector->exclusion;
    }
    return !in_doubt || (match->unit > 0 && match->whole && match->size > standard.least_size &&
                         match->size < standard.most_size && match->misfit < standard.most_misfit);
}

/* The deepest trough from `first` to `last` that has not been tried, or -1. */
static int64_t deepest_untried(const struct detector *detector, int64_t first, int64_t last,
                               const int64_t *tried, int tries)
{
    const struct residual *residual = &detector->residual;
    int64_t deepest = -1;
    float most = (float)detector->matcher->least_depth;
    for (int64_t place = first; place <= last; place++) {
        const float depth = residual_depth(residual, place);
        bool fresh = depth > most && depth > residual_depth(residual, place - 1) &&
                     depth >= residual_depth(residual, place + 1);
        for (int i = 0; fresh && i < tries; i++)
            fresh = llabs(place - tried[i]) > 1;
        deepest = fresh ? place : deepest;
        most = fresh ? depth : most;
    }
    return deepest;
}

static void find_greedily(struct detector *detector, int64_t first, int64_t last)
{
    int64_t tried[MOST_TRIES];
    int tries = 0;
    for (int turn = 0; turn < MOST_TRIES && detector->event_count < MOST_EVENTS; turn++) {
        const int64_t place = deepest_untried(detector, first, last, tried, tries);
        struct trough_event *event = &detector->events[detector->event_count];
        if (place < 0)
            return;
        if (examine(detector, place, event) &&
            is_credible(detector, detector->event_count, TENTATIVE)) {
            fit(detector, event, 1);
            detector->event_count++;
        } else {
            tried[tries++] = place;
        }
    }
}

/* With its neighbours gone, a trough may lie a little elsewhere. */
static void match_again(struct detector *detector, int64_t first, int64_t last)
{
    const struct residual *residual = &detector->residual;
    for (int i = 0; i < detector->event_count; i++) {
        struct trough_event *event = &detector->events[i];
        const int64_t old = event->place;
        int64_t place = old;
        fit(detector, event, -1);
        for (int64_t near = larger(old - NUDGE, first); near <= smaller(old + NUDGE, last); near++)
            place = residual_depth(residual, near) > residual_depth(residual, place) ? near : place;
        if (!examine(detector, place, event))
            examine(detector, old, event);
        fit(detector, event, 1);
    }
}

/* Events are swapped, not overwritten, since each owns its arrays. */
static void swap_down(struct trough_event *events, int index)
{
    const struct trough_event later = events[index + 1];
    events[index + 1] = events[index];
    events[index] = later;
}

static bool drop_incredible(struct detector *detector)
{
    const int count = detector->event_count;
    for (int index = count - 1; index >= 0; index--) {
        if (is_credible(detector, index, FINAL))
            continue;
        fit(detector, &detector->events[index], -1);
        detector->event_count--;
        for (int i = index; i < detector->event_count; i++)
            swap_down(detector->events, i);
    }
    return detector->event_count < count;
}

void detector_resolve(struct detector *detector, int64_t first, int64_t last)
{
    detector->event_count = 0;
    find_greedily(detector, first, last);
    for (int sweep = 0; sweep < SWEEPS && detector->event_count > 1; sweep++)
        match_again(detector, first, last);
    if (drop_incredible(detector))
        match_again(detector, first, last);

    struct trough_event *events = detector->events;
    for (int sorted = 1; sorted < detector->event_count; sorted++)
        for (int i = sorted - 1; i >= 0 && events[i].place > events[i + 1].place; i--)
            swap_down(events, i);
}
