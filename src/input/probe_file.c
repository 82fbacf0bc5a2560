/* The contacts in a probeinterface file. */
#include "base/json_file.h"
#include "input/contact_groups.h"

#include <limits.h>
#include <string.h>

enum { MOST_CONTACTS = 16384 };

struct probe_file {
    json_t *document;
    struct wired_contact *contacts;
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
    if (strcmp(unit, "um") == 0)
        return 1;
    if (strcmp(unit, "mm") == 0)
        return 1e3;
    return strcmp(unit, "m") == 0 ? 1e6 : 0;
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

/* A shank is known by its first contact. */
static int find_shank(const json_t *shanks, size_t contact)
{
    size_t first = 0;
    while (json_array_size(shanks) > 0 &&
           !json_equal(json_array_get(shanks, first), json_array_get(shanks, contact)))
        first++;
    return (int)first;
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

    const int first = file->count;
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = json_array_get(channels, i);
        const double channel = json_is_number(entry) ? json_number_value(entry) : NAN;
        if (channel != trunc(channel) || channel < CONTACT_UNCONNECTED || channel > INT_MAX)
            return refuse(index, "device_channel_indices", "be whole numbers from -1 up", error);
        struct wired_contact *contact = &file->contacts[file->count++];
        *contact =
            (struct wired_contact){.shank = first + find_shank(shanks, i), .channel = (int)channel};
        if (!read_place(json_array_get(positions, i), scale, contact->place))
            return refuse(index, "contact_positions", "be lists of 2 or 3 numbers", error);
    }
    return true;
}

/* They go by the name that SpikeInterface gives them. */
static bool read_delays(const json_t *probe, size_t index, struct wired_contact *contacts,
                        size_t count, sieve_error *error)
{
    const json_t *delays =
        json_object_get(json_object_get(probe, "contact_annotations"), "inter_sample_shift");
    for (size_t i = 0; delays && i < count; i++) {
        const json_t *entry = json_array_get(delays, i);
        const double delay = json_is_number(entry) ? json_number_value(entry) : NAN;
        if (json_array_size(delays) != count || !(delay >= 0 && delay < 1))
            return FAIL(
                error, SIEVE_BAD_INPUT,
                "probes[%zu].contact_annotations.inter_sample_shift must give each contact's delay "
                "as a share of a sample, from 0 to below 1; or leave it out",
                index);
        contacts[i].delay = (float)delay;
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
    file->contacts = TAKE(&file->pool, struct wired_contact, MOST_CONTACTS);
    TRY(pool_check(&file->pool, error));
    for (size_t i = 0; i < json_array_size(probes); i++) {
        const json_t *probe = json_array_get(probes, i);
        const int first = file->count;
        TRY(read_contacts(file, probe, i, error) &&
            read_delays(probe, i, file->contacts + first, (size_t)(file->count - first), error));
    }
    return true;
}

bool probe_file_read(const char *path, struct pool *pool, struct placed_groups *groups,
                     sieve_error *error)
{
    AUTO(probe_file) file = {0};
    TRY(read_file(path, &file, error) &&
        contact_groups_find(file.contacts, file.count, pool, groups, error));
    return groups->lists.count > 0 ||
           FAIL(error, SIEVE_BAD_INPUT, "connects no contact: every device_channel_indices is -1");
}
