#include "commands/stream/trace/live_detector.h"

/* A model is learnt without a channel that has been missing for this many seconds. */
static const double LONG_MISSING = 1;

/* The noise that a model is given is a running mean over about this many spikes. */
enum { NOISE_MEMORY = 32 };

/* Ends the learning of the noise. The preprocessor may be up to a block ahead, so the end is set
 * beyond that block. The answers then do not depend on the size of the reads. */
static void stop_learning(struct live_detector *live, const struct model *model)
{
    const struct residual *residual = &live->scanner->residual;
    live->channels->learning_until =
        smaller(live->channels->learning_until,
                live->scanner->decided + 2L * LIVE_BLOCK_FRAMES + residual->history);
    live->learnt = model->detection;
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
    const struct online_revision revision = online_revision(sorter);
    if (!live->matches)
        stop_learning(live, model);
    if (!live->matches || revision.components != live->revision.components) {
        live->scanner->matcher.templates = NULL;
        templates_free(&live->templates);
        TRY(templates_open(model, &live->scanner->matcher, &live->templates, error));
    } else if (revision.parameters != live->revision.parameters) {
        templates_refresh(&live->templates);
    }
    live->matches = true;
    live->revision = revision;
    return true;
}

/* Updates the noise and the sign that the model will be given. Returns false if a model should not
 * learn from this crossing. */
static bool learn_from(struct live_detector *live, const struct detected_spike *spike)
{
    struct detection_parameters *learnt = &live->learnt;
    if (spike->place < live->settled)
        return false;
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

/* A fixed model has labelled the spike in matching it. An adapting one does not learn from a spike
 * that lacks a channel. */
static bool label(struct live_detector *live, const struct detected_spike *spike,
                  sieve_answer *answer, sieve_error *error)
{
    struct online_sorter *sorter = live->group->sorter.online;
    const struct detection_parameters *detection = &live->detection;
    const struct rows rows = rows_packed(spike->waveform, DTYPE_FLOAT32, 1, detection->group.count,
                                         detection_samples(detection));
    const double time = (double)spike->place / detection->sample_rate;
    if (!live->matches || (live->group->settings.stream.adapt == TOGGLE_ON && !spike->missing))
        return online_sort(sorter, &rows, &time, &answer->unit, &answer->probability, error) &&
               follow_model(live, error);
    if (spike->place < live->settled ? !online_watch(sorter)->misfit
                                     : online_admits(sorter, &rows, time)) {
        answer->unit = spike->match.unit;
        answer->probability = spike->match.probability;
    }
    return templates_check(&live->templates, error);
}

static bool take_spike(void *context, const struct detected_spike *spike, sieve_error *error)
{
    struct live_detector *live = context;
    if (!live->matches && !learn_from(live, spike))
        return true;
    struct live_spikes *pending = live->pending;
    struct live_spike *own = &pending->spikes[pending->count];
    *own = (struct live_spike){
        live_trace_spike(live->trace, spike->place, live->detection.group.number), spike->decided,
        pending->count};
    pending->count++;
    return label(live, spike, &own->answer, error) &&
           groups_keep_spike(live->trace->groups, &own->answer, spike->waveform, error);
}

void live_detector_take_models(struct live_detector *live)
{
    const struct channel_group group = live->detection.group;
    live->detection = *online_detection(live->group->sorter.online);
    live->detection.group = group;
}

bool live_detector_open(struct live_detector *live, sieve_error *error)
{
    struct online_sorter *sorter = live->group->sorter.online;
    const struct channel_group *group = &live->detection.group;
    double microvolts[GROUP_MOST_CHANNELS];
    if (!online_model(sorter))
        live->channels->learning_until = INT64_MAX;
    live->matches = false;
    live->settled = live->scanner->residual.cursor + detection_settling(&live->detection);
    live->learnt = live->detection;
    online_set_detection(sorter, &live->detection);
    TRY(online_model_to_keep(sorter) ||
        !recording_gains(&live->trace->recording, group->channels, group->count, microvolts) ||
        online_set_gains(sorter, microvolts, error));
    live->scanner->sink = (struct spike_sink){take_spike, live};
    return follow_model(live, error);
}

void live_detector_free(struct live_detector *live)
{
    templates_free(&live->templates);
}
