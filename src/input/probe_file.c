/* Channel groups from a probeinterface file. Two contacts are in one group if they are on one shank
 * and a chain of near neighbours joins them. Unconnected contacts count as links, so that a broken
 * one does not cut a shank in two. */
#include "base/json_file.h"
#include "input/channel_groups.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In micrometres. Beyond this, two contacts hardly ever see one neuron above the noise. */
static const double NEIGHBOUR_REACH = 100.001;

enum { MOST_CONTACTS = 16384, UNCONNECTED = -1 };

struct contact {
    double place[3];
    const json_t *shank; /* or NULL */
    size_t probe;
    int channel;
    bool grouped;
};

struct probe_file {
    json_t *document;
    struct contact *contacts;
    int count;
    struct pool pool;
};

static void probe_file_free(struct probe_file *file)
{
    json_decref(file->document);
    pool_free(&file->pool);
}

static bool refuse(size_t probe, const char *field, const char *demand, sieve_error *error)
{
    return FAIL(error, SIEVE_BAD_INPUT, "probes[%zu].%s must %s; or set input.groups instead",
                probe, field, demand);
}

static double micrometres_in(const char *unit)
{
    if (!unit)
        return 0;
    return strcmp(unit, "um") == 0 ? 1 : strcmp(unit, "mm") == 0 ? 1e3 : 1e6 * !strcmp(unit, "m");
}

static bool read_place(const json_t *position, double scale, double *place)
{
    const size_t axes = json_array_size(position);
    TRY(axes == 2 || axes == 3);
    for (size_t axis = 0; axis < axes; axis++) {
        TRY(json_is_number(json_array_get(position, axis)));
        place[axis] = scale * json_number_value(json_array_get(position, axis));
        TRY(isfinite((float)place[axis]));
    }
    return true;
}

static bool read_contacts(struct probe_file *file, const json_t *probe, size_t index,
                          sieve_error *error)
{
    const json_t *positions = json_object_get(probe, "contact_positions");
    const json_t *channels = json_object_get(probe, "device_channel_indices");
    const json_t *shanks = json_object_get(probe, "shank_ids");
    const double scale = micrometres_in(json_string_value(json_object_get(probe, "si_units")));
    const size_t count = json_array_size(positions);
    if (scale == 0)
        return refuse(index, "si_units", "be \"um\", \"mm\" or \"m\"", error);
    if (count == 0 || count > (size_t)(MOST_CONTACTS - file->count))
        return refuse(index, "contact_positions", "list some contacts, up to 16384 in all", error);
    if (json_array_size(channels) != count)
        return refuse(index, "device_channel_indices",
                      "give each contact's channel, as set_device_channel_indices() does", error);
    if (json_array_size(shanks) != 0 && json_array_size(shanks) != count)
        return refuse(index, "shank_ids", "give each contact's shank", error);

    for (size_t i = 0; i < count; i++) {
        const json_t *entry = json_array_get(channels, i);
        const double channel = json_is_number(entry) ? json_number_value(entry) : NAN;
        if (channel != trunc(channel) || channel < UNCONNECTED || channel > INT_MAX)
            return refuse(index, "device_channel_indices", "be whole numbers from -1 up", error);
        struct contact *contact = &file->contacts[file->count++];
        *contact = (struct contact){
            .shank = json_array_get(shanks, i), .probe = index, .channel = (int)channel};
        if (!read_place(json_array_get(positions, i), scale, contact->place))
            return refuse(index, "contact_positions", "be lists of 2 or 3 numbers", error);
    }
    return true;
}

static bool read_file(const char *path, struct probe_file *file, sieve_error *error)
{
    TRY(json_file_load(path, 0, &file->document, error) ||
        error_add_remedy(error, "save it with write_probeinterface()"));
    const json_t *probes = json_object_get(file->document, "probes");
    if (json_array_size(probes) == 0)
        return FAIL(error, SIEVE_BAD_INPUT, "lists no probes; save it with write_probeinterface()");
    file->contacts = TAKE(&file->pool, struct contact, MOST_CONTACTS);
    TRY(pool_check(&file->pool, error));
    for (size_t i = 0; i < json_array_size(probes); i++)
        TRY(read_contacts(file, json_array_get(probes, i), i, error));
    return true;
}

static bool are_neighbours(const struct contact *a, const struct contact *b)
{
    double square = 0;
    for (int axis = 0; axis < LENGTH(a->place); axis++)
        square += (a->place[axis] - b->place[axis]) * (a->place[axis] - b->place[axis]);
    return square <= NEIGHBOUR_REACH * NEIGHBOUR_REACH && a->probe == b->probe &&
           (!a->shank || json_equal(a->shank, b->shank));
}

static int by_channel(const void *left, const void *right)
{
    return ((const struct contact *)left)->channel - ((const struct contact *)right)->channel;
}

/* Floods outwards from one contact. Returns how many connected contacts it found, and lists their
 * channels, in rising order, and their positions. */
static int gather(struct probe_file *file, int first, struct contact *queue, int *channels,
                  float *positions)
{
    int queued = 0, found = 0;
    queue[queued++] = file->contacts[first];
    file->contacts[first].grouped = true;
    for (int next = 0; next < queued; next++)
        for (int other = first + 1; other < file->count; other++)
            if (!file->contacts[other].grouped &&
                are_neighbours(&queue[next], &file->contacts[other])) {
                file->contacts[other].grouped = true;
                queue[queued++] = file->contacts[other];
            }
    qsort(queue, queued, sizeof *queue, by_channel);
    for (const struct contact *contact = queue; contact < queue + queued; contact++)
        if (contact->channel != UNCONNECTED) {
            channels[found++] = contact->channel;
            *positions++ = (float)contact->place[0];
            *positions++ = (float)contact->place[1];
        }
    return found;
}

bool probe_read(const char *path, struct pool *pool, struct groups_setting *groups,
                const float **positions, sieve_error *error)
{
    AUTO(probe_file) file = {0};
    TRY(read_file(path, &file, error));
    int *sizes = TAKE(pool, int, file.count), *channels = TAKE(pool, int, file.count);
    float *places = TAKE(pool, float, 2L * file.count);
    struct contact *queue = TAKE(&file.pool, struct contact, file.count);
    TRY(pool_check(pool, error) && pool_check(&file.pool, error));
    *positions = places;
    *groups = (struct groups_setting){0, 0, sizes, channels};
    for (int first = 0; first < file.count; first++) {
        const int size =
            file.contacts[first].grouped ? 0 : gather(&file, first, queue, channels, places);
        if (size > 0)
            sizes[groups->count++] = size;
        channels += size;
        places += 2L * size;
    }
    return groups->count > 0 ||
           FAIL(error, SIEVE_BAD_INPUT, "connects no contact: every device_channel_indices is -1");
}
