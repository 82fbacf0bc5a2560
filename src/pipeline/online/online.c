#include "pipeline/online/online.h"

#include "compute/device.h"
#include "pipeline/online/adaptation.h"
#include "pipeline/online/pace.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Whatever changes the answers happens after a whole number of steps. */
enum { STEP = ONLINE_EM_STEP };

/* In seconds. No electrode gives the spikes of a step as fast. */
static const double SHORTEST_STEP = 0.01;

/* At the end of the input, fewer spikes than this are not worth a model. */
enum { FEWEST_TO_LEARN = 20 };

struct online_sorter {
    struct sieve_settings settings;
    const char *name;
    const sieve_observer *observer;
    bool adapts, of_trace;
    int numbers_used; /* by an earlier run */

    struct model model;               /* with no units, until one is learnt */
    bool interleaved;                 /* how a flat row holds the model's channels */
    struct session_test session_test; /* of a fixed model that drifts */
    int64_t sorted;                   /* with the model */
    double time;                      /* of the last, on the clock of the model's epochs */
    struct online_revision revision;

    /* Made anew whenever the model's components change. The matrices hold a step. */
    struct projector *projector;
    struct classifier classifier;
    struct matrix features, converted;
    struct pool tools;

    struct fit_watch watch;
    struct pace pace;
    struct adaptation adaptation;

    bool relearning;
    struct detection_parameters next_detection; /* of the model that is learnt again */
    struct fit_task task;
    struct initial_fit initial_fit;
};

static struct rows slice_rows(const struct rows *rows, int64_t first, int64_t count)
{
    struct rows slice = *rows;
    slice.data = (const char *)rows->data + first * rows->row_stride;
    slice.count = count;
    return slice;
}

static bool make_tools(struct online_sorter *online, sieve_error *error)
{
    const struct model *model = &online->model;
    struct pool *tools = &online->tools;
    pool_free(tools);
    online->projector = model_projector(model, &online->settings.compute, tools);
    online->classifier = model_classifier(model, &online->settings.compute, tools);
    online->features = matrix_take(tools, STEP, model->mixture.dimensions, model->precision);
    online->converted = matrix_take(tools, STEP, model_columns(model), PRECISION_SINGLE);
    online->revision.components++;
    return pool_check(tools, error);
}

static bool take_model(struct online_sorter *online, struct model *model, sieve_error *error)
{
    model_free(&online->model);
    online->model = *model;
    *model = (struct model){0};
    model = &online->model;
    if (!online_model(online) || model->probe)
        return true;
    TRY(model_set_units(model, model->component_units,
                        (int)larger(model->unit_count, online->numbers_used), error));
    TRY(!online->adapts ||
        (mixture_settle(&model->mixture, error) && adaptation_start(&online->adaptation, error)));
    const bool watched = online->settings.input.check_model != TOGGLE_OFF &&
                         model->mixture.metric.kind == METRIC_EUCLIDEAN;
    return (!watched || fit_watch_start(&online->watch, model, error)) && make_tools(online, error);
}

/* Of the block that was scored last, each row's squared distance from the nearest component. */
static void find_nearest(const struct online_sorter *online, int64_t count, float *distances)
{
    const float *own = online->classifier.scores.distances;
    memcpy(distances, own, sizeof *own * count);
    for (int component = 1; component < online->model.mixture.count; component++) {
        own += BLOCK_ROWS;
#pragma omp simd
        for (int64_t i = 0; i < count; i++)
            distances[i] = own[i] < distances[i] ? own[i] : distances[i];
    }
}

/* ---- Learning ---- */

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
        find_nearest(online, rows.count, distances);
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
    online->revision.relearnt += again;
    TRY(model_set_gains(model, online->model.microvolts, error) &&
        take_model(online, model, error));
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

/* Takes as many of the spikes as come before the model does. */
static bool collect(struct online_sorter *online, const struct rows *spikes, const double *times,
                    int64_t *taken, sieve_error *error)
{
    *taken = spikes->count;
    if (online->task.task.started)
        return true;
    TRY(initial_fit_add(&online->initial_fit, spikes, times, taken, error));
    return !initial_fit_is_full(&online->initial_fit) || start_initial_fit(online, error);
}

/* ---- Sorting ---- */

/* Flat rows get the channels that the first fit found in them. */
static struct rows in_models_shape(const struct online_sorter *online, struct rows spikes)
{
    if (spikes.channels == online->model.channels)
        return spikes;
    const int64_t stride = spikes.sample_stride;
    spikes.channels = online->model.channels;
    spikes.samples = online->model.samples;
    spikes.channel_stride = online->interleaved ? stride : stride * spikes.samples;
    spikes.sample_stride = online->interleaved ? stride * spikes.channels : stride;
    return spikes;
}

/* Up to a step of them. A trace is converted before its spikes are cut. */
static struct rows in_models_terms(const struct online_sorter *online, const struct rows *spikes)
{
    const struct rows rows = in_models_shape(online, *spikes);
    if (online->watch.conversions == 0 || online->of_trace)
        return rows;
    const struct source source = rows_source(&rows);
    const struct matrix block = matrix_slice(&online->converted, 0, rows.count);
    source.read(&source, 0, NULL, &block);
    fit_watch_restore(&online->watch, &block);
    return rows_packed(block.values, DTYPE_FLOAT32, rows.count, rows.channels, rows.samples);
}

static bool follows_epochs(const struct online_sorter *online, const double *times)
{
    return (times || online->model.clock == CLOCK_ROWS) && online->model.mixture.epochs > 1;
}

/* Up to a step of spikes, or just one while their session is in question. */
static void classify(struct online_sorter *online, const struct source *source, const double *times,
                     const struct classification *result, float *distances)
{
    struct model *model = &online->model;
    const struct matrix features = matrix_slice(&online->features, 0, source->rows);
    const bool drifts = follows_epochs(online, times);
    double epoch_times[STEP];
    projector_run(online->projector, source, 0, &features);
    for (int64_t i = 0; drifts && i < features.rows; i++) {
        const double time =
            times && model->clock == CLOCK_SECONDS ? times[i] : (double)(online->sorted + i);
        if (!online->session_test.settled)
            model->session = session_test_add(&online->session_test, model, &online->classifier,
                                              &features, time);
        online->time = epoch_times[i] = session_time(model, time);
    }
    classifier_label(&online->classifier, &features, drifts ? epoch_times : NULL, result);
    find_nearest(online, features.rows, distances);
}

bool online_test_fit(struct online_sorter *online, bool waits, sieve_error *error)
{
    const int conversions = online->watch.conversions;
    TRY(fit_watch_poll(&online->watch, online->time, waits, error));
    if (online->watch.conversions != conversions) {
        adaptation_forget(&online->adaptation);
        online->relearning = false;
    }
    return true;
}

/* While the spikes do not fit, the units stay as they are. New ones may make them fit again. */
static bool end_step(struct online_sorter *online, sieve_error *error)
{
    TRY(online->of_trace ||
        online_test_fit(online, pace_waits(&online->pace, &online->settings.stream, SHORTEST_STEP),
                        error));
    if (!online->adapts)
        return true;
    if (!online->watch.misfit) {
        online_em_step(&online->adaptation.online_em);
        classifier_forget(&online->classifier);
        online->revision.parameters++;
    }
    bool changed = false;
    TRY(adaptation_search(&online->adaptation, &changed, error));
    if (changed && online->watch.misfit)
        fit_watch_suspect(&online->watch);
    return !changed || make_tools(online, error);
}

/* Answers the spikes up to the end of the step. */
static bool label(struct online_sorter *online, struct rows spikes, const double *times,
                  int32_t *labels, float *probabilities, int64_t *answered, sieve_error *error)
{
    const bool tests_session = follows_epochs(online, times) && !online->session_test.settled;
    spikes.count = *answered =
        smaller(spikes.count, tests_session ? 1 : STEP - online->sorted % STEP);
    const struct rows rows = in_models_terms(online, &spikes);
    const struct source source = rows_source(&rows);
    float distances[STEP];
    classify(online, &source, times,
             &(struct classification){labels, .probabilities = probabilities}, distances);
    for (int64_t i = 0; i < rows.count; i++) {
        if (!fit_watch_admits(&online->watch, distances[i])) {
            labels[i] = 0;
            probabilities[i] = 0;
        }
        if (online->watch.collecting && !online->of_trace) {
            const struct rows row = slice_rows(&rows, i, 1);
            fit_watch_sample(&online->watch, &row);
        }
    }
    if (online->adapts) {
        const struct matrix features = matrix_slice(&online->features, 0, rows.count);
        online_em_observe(&online->adaptation.online_em, &features, &online->classifier.scores,
                          labels);
        adaptation_keep(&online->adaptation, &source, &features, distances, times);
    }
    online->sorted += rows.count;
    return online->sorted % STEP != 0 || end_step(online, error);
}

bool online_sort(struct online_sorter *online, const struct rows *spikes, const double *times,
                 int32_t *labels, float *probabilities, sieve_error *error)
{
    for (int64_t done = 0, answered = 0; done < spikes->count; done += answered) {
        const struct rows rest = slice_rows(spikes, done, spikes->count - done);
        const double *their_times = times ? times + done : NULL;
        TRY(online_poll(online, error));
        if (online_model(online)) {
            TRY(label(online, rest, their_times, labels + done, probabilities + done, &answered,
                      error));
        } else {
            TRY(collect(online, &rest, their_times, &answered, error));
            memset(labels + done, 0, (size_t)answered * sizeof *labels);
            memset(probabilities + done, 0, (size_t)answered * sizeof *probabilities);
        }
    }
    return true;
}

bool online_admits(struct online_sorter *online, const struct rows *spike, double time)
{
    const struct source source = rows_source(spike);
    float distance = 0;
    classify(online, &source, &time, &(struct classification){0}, &distance);
    return fit_watch_admits(&online->watch, distance);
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
    TRY(crossings->count == 0 || collect(online, crossings, times, &taken, error));
    return !task_is_done(&online->task.task) || end_initial_fit(online, error);
}

/* ---- The sorter ---- */

struct online_revision online_revision(const struct online_sorter *online)
{
    return online->revision;
}

struct fit_watch *online_watch(struct online_sorter *online)
{
    return &online->watch;
}

const struct model *online_model(const struct online_sorter *online)
{
    return online->model.unit_count > 0 ? &online->model : NULL;
}

const struct model *online_model_to_keep(const struct online_sorter *online)
{
    return online->model.channels > 0 ? &online->model : NULL;
}

bool online_open(const struct sieve_settings *settings, struct model *model, int numbers_used,
                 const char *name, row_arranger *arrange, const sieve_observer *observer,
                 struct open_online_sorter *opened, sieve_error *error)
{
    struct online_sorter *online = opened->online = calloc(1, sizeof *online);
    if (!online)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory");
    online->settings = *settings;
    online->numbers_used = numbers_used;
    online->name = online->watch.name = name;
    online->observer = online->watch.observer = observer;
    online->adapts = settings->stream.adapt == TOGGLE_ON;
    online->of_trace = settings->input.format == FORMAT_RAW;
    online->time = INFINITY;
    /* A team of threads would compete with the stream for the cores. */
    if (settings->compute.threads == AUTOMATIC)
        online->settings.compute.threads = 1;
    online->initial_fit.settings = online->settings;
    online->initial_fit.arrange = arrange;
    online->adaptation = (struct adaptation){&online->model, &online->settings, name,
                                             .observer = observer};

    AUTO(open_device) cpu = {0}; /* which checks the settings that the kernels depend on */
    return device_open_cpu(&online->settings.compute, &cpu, error) &&
           (!model || take_model(online, model, error));
}

void open_online_sorter_free(struct open_online_sorter *opened)
{
    struct online_sorter *online = opened->online;
    if (!online)
        return;
    fit_task_abandon(&online->task);
    initial_fit_free(&online->initial_fit);
    adaptation_free(&online->adaptation);
    fit_watch_free(&online->watch);
    model_free(&online->model);
    pool_free(&online->tools);
    free(online);
    opened->online = NULL;
}
