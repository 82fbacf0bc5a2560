#include "commands/stream/groups.h"

#include "base/observer.h"
#include "commands/sort/given_model.h"
#include "input/infer/resolve_layout.h"
#include "input/infer/spike_clock.h"
#include "model/scale.h"

#include <math.h>
#include <string.h>

enum { ORDER_SPIKES = SPACING_ROWS, END = -1 };

/* Following drift moves each centre towards a mean, which suits no other metric. */
static bool resolve_metric(struct sieve_settings *settings, const struct model *given,
                           sieve_error *error)
{
    TRY(given ||
        metric_check_for_fit(&settings->cluster, settings->input.format == FORMAT_RAW, error));
    if ((given ? given->mixture.metric : metric_of(&settings->cluster)).kind == METRIC_EUCLIDEAN)
        return true;
    if (settings->stream.adapt == TOGGLE_ON)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "only a model with the Euclidean metric can adapt; set stream.adapt = false");
    settings->stream.adapt = TOGGLE_OFF;
    return true;
}

static bool arrange_first_spikes(struct rows *rows, struct input_settings *input,
                                 sieve_error *error)
{
    struct dataset dataset = {.name = "stdin", .rows = *rows, .layout_known = rows->channels > 1};
    TRY(resolve_layout(&dataset, input, NULL, error));
    *rows = dataset.rows;
    return true;
}

bool groups_add(struct groups *groups, int number, struct model *model, sieve_error *error)
{
    struct live_group *group = groups->by_number[number] =
        TAKE(&groups->pool, struct live_group, 1);
    TRY(pool_check(&groups->pool, error));
    *group = (struct live_group){.settings = *groups->settings,
                                 .name = "stream",
                                 .latest = NAN,
                                 .highest_when_saved = -1,
                                 .first = END};
    groups->end = (int)larger(groups->end, number + 1);
    struct stream_settings *stream = &group->settings.stream;
    if (stream->groups == TOGGLE_ON)
        snprintf(group->name, sizeof group->name, "group %d", number);
    const bool learns = !model || model->unit_count == 0;
    TRY(resolve_metric(&group->settings, learns ? NULL : model, error));
    TRY(!learns || table_read(&group->settings.cluster.centers, &groups->pool, error));
    if (stream->adapt == TOGGLE_AUTO)
        stream->adapt = learns || groups->adapted_before[number] ? TOGGLE_ON : TOGGLE_OFF;
    if (stream->replay == TOGGLE_AUTO)
        stream->replay = groups->recorded ? TOGGLE_ON : TOGGLE_OFF;
    if (learns)
        group->settings.input.model = NULL;
    return online_open(&group->settings, model, groups->numbers_used[number], group->name,
                       arrange_first_spikes, groups->observer, &group->sorter, error);
}

void groups_free(struct groups *groups)
{
    for (int number = 0; number < groups->end; number++)
        if (groups->by_number[number]) {
            open_online_sorter_free(&groups->by_number[number]->sorter);
            spike_log_free(&groups->by_number[number]->log);
            spike_log_free(&groups->by_number[number]->waveform_log);
        }
    model_free(&groups->common);
    pool_free(&groups->pool);
}

int group_highest_unit(const struct live_group *group)
{
    const struct model *model =
        group && group->sorter.online ? online_model_to_keep(group->sorter.online) : NULL;
    return model ? model->unit_count : -1;
}

int group_units(const struct live_group *group)
{
    if (group_highest_unit(group) <= 0)
        return 0;
    const struct model *model = online_model(group->sorter.online);
    int units = model->probe ? model->unit_count : 0;
    for (int component = 0; component < model->mixture.count; component++) {
        int first = 0;
        while (model->component_units[first] != model->component_units[component])
            first++;
        units += first == component;
    }
    return units;
}

int groups_units(const struct groups *groups)
{
    int units = 0;
    for (int number = 0; number < groups->end; number++)
        units += group_units(groups->by_number[number]);
    return units;
}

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
    if (group && group->layout.row_stride >
                     0) { /* later lines have shown that the first had the wrong width */
        open_online_sorter_free(&group->sorter);
        group->sorter.online = NULL;
        TRY(online_open(&group->settings, NULL, groups->numbers_used[number], group->name,
                        arrange_first_spikes, groups->observer, &group->sorter, error));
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

static bool keeps(const struct groups *groups, const sieve_answer *answer)
{
    return groups->folder && (answer->unit > 0 || groups->by_number[answer->group]->log.bytes);
}

struct spike_log groups_describe_log(const struct groups *groups, int number)
{
    const struct model *model = online_model(groups->by_number[number]->sorter.online);
    return (struct spike_log){
        groups->folder, groups->settings->stream.groups == TOGGLE_ON ? number : -1,
        STREAM_SPIKES_NAME,
        .header = {STREAM_SPIKES_MAGIC, number, model->channels, model->samples,
                   model->kind == KIND_FEATURES, groups->sample_rate}};
}

bool groups_keep_spike(const struct groups *groups, const sieve_answer *answer, const float *values,
                       sieve_error *error)
{
    if (!keeps(groups, answer))
        return true;
    struct live_group *group = groups->by_number[answer->group];
    if (!group->log.bytes) {
        group->log = groups_describe_log(groups, answer->group);
        TRY(spike_log_open(&group->log, online_model(group->sorter.online)->microvolts, error));
    }
    return spike_log_add(&group->log, answer, values, error);
}

bool groups_flush_spikes(const struct groups *groups, sieve_error *error)
{
    for (int number = 0; number < groups->end; number++) {
        struct live_group *group = groups->by_number[number];
        TRY(!group ||
            (spike_log_flush(&group->waveform_log, error) && spike_log_flush(&group->log, error)));
    }
    return true;
}

static bool keep_cut_spike(struct groups *groups, const struct batch *batch, int index,
                           sieve_error *error)
{
    const sieve_answer *answer = &batch->answers[index];
    struct live_group *group = groups->by_number[answer->group];
    if (!keeps(groups, answer))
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
    for (int i = group->first; i != END; i = next[i], count++) {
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
    group->first = END;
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
        if (group->first == END) {
            present[count++] = group;
            group->first = i;
        } else {
            next[group->last] = i;
        }
        group->last = i;
        next[i] = END;
    }
    for (int i = 0; i < count; i++)
        TRY(sort_group(groups, present[i], batch, next, error));
    return true;
}

bool groups_poll(struct groups *groups, sieve_error *error)
{
    for (int number = 0; number < groups->end; number++)
        if (groups->by_number[number] && groups->by_number[number]->sorter.online)
            TRY(online_poll(groups->by_number[number]->sorter.online, error));
    return true;
}

bool groups_finish(struct groups *groups, sieve_error *error)
{
    for (int number = 0; number < groups->end; number++)
        if (groups->by_number[number])
            TRY(online_finish(groups->by_number[number]->sorter.online, error));
    return true;
}
