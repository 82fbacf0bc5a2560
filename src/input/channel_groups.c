#include "input/channel_groups.h"

#include "input/reader.h"

/* Runs of lists->every electrodes, or one of them all. */
static bool list_evenly(int columns, const bool *auxiliary, struct pool *pool,
                        struct groups_setting *lists, sieve_error *error)
{
    int *sizes = TAKE(pool, int, columns), *members = TAKE(pool, int, columns);
    TRY(pool_check(pool, error));
    int channels = 0;
    for (int column = 0; column < columns; column++)
        if (!auxiliary || !auxiliary[column])
            members[channels++] = column;
    if (channels == 0)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "no channel is an electrode; to sort some anyway, list them, as in ((0), (1))");
    const int size = lists->every ? lists->every : channels;
    if (channels % size != 0)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "groups of %d do not divide %d channels; list the groups, as in ((0, 1, 2, 3), "
                    "(4, 5, 6, 7)), and leave out any channel that is no electrode",
                    size, channels);
    if (!lists->every && channels > GROUP_MOST_CHANNELS)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "nothing says which channels lie together. One group would have %d channels, "
                    "and the limit is %d. Add -s input.groups=4 for tetrodes, -s input.groups=1 "
                    "for separate wires, or -s input.probe=FILE.json; a dense probe needs a sorter "
                    "that is made for one, such as Kilosort",
                    channels, GROUP_MOST_CHANNELS);
    for (int group = 0; group < channels / size; group++)
        sizes[group] = size;
    *lists = (struct groups_setting){0, channels / size, sizes, members};
    return true;
}

/* `positions` has a pair for each of the listed channels, or is NULL. */
static bool fill_groups(const struct groups_setting *lists, const float *positions, int channels,
                        struct pool *pool, struct channel_group *groups, sieve_error *error)
{
    const struct channel_group **owners = TAKE(pool, const struct channel_group *, channels);
    TRY(pool_check(pool, error));
    const int *member = lists->channels;
    for (int number = 0; number < lists->count; number++) {
        struct channel_group *group = &groups[number];
        const int count = lists->sizes[number];
        const float *own = positions ? positions + 2 * (member - lists->channels) : NULL;
        *group = (struct channel_group){number, count, pool_copy(pool, member, count, sizeof(int)),
                                        probe_single_site(count, own, pool)};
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
        }
    }
    return pool_check(pool, error);
}

static bool choose(const struct input_settings *settings, int channels, struct pool *pool,
                   const struct channel_group **chosen, int *count, sieve_error *error)
{
    struct groups_setting lists = settings->groups;
    const float *positions = NULL;
    if (settings->probe && (lists.every || lists.count))
        return FAIL(error, SIEVE_BAD_SETTING, "input.groups is set too; keep one of the two");
    if (settings->probe)
        TRY(probe_read(settings->probe, pool, &lists, &positions, error));
    else if (lists.count == 0)
        TRY(list_evenly(channels, NULL, pool, &lists, error));
    struct channel_group *groups = TAKE(pool, struct channel_group, lists.count);
    *chosen = groups;
    *count = lists.count;
    return pool_check(pool, error) && fill_groups(&lists, positions, channels, pool, groups, error);
}

bool channel_groups_choose(const struct input_settings *settings, int channels, struct pool *pool,
                           const struct channel_group **groups, int *count, sieve_error *error)
{
    if (choose(settings, channels, pool, groups, count, error))
        return true;
    error_prefix(error, "%s", settings->probe ? settings->probe : "input.groups");
    return false;
}

static void note_choice(const struct recording *recording, bool given,
                        const sieve_observer *observer)
{
    const struct segments *segments = &recording->files->leader->segments;
    int sorted = 0;
    for (int i = 0; i < recording->group_count; i++)
        sorted += recording->groups[i].count;
    if (sorted < recording->channels)
        observer_note(observer, "%s: sync and auxiliary channels are left out: %d of %d",
                      recording->name, recording->channels - sorted, recording->channels);
    if (!given && segments->groups.count)
        observer_note(observer, "%s: the groups are the %d electrodes that were set up on the rig",
                      recording->name, recording->group_count);
    else if (!given && sorted > 1)
        observer_note(observer,
                      "%s: its %d channels are sorted as one group; for separate wires set "
                      "input.groups=1%s",
                      recording->name, sorted, sorted > 4 ? ", and for tetrodes 4" : "");
}

bool recording_choose_groups(const struct input_settings *settings, const sieve_observer *observer,
                             struct recording *recording, sieve_error *error)
{
    const struct segments *segments = &recording->files->leader->segments;
    const int columns = recording->channels;
    if (settings->channels != AUTOMATIC && settings->channels != columns)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "%s: has %d channels, but input.channels is %d; leave it out, and choose "
                    "channels with input.groups",
                    recording->name, columns, settings->channels);
    const bool given = settings_give_groups(settings);
    const bool listed = settings->probe || settings->groups.count;
    struct input_settings own = *settings;
    own.groups = given ? settings->groups : segments->groups;
    recording->groups_guessed = !given && !own.groups.count;
    if (!listed && !own.groups.count &&
        !list_evenly(columns, segments->auxiliary, &recording->pool, &own.groups, error)) {
        error_prefix(error, "%s: input.groups", recording->name);
        return false;
    }
    TRY(channel_groups_choose(&own, columns, &recording->pool, &recording->groups,
                              &recording->group_count, error));
    if (!listed)
        note_choice(recording, given, observer);
    return true;
}
