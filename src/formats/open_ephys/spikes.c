/* The spikes that Open Ephys cuts, from version 0.6 on. Each electrode has a folder,
 * spikes/DETECTOR/ELECTRODE, with waveforms.npy as (spikes, channels, samples) and
 * sample_numbers.npy. Their rate and gains are in structure.oebin, three folders up. */
#include "base/json_file.h"
#include "formats/format.h"
#include "formats/npy.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WAVEFORMS_FILE "waveforms.npy"
#define TIMES_FILE "sample_numbers.npy"

static enum file_kind inspect(const char *path)
{
    return strcmp(basename(path), WAVEFORMS_FILE) == 0 ? FILE_HOLDS_SPIKES : FILE_HOLDS_COMPANION;
}

static bool claims(const char *path)
{
    AUTO(dataset) file = {.path = path};
    return (!strcmp(basename(path), WAVEFORMS_FILE) || !strcmp(basename(path), TIMES_FILE)) &&
           dataset_is_beside(&file, TIMES_FILE) &&
           dataset_is_beside(&file, "electrode_indices.npy");
}

static bool take_gains(const json_t *sources, struct dataset *dataset, sieve_error *error)
{
    const int channels = dataset->rows.channels;
    if (json_array_size(sources) != (size_t)channels)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has %d channels, but structure.oebin lists %zu for it; copy both again",
                    channels, json_array_size(sources));
    double *microvolts = TAKE(&dataset->pool, double, channels);
    TRY(pool_check(&dataset->pool, error));
    for (int i = 0; i < channels; i++) {
        microvolts[i] = json_member_number(json_array_get(sources, i), "bit_volts");
        if (!gain_is_possible(microvolts[i]))
            return true;
    }
    dataset->microvolts = microvolts;
    return true;
}

/* `folder` is the electrode's whole path, and an entry has the last two parts of it. */
static const json_t *find_entry(const json_t *electrodes, const char *folder)
{
    for (size_t i = 0; i < json_array_size(electrodes); i++) {
        const json_t *entry = json_array_get(electrodes, i);
        const char *own = json_member_text(entry, "folder");
        const size_t length = strlen(own) - (*own && own[strlen(own) - 1] == '/');
        const char *tail = length < strlen(folder) ? strchr(folder, '\0') - length : NULL;
        if (tail && tail[-1] == '/' && strncmp(tail, own, length) == 0)
            return entry;
    }
    return NULL;
}

static bool describe(struct dataset *dataset, sieve_error *error)
{
    const char *here = dataset_companion(dataset, basename(dataset->path), ".");
    const char *path =
        dataset_companion(dataset, basename(dataset->path), "../../../structure.oebin");
    char folder[PATH_MAX];
    TRY(pool_check(&dataset->pool, error));
    if (!realpath(here, folder))
        return true;
    dataset->label = pool_print(&dataset->pool, "%s", basename(folder));
    json_t *structure = NULL;
    if (access(path, F_OK) == 0 && !json_file_load(path, 0, &structure, error)) {
        error_prefix(error, "structure.oebin");
        return error_add_remedy(error, "restore it");
    }
    const json_t *entry = find_entry(json_object_get(structure, "spikes"), folder);
    dataset_set_rate(dataset, json_member_number(entry, "sample_rate"));
    const bool described =
        !entry || take_gains(json_object_get(entry, "source_channels"), dataset, error);
    json_decref(structure);
    return described;
}

static bool read_times(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const char *path = dataset_companion(dataset, basename(dataset->path), TIMES_FILE);
    AUTO(mapped_file) file = {0};
    struct rows times;
    if (!pool_check(&dataset->pool, error) || !mapped_file_open(path, &file, error) ||
        !npy_values(&file, &times, error)) {
        error_prefix(error, TIMES_FILE);
        return false;
    }
    /* A crash can leave the last buffer of either file unwritten. */
    enum { BUFFERED_SPIKES = 4096 };
    const int64_t count = smaller(times.count, dataset->rows.count);
    if (times.dtype != DTYPE_INT64 || times.big_endian ||
        larger(times.count, dataset->rows.count) - count > smaller(BUFFERED_SPIKES, count / 2))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds %" PRId64 " spikes, but " TIMES_FILE " holds %" PRId64
                    " values of type %s; copy the folder again",
                    dataset->rows.count, times.count, dtype_name(times.dtype));
    if (times.count != dataset->rows.count)
        observer_note(request->observer,
                      "%s: holds %" PRId64 " spikes, and " TIMES_FILE " %" PRId64
                      " times; the first %" PRId64 " are read",
                      dataset->name, dataset->rows.count, times.count, count);
    dataset->rows.count = count;
    dataset->timestamp_rate = dataset->sample_rate;
    dataset->timestamps = TAKE(&dataset->pool, int64_t, count);
    TRY(pool_check(&dataset->pool, error));
    memcpy(dataset->timestamps, times.data, count * sizeof(int64_t));
    return true;
}

static bool read_spikes(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    return npy_waveforms(&dataset->contents, &dataset->rows, error) && describe(dataset, error) &&
           read_times(request, error);
}

const struct format open_ephys_spikes_format = {
    .name = "Open Ephys spikes",
    .key = FORMAT_OPEN_EPHYS,
    .extensions = (const char *const[]){NULL},
    .claims = claims,
    .read = read_spikes,
    .inspect = inspect,
    .from_rig = true,
};
