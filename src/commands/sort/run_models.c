/* Finding each group's model in what -m names. */
#include "base/json_fields.h"
#include "commands/sort/run.h"

static bool read_only_model(struct run *run, sieve_error *error)
{
    TRY(run_read_group_model(run, run->groups, WHOLE_RESULT, error));
    const char *path = run->settings.input.model = run->groups->settings.input.model;
    return run->group_count == 1 ||
           FAIL(error, SIEVE_BAD_SETTING,
                "%s: is the model of one group, but the input has %d; give -m the folder of a "
                "result with the same groups, or %s",
                path, run->group_count,
                run->input.continuous ? "choose one group with input.groups"
                                      : "sort one electrode's file");
}

static bool has_channels(const json_t *entry, const struct channel_group *group)
{
    const json_t *channels = json_object_get(entry, "channels");
    TRY(json_array_size(channels) == (size_t)group->count);
    for (int i = 0; i < group->count; i++)
        TRY(json_number_value(json_array_get(channels, i)) == group->channels[i]);
    return true;
}

/* A model applied to another electrode would give units that mean nothing. */
static bool check_groups(const struct run *run, const json_t *entries, sieve_error *error)
{
    const struct recording *recording = &run->input.recording;
    bool same = json_array_size(entries) == (size_t)run->group_count;
    for (int i = 0; same && i < recording->group_count; i++)
        same = has_channels(json_array_get(entries, i), &recording->groups[i]);
    const char *folder = run->settings.input.model;
    return same || FAIL(error, SIEVE_BAD_SETTING,
                        "%s: holds models of %zu groups, which are not the input's; set the groups "
                        "as in its run.prm, or give -m one of its group-N folders",
                        folder, json_array_size(entries));
}

bool run_read_group_model(struct run *run, struct group *group, int number, sieve_error *error)
{
    TRY((run->input.continuous ? model_load_for_recording : model_load_to_sort)(
        run->settings.input.model, number, &group->result.model, error));
    group->settings.input.model = group->result.model.path;
    return true;
}

bool run_read_models(struct run *run, const sieve_observer *observer, sieve_error *error)
{
    const char *summary = pool_print(&run->pool, "%s/summary.json", run->settings.input.model);
    TRY(pool_check(&run->pool, error));
    AUTO(json_reader) index = {NULL, NULL, error};
    const char *given = run->settings.input.model;
    const json_t *entries = json_reader_open(summary, &index) ? json_field(&index, "groups") : NULL;
    /* A stream's folder has no index, but each model of a recording knows its channels. */
    const bool by_numbers = run->input.continuous && model_exists(given, run->groups->number);
    if (model_exists(given, WHOLE_RESULT) || (!entries && !by_numbers))
        return read_only_model(run, error);
    if (!run->input.continuous)
        return run_match_electrodes(run, entries, observer, error);
    TRY(!entries || check_groups(run, entries, error));
    for (int i = 0; i < run->group_count; i++)
        TRY(run_read_group_model(run, &run->groups[i], run->groups[i].number, error));
    return true;
}
