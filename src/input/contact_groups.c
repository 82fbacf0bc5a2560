#include "input/contact_groups.h"

#include <stdlib.h>

/* In micrometres. Beyond this, two contacts hardly ever see one neuron above the noise. */
static const double NEIGHBOUR_REACH = 100.001;

static bool are_neighbours(const struct wired_contact *a, const struct wired_contact *b)
{
    double square = 0;
    for (int axis = 0; axis < LENGTH(a->place); axis++)
        square += (a->place[axis] - b->place[axis]) * (a->place[axis] - b->place[axis]);
    return square <= NEIGHBOUR_REACH * NEIGHBOUR_REACH && a->shank == b->shank;
}

static int by_channel(const void *left, const void *right)
{
    const struct wired_contact *a = left, *b = right;
    return (a->channel > b->channel) - (a->channel < b->channel);
}

/* Spreads outwards from the first of the contacts. Returns how many it put in `group`. */
static int gather(const struct wired_contact *contacts, bool *grouped, int count,
                  struct wired_contact *group)
{
    int size = 0;
    group[size++] = *contacts;
    for (int next = 0; next < size; next++)
        for (int other = 1; other < count; other++)
            if (!grouped[other] && are_neighbours(&group[next], &contacts[other])) {
                grouped[other] = true;
                group[size++] = contacts[other];
            }
    qsort(group, size, sizeof *group, by_channel);
    return size;
}

/* A flat probe may be given in any plane of three axes. This is the axis that it does not use. */
static int thinnest_axis(const struct wired_contact *group, int size)
{
    double spans[3] = {0};
    for (int axis = 0; axis < LENGTH(spans); axis++)
        for (int i = 0; i < size; i++)
            spans[axis] = fmax(spans[axis], fabs(group[i].place[axis] - group->place[axis]));
    return spans[2] <= fmin(spans[0], spans[1]) ? 2 : spans[1] <= spans[0];
}

bool contact_groups_find(const struct wired_contact *contacts, int count, struct pool *pool,
                         struct placed_groups *groups, sieve_error *error)
{
    AUTO(pool) scratch = {0};
    struct wired_contact *group = TAKE(&scratch, struct wired_contact, count);
    bool *grouped = TAKE(&scratch, bool, count);
    int *sizes = TAKE(pool, int, count), *channels = TAKE(pool, int, count);
    float *positions = TAKE(pool, float, 2L * count), *delays = TAKE(pool, float, count);
    TRY(pool_check(pool, error) && pool_check(&scratch, error));
    *groups = (struct placed_groups){{0, 0, sizes, channels}, .positions = positions};
    int listed = 0;
    for (int first = 0; first < count; first++) {
        if (grouped[first])
            continue;
        const int size = gather(contacts + first, grouped + first, count - first, group);
        const int unused = thinnest_axis(group, size);
        for (const struct wired_contact *contact = group; contact < group + size; contact++)
            if (contact->channel != CONTACT_UNCONNECTED) {
                sizes[groups->lists.count]++;
                delays[listed] = contact->delay;
                channels[listed++] = contact->channel;
                groups->delays = contact->delay != 0 ? delays : groups->delays;
                *positions++ = (float)contact->place[unused == 0];
                *positions++ = (float)contact->place[unused == 2 ? 1 : 2];
            }
        groups->lists.count += sizes[groups->lists.count] > 0;
    }
    return true;
}
