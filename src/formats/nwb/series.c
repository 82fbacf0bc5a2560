#include "formats/nwb/series.h"

#include "base/select.h"
#include "formats/nwb/values.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum { DEEPEST = 6, FIRST_STEPS = 1000 };

/* Half-precision values, and any others that C lacks, are read as the next wider type. */
static enum dtype dtype_of(hid_t type)
{
    const size_t size = hdf5.H5Tget_size(type);
    const H5T_class_t class = hdf5.H5Tget_class(type);
    if (class == H5T_FLOAT)
        return size <= sizeof(float) ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
    const bool is_unsigned = hdf5.H5Tget_sign(type) == H5T_SGN_NONE;
    static const enum dtype integers[][2] = {{DTYPE_INT8, DTYPE_UINT8},
                                             {DTYPE_INT16, DTYPE_UINT16},
                                             {DTYPE_INT32, DTYPE_UINT32},
                                             {DTYPE_INT64, DTYPE_UINT64}};
    for (int i = 0; class == H5T_INTEGER && i < LENGTH(integers); i++)
        if (size <= dtype_size(integers[i][0]))
            return integers[i][is_unsigned];
    return DTYPE_UNKNOWN;
}

/* A link may lead into another file. */
static bool share_file(hid_t one, hid_t other)
{
    char names[2][PATH_MAX] = {"", ""};
    hdf5.H5Fget_name(one, names[0], PATH_MAX);
    hdf5.H5Fget_name(other, names[1], PATH_MAX);
    return strcmp(names[0], names[1]) == 0;
}

static void describe_storage(hid_t file, hid_t data, struct nwb_series *series)
{
    const hid_t options = hdf5.H5Dget_create_plist(data);
    const haddr_t address = hdf5.H5Dget_offset(data);
    if (address < INT64_MAX && share_file(file, data) &&
        hdf5.H5Tequal(hdf5.H5Dget_type(data), hdf5_type(series->dtype)) > 0)
        series->address = (int64_t)address;
    hsize_t chunk[H5S_MAX_RANK];
    series->chunk_rows =
        hdf5.H5Pget_chunk(options, H5S_MAX_RANK, chunk) > 0 ? (int64_t)chunk[0] : 1;
    series->stored_bytes = hdf5.H5Pget_layout(options) == H5D_VIRTUAL
                               ? INFINITY
                               : (double)hdf5.H5Dget_storage_size(data);
    for (int i = 0; i < hdf5.H5Pget_nfilters(options); i++) {
        const int filter = hdf5.H5Pget_filter2(options, i, NULL, NULL, NULL, 0, NULL, NULL);
        if (hdf5.H5Zfilter_avail(filter) <= 0)
            series->missing_filter = filter;
    }
}

/* The median step, which a gap does not move. */
static double rough_rate(hid_t timestamps)
{
    double steps[FIRST_STEPS + 1];
    const int64_t count = smaller(FIRST_STEPS, nwb_count(timestamps) - 1);
    if (count < 1 || nwb_count(timestamps) != nwb_row_count(timestamps) ||
        !nwb_read_rows(timestamps, DTYPE_FLOAT64, 0, count + 1, steps))
        return 0;
    for (int i = 0; i < count; i++)
        steps[i] = isfinite(steps[i + 1] - steps[i]) ? steps[i + 1] - steps[i] : 0;
    const double step = select_median(steps, count);
    return step > 0 ? 1 / step : 0;
}

static void describe(hid_t file, hid_t group, hid_t data, struct nwb_series *series)
{
    hsize_t shape[H5S_MAX_RANK];
    series->rank = hdf5.H5Sget_simple_extent_dims(hdf5.H5Dget_space(data), shape, NULL);
    for (int axis = 0; axis < LENGTH(series->shape); axis++)
        series->shape[axis] = axis < series->rank ? (int64_t)shape[axis] : 1;
    series->dtype = dtype_of(hdf5.H5Dget_type(data));
    describe_storage(file, data, series);
    const hid_t start = nwb_dataset(group, "starting_time");
    series->start = nwb_number(start, NAN);
    series->rate = start >= 0 ? nwb_number(nwb_attribute(start, "rate"), 0)
                              : rough_rate(nwb_dataset(group, "timestamps"));
}

/* An extension of the schema may derive a type of its own, so a series is known by its members.
 * NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it */
static void list_group(hid_t file, const char *path, int depth, struct nwb_catalogue *catalogue)
{
    const hid_t group = hdf5.H5Oopen(file, path, H5P_DEFAULT);
    H5G_info_t members;
    if (hdf5.H5Iget_type(group) != H5I_GROUP || hdf5.H5Gget_info(group, &members) < 0)
        return;
    const char *type = nwb_text(nwb_attribute(group, "neurodata_type"));
    const hid_t data = nwb_dataset(group, "data");
    const bool spikes = strcmp(type, "SpikeEventSeries") == 0;
    if (spikes || strcmp(type, "ElectricalSeries") == 0 ||
        (data >= 0 && nwb_dataset(group, "electrodes") >= 0)) {
        if (catalogue->count++ >= NWB_MOST_SERIES)
            return;
        struct nwb_series *series = &catalogue->series[catalogue->count - 1];
        snprintf(series->path, sizeof series->path, "%s", path);
        series->holds_spikes = spikes;
        describe(file, group, data, series);
        return;
    }
    for (hsize_t i = 0; depth < DEEPEST && i < members.nlinks; i++) {
        char name[NWB_PATH_BYTES] = "", child[NWB_PATH_BYTES];
        hdf5.H5Lget_name_by_idx(group, ".", H5_INDEX_NAME, H5_ITER_INC, i, name, sizeof name,
                                H5P_DEFAULT);
        if (*name && snprintf(child, sizeof child, "%s/%s", path, name) < NWB_PATH_BYTES)
            list_group(file, child, depth + 1, catalogue);
    }
}

static bool list_file(const void *path, void *answer, sieve_error *error)
{
    hid_t file;
    TRY(nwb_open(path, &file, error));
    list_group(file, "acquisition", 0, answer);
    list_group(file, "processing", 0, answer);
    return true;
}

bool nwb_series_list(const char *file, struct nwb_catalogue *catalogue, sieve_error *error)
{
    return nwb_ask(file, list_file, file, catalogue, sizeof *catalogue, 0, error);
}

struct rows_request {
    const char *file, *series, *name;
    enum dtype dtype;
    int64_t rows, values; /* of the whole dataset, which may have changed since it was listed */
    int64_t first, count;
};

static bool read_rows(const void *context, void *answer, sieve_error *error)
{
    const struct rows_request *request = context;
    hid_t group;
    TRY(nwb_open_series(request->file, request->series, &group, error));
    const hid_t dataset = nwb_dataset(group, request->name);
    return (nwb_count(dataset) == request->values && nwb_row_count(dataset) == request->rows &&
            nwb_read_rows(dataset, request->dtype, request->first, request->count, answer)) ||
           nwb_refuse_damaged(request->name, error);
}

bool nwb_series_read(const char *file, const struct nwb_series *series, int64_t first,
                     int64_t count, void *values, sieve_error *error)
{
    const int64_t *shape = series->shape, bytes = nwb_series_row_bytes(series);
    const struct rows_request request = {
        file,  series->path, "data", series->dtype, shape[0], shape[0] * shape[1] * shape[2],
        first, count};
    return nwb_ask(file, read_rows, &request, values, (size_t)(count * bytes),
                   (double)smaller(series->chunk_rows, shape[0]) * (double)bytes, error);
}

bool nwb_series_read_times(const char *file, const struct nwb_series *series, double *seconds,
                           sieve_error *error)
{
    const int64_t rows = series->shape[0];
    const struct rows_request request = {
        file, series->path, "timestamps", DTYPE_FLOAT64, rows, rows, 0, rows};
    return nwb_ask(file, read_rows, &request, seconds, sizeof *seconds * rows, 0, error);
}
