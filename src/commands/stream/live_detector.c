#include "commands/stream/live_detector.h"

#include "base/observer.h"
#include "model/scale.h"

#include <math.h>

/* The templates follow the model as it is learnt, adapts and grows. */
static bool follow_model(struct listener *listener, sieve_error *error)
{
    const struct live *live = listener->group->sorter.live;
    const struct model *model = live_model(live);
    if (!model)
        return true;
    if (model->mixture.count != listener->components) {
        listener->components = model->mixture.count;
        listener->detector->matcher = NULL;
        templates_free(&listener->templates);
        TRY(templates_open(model, &listener->group->settings.compute, listener->detector,
                           &listener->templates, error));
    } else if (live_revision(live) != listener->revision) {
        templates_forget(&listener->templates);
    }
    listener->revision = live_revision(live);
    return true;
}

/* A fixed model has said all there is to say when it matched the spike. */
static bool hear(void *context, const struct detected_spike *spike, sieve_error *error)
{
    struct listener *listener = context;
    struct live_group *group = listener->group;
    struct hearing *hearing = listener->hearing;
    const struct front_end *front_end = &listener->front_end;
    struct heard *heard = &hearing->spikes[hearing->count];
    *heard = (struct heard){spike->decided,           spike->place,
                            front_end->group.number,  spike->match.unit,
                            spike->match.probability, hearing->count};
    hearing->count++;
    group->spikes++;
    if (listener->detector->matcher && group->settings.stream.adapt == TOGGLE_OFF)
        return true;
    const struct rows rows = rows_packed(spike->waveform, DTYPE_FLOAT32, 1, front_end->group.count,
                                         front_end_samples(front_end));
    const double time = (double)spike->place / front_end->sample_rate;
    return live_sort(group->sorter.live, &rows, &time, &heard->unit, &heard->probability, error) &&
           follow_model(listener, error);
}

bool listener_open(struct listener *listener, sieve_error *error)
{
    live_set_front_end(listener->group->sorter.live, &listener->front_end);
    listener->detector->sink = (struct spike_sink){hear, listener};
    return follow_model(listener, error);
}

/* The geometric mean of Gaussian noise's magnitude, in deviations. Spikes hardly move it. */
static const double TYPICAL_MAGNITUDE = 0.53;

void listener_gauge(struct listener *listener, const struct conditioner *conditioner, int count,
                    const sieve_observer *observer)
{
    const struct front_end *expected = &listener->front_end;
    const int64_t wanted = samples_in(1, expected->sample_rate);
    const int64_t taken = smaller(count, wanted - listener->gauged);
    if (taken == 0)
        return;
    for (int i = 0; i < expected->group.count; i++) {
        const float *trace = conditioner->by_column[expected->group.channels[i]];
        for (int64_t j = 0; j < taken; j++) {
            const double magnitude = fabsf(trace[j]) / TYPICAL_MAGNITUDE;
            listener->logarithms[i] += log(magnitude > 0 ? magnitude : expected->noise[i]);
        }
    }
    listener->gauged += taken;
    if (listener->gauged < wanted)
        return;
    struct front_end found = *expected;
    for (int i = 0; i < found.group.count; i++)
        found.noise[i] = exp(listener->logarithms[i] / (double)wanted);
    sieve_error misfit;
    if (!scale_check_noise(expected, &found, &misfit))
        observer_note(observer, "%s: %s", listener->group->name, misfit.message);
}

void listener_free(struct listener *listener)
{
    templates_free(&listener->templates);
}
