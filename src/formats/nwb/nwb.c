/* NWB 2: an ElectricalSeries is a recording, and each SpikeEventSeries is a group of spikes. A
 * constant offset in volts is ignored, since nothing in a sort depends on the baseline. */
#include "formats/block_cache.h"
#include "formats/nwb/choice.h"
#include "formats/nwb/clock.h"
#include "formats/nwb/electrodes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Each block is decoded by a new child process, so blocks must be large enough to repay that
 * cost. */
enum { SMALLEST_BLOCK_BYTES = 1 << 22, LARGEST_BLOCK_BYTES = 1 << 28 };

enum { MOST_ROW_VALUES = 1 << 20 };

/* HDF5 lets a dataset have any shape, and fills in what was never written. */
static bool check_series(const struct nwb_series *series, sieve_error *error)
{
    const int64_t *shape = series->shape;
    const double row_values = (double)shape[1] * (double)shape[2];
    if (series->dtype == DTYPE_UNKNOWN)
        return FAIL(
            error, SIEVE_BAD_INPUT,
            "its data are missing or are not numbers; if they lie in another file, put that "
            "beside this one");
    if (series->rank < 1 + series->holds_spikes || series->rank > 2 + series->holds_spikes ||
        shape[0] < 0 || shape[1] < 1 || shape[2] < 1 || row_values > MOST_ROW_VALUES)
        return FAIL(error, SIEVE_BAD_INPUT, "its data are %s; save them as %s",
                    shape_to_text((int)smaller(series->rank, 3), shape).text,
                    series->holds_spikes ? "(spikes, channels, samples)" : "(samples, channels)");
    if (series->missing_filter)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "is compressed with HDF5 filter %d, which is not installed; set "
                    "HDF5_PLUGIN_PATH to a folder that has it, or save the file with gzip",
                    series->missing_filter);
    const double values = (double)shape[0] * row_values;
    return (values <= DEFLATE_BEST_RATIO * (double)series->stored_bytes && values < 1e15) ||
           FAIL(error, SIEVE_BAD_INPUT,
                "claims %.0f values, but only %.0f bytes were written; copy or save the file again",
                values, series->stored_bytes);
}

static bool give_gains(const struct nwb_electrodes *electrodes, int channels,
                       struct dataset *dataset, sieve_error *error)
{
    double *gains = TAKE(&dataset->pool, double, channels);
    TRY(pool_check(&dataset->pool, error));
    for (int i = 0; i < channels; i++) {
        gains[i] =
            electrodes->count == channels ? electrodes->list[i].microvolts : electrodes->microvolts;
        if (!gain_is_possible(gains[i]))
            return true;
    }
    dataset->microvolts = gains;
    return true;
}

/* A writer that knows no positions often fills in NaN, or 0 for all. */
static bool has_positions(const struct nwb_electrodes *electrodes)
{
    const struct nwb_electrode *list = electrodes->list;
    bool differ = false, apart = electrodes->group_count == electrodes->count;
    for (int i = 0; i < electrodes->count; i++) {
        TRY(isfinite((float)list[i].x) && isfinite((float)list[i].y));
        differ |= list[i].x != list[0].x || list[i].y != list[0].y;
        for (int j = 0; j < i; j++)
            apart |= list[j].group == list[i].group &&
                     (list[j].x != list[i].x || list[j].y != list[i].y);
    }
    return differ && apart;
}

static bool give_groups(const struct nwb_electrodes *electrodes, struct dataset *dataset,
                        sieve_error *error)
{
    const struct nwb_electrode *list = electrodes->list;
    if (has_positions(electrodes)) {
        struct contact *contacts = dataset_take_contacts(dataset);
        for (int i = 0; contacts && i < electrodes->count; i++)
            contacts[i] = (struct contact){(float)list[i].x, (float)list[i].y, list[i].group};
        dataset->contacts = contacts;
    } else if (electrodes->group_count > 1) {
        int *sizes = TAKE(&dataset->pool, int, electrodes->group_count);
        int *channels = TAKE(&dataset->pool, int, electrodes->count);
        TRY(pool_check(&dataset->pool, error));
        dataset->segments.groups =
            (struct groups_setting){0, electrodes->group_count, sizes, channels};
        for (int group = 0; group < electrodes->group_count; group++)
            for (int i = 0; i < electrodes->count; i++)
                if (list[i].group == group) {
                    sizes[group]++;
                    *channels++ = i;
                }
    }
    return pool_check(&dataset->pool, error);
}

/* The table describes what was acquired. A processed series may have been corrected already. */
static bool give_delays(const struct nwb_series *series, const struct nwb_electrodes *electrodes,
                        struct dataset *dataset, sieve_error *error)
{
    float *delays = TAKE(&dataset->pool, float, electrodes->count);
    TRY(pool_check(&dataset->pool, error));
    bool known = electrodes->count > 0 && strstr(series->path, "acquisition/") == series->path;
    for (int i = 0; i < electrodes->count; i++) {
        delays[i] = (float)electrodes->list[i].delay;
        known &= delays[i] >= 0 && delays[i] < 1;
    }
    dataset->delays = known ? delays : NULL;
    return true;
}

struct decoder {
    const char *file;
    struct nwb_series series;
    int64_t block_frames;
};

static bool decode_block(void *context, int64_t block, void *frames, sieve_error *error)
{
    const struct decoder *decoder = context;
    const int64_t first = block * decoder->block_frames;
    const int64_t count = smaller(decoder->block_frames, decoder->series.shape[0] - first);
    if (nwb_series_read(decoder->file, &decoder->series, first, count, frames, error))
        return true;
    error_prefix(error, "%s, samples %" PRId64 " to %" PRId64, decoder->series.path, first,
                 first + count - 1);
    return false;
}

/* Blocks are whole chunks where memory allows, so that no chunk is inflated twice. */
static bool attach_frames(const struct nwb_series *series, struct dataset *dataset,
                          sieve_error *error)
{
    const int64_t bytes = nwb_series_row_bytes(series), frames = series->shape[0];
    if (series->address > 0 &&
        frames * bytes <= (int64_t)dataset->contents.size - series->address) {
        dataset->rows.data = (const char *)dataset->contents.bytes + series->address;
        return true;
    }
    struct decoder *decoder = TAKE(&dataset->pool, struct decoder, 1);
    TRY(pool_check(&dataset->pool, error));
    const int64_t chunk = larger(1, smaller(series->chunk_rows, LARGEST_BLOCK_BYTES / bytes));
    const int64_t chunks = larger(1, SMALLEST_BLOCK_BYTES / (chunk * bytes));
    *decoder = (struct decoder){dataset->path, *series, larger(1, smaller(chunks * chunk, frames))};
    return block_cache_attach(dataset,
                              (struct block_decoder){.block_frames = decoder->block_frames,
                                                     .decode = decode_block,
                                                     .context = decoder},
                              error);
}

static bool read_recording(const struct nwb_series *series, const struct nwb_electrodes *electrodes,
                           struct dataset *dataset, sieve_error *error)
{
    const int channels = (int)series->shape[1];
    if (channels > RECORDING_MOST_CHANNELS || (electrodes->count && electrodes->count != channels))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "its data are %s, and it lists %d electrodes; save them as (samples, "
                    "channels), with up to %d channels",
                    shape_to_text(series->rank, series->shape).text, electrodes->count,
                    RECORDING_MOST_CHANNELS);
    dataset->continuous = true;
    dataset->rows = rows_packed(NULL, series->dtype, series->shape[0], 1, channels);
    return nwb_clock_read(series, dataset, error) &&
           give_gains(electrodes, channels, dataset, error) &&
           give_groups(electrodes, dataset, error) &&
           give_delays(series, electrodes, dataset, error) && attach_frames(series, dataset, error);
}

/* The schema puts the channels before the samples, but the number of electrodes overrides that. */
static bool read_spikes(const struct nwb_series *series, const struct nwb_electrodes *electrodes,
                        struct dataset *part, sieve_error *error)
{
    const int64_t count = series->shape[0];
    const int middle = (int)series->shape[1], last = (int)series->shape[2];
    void *values = TAKE(&part->pool, char, (count * nwb_series_row_bytes(series)));
    part->times = TAKE(&part->pool, double, count);
    part->label = pool_print(&part->pool, "%s", basename(series->path));
    part->name = pool_print(&part->pool, "%s, %s", part->name, basename(series->path));
    TRY(pool_check(&part->pool, error));
    const bool channels_last =
        series->rank == 2 || (last == electrodes->count && middle != electrodes->count);
    part->rows = channels_last ? rows_interleaved(values, series->dtype, count, last, middle)
                               : rows_packed(values, series->dtype, count, middle, last);
    TRY(count == 0 || (nwb_series_read(part->path, series, 0, count, values, error) &&
                       nwb_series_read_times(part->path, series, part->times, error)));
    for (int64_t row = 0; row < count; row++)
        if (!isfinite(part->times[row]))
            return FAIL(error, SIEVE_BAD_INPUT,
                        "timestamp %" PRId64 " (counting from 0) is not finite; repair it", row);
    return give_gains(electrodes, part->rows.channels, part, error);
}

static bool read_nwb(const struct read_request *request, sieve_error *error)
{
    struct dataset *file = request->dataset;
    if (!file->contents.mapped || strcmp(file->path, "-") == 0)
        return FAIL(error, SIEVE_BAD_INPUT, "an NWB file cannot come through a pipe; name it");
    AUTO(pool) pool = {0};
    struct nwb_catalogue *catalogue = TAKE(&pool, struct nwb_catalogue, 1);
    struct nwb_electrodes *electrodes = TAKE(&pool, struct nwb_electrodes, 1);
    TRY(pool_check(&pool, error) && nwb_series_list(file->path, catalogue, error) &&
        nwb_choice_make(request, catalogue, error));
    TRY(!catalogue->series->holds_spikes || dataset_divide(file, catalogue->count, 0, error));
    for (int i = 0; i < catalogue->count; i++) {
        const struct nwb_series *series = &catalogue->series[i];
        if (!check_series(series, error) ||
            !nwb_electrodes_read(file->path, series, electrodes, error) ||
            !(series->holds_spikes ? read_spikes(series, electrodes, &file->parts[i], error)
                                   : read_recording(series, electrodes, file, error))) {
            error_prefix(error, "%s", series->path);
            return false;
        }
    }
    return true;
}

/* It is read only if it is named, since a rig's folder may hold a converted copy of its files. */
const struct format nwb_format = {
    .name = "NWB",
    .key = FORMAT_NWB,
    .extensions = (const char *const[]){".nwb", NULL},
    .from_rig = true,
    .read = read_nwb,
};
