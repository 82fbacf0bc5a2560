#include "formats/stream_spikes.h"

#include "formats/format.h"

#include <string.h>

static bool recognise(const struct read_request *request)
{
    const struct mapped_file *contents = &request->dataset->contents;
    return contents->size >= sizeof(struct stream_spikes_header) &&
           memcmp(contents->bytes, STREAM_SPIKES_MAGIC, sizeof STREAM_SPIKES_MAGIC) == 0;
}

struct stream_spike stream_spikes_record(const struct dataset *dataset, int64_t row)
{
    struct stream_spike spike;
    memcpy(&spike, (const char *)dataset->rows.data + row * dataset->rows.row_stride - sizeof spike,
           sizeof spike);
    return spike;
}

/* Either kind of time is given only if every spike has it. */
static bool read_times(struct dataset *dataset, sieve_error *error)
{
    double *times = TAKE(&dataset->pool, double, dataset->rows.count);
    int64_t *samples = TAKE(&dataset->pool, int64_t, dataset->rows.count);
    TRY(pool_check(&dataset->pool, error));
    bool timed = true, stamped = dataset->sample_rate > 0;
    for (int64_t row = 0; row < dataset->rows.count; row++) {
        const struct stream_spike spike = stream_spikes_record(dataset, row);
        times[row] = spike.seconds;
        samples[row] = spike.sample;
        timed &= isfinite(spike.seconds) != 0;
        stamped &= spike.sample != SIEVE_NO_SAMPLE;
    }
    dataset->times = timed ? times : NULL;
    dataset->timestamps = timed && stamped ? samples : NULL;
    dataset->timestamp_rate = dataset->timestamps ? dataset->sample_rate : 0;
    return true;
}

static bool read_spikes(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const char *bytes = dataset->contents.bytes;
    struct stream_spikes_header header = {0};
    if (recognise(request))
        memcpy(&header, bytes, sizeof header);
    const size_t start = stream_spikes_header_bytes(&header);
    if (header.channels < 1 || header.samples < 1 || header.group < 0 ||
        header.group >= SIEVE_MOST_GROUPS || start > dataset->contents.size ||
        !(header.sample_rate >= 0 && isfinite(header.sample_rate)))
        return FAIL(error, SIEVE_BAD_INPUT, "does not begin as a stream's spikes do; restore it");
    TRY(rows_check_size(header.channels, header.samples, error));

    const size_t size = stream_spikes_record_bytes(&header);
    const int64_t count = format_count_records(request, dataset->contents.size - start, size);
    dataset->rows = rows_packed(bytes + start + (count > 0 ? sizeof(struct stream_spike) : 0),
                                DTYPE_FLOAT32, count, header.channels, header.samples);
    dataset->rows.row_stride = (int64_t)size;
    dataset->layout_known = true;
    dataset->kind = header.are_features ? KIND_FEATURES : KIND_WAVEFORMS;
    dataset->group = header.group;
    dataset->label = pool_print(&dataset->pool, "group %d", header.group);
    dataset->sample_rate = header.sample_rate;
    const double *gains =
        pool_copy(&dataset->pool, bytes + sizeof header, header.channels, sizeof(double));
    for (int i = 0; gains && i < header.channels; i++)
        gains = isnormal(gains[i]) ? gains : NULL;
    dataset->microvolts = gains;
    return read_times(dataset, error);
}

/* It is read only if it is named, since a stream's folder may lie among the rig's own files. */
const struct format stream_spikes_format = {.name = "spikesieve stream",
                                            .extensions = (const char *const[]){".live", NULL},
                                            .from_rig = true,
                                            .recognise = recognise,
                                            .read = read_spikes,
                                            .kind = FILE_HOLDS_OTHER};
