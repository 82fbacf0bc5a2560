#include "pipeline/online/online.h"

#include "base/algebra.h"
#include "base/observer.h"
#include "compute/device.h"
#include "pipeline/online/online_em.h"
#include "pipeline/online/initial_fit.h"
#include "pipeline/online/new_units.h"
#include "base/task.h"
#include "model/classify.h"
#include "stages/features/variation.h"

#include <inttypes.h>
#include <stdlib.h>

/* The latest spikes that a review sorts, and the spikes between two reviews. */
enum { WINDOW = 64 * FOLLOW_STEP, REVIEW_STEP = 16 * FOLLOW_STEP };

/* At the end of the input, fewer spikes than this are not worth a model. */
enum { FEWEST_TO_LEARN = 20 };

struct live {
    struct sieve_settings settings;
    const char *name;
    const sieve_observer *observer;
    bool adapts;
    int numbers_used; /* by an earlier run */

    struct model model; /* with no units, until one is learnt */
    bool interleaved;   /* how a flat row holds the model's channels */
    bool own_history;   /* the spikes are those that a fixed model was fitted to */
    int64_t sorted;     /* with the model */

    /* Made anew whenever the model gains components. */
    struct labeller labeller;
    struct follower follower;
    double *anchors;
    struct pool tools;

    /* A ring of the latest spikes. A fixed model needs only a block of them. */
    struct matrix features;
    float *heights;
    double *times;
    bool timed;

    struct task task; /* the lesson, or after it a review */
    struct lesson lesson;
    struct review review;
    struct pool pool;
};

/* `anchors` are those of the components that were there before. */
static bool make_tools(struct live *live, const double *anchors, int anchored, sieve_error *error)
{
    struct mixture *mixture = &live->model.mixture;
    pool_free(&live->tools);
    live->labeller = labeller_take(&live->tools, &live->settings.compute, &live->model);
    if (!live->adapts)
        return pool_check(&live->tools, error);
    live->follower = follower_take(&live->tools, mixture);
    live->anchors = TAKE(&live->tools, double, ((int64_t)mixture->count * mixture->dimensions));
    TRY(pool_check(&live->tools, error));
    copy(live->anchors, mixture->means, (int64_t)mixture->count * mixture->dimensions);
    if (anchors)
        copy(live->anchors, anchors, (int64_t)anchored * mixture->dimensions);
    return true;
}

static bool take_model(struct live *live, struct model *model, sieve_error *error)
{
    model_free(&live->model);
    live->model = *model;
    *model = (struct model){0};
    if (!live_model(live))
        return true;
    live->model.unit_count = (int)larger(live->model.unit_count, live->numbers_used);
    if (live->adapts)
        TRY(mixture_settle(&live->model.mixture, error));
    const int room = live->adapts ? WINDOW : BLOCK_ROWS;
    live->features =
        matrix_take(&live->pool, room, live->model.mixture.dimensions, live->model.precision);
    live->heights = TAKE(&live->pool, float, room);
    live->times = TAKE(&live->pool, double, room);
    return pool_check(&live->pool, error) && make_tools(live, NULL, 0, error);
}

static bool start_fit(struct live *live, bool (*fit)(void *context, sieve_error *error),
                      void *context, sieve_error *error)
{
    const bool replays = live->settings.stream.replay == TOGGLE_ON;
    return task_start(&live->task, fit, context, replays ? TASK_AT_ONCE : TASK_YIELDING, error);
}

/* ---- Learning ---- */

/* Spikes that no model fits, such as too few distinct ones, are no reason to stop the stream. */
static bool end_lesson(struct live *live, sieve_error *error)
{
    AUTO(lesson) lesson = {0};
    const bool learnt = task_finish(&live->task, error);
    lesson = live->lesson;
    live->lesson = (struct lesson){.settings = lesson.settings};
    if (!learnt && error->status != SIEVE_BAD_INPUT)
        return false;
    if (!learnt) {
        observer_note(live->observer, "%s: no model yet: %s", live->name, error->message);
        return true;
    }
    observer_note(live->observer, "%s: learnt %d unit%s from %" PRId64 " spikes", live->name,
                  lesson.model.unit_count, lesson.model.unit_count == 1 ? "" : "s",
                  lesson.spikes.rows.count);
    for (int component = 0; component < lesson.model.mixture.count; component++)
        lesson.model.units[component] += live->numbers_used;
    lesson.model.unit_count += live->numbers_used;
    live->interleaved = lesson.interleaved;
    lesson.model.front_end = live->model.front_end;
    return take_model(live, &lesson.model, error);
}

/* Answers with unit 0 as many of the spikes as come before the model does. */
static bool study(struct live *live, const struct rows *spikes, const double *times,
                  int64_t *answered, sieve_error *error)
{
    *answered = spikes->count;
    if (live->task.started)
        return true;
    TRY(lesson_add(&live->lesson, spikes, times, answered, error));
    return !lesson_is_full(&live->lesson) || start_fit(live, lesson_learn, &live->lesson, error);
}

/* ---- Adapting ---- */

static bool start_review(struct live *live, sieve_error *error)
{
    struct review *review = &live->review;
    const struct matrix *ring = &live->features;
    const int64_t count = smaller(live->sorted, WINDOW);
    const int64_t size = (int64_t)live->model.mixture.count * ring->columns;
    *review = (struct review){.settings = live->settings, .timed = live->timed};
    review->features = matrix_take(&review->pool, count, ring->columns, ring->precision);
    review->heights = TAKE(&review->pool, float, count);
    review->times = TAKE(&review->pool, double, count);
    review->anchors = TAKE(&review->pool, double, size);
    int64_t *order = TAKE(&review->pool, int64_t, count);
    TRY(pool_check(&review->pool, error) && model_copy(&live->model, &review->model, error));

    for (int64_t i = 0; i < count; i++) {
        order[i] = (live->sorted - count + i) % WINDOW;
        review->heights[i] = live->heights[order[i]];
        review->times[i] = live->times[order[i]];
    }
    matrix_gather(ring, order, &review->features);
    copy(review->anchors, live->anchors, size);
    return start_fit(live, review_run, review, error);
}

static bool end_review(struct live *live, sieve_error *error)
{
    TRY(task_finish(&live->task, error));
    AUTO(review) review = live->review;
    live->review = (struct review){0};
    const int anchored = live->model.mixture.count;
    if (review.newcomers.count == 0) {
        copy(live->anchors, review.anchors, (int64_t)anchored * live->model.mixture.dimensions);
        return true;
    }
    for (int unit = live->model.unit_count + 1; unit <= review.unit_count; unit++)
        observer_note(live->observer, "%s: unit %d has appeared", live->name, unit);
    return review_admit(&review, &live->model, error) &&
           make_tools(live, review.anchors, anchored, error);
}

static bool adapt(struct live *live, const struct matrix *features, const int32_t *labels,
                  sieve_error *error)
{
    follower_observe(&live->follower, features, &live->labeller.scores, labels);
    if (live->sorted % FOLLOW_STEP != 0)
        return true;
    follower_step(&live->follower);
    classifier_forget(&live->labeller.classifier);
    const bool may_grow = live->settings.cluster.k == AUTOMATIC && review_is_possible(&live->model);
    if (live->sorted % REVIEW_STEP == 0 && may_grow && !live->task.started)
        TRY(start_review(live, error));
    return !task_is_done(&live->task) || end_review(live, error);
}

/* ---- Sorting ---- */

/* Flat rows get the channels that the lesson found in them. */
static struct rows in_models_shape(const struct live *live, struct rows spikes)
{
    if (spikes.channels == live->model.channels)
        return spikes;
    const int64_t stride = spikes.sample_stride;
    spikes.channels = live->model.channels;
    spikes.samples = live->model.samples;
    spikes.channel_stride = live->interleaved ? stride : stride * spikes.samples;
    spikes.sample_stride = live->interleaved ? stride * spikes.channels : stride;
    return spikes;
}

static void note_heights(struct live *live, const struct source *raw, int64_t place, int64_t count)
{
    const struct waveform_space space = {.alignment = &live->model.alignment, .raw = raw};
    for (int64_t row = 0; row < count; row++)
        live->heights[place + row] = (float)variation_height(&space, row);
}

/* Answers the spikes up to the next change of the model, or a block of them. */
static bool label(struct live *live, const struct rows *spikes, const double *times,
                  int32_t *labels, float *probabilities, int64_t *answered, sieve_error *error)
{
    const struct rows rows = in_models_shape(live, *spikes);
    const struct source source = rows_source(&rows);
    if (live->sorted == 0)
        live->own_history = model_knows_history(&live->model, &rows, times);
    const int64_t place = live->adapts ? live->sorted % WINDOW : 0;
    *answered = smaller(rows.count, live->adapts ? FOLLOW_STEP - place % FOLLOW_STEP : BLOCK_ROWS);

    live->timed = times && (live->adapts || live->model.clock == CLOCK_SECONDS);
    for (int64_t i = 0; i < *answered; i++)
        live->times[place + i] = live->timed ? times[i] : (double)(live->sorted + i);
    const struct matrix features = matrix_slice(&live->features, place, *answered);
    labeller_extract(&live->labeller, &source, 0, &features);
    labeller_label(&live->labeller, &features, live->own_history ? live->times : NULL, labels,
                   probabilities);
    if (live->adapts && live->model.kind == KIND_WAVEFORMS)
        note_heights(live, &source, place, *answered);
    live->sorted += *answered;
    return !live->adapts || adapt(live, &features, labels, error);
}

bool live_sort(struct live *live, const struct rows *spikes, const double *times, int32_t *labels,
               float *probabilities, sieve_error *error)
{
    for (int64_t done = 0, answered = 0; done < spikes->count; done += answered) {
        struct rows rest = *spikes;
        rest.data = (const char *)spikes->data + done * spikes->row_stride;
        rest.count -= done;
        const double *their_times = times ? times + done : NULL;
        TRY(live_tend(live, error));
        if (live_model(live)) {
            TRY(label(live, &rest, their_times, labels + done, probabilities + done, &answered,
                      error));
        } else {
            TRY(study(live, &rest, their_times, &answered, error));
            memset(labels + done, 0, (size_t)answered * sizeof *labels);
            memset(probabilities + done, 0, (size_t)answered * sizeof *probabilities);
        }
    }
    return true;
}

bool live_tend(struct live *live, sieve_error *error)
{
    return live_model(live) || !task_is_done(&live->task) || end_lesson(live, error);
}

bool live_finish(struct live *live, sieve_error *error)
{
    if (live_model(live))
        return true;
    if (!live->task.started && live->lesson.spikes.rows.count >= FEWEST_TO_LEARN)
        TRY(start_fit(live, lesson_learn, &live->lesson, error));
    return !live->task.started || end_lesson(live, error);
}

int64_t live_revision(const struct live *live)
{
    return live->adapts ? live->sorted / FOLLOW_STEP : 0;
}

const struct front_end *live_front_end(const struct live *live)
{
    return &live->model.front_end;
}

void live_set_front_end(struct live *live, const struct front_end *front_end)
{
    struct sieve_settings *settings = &live->lesson.settings;
    live->model.front_end = *front_end;
    settings->input = (struct input_settings){.kind = KIND_WAVEFORMS,
                                              .channels = front_end->group.count,
                                              .sample_rate = front_end->sample_rate};
    if (settings->align.polarity == POLARITY_AUTO)
        settings->align.polarity = front_end->polarity;
}

const struct model *live_model(const struct live *live)
{
    return live->model.unit_count > 0 ? &live->model : NULL;
}

const struct model *live_model_to_keep(const struct live *live)
{
    return live->model.channels > 0 ? &live->model : NULL;
}

bool live_open(const struct sieve_settings *settings, struct model *model, int numbers_used,
               const char *name, const sieve_observer *observer, struct open_live *opened,
               sieve_error *error)
{
    struct live *live = opened->live = calloc(1, sizeof *live);
    if (!live)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory");
    live->settings = *settings;
    live->numbers_used = numbers_used;
    live->name = name;
    live->observer = observer;
    live->adapts = settings->stream.adapt == TOGGLE_ON;
    /* A team of threads would compete with the stream for the cores. */
    if (settings->compute.threads == AUTOMATIC)
        live->settings.compute.threads = 1;
    live->lesson.settings = live->settings;

    AUTO(open_device) cpu = {0}; /* which checks the settings that the kernels depend on */
    return device_open_cpu(&live->settings.compute, &cpu, error) &&
           (!model || take_model(live, model, error));
}

void open_live_free(struct open_live *opened)
{
    struct live *live = opened->live;
    if (!live)
        return;
    sieve_error ignored;
    if (live->task.started)
        task_finish(&live->task, &ignored);
    lesson_free(&live->lesson);
    review_free(&live->review);
    model_free(&live->model);
    pool_free(&live->tools);
    pool_free(&live->pool);
    free(live);
    opened->live = NULL;
}
