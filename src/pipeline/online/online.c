/* Answering a live group's spikes. */
#include "compute/device.h"
#include "pipeline/online/sorter.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A step that takes fewer seconds than this is faster than real time for any electrode. */
static const double SHORTEST_STEP = 0.01;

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

bool online_take_model(struct online_sorter *online, struct model *model, sieve_error *error)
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

void online_find_nearest(const struct online_sorter *online, int64_t count, float *distances)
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

/* ---- Sorting ---- */

/* Divides rows of unknown shape into the channels that the first fit found. */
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

void online_restore(const struct online_sorter *online, const struct rows *spikes, float *values)
{
    const struct rows rows = in_models_shape(online, *spikes);
    const struct source source = rows_source(&rows);
    const struct matrix block = {values, rows.count, source.columns, PRECISION_SINGLE};
    source.read(&source, 0, NULL, &block);
    if (online->watch.conversions > 0)
        fit_watch_restore(&online->watch, &block);
}

/* Converts up to a step of spikes. A trace's spikes were converted before they were cut. */
static struct rows in_models_terms(const struct online_sorter *online, const struct rows *spikes)
{
    if (online->watch.conversions == 0 || online->of_trace)
        return in_models_shape(online, *spikes);
    online_restore(online, spikes, online->converted.values);
    return rows_packed(online->converted.values, DTYPE_FLOAT32, spikes->count,
                       online->model.channels, online->model.samples);
}

static bool follows_epochs(const struct online_sorter *online, const double *times)
{
    return (times || online->model.clock == CLOCK_ROWS) && online->model.mixture.epochs > 1;
}

/* Classifies up to a step of spikes, or just one while it is not known which session they belong
 * to. */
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
    online_find_nearest(online, features.rows, distances);
}

/* The spikes that were kept to learn from are in the terms of the last conversion. */
static void forget_spikes(struct online_sorter *online)
{
    adaptation_forget(&online->adaptation);
    online->relearning = false;
}

bool online_test_fit(struct online_sorter *online, bool waits, sieve_error *error)
{
    const int conversions = online->watch.conversions;
    TRY(fit_watch_poll(&online->watch, online->time, waits, error));
    if (online->watch.conversions != conversions)
        forget_spikes(online);
    return true;
}

void online_convert(struct online_sorter *online, const struct conversion *conversion)
{
    fit_watch_convert(&online->watch, conversion);
    forget_spikes(online);
}

bool online_copy_model(const struct online_sorter *online, struct model *present,
                       sieve_error *error)
{
    return fit_watch_copy_model(&online->watch, online->time, present, error);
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
            TRY(online_collect(online, &rest, their_times, &answered, error));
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
    online->watch.compute = &online->settings.compute;
    online->adapts = online->watch.adapts = settings->stream.adapt == TOGGLE_ON;
    online->of_trace = settings->input.format == FORMAT_RAW;
    online->time = INFINITY;
    /* A team of threads would compete with the stream for the cores. */
    if (settings->compute.threads == AUTOMATIC)
        online->settings.compute.threads = 1;
    online->initial_fit.settings = online->settings;
    online->initial_fit.arrange = arrange;
    online->adaptation =
        (struct adaptation){&online->model, &online->settings, name, .observer = observer};

    AUTO(open_device) cpu = {0}; /* which checks the settings that the kernels depend on */
    return device_open_cpu(&online->settings.compute, &cpu, error) &&
           (!model || online_take_model(online, model, error));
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
