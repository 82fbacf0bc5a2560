/* Learning a live group's model from its first spikes, and again if they come to be detected in
 * another way. */
#include "pipeline/online/sorter.h"

#include <inttypes.h>

/* At the end of the input, fewer spikes than this are not worth a model. */
enum { FEWEST_TO_LEARN = 20 };

/* The spikes that the model was learnt from are the first in which new units are sought. */
static void keep_first_spikes(struct online_sorter *online, const struct spikes *spikes)
{
    enum { MOST = 1 << 12 };
    for (int64_t first = larger(spikes->rows.count - MOST, 0); first < spikes->rows.count;
         first += STEP) {
        const struct rows rows =
            slice_rows(&spikes->rows, first, smaller(STEP, spikes->rows.count - first));
        const struct source source = rows_source(&rows);
        const struct matrix features = matrix_slice(&online->features, 0, rows.count);
        float distances[STEP];
        projector_run(online->projector, &source, 0, &features);
        classifier_score(&online->classifier, &features, NULL);
        online_find_nearest(online, rows.count, distances);
        adaptation_keep(&online->adaptation, &source, &features, distances,
                        spikes->times ? spikes->times + first : NULL);
    }
}

/* Spikes that no model fits, such as too few distinct ones, are no reason to stop the stream. */
static bool end_initial_fit(struct online_sorter *online, sieve_error *error)
{
    AUTO(initial_fit) initial_fit = {0};
    const bool learnt = task_finish(&online->task.task, error);
    initial_fit = online->initial_fit;
    online->initial_fit =
        (struct initial_fit){.settings = initial_fit.settings, .arrange = initial_fit.arrange};
    if (!learnt && error->status != SIEVE_BAD_INPUT)
        return false;
    if (!learnt) {
        observer_note(online->observer, "%s: no model yet: %s", online->name, error->message);
        return true;
    }
    const bool again = online_model(online);
    struct model *model = &initial_fit.model;
    observer_note(online->observer, "%s: learnt %d unit%s from %" PRId64 " spikes%s", online->name,
                  model->unit_count, model->unit_count == 1 ? "" : "s",
                  initial_fit.spikes.rows.count,
                  again ? "; those that were known keep their numbers" : "");
    TRY(initial_fit_number(&initial_fit, online_model(online), online->numbers_used, error));
    model->session = 0; /* the spikes that follow are later than all of those */
    model->detection = again ? online->next_detection : online->model.detection;
    model->detection.group = channel_group_copy(&online->model.detection.group, &model->pool);
    online->session_test.settled = true;
    online->interleaved = initial_fit.interleaved;
    online->relearning = false;
    online->watch.trusted = true;
    online->revision.relearnt += again;
    TRY(model_set_gains(model, online->model.microvolts, error) &&
        online_take_model(online, model, error));
    initial_fit.spikes.rows = initial_fit.arranged;
    if (online->adapts && online_model(online))
        keep_first_spikes(online, &initial_fit.spikes);
    return true;
}

static bool start_initial_fit(struct online_sorter *online, sieve_error *error)
{
    return fit_task_start(&online->task, initial_fit_run, &online->initial_fit,
                          &online->settings.stream, error);
}

bool online_collect(struct online_sorter *online, const struct rows *spikes, const double *times,
                    int64_t *taken, sieve_error *error)
{
    *taken = spikes->count;
    if (online->task.task.started)
        return true;
    TRY(initial_fit_add(&online->initial_fit, spikes, times, taken, error));
    return !initial_fit_is_full(&online->initial_fit) || start_initial_fit(online, error);
}

bool online_poll(struct online_sorter *online, sieve_error *error)
{
    return online_model(online) || !task_is_done(&online->task.task) ||
           end_initial_fit(online, error);
}

bool online_finish(struct online_sorter *online, sieve_error *error)
{
    if (online_model(online))
        return true;
    if (!online->task.task.started && online->initial_fit.spikes.rows.count >= FEWEST_TO_LEARN)
        TRY(start_initial_fit(online, error));
    return !online->task.task.started || end_initial_fit(online, error);
}

/* ---- Spikes that are cut from a trace ---- */

static void expect_detection(struct online_sorter *online,
                             const struct detection_parameters *detection)
{
    struct sieve_settings *settings = &online->initial_fit.settings;
    settings->input = (struct input_settings){.kind = KIND_WAVEFORMS,
                                              .channels = detection->group.count,
                                              .sample_rate = detection->sample_rate};
    if (online->settings.align.polarity == POLARITY_AUTO)
        settings->align.polarity = detection->polarity;
}

const struct detection_parameters *online_detection(const struct online_sorter *online)
{
    return &online->model.detection;
}

void online_set_detection(struct online_sorter *online,
                          const struct detection_parameters *detection)
{
    if (online->task.task.started && !online_model(online))
        return;
    online->model.detection = *detection;
    if (!online_model(online))
        expect_detection(online, detection);
}

bool online_set_gains(struct online_sorter *online, const double *microvolts, sieve_error *error)
{
    struct model *model = &online->model;
    model->microvolts =
        pool_copy(&model->pool, microvolts, model->detection.group.count, sizeof *microvolts);
    return pool_check(&model->pool, error);
}

void online_learn_afresh(struct online_sorter *online, const struct detection_parameters *detection)
{
    fit_task_abandon(&online->task);
    initial_fit_free(&online->initial_fit);
    online->relearning = online_model(online);
    online->next_detection = *detection;
    expect_detection(online, detection);
}

const struct detection_parameters *online_relearning(const struct online_sorter *online)
{
    return online->relearning ? &online->next_detection : NULL;
}

bool online_relearn(struct online_sorter *online, const struct rows *crossings, const double *times,
                    sieve_error *error)
{
    int64_t taken = 0;
    TRY(crossings->count == 0 || online_collect(online, crossings, times, &taken, error));
    return !task_is_done(&online->task.task) || end_initial_fit(online, error);
}
