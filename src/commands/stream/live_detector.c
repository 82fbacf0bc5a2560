#include "commands/stream/live_detector.h"

#include "base/observer.h"
#include "model/scale.h"

/* A model is learnt without a channel that has been missing for this many seconds. */
static const double LONG_MISSING = 1;

/* The noise that a model is given is a running mean over about this many spikes. */
enum { NOISE_MEMORY = 32 };

/* The preprocessor runs up to a block ahead, so it is told of a frame that lies beyond any block.
 * The answers then do not depend on how the input was cut. */
static void stop_learning(struct live_detector *live, const struct model *model)
{
    const struct residual *residual = &live->scanner->residual;
    live->channels->learning_until =
        smaller(live->channels->learning_until,
                live->scanner->decided + 2L * LIVE_BLOCK_FRAMES + residual->history);
    live->detection.polarity = model->detection.polarity;
    residual_refresh(residual);
}

/* The templates follow the model as it is learnt, adapts and grows. */
static bool follow_model(struct live_detector *live, sieve_error *error)
{
    const struct online_sorter *sorter = live->group->sorter.online;
    const struct model *model = online_model(sorter);
    if (!model)
        return true;
    if (live->components == 0)
        stop_learning(live, model);
    if (model->mixture.count != live->components) {
        live->components = model->mixture.count;
        live->scanner->matcher.templates = NULL;
        templates_free(&live->templates);
        TRY(templates_open(model, &live->group->settings.compute, &live->scanner->matcher,
                           &live->templates, error));
    } else if (online_revision(sorter) != live->revision) {
        templates_refresh(&live->templates);
    }
    live->revision = online_revision(sorter);
    return true;
}

/* Takes note of a threshold crossing. False if a model should not learn from it. */
static bool learn_from(struct live_detector *live, const struct detected_spike *spike)
{
    struct detection_parameters *learnt = &live->learnt;
    if (spike->missing != live->missing)
        live->missing_since = spike->place;
    live->missing = spike->missing;
    if (spike->missing &&
        spike->place - live->missing_since < samples_in(LONG_MISSING, learnt->sample_rate))
        return false;

    for (int i = 0; i < learnt->group.count; i++)
        if (learnt->noise[i] > 0)
            learnt->noise[i] +=
                (residual_noise(&live->scanner->residual, spike->place, i) - learnt->noise[i]) /
                NOISE_MEMORY;
    if (live->group->settings.detect.polarity == POLARITY_AUTO)
        learnt->polarity = detector_polarity(&live->scanner->detector);
    online_set_detection(live->group->sorter.online, learnt);
    return detection_seeks(learnt->polarity, spike->extreme);
}

/* A fixed model has said all there is to say when it matched the spike. An adapting one does not
 * learn from a spike that lacks a channel. */
static bool take_spike(void *context, const struct detected_spike *spike, sieve_error *error)
{
    struct live_detector *live = context;
    struct live_group *group = live->group;
    const struct detection_parameters *detection = &live->detection;
    const bool matched = live->components > 0;
    if (!matched && !learn_from(live, spike))
        return true;
    struct live_spikes *pending = live->pending;
    struct live_spike *answer = &pending->spikes[pending->count];
    *answer = (struct live_spike){spike->decided,           spike->place,
                                  detection->group.number,  spike->match.unit,
                                  spike->match.probability, pending->count};
    pending->count++;
    group->spikes++;
    if (matched && (group->settings.stream.adapt == TOGGLE_OFF || spike->missing))
        return templates_check(&live->templates, error);
    const struct rows rows = rows_packed(spike->waveform, DTYPE_FLOAT32, 1, detection->group.count,
                                         detection_samples(detection));
    const double time = (double)spike->place / detection->sample_rate;
    return online_sort(group->sorter.online, &rows, &time, &answer->unit, &answer->probability,
                       error) &&
           follow_model(live, error);
}

bool live_detector_open(struct live_detector *live, sieve_error *error)
{
    struct online_sorter *sorter = live->group->sorter.online;
    if (!online_model(sorter)) {
        live->channels->learning_until = INT64_MAX;
        live->noise_checked = !online_model_to_keep(sorter);
    }
    live->learnt = live->detection;
    online_set_detection(sorter, &live->detection);
    live->scanner->sink = (struct spike_sink){take_spike, live};
    return follow_model(live, error);
}

void live_detector_check_noise(struct live_detector *live, const sieve_observer *observer)
{
    if (live->noise_checked)
        return;
    struct detection_parameters found = live->detection;
    for (int i = 0; i < found.group.count; i++) {
        const double level = noise_tracker_first_level(&live->channels->channels[i].tracker);
        found.noise[i] *= level;
        live->noise_checked |= level > 0;
    }
    sieve_error misfit;
    if (live->noise_checked && !scale_check_noise(&live->detection, &found, &misfit))
        observer_note(observer, "%s: %s", live->group->name, misfit.message);
}

void live_detector_free(struct live_detector *live)
{
    templates_free(&live->templates);
}
