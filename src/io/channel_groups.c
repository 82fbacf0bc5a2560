#include "io/channel_groups.h"

static bool list_evenly(int channels, struct pool *pool, struct groups_setting *lists,
                        sieve_error *error)
{
    const int size = lists->every ? lists->every : channels;
    if (channels % size != 0)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "groups of %d do not divide %d channels; list the groups, as in ((0, 1, 2, 3), "
                    "(4, 5, 6, 7)), and leave out any channel that is no electrode",
                    size, channels);
    int *sizes = TAKE(pool, int, channels / size), *members = TAKE(pool, int, channels);
    TRY(pool_check(pool, error));
    for (int channel = 0; channel < channels; channel++) {
        sizes[channel / size] = size;
        members[channel] = channel;
    }
    *lists = (struct groups_setting){0, channels / size, sizes, members};
    return true;
}

static bool fill_groups(const struct groups_setting *lists, int channels,
                        struct channel_group *groups, sieve_error *error)
{
    AUTO(pool) pool = {0};
    const struct channel_group **owners = TAKE(&pool, const struct channel_group *, channels);
    TRY(pool_check(&pool, error));
    const int *member = lists->channels;
    for (int number = 0; number < lists->count; number++) {
        struct channel_group *group = &groups[number];
        *group = (struct channel_group){.number = number, .count = lists->sizes[number]};
        if (group->count > GROUP_MOST_CHANNELS)
            return FAIL(error, SIEVE_BAD_SETTING,
                        "group %d would have %d channels, and the limit is %d. Separate "
                        "electrodes can be divided, as by -s input.groups=4 for tetrodes; a dense "
                        "probe needs a sorter that is made for one, such as Kilosort",
                        number, group->count, GROUP_MOST_CHANNELS);
        for (int i = 0; i < group->count; i++, member++) {
            if (*member >= channels)
                return FAIL(error, SIEVE_BAD_SETTING,
                            "group %d names channel %d, but the recording has channels 0 to %d",
                            number, *member, channels - 1);
            if (owners[*member])
                return FAIL(error, SIEVE_BAD_SETTING,
                            "channel %d is in group %d and again in group %d; name it once",
                            *member, owners[*member]->number, number);
            owners[*member] = group;
            group->channels[i] = *member;
        }
    }
    return true;
}

static bool choose(const struct input_settings *settings, int channels, struct pool *pool,
                   const struct channel_group **chosen, int *count, sieve_error *error)
{
    struct groups_setting lists = settings->groups;
    if (settings->probe && (lists.every || lists.count))
        return FAIL(error, SIEVE_BAD_SETTING, "input.groups is set too; keep one of the two");
    if (settings->probe)
        TRY(probe_read(settings->probe, pool, &lists, error));
    else if (lists.count == 0)
        TRY(list_evenly(channels, pool, &lists, error));
    struct channel_group *groups = TAKE(pool, struct channel_group, lists.count);
    *chosen = groups;
    *count = lists.count;
    return pool_check(pool, error) && fill_groups(&lists, channels, groups, error);
}

bool channel_groups_choose(const struct input_settings *settings, int channels, struct pool *pool,
                           const struct channel_group **groups, int *count, sieve_error *error)
{
    if (choose(settings, channels, pool, groups, count, error))
        return true;
    error_prefix(error, "%s", settings->probe ? settings->probe : "input.groups");
    return false;
}
