#include "commands/stream/trace/rig_groups.h"

#include "base/observer.h"
#include "input/contact_groups.h"

#include <stdlib.h>

/* A dense probe's model cannot be learnt live, so its contacts are taken so many at a time. */
enum { NEIGHBOURS = 4 };

static int by_depth(const void *left, const void *right, void *context)
{
    const int a = *(const int *)left, b = *(const int *)right;
    const struct contact *contacts = context;
    return contacts[a].y != contacts[b].y ? (contacts[a].y < contacts[b].y ? -1 : 1) : a - b;
}

static bool divide_dense_groups(struct live_trace *trace, struct groups_setting *lists,
                                sieve_error *error)
{
    const int room = trace->recording.channels;
    int *sizes = TAKE(&trace->pool, int, room), *channels = TAKE(&trace->pool, int, room);
    TRY(pool_check(&trace->pool, error));
    int count = 0;
    for (int i = 0, first = 0; i < lists->count; first += lists->sizes[i++]) {
        const int size = lists->sizes[i], most = size > GROUP_MOST_CHANNELS ? NEIGHBOURS : size;
        for (int member = first; member < first + size; member++)
            channels[member] = lists->channels[member];
        if (most < size)
            qsort_r(channels + first, size, sizeof *channels, by_depth, (void *)trace->contacts);
        for (int left = size; left > 0; left -= most)
            sizes[count++] = (int)smaller(left, most);
    }
    if (count > lists->count)
        observer_note(
            trace->groups->observer,
            "%s: with no model, its contacts are sorted in %d groups of %d neighbours, so "
            "a neuron may appear in several; for whole neurons, sort a recording of this "
            "probe and give the result with -m",
            trace->recording.name, count, NEIGHBOURS);
    *lists = (struct groups_setting){0, count, sizes, channels};
    return true;
}

static bool group_by_position(struct live_trace *trace, struct groups_setting *lists,
                              sieve_error *error)
{
    struct wired_contact *wired =
        TAKE(&trace->pool, struct wired_contact, trace->recording.channels);
    TRY(pool_check(&trace->pool, error));
    int count = 0;
    for (int channel = 0; channel < trace->recording.channels; channel++) {
        const struct contact *own = &trace->contacts[channel];
        if (own->shank != NO_SHANK)
            wired[count++] =
                (struct wired_contact){{own->x, own->y}, own->shank, .channel = channel};
    }
    struct placed_groups placed = {0};
    TRY(contact_groups_find(wired, count, &trace->pool, &placed, error));
    *lists = placed.lists;
    return divide_dense_groups(trace, lists, error);
}

bool rig_groups_choose(struct live_trace *trace, struct groups_setting *lists, sieve_error *error)
{
    const int channels = trace->recording.channels;
    if (trace->contacts)
        return group_by_position(trace, lists, error);
    *lists = (struct groups_setting){.every = channels > GROUP_MOST_CHANNELS ? 1 : channels};
    if (channels > 1)
        observer_note(trace->groups->observer,
                      "%s: does not say where its channels lie, so they are sorted %s; set "
                      "input.groups to 4 for tetrodes, or 1 for separate wires",
                      trace->recording.name, lists->every == 1 ? "each alone" : "as one group");
    return true;
}
