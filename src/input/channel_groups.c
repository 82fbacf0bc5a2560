#include "input/channel_groups.h"

#include "input/contact_groups.h"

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
                    "(4, 5, 6, 7)), and leave out any channel that is not an electrode",
                    size, channels);
    if (!lists->every && channels > GROUP_MOST_CHANNELS)
        return FAIL(
            error, SIEVE_BAD_SETTING,
            "nothing says where its channels lie. One group would have %d channels, and the "
            "limit is %d without their positions. Add -s input.probe=FILE.json for a probe, "
            "-s input.groups=4 for tetrodes, or -s input.groups=1 for separate wires",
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
        if (count > GROUP_MOST_CHANNELS && !own)
            return FAIL(
                error, SIEVE_BAD_SETTING,
                "group %d would have %d channels, and the limit is %d without their positions. "
                "Give those with input.probe, or divide separate electrodes, as by "
                "-s input.groups=4 for tetrodes",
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

/* Groups the contacts that the rig's file describes. A reference contact can link others, but is
 * not sorted. */
static bool group_contacts(const struct dataset *file, struct pool *pool,
                           struct placed_groups *groups, sieve_error *error)
{
    struct wired_contact *contacts = TAKE(pool, struct wired_contact, file->rows.samples);
    TRY(pool_check(pool, error));
    int count = 0;
    for (int column = 0; column < file->rows.samples; column++) {
        const struct contact *own = &file->contacts[column];
        const bool unused = file->segments.auxiliary && file->segments.auxiliary[column];
        if (own->shank != NO_SHANK)
            contacts[count++] = (struct wired_contact){
                {own->x, own->y}, own->shank, .channel = unused ? CONTACT_UNCONNECTED : column};
    }
    return contact_groups_find(contacts, count, pool, groups, error);
}

/* Gives listed channels the file's positions, if it has them all. */
static bool place_channels(const struct dataset *file, struct pool *pool,
                           struct placed_groups *groups, sieve_error *error)
{
    int64_t count = 0;
    for (int i = 0; i < groups->lists.count; i++)
        count += groups->lists.sizes[i];
    float *positions = TAKE(pool, float, 2 * count);
    TRY(pool_check(pool, error));
    for (int64_t i = 0; i < count; i++) {
        const int column = groups->lists.channels[i];
        if (column >= file->rows.samples || file->contacts[column].shank == NO_SHANK)
            return true;
        positions[2 * i] = file->contacts[column].x;
        positions[2 * i + 1] = file->contacts[column].y;
    }
    groups->positions = positions;
    return true;
}

/* The settings decide, or else the positions in the file, or else the electrodes that were set up
 * on the rig. */
static bool list_groups(const struct input_settings *settings, const struct dataset *file,
                        int channels, struct pool *pool, struct placed_groups *groups,
                        sieve_error *error)
{
    const bool given = settings_give_groups(settings);
    groups->lists = settings->groups;
    if (settings->probe && (groups->lists.every || groups->lists.count))
        return FAIL(error, SIEVE_BAD_SETTING, "input.groups is set too; keep one of the two");
    if (settings->probe)
        return probe_file_read(settings->probe, pool, groups, error);
    if (!given && file->contacts)
        TRY(group_contacts(file, pool, groups, error));
    else if (!given)
        groups->lists = file->segments.groups;
    if (groups->lists.count == 0)
        TRY(list_evenly(channels, file->segments.auxiliary, pool, &groups->lists, error));
    return !file->contacts || place_channels(file, pool, groups, error);
}

/* Replaces the columns' delays, if the probe's file has any. */
static bool give_delays(const struct placed_groups *placed, int channels, struct pool *pool,
                        const float **delays, sieve_error *error)
{
    if (!delays || !placed->delays)
        return true;
    float *own = TAKE(pool, float, channels);
    TRY(pool_check(pool, error));
    for (int group = 0, listed = 0; group < placed->lists.count; group++)
        for (int i = 0; i < placed->lists.sizes[group]; i++, listed++)
            own[placed->lists.channels[listed]] = placed->delays[listed];
    *delays = own;
    return true;
}

static bool choose(const struct input_settings *settings, const struct dataset *file, int channels,
                   struct pool *pool, const struct channel_group **chosen, int *count,
                   const float **delays, sieve_error *error)
{
    struct placed_groups placed = {0};
    if (list_groups(settings, file, channels, pool, &placed, error)) {
        struct channel_group *groups = TAKE(pool, struct channel_group, placed.lists.count);
        *chosen = groups;
        *count = placed.lists.count;
        if (pool_check(pool, error) &&
            fill_groups(&placed.lists, placed.positions, channels, pool, groups, error) &&
            give_delays(&placed, channels, pool, delays, error))
            return true;
    }
    error_prefix(error, "%s", settings->probe ? settings->probe : "input.groups");
    return false;
}

bool channel_groups_choose(const struct input_settings *settings, int channels, struct pool *pool,
                           const struct channel_group **groups, int *count, sieve_error *error)
{
    TRY(choose(settings, &(struct dataset){0}, channels, pool, groups, count, NULL, error));
    for (int i = 0; i < *count; i++)
        if ((*groups)[i].count > GROUP_MOST_CHANNELS)
            return FAIL(
                error, SIEVE_BAD_SETTING,
                "%s: group %d would have %d channels, and in a stream the limit is %d; save "
                "the recording and sort it, or list smaller groups in input.groups",
                settings->probe, i, (*groups)[i].count, GROUP_MOST_CHANNELS);
    return true;
}

static void note_choice(const struct recording *recording, bool given,
                        const sieve_observer *observer)
{
    const struct segments *segments = &recording->files->leader->segments;
    int sorted = 0;
    for (int i = 0; i < recording->group_count; i++)
        sorted += recording->groups[i].count;
    if (sorted < recording->channels)
        observer_note(observer, "%s: sync, reference and auxiliary channels are left out: %d of %d",
                      recording->name, recording->channels - sorted, recording->channels);
    if (!given && recording->files->leader->contacts)
        observer_note(observer,
                      "%s: by the positions in its header, its %d electrodes are %d group%s",
                      recording->name, sorted, recording->group_count,
                      recording->group_count == 1 ? "" : "s");
    else if (!given && segments->groups.count)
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
    const struct dataset *file = recording->files->leader;
    const int columns = recording->channels;
    if (settings->channels != AUTOMATIC && settings->channels != columns)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "%s: has %d channels, but input.channels is %d; leave it out, and choose "
                    "channels with input.groups",
                    recording->name, columns, settings->channels);
    const bool given = settings_give_groups(settings);
    const bool listed = settings->probe || settings->groups.count;
    recording->groups_guessed = !given && !file->segments.groups.count && !file->contacts;
    if (!choose(settings, file, columns, &recording->pool, &recording->groups,
                &recording->group_count, &recording->delays, error)) {
        if (!listed)
            error_prefix(error, "%s", recording->name);
        return false;
    }
    if (!listed)
        note_choice(recording, given, observer);
    return true;
}
