#include "commands/stream/groups.h"

#include "input/infer/resolve_layout.h"

#include <math.h>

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
                                 .first = NO_SPIKE};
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

bool groups_restart(struct groups *groups, int number, sieve_error *error)
{
    struct live_group *group = groups->by_number[number];
    open_online_sorter_free(&group->sorter);
    return online_open(&group->settings, NULL, groups->numbers_used[number], group->name,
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

bool groups_would_keep(const struct groups *groups, const sieve_answer *answer)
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
    if (!groups_would_keep(groups, answer))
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
