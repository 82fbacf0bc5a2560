/* Sorting a batch of spikes that came already cut, each with its own group's sorter. */
#include "base/observer.h"
#include "commands/sort/given_model.h"
#include "commands/stream/groups.h"
#include "input/infer/spike_clock.h"
#include "model/scale.h"

#include <math.h>
#include <string.h>

/* The order of a spike's values is chosen from this many spikes. */
enum { ORDER_SPIKES = SPACING_ROWS };

/* A sorter with no model is given flat rows, and divides them itself. */
static bool lay_out(struct groups *groups, struct live_group *group, const struct batch *batch,
                    sieve_error *error)
{
    const struct model *model = online_model(group->sorter.online);
    const struct input_settings *input = &groups->settings->input;
    struct rows *layout = &group->layout;
    *layout = rows_packed(NULL, batch->dtype, 0, model ? model->channels : 1,
                          model ? model->samples : batch->columns);
    if (model && input->layout == LAYOUT_INTERLEAVED) {
        layout->channel_stride = layout->sample_stride;
        layout->sample_stride *= layout->channels;
    }
    if (model)
        group->first_spikes = pool_take(&groups->pool, ORDER_SPIKES, batch->row_bytes);
    return pool_check(&groups->pool, error);
}

static bool prepare_group(struct groups *groups, int number, const struct batch *batch,
                          sieve_error *error)
{
    struct live_group *group = groups->by_number[number];
    if (group && group->layout.row_stride == (int64_t)batch->row_bytes)
        return true;
    if (group && group->layout.row_stride > 0) {
        /* Later lines have shown that the first had the wrong width. */
        TRY(groups_restart(groups, number, error));
    } else if (!group) {
        AUTO(model) model = {0};
        const bool given = groups->common.channels > 0;
        TRY(!given || model_copy(&groups->common, &model, error));
        TRY(groups_add(groups, number, given ? &model : NULL, error));
    }
    return lay_out(groups, groups->by_number[number], batch, error);
}

/* As `sort -m` does, reads the values in the order that suits the model. The choice is made again
 * whenever the spikes have doubled, so that one odd spike at the start decides nothing. */
static bool choose_order(const struct groups *groups, struct live_group *group, sieve_error *error)
{
    const struct rows *layout = &group->layout;
    const struct input_settings *input = &groups->settings->input;
    const int count = group->first_count;
    if (count & (count - 1) || layout->channels == 1 || input->layout != LAYOUT_AUTO ||
        input->channels != AUTOMATIC || input->samples != AUTOMATIC)
        return true;
    struct sieve_settings settings = group->settings;
    struct dataset dataset = {.name = group->name,
                              .rows = rows_packed(group->first_spikes, layout->dtype, count, 1,
                                                  layout->channels * layout->samples)};
    TRY(given_model_admit(online_model(group->sorter.online), &dataset, &settings, error));
    group->layout = dataset.rows;
    if (count == ORDER_SPIKES && settings.input.layout == LAYOUT_INTERLEAVED)
        observer_note(groups->observer, "%s: read as interleaved, which suits the model",
                      group->name);
    return true;
}

static bool add_first_spike(const struct groups *groups, struct live_group *group, const char *row,
                            sieve_error *error)
{
    const int64_t size = group->layout.row_stride;
    memcpy(group->first_spikes + group->first_count++ * size, row, (size_t)size);
    return choose_order(groups, group, error);
}

/* An adapting sorter needs rising times, so its clock continues when the rig's clock restarts. */
static double sorters_time(struct live_group *group, double seconds)
{
    if (group->settings.stream.adapt == TOGGLE_ON && seconds < group->latest - LONGEST_DISORDER)
        group->shift += group->latest + LONGEST_DISORDER - seconds;
    group->latest = seconds;
    return seconds + group->shift;
}

static bool keep_cut_spike(struct groups *groups, const struct batch *batch, int index,
                           sieve_error *error)
{
    const sieve_answer *answer = &batch->answers[index];
    struct live_group *group = groups->by_number[answer->group];
    if (!groups_would_keep(groups, answer))
        return true;
    if (!group->restored)
        group->restored = TAKE(&groups->pool, float, batch->columns);
    TRY(pool_check(&groups->pool, error));
    struct rows row = group->layout;
    row.data = batch->rows + index * batch->row_bytes;
    row.count = 1;
    online_restore(group->sorter.online, &row, group->restored);
    return groups_keep_spike(groups, answer, group->restored, error);
}

/* Sorts a group's spikes, which `next` chains together. */
static bool sort_group(struct groups *groups, struct live_group *group, const struct batch *batch,
                       const int *next, sieve_error *error)
{
    double times[BATCH_MOST_SPIKES];
    int32_t units[BATCH_MOST_SPIKES];
    float probabilities[BATCH_MOST_SPIKES];
    const size_t size = batch->row_bytes;
    const bool timed = !isnan(batch->answers[group->first].seconds);
    int count = 0;
    for (int i = group->first; i != NO_SPIKE; i = next[i], count++) {
        memcpy(batch->gathered + count * size, batch->rows + i * size, size);
        times[count] = sorters_time(group, batch->answers[i].seconds);
    }
    for (int done = 0; done < count;) {
        const char *start = batch->gathered + done * size;
        const bool choosing = group->first_spikes && group->first_count < ORDER_SPIKES;
        TRY(!choosing || add_first_spike(groups, group, start, error));
        struct rows rows = group->layout;
        rows.data = start;
        rows.count = choosing ? 1 : count - done;
        TRY(online_sort(group->sorter.online, &rows, timed ? times + done : NULL, units + done,
                        probabilities + done, error));
        done += (int)rows.count;
    }
    for (int i = group->first, place = 0; place < count; i = next[i], place++) {
        batch->answers[i].unit = units[place];
        batch->answers[i].probability = probabilities[place];
        TRY(keep_cut_spike(groups, batch, i, error));
    }
    group->first = NO_SPIKE;
    group->spikes += count;
    return true;
}

bool groups_sort(struct groups *groups, const struct batch *batch, sieve_error *error)
{
    struct live_group *present[SIEVE_MOST_GROUPS];
    int next[BATCH_MOST_SPIKES], count = 0;
    for (int i = 0; i < batch->count; i++) {
        const sieve_answer *answer = &batch->answers[i];
        if (answer->bad)
            continue;
        TRY(prepare_group(groups, answer->group, batch, error));
        struct live_group *group = groups->by_number[answer->group];
        if (group->first == NO_SPIKE) {
            present[count++] = group;
            group->first = i;
        } else {
            next[group->last] = i;
        }
        group->last = i;
        next[i] = NO_SPIKE;
    }
    for (int i = 0; i < count; i++)
        TRY(sort_group(groups, present[i], batch, next, error));
    return true;
}
