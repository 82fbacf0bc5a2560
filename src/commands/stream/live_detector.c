#include "commands/stream/live_detector.h"

#include "base/observer.h"
#include "model/scale.h"

#include <math.h>

/* The templates follow the model as it is learnt, adapts and grows. */
static bool follow_model(struct live_detector *live_detector, sieve_error *error)
{
    const struct online_sorter *live = live_detector->group->sorter.online;
    const struct model *model = online_model(live);
    if (!model)
        return true;
    if (model->mixture.count != live_detector->components) {
        live_detector->components = model->mixture.count;
        live_detector->detector->matcher = NULL;
        templates_free(&live_detector->templates);
        TRY(templates_open(model, &live_detector->group->settings.compute, live_detector->detector,
                           &live_detector->templates, error));
    } else if (online_revision(live) != live_detector->revision) {
        templates_forget(&live_detector->templates);
    }
    live_detector->revision = online_revision(live);
    return true;
}

/* A fixed model has said all there is to say when it matched the spike. */
static bool hear(void *context, const struct detected_spike *spike, sieve_error *error)
{
    struct live_detector *live_detector = context;
    struct live_group *group = live_detector->group;
    struct live_spikes *pending = live_detector->pending;
    const struct detection_parameters *detection = &live_detector->detection;
    struct live_spike *detected = &pending->spikes[pending->count];
    *detected = (struct live_spike){spike->decided,           spike->place,
                                    detection->group.number,  spike->match.unit,
                                    spike->match.probability, pending->count};
    pending->count++;
    group->spikes++;
    if (live_detector->detector->matcher && group->settings.stream.adapt == TOGGLE_OFF)
        return true;
    const struct rows rows = rows_packed(spike->waveform, DTYPE_FLOAT32, 1, detection->group.count,
                                         detection_samples(detection));
    const double time = (double)spike->place / detection->sample_rate;
    return online_sort(group->sorter.online, &rows, &time, &detected->unit, &detected->probability,
                       error) &&
           follow_model(live_detector, error);
}

bool live_detector_open(struct live_detector *live_detector, sieve_error *error)
{
    online_set_detection(live_detector->group->sorter.online, &live_detector->detection);
    live_detector->detector->sink = (struct spike_sink){hear, live_detector};
    return follow_model(live_detector, error);
}

/* The geometric mean of Gaussian noise's magnitude, in deviations. Spikes hardly move it. */
static const double TYPICAL_MAGNITUDE = 0.53;

void live_detector_check_noise(struct live_detector *live_detector,
                               const struct preprocessor *preprocessor, int count,
                               const sieve_observer *observer)
{
    const struct detection_parameters *expected = &live_detector->detection;
    const int64_t wanted = samples_in(1, expected->sample_rate);
    const int64_t taken = smaller(count, wanted - live_detector->gauged);
    if (taken == 0)
        return;
    for (int i = 0; i < expected->group.count; i++) {
        const float *trace = preprocessor->by_column[expected->group.channels[i]];
        for (int64_t j = 0; j < taken; j++) {
            const double magnitude = fabsf(trace[j]) / TYPICAL_MAGNITUDE;
            live_detector->logarithms[i] += log(magnitude > 0 ? magnitude : expected->noise[i]);
        }
    }
    live_detector->gauged += taken;
    if (live_detector->gauged < wanted)
        return;
    struct detection_parameters found = *expected;
    for (int i = 0; i < found.group.count; i++)
        found.noise[i] = exp(live_detector->logarithms[i] / (double)wanted);
    sieve_error misfit;
    if (!scale_check_noise(expected, &found, &misfit))
        observer_note(observer, "%s: %s", live_detector->group->name, misfit.message);
}

void live_detector_free(struct live_detector *live_detector)
{
    templates_free(&live_detector->templates);
}
