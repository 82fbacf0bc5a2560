#include "commands/stream/trace/review.h"

#include "base/observer.h"
#include "model/scale.h"
#include "stages/preprocess/mains.h"

#include <string.h>

/* If so many seconds in a row do not fill the test's sample, routine excerpts fill the rest. */
enum { MOST_SECONDS_SAMPLING = 16 };

/* Noise that has changed by this factor on every channel may be another gain. */
static const double OTHER_GAIN = 1.25;

/* The trace may be inverted if it has this many times as many spikes of the other sign. */
enum { OTHER_SIGN = 10 };

static struct online_sorter *sorter_of(const struct review *review)
{
    return review->detector->group->sorter.online;
}

/* Only a model that this run has learnt is learnt again. A given one may hold a person's work. */
static bool may_relearn(const struct review *review)
{
    const struct sieve_settings *settings = &review->detector->group->settings;
    return settings->stream.adapt == TOGGLE_ON && !settings->input.model;
}

static bool may_gain_sign(const struct review *review)
{
    return may_relearn(review) && online_model(sorter_of(review)) &&
           review->detector->group->settings.detect.polarity == POLARITY_AUTO &&
           review->detector->detection.polarity != POLARITY_BOTH;
}

void review_begin_second(struct review *review)
{
    review->sampling = online_watch(sorter_of(review))->collecting;
    review->seconds_sampling = review->sampling ? review->seconds_sampling + 1 : 0;
}

bool review_is_urgent(const struct review *review)
{
    return (review->sampling && review->seconds_sampling <= MOST_SECONDS_SAMPLING) ||
           review->unconfirmed || online_relearning(sorter_of(review));
}

void review_ask(struct review *review, struct excerpt_group *group)
{
    const struct detection_parameters *next = online_relearning(sorter_of(review));
    review->sampled = review->sampling && !next;
    group->detection = next ? *next : review->detector->detection;
    group->wants_crossings = review->sampled || next || may_gain_sign(review);
}

/* ---- The test of the fit ---- */

/* The least and the greatest ratio of the noise that was found, on the channels that are in use. */
static void compare_noise(const struct detection_parameters *used,
                          const struct detection_parameters *found, double *least, double *most)
{
    *least = INFINITY;
    *most = 0;
    for (int i = 0; i < used->group.count; i++)
        if (used->noise[i] > 0) {
            *least = fmin(*least, found->noise[i] / used->noise[i]);
            *most = fmax(*most, found->noise[i] / used->noise[i]);
        }
}

/* False if one of the channels in use has gone flat or turned noisy. */
static bool has_all_channels(const struct detection_parameters *used,
                             const struct detection_parameters *found)
{
    double least, most;
    compare_noise(used, found, &least, &most);
    return least > FAULT_FAINT * most;
}

/* The sign that the spikes of the model's neurons have now. */
static enum polarity present_sign(enum polarity models, const struct excerpt_group *group)
{
    if (models == POLARITY_NEGATIVE && group->rising > OTHER_SIGN * group->falling)
        return POLARITY_POSITIVE;
    if (models == POLARITY_POSITIVE && group->falling > OTHER_SIGN * group->rising)
        return POLARITY_NEGATIVE;
    return models;
}

/* As offline, crossings that lack one of the model's channels are not tested. */
static void test_fit(struct review *review, const struct excerpt_group *group)
{
    const struct detection_parameters *models = online_detection(sorter_of(review));
    struct fit_watch *watch = online_watch(sorter_of(review));
    const struct crossing *crossings = group->crossings.items;
    const enum polarity sign = present_sign(models->polarity, group);
    double least, most;
    compare_noise(review->last.columns > 0 ? &review->last : models, &group->measured, &least,
                  &most);
    if (least > OTHER_GAIN || most * OTHER_GAIN < 1 || sign != models->polarity)
        fit_watch_suspect(watch);
    const bool samples = review->sampled && has_all_channels(models, &group->measured);
    for (int64_t i = 0; samples && i < group->count; i++)
        if (detection_seeks(sign, crossings[i].extreme)) {
            const struct rows waveform = excerpt_waveform(group, i);
            fit_watch_sample(watch, &waveform);
        }

    sieve_error misfit;
    if (!review->told_of_scale && !scale_check_noise(models, &group->measured, &misfit)) {
        compare_noise(models, &group->measured, &least, &most);
        observer_note(watch->observer, "%s: the noise is on about %.2g times the model's scale",
                      watch->name, most);
        review->told_of_scale = true;
    }
}

/* ---- Other ways to detect the spikes ---- */

/* Whether a channel that is left out now has noise like that of those in use. */
static bool has_recovered(const struct detection_parameters *used,
                          const struct detection_parameters *found, int channel)
{
    bool alone = true, alike = false;
    for (int i = 0; i < used->group.count; i++) {
        alone &= used->noise[i] == 0;
        alike |= used->noise[i] > 0 &&
                 scale_is_within(found->noise[channel] / found->noise[i], FAULT_NOISY);
    }
    return used->noise[channel] == 0 && found->noise[channel] > 0 && (alone || alike);
}

/* A bit for each channel that has recovered. */
static uint32_t find_recovered(const struct detection_parameters *used,
                               const struct detection_parameters *found)
{
    uint32_t recovered = 0;
    for (int i = 0; found->columns > 0 && i < used->group.count; i++)
        recovered |= (uint32_t)has_recovered(used, found, i) << i;
    return recovered;
}

/* The tracker follows smaller changes by itself. */
static bool is_miscalibrated(const struct detection_parameters *used,
                             const struct detection_parameters *found)
{
    for (int i = 0; found->columns > 0 && i < used->group.count; i++)
        if (used->noise[i] > 0 && found->noise[i] > FAULT_NOISY * used->noise[i])
            return true;
    return false;
}

static void take_back(struct review *review, const struct detection_parameters *found,
                      uint32_t recovered)
{
    struct online_sorter *sorter = sorter_of(review);
    const struct fit_watch *watch = online_watch(sorter);
    const bool modelled = online_model(sorter), stays_out = modelled && !may_relearn(review);
    if (stays_out && review->told_of_wire)
        return;
    struct detection_parameters next = review->detector->learnt;
    for (int i = 0; i < next.group.count; i++)
        if (recovered >> i & 1) {
            next.noise[i] = found->noise[i];
            observer_note(watch->observer, "channel %d works again, %s", next.group.channels[i],
                          stays_out  ? "but the model was fitted without it"
                          : modelled ? "so the model is learnt again with it"
                                     : "and is taken back");
        }
    review->told_of_wire = stays_out;
    review->recalibrates = !modelled;
    if (!stays_out)
        online_learn_afresh(sorter, &next);
}

static void review_channels(struct review *review, const struct detection_parameters *found)
{
    const struct detection_parameters *used = &review->detector->detection, *last = &review->last;
    const bool learning = !online_model(sorter_of(review));
    const uint32_t recovered = find_recovered(used, found), before = find_recovered(used, last);
    const bool miscalibrated = learning && is_miscalibrated(used, found);
    const bool hums =
        detection_mains_count(found) > detection_mains_count(used) && !used->version_1_rules;
    review->unconfirmed = recovered & ~before || miscalibrated || hums;
    review->recalibrates |= miscalibrated && is_miscalibrated(used, last);
    review->takes_mains |= hums && detection_mains_count(last) > detection_mains_count(used);
    if (recovered & before)
        take_back(review, found, recovered & before);
}

/* The rule is the offline one. Neither an inverted trace nor a neuron whose largest wire is out
 * counts as a neuron of the other sign. */
static void review_signs(struct review *review, const struct excerpt_group *group)
{
    struct online_sorter *sorter = sorter_of(review);
    const struct fit_watch *watch = online_watch(sorter);
    struct detection_parameters next = review->detector->learnt;
    if (watch->misfit || present_sign(next.polarity, group) != next.polarity ||
        !has_all_channels(&next, &group->measured))
        return;
    review->rising += group->rising;
    review->falling += group->falling;
    next.polarity =
        detector_polarity(&(struct detector){.rising = review->rising, .falling = review->falling});
    if (next.polarity != POLARITY_BOTH)
        return;
    observer_note(watch->observer,
                  "%s: there are spikes of both signs, so the model is learnt again", watch->name);
    online_learn_afresh(sorter, &next);
}

static bool relearn(const struct review *review, const struct excerpt_group *group, int64_t first,
                    sieve_error *error)
{
    struct online_sorter *sorter = sorter_of(review);
    const struct detection_parameters *next = online_relearning(sorter);
    const struct crossing *crossings = group->crossings.items;
    if (!has_all_channels(next, &group->measured))
        return true;
    for (int64_t i = 0; i < group->count && online_relearning(sorter); i++) {
        const struct rows waveform = excerpt_waveform(group, i);
        const double time = (double)(first + crossings[i].place) / next->sample_rate;
        TRY(!detection_seeks(next->polarity, crossings[i].extreme) ||
            online_relearn(sorter, &waveform, &time, error));
    }
    return true;
}

bool review_take(struct review *review, const struct excerpt_group *group, int64_t first,
                 sieve_error *error)
{
    struct online_sorter *sorter = sorter_of(review);
    const bool relearning = online_relearning(sorter);
    if (online_watch(sorter)->model)
        test_fit(review, group);
    review->unconfirmed = false;
    if (!relearning)
        review_channels(review, &group->measured);
    if (!online_relearning(sorter) && may_gain_sign(review))
        review_signs(review, group);
    review->last = group->measured;
    return !relearning || relearn(review, group, first, error);
}

bool review_needs_restart(const struct review *review)
{
    struct online_sorter *sorter = sorter_of(review);
    return review->recalibrates || review->takes_mains ||
           review->conversions != online_watch(sorter)->conversions ||
           review->relearnt != online_revision(sorter).relearnt;
}

void review_renew_detection(struct review *review)
{
    struct online_sorter *sorter = sorter_of(review);
    struct detection_parameters *detection = &review->detector->detection;
    const struct fit_watch *watch = online_watch(sorter);
    double mains[MAINS_FAMILIES];
    memcpy(mains, review->takes_mains ? review->last.mains : detection->mains, sizeof mains);
    if (online_model(sorter))
        live_detector_take_models(review->detector);
    else
        memcpy(detection->noise,
               (review->recalibrates ? &review->last : &review->detector->learnt)->noise,
               sizeof detection->noise);
    memcpy(detection->mains, mains, sizeof mains);
    for (int family = 0; review->takes_mains && family < MAINS_FAMILIES; family++)
        mains_report(mains[family], watch->observer);
    if (review->conversions != watch->conversions)
        *review = (struct review){.detector = review->detector};
    review->conversions = watch->conversions;
    review->relearnt = online_revision(sorter).relearnt;
    review->recalibrates = review->takes_mains = false;
}
