#include "pipeline/online/online.h"

#include "base/algebra.h"
#include "base/observer.h"
#include "base/task.h"
#include "compute/device.h"

#include "pipeline/online/initial_fit.h"
#include "pipeline/online/new_units.h"
#include "pipeline/online/online_em.h"
#include "stages/features/variation.h"

#include <inttypes.h>
#include <stdlib.h>

/* The latest spikes that are searched for new units, and the spikes between two searches. */
enum { WINDOW = 64 * ONLINE_EM_STEP, SEARCH_STEP = 16 * ONLINE_EM_STEP };

/* At the end of the input, fewer spikes than this are not worth a model. */
enum { FEWEST_TO_LEARN = 20 };

struct online_sorter {
    struct sieve_settings settings;
    const char *name;
    const sieve_observer *observer;
    bool adapts;
    int numbers_used; /* by an earlier run */

    struct model model;               /* with no units, until one is learnt */
    bool interleaved;                 /* how a flat row holds the model's channels */
    struct session_test session_test; /* of a fixed model that drifts */
    int64_t sorted;                   /* with the model */

    /* Made anew whenever the model gains components. */
    struct projector *projector;
    struct classifier classifier;
    struct online_em online_em;
    double *anchors;
    struct pool tools;

    /* A ring of the latest spikes. A fixed model needs only a block of them. */
    struct matrix features;
    float *heights;
    double *times;
    bool timed;

    struct task task; /* the first fit, or after it a search for new units */
    struct initial_fit initial_fit;
    struct new_units new_units;
    struct pool pool;
};

/* `anchors` are those of the components that were there before. */
static bool make_tools(struct online_sorter *online, const double *anchors, int anchored,
                       sieve_error *error)
{
    struct mixture *mixture = &online->model.mixture;
    pool_free(&online->tools);
    online->projector = model_projector(&online->model, &online->settings.compute, &online->tools);
    online->classifier =
        model_classifier(&online->model, &online->settings.compute, &online->tools);
    if (!online->adapts)
        return pool_check(&online->tools, error);
    online->online_em = online_em_take(&online->tools, mixture);
    online->anchors = TAKE(&online->tools, double, ((int64_t)mixture->count * mixture->dimensions));
    TRY(pool_check(&online->tools, error));
    copy(online->anchors, mixture->means, (int64_t)mixture->count * mixture->dimensions);
    if (anchors)
        copy(online->anchors, anchors, (int64_t)anchored * mixture->dimensions);
    return true;
}

static bool take_model(struct online_sorter *online, struct model *model, sieve_error *error)
{
    model_free(&online->model);
    online->model = *model;
    *model = (struct model){0};
    if (!online_model(online))
        return true;
    TRY(model_set_units(&online->model, online->model.component_units,
                        (int)larger(online->model.unit_count, online->numbers_used), error));
    if (online->adapts)
        TRY(mixture_settle(&online->model.mixture, error));
    const int room = online->adapts ? WINDOW : BLOCK_ROWS;
    online->features =
        matrix_take(&online->pool, room, online->model.mixture.dimensions, online->model.precision);
    online->heights = TAKE(&online->pool, float, room);
    online->times = TAKE(&online->pool, double, room);
    return pool_check(&online->pool, error) && make_tools(online, NULL, 0, error);
}

static bool start_fit(struct online_sorter *online, bool (*fit)(void *context, sieve_error *error),
                      void *context, sieve_error *error)
{
    const bool replays = online->settings.stream.replay == TOGGLE_ON;
    return task_start(&online->task, fit, context, replays ? TASK_INLINE : TASK_LOW_PRIORITY,
                      error);
}

/* ---- Learning ---- */

/* Spikes that no model fits, such as too few distinct ones, are no reason to stop the stream. */
static bool end_initial_fit(struct online_sorter *online, sieve_error *error)
{
    AUTO(initial_fit) initial_fit = {0};
    const bool learnt = task_finish(&online->task, error);
    initial_fit = online->initial_fit;
    online->initial_fit =
        (struct initial_fit){.settings = initial_fit.settings, .arrange = initial_fit.arrange};
    if (!learnt && error->status != SIEVE_BAD_INPUT)
        return false;
    if (!learnt) {
        observer_note(online->observer, "%s: no model yet: %s", online->name, error->message);
        return true;
    }
    observer_note(online->observer, "%s: learnt %d unit%s from %" PRId64 " spikes", online->name,
                  initial_fit.model.unit_count, initial_fit.model.unit_count == 1 ? "" : "s",
                  initial_fit.spikes.rows.count);
    for (int component = 0; component < initial_fit.model.mixture.count; component++)
        initial_fit.model.component_units[component] += online->numbers_used;
    TRY(model_set_units(&initial_fit.model, initial_fit.model.component_units,
                        initial_fit.model.unit_count + online->numbers_used, error));
    initial_fit.model.session = 0; /* the spikes that follow are later than all of those */
    online->session_test.settled = true;
    online->interleaved = initial_fit.interleaved;
    initial_fit.model.detection = online->model.detection;
    return take_model(online, &initial_fit.model, error);
}

/* Answers with unit 0 as many of the spikes as come before the model does. */
static bool collect(struct online_sorter *online, const struct rows *spikes, const double *times,
                    int64_t *answered, sieve_error *error)
{
    *answered = spikes->count;
    if (online->task.started)
        return true;
    TRY(initial_fit_add(&online->initial_fit, spikes, times, answered, error));
    return !initial_fit_is_full(&online->initial_fit) ||
           start_fit(online, initial_fit_run, &online->initial_fit, error);
}

/* ---- Adapting ---- */

static bool start_unit_search(struct online_sorter *online, sieve_error *error)
{
    struct new_units *new_units = &online->new_units;
    const struct matrix *ring = &online->features;
    const int64_t count = smaller(online->sorted, WINDOW);
    const int64_t size = (int64_t)online->model.mixture.count * ring->columns;
    *new_units = (struct new_units){.settings = online->settings, .timed = online->timed};
    new_units->features = matrix_take(&new_units->pool, count, ring->columns, ring->precision);
    new_units->heights = TAKE(&new_units->pool, float, count);
    new_units->times = TAKE(&new_units->pool, double, count);
    new_units->anchors = TAKE(&new_units->pool, double, size);
    int64_t *order = TAKE(&new_units->pool, int64_t, count);
    TRY(pool_check(&new_units->pool, error) &&
        model_copy(&online->model, &new_units->model, error));

    for (int64_t i = 0; i < count; i++) {
        order[i] = (online->sorted - count + i) % WINDOW;
        new_units->heights[i] = online->heights[order[i]];
        new_units->times[i] = online->times[order[i]];
    }
    matrix_gather(ring, order, &new_units->features);
    copy(new_units->anchors, online->anchors, size);
    return start_fit(online, new_units_search, new_units, error);
}

static bool end_unit_search(struct online_sorter *online, sieve_error *error)
{
    TRY(task_finish(&online->task, error));
    AUTO(new_units) new_units = online->new_units;
    online->new_units = (struct new_units){0};
    const int anchored = online->model.mixture.count;
    if (new_units.found.count == 0) {
        copy(online->anchors, new_units.anchors,
             (int64_t)anchored * online->model.mixture.dimensions);
        return true;
    }
    for (int unit = online->model.unit_count + 1; unit <= new_units.unit_count; unit++)
        observer_note(online->observer, "%s: unit %d has appeared", online->name, unit);
    return new_units_admit(&new_units, &online->model, error) &&
           make_tools(online, new_units.anchors, anchored, error);
}

static bool adapt(struct online_sorter *online, const struct matrix *features,
                  const int32_t *labels, sieve_error *error)
{
    online_em_observe(&online->online_em, features, &online->classifier.scores, labels);
    if (online->sorted % ONLINE_EM_STEP != 0)
        return true;
    online_em_step(&online->online_em);
    classifier_forget(&online->classifier);
    const bool may_grow =
        online->settings.cluster.k == AUTOMATIC && new_units_can_search(&online->model);
    if (online->sorted % SEARCH_STEP == 0 && may_grow && !online->task.started)
        TRY(start_unit_search(online, error));
    return !task_is_done(&online->task) || end_unit_search(online, error);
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

static void note_heights(struct online_sorter *online, const struct source *raw, int64_t place,
                         int64_t count)
{
    const struct waveform_space space = {.alignment = &online->model.alignment, .raw = raw};
    for (int64_t row = 0; row < count; row++)
        online->heights[place + row] = (float)variation_height(&space, row);
}

/* Answers the spikes up to the next change of the model, or a block of them. */
static bool label(struct online_sorter *online, const struct rows *spikes, const double *times,
                  int32_t *labels, float *probabilities, int64_t *answered, sieve_error *error)
{
    const struct rows rows = in_models_shape(online, *spikes);
    const struct source source = rows_source(&rows);
    struct model *model = &online->model;
    const bool drifts = (times || model->clock == CLOCK_ROWS) && model->mixture.epochs > 1;
    const bool tests_session = drifts && !online->session_test.settled;
    const int64_t place = online->adapts ? online->sorted % WINDOW : 0;
    *answered = smaller(rows.count, online->adapts  ? ONLINE_EM_STEP - place % ONLINE_EM_STEP
                                    : tests_session ? 1
                                                    : BLOCK_ROWS);

    online->timed = times && (online->adapts || online->model.clock == CLOCK_SECONDS);
    for (int64_t i = 0; i < *answered; i++)
        online->times[place + i] = online->timed ? times[i] : (double)(online->sorted + i);
    const struct matrix features = matrix_slice(&online->features, place, *answered);
    projector_run(online->projector, &source, 0, &features);
    if (tests_session)
        model->session = session_test_add(&online->session_test, model, &online->classifier,
                                          &features, *online->times);
    for (int64_t i = 0; drifts && i < *answered; i++)
        online->times[i] = session_time(model, online->times[i]);
    classifier_label(&online->classifier, &features, drifts ? online->times : NULL,
                     &(struct classification){labels, .probabilities = probabilities});
    if (online->adapts && online->model.kind == KIND_WAVEFORMS)
        note_heights(online, &source, place, *answered);
    online->sorted += *answered;
    return !online->adapts || adapt(online, &features, labels, error);
}

bool online_sort(struct online_sorter *online, const struct rows *spikes, const double *times,
                 int32_t *labels, float *probabilities, sieve_error *error)
{
    for (int64_t done = 0, answered = 0; done < spikes->count; done += answered) {
        struct rows rest = *spikes;
        rest.data = (const char *)spikes->data + done * spikes->row_stride;
        rest.count -= done;
        const double *their_times = times ? times + done : NULL;
        TRY(online_poll(online, error));
        if (online_model(online)) {
            TRY(label(online, &rest, their_times, labels + done, probabilities + done, &answered,
                      error));
        } else {
            TRY(collect(online, &rest, their_times, &answered, error));
            memset(labels + done, 0, (size_t)answered * sizeof *labels);
            memset(probabilities + done, 0, (size_t)answered * sizeof *probabilities);
        }
    }
    return true;
}

bool online_poll(struct online_sorter *online, sieve_error *error)
{
    return online_model(online) || !task_is_done(&online->task) || end_initial_fit(online, error);
}

bool online_finish(struct online_sorter *online, sieve_error *error)
{
    if (online_model(online))
        return true;
    if (!online->task.started && online->initial_fit.spikes.rows.count >= FEWEST_TO_LEARN)
        TRY(start_fit(online, initial_fit_run, &online->initial_fit, error));
    return !online->task.started || end_initial_fit(online, error);
}

int64_t online_revision(const struct online_sorter *online)
{
    return online->adapts ? online->sorted / ONLINE_EM_STEP : 0;
}

const struct detection_parameters *online_detection(const struct online_sorter *online)
{
    return &online->model.detection;
}

void online_set_detection(struct online_sorter *online,
                          const struct detection_parameters *detection)
{
    struct sieve_settings *settings = &online->initial_fit.settings;
    if (online->task.started)
        return;
    online->model.detection = *detection;
    settings->input = (struct input_settings){.kind = KIND_WAVEFORMS,
                                              .channels = detection->group.count,
                                              .sample_rate = detection->sample_rate};
    if (online->settings.align.polarity == POLARITY_AUTO)
        settings->align.polarity = detection->polarity;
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
    online->name = name;
    online->observer = observer;
    online->adapts = settings->stream.adapt == TOGGLE_ON;
    /* A team of threads would compete with the stream for the cores. */
    if (settings->compute.threads == AUTOMATIC)
        online->settings.compute.threads = 1;
    online->initial_fit.settings = online->settings;
    online->initial_fit.arrange = arrange;

    AUTO(open_device) cpu = {0}; /* which checks the settings that the kernels depend on */
    return device_open_cpu(&online->settings.compute, &cpu, error) &&
           (!model || take_model(online, model, error));
}

void open_online_sorter_free(struct open_online_sorter *opened)
{
    struct online_sorter *online = opened->online;
    if (!online)
        return;
    sieve_error ignored;
    if (online->task.started)
        task_finish(&online->task, &ignored);
    initial_fit_free(&online->initial_fit);
    new_units_free(&online->new_units);
    model_free(&online->model);
    pool_free(&online->tools);
    pool_free(&online->pool);
    free(online);
    opened->online = NULL;
}
