#include "pipeline/online/adaptation.h"

#include "base/algebra.h"
#include "base/observer.h"
#include "stages/features/variation.h"

#include <math.h>

/* In spikes. A routine search takes all that the ring holds, to tell a weak neuron from the
 * background. One that a change has prompted takes the latest. */
enum { RING = 1 << 14, LATEST = 1 << 12, SHORTEST_INTERVAL = 1 << 10, LONGEST_INTERVAL = 1 << 17 };

/* A change is of this many standard errors. */
static const double STANDARD_ERRORS = 4;

/* `anchors` are those of the first so many components. The others begin at their means. */
static bool make_tools(struct adaptation *adaptation, const double *anchors, int anchored,
                       sieve_error *error)
{
    struct mixture *mixture = &adaptation->model->mixture;
    const int64_t size = (int64_t)mixture->count * mixture->dimensions;
    struct pool *tools = &adaptation->tools;
    pool_free(tools);
    adaptation->online_em = online_em_take(tools, mixture);
    adaptation->anchors = pool_copy(tools, mixture->means, size, sizeof(double));
    adaptation->searched_means = pool_copy(tools, mixture->means, size, sizeof(double));
    TRY(pool_check(tools, error));
    if (anchors)
        copy(adaptation->anchors, anchors, (int64_t)anchored * mixture->dimensions);
    return true;
}

void adaptation_free(struct adaptation *adaptation)
{
    fit_task_abandon(&adaptation->task);
    new_units_free(&adaptation->new_units);
    pool_free(&adaptation->tools);
    pool_free(&adaptation->pool);
}

void adaptation_forget(struct adaptation *adaptation)
{
    adaptation->count = adaptation->searched = adaptation->far = adaptation->far_before = 0;
    adaptation->interval = SHORTEST_INTERVAL;
    adaptation->stale = adaptation->task.task.started;
}

bool adaptation_start(struct adaptation *adaptation, sieve_error *error)
{
    const struct model *model = adaptation->model;
    struct pool *pool = &adaptation->pool;
    adaptation_free(adaptation);
    adaptation_forget(adaptation);
    adaptation->features = matrix_take(pool, RING, model->mixture.dimensions, model->precision);
    adaptation->heights = TAKE(pool, float, RING);
    adaptation->times = TAKE(pool, double, RING);
    return pool_check(pool, error) && make_tools(adaptation, NULL, 0, error);
}

void adaptation_keep(struct adaptation *adaptation, const struct source *waveforms,
                     const struct matrix *features, const float *distances, const double *times)
{
    const struct model *model = adaptation->model;
    const struct waveform_space space = {.alignment = &model->alignment, .raw = waveforms};
    const double gate = online_em_gate(features->columns);
    adaptation->timed = times;
    for (int64_t row = 0; row < features->rows; row++, adaptation->count++) {
        const int64_t place = adaptation->count % RING;
        const struct matrix room = matrix_slice(&adaptation->features, place, 1);
        matrix_gather(features, &row, &room);
        adaptation->times[place] = times ? times[row] : (double)adaptation->count;
        if (model->kind == KIND_WAVEFORMS)
            adaptation->heights[place] = (float)variation_height(&space, row);
        adaptation->far += distances[row] > gate;
    }
}

static bool start_search(struct adaptation *adaptation, int64_t most, sieve_error *error)
{
    struct new_units *new_units = &adaptation->new_units;
    const struct mixture *mixture = &adaptation->model->mixture;
    const struct matrix *ring = &adaptation->features;
    const int64_t count = smaller(adaptation->count, most);
    const int64_t size = (int64_t)mixture->count * ring->columns;
    *new_units = (struct new_units){.settings = *adaptation->settings, .timed = adaptation->timed};
    new_units->features = matrix_take(&new_units->pool, count, ring->columns, ring->precision);
    new_units->heights = TAKE(&new_units->pool, float, count);
    new_units->times = TAKE(&new_units->pool, double, count);
    new_units->anchors = pool_copy(&new_units->pool, adaptation->anchors, size, sizeof(double));
    int64_t *order = TAKE(&new_units->pool, int64_t, count);
    TRY(pool_check(&new_units->pool, error) &&
        model_copy(adaptation->model, &new_units->model, error));

    for (int64_t i = 0; i < count; i++) {
        order[i] = (adaptation->count - count + i) % RING;
        new_units->heights[i] = adaptation->heights[order[i]];
        new_units->times[i] = adaptation->times[order[i]];
    }
    matrix_gather(ring, order, &new_units->features);
    copy(adaptation->searched_means, mixture->means, size);
    adaptation->searched = adaptation->count;
    adaptation->far_before += adaptation->far;
    adaptation->far = 0;
    return fit_task_start(&adaptation->task, new_units_search, new_units,
                          &adaptation->settings->stream, error);
}

static bool end_search(struct adaptation *adaptation, bool *changed, sieve_error *error)
{
    struct model *model = adaptation->model;
    TRY(task_finish(&adaptation->task.task, error));
    AUTO(new_units) new_units = adaptation->new_units;
    adaptation->new_units = (struct new_units){0};
    const bool stale = adaptation->stale;
    adaptation->stale = false;
    *changed = !stale && new_units.found.count > 0;
    if (!stale && !*changed)
        copy(adaptation->anchors, new_units.anchors,
             (int64_t)model->mixture.count * model->mixture.dimensions);
    if (!*changed)
        return true;
    for (int unit = model->unit_count + 1; unit <= new_units.unit_count; unit++)
        observer_note(adaptation->observer, "%s: unit %d has appeared", adaptation->name, unit);
    return new_units_admit(&new_units, model, error) &&
           make_tools(adaptation, new_units.anchors, model->mixture.count - new_units.found.count,
                      error);
}

static bool has_mean_moved(const struct adaptation *adaptation)
{
    const struct mixture *mixture = &adaptation->model->mixture;
    for (int component = 0; component < mixture->count; component++) {
        const double *before = adaptation->searched_means + (size_t)component * mixture->dimensions;
        if (new_units_displacement(mixture, component, before) >
            1 + online_em_scatter(mixture->dimensions))
            return true;
    }
    return false;
}

static bool has_more_far_spikes(const struct adaptation *adaptation)
{
    const double ratio = (double)(adaptation->count - adaptation->searched) /
                         (double)larger(adaptation->searched, 1);
    const double expected = ratio * (double)(adaptation->far_before + 1);
    return (double)adaptation->far > expected + STANDARD_ERRORS * sqrt(expected * (1 + ratio));
}

static bool start_search_if_due(struct adaptation *adaptation, sieve_error *error)
{
    const int64_t since = adaptation->count - adaptation->searched;
    if (since >= adaptation->interval) {
        const int64_t interval = adaptation->count / (adaptation->count < RING ? 4 : 1);
        adaptation->interval = smaller(larger(interval, SHORTEST_INTERVAL), LONGEST_INTERVAL);
        return start_search(adaptation, RING, error);
    }
    if (since < SHORTEST_INTERVAL || since % SHORTEST_INTERVAL >= ONLINE_EM_STEP ||
        !(has_mean_moved(adaptation) || has_more_far_spikes(adaptation)))
        return true;
    adaptation->interval -= since;
    return start_search(adaptation, LATEST, error);
}

bool adaptation_search(struct adaptation *adaptation, bool *changed, sieve_error *error)
{
    *changed = false;
    if (adaptation->settings->cluster.k == AUTOMATIC && new_units_can_search(adaptation->model) &&
        !adaptation->task.task.started)
        TRY(start_search_if_due(adaptation, error));
    return !task_is_done(&adaptation->task.task) || end_search(adaptation, changed, error);
}
