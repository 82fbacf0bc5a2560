#include "formats/nwb/values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A child gets far more CPU time than an undamaged file takes: some to find its way in the file,
 * which is more in a large one, and some to decode. */
enum { LEAST_SECONDS = 3, MOST_FINDING_SECONDS = 16, BYTES_A_SECOND = 1 << 22 };

static int allowed_seconds(const char *path, double decoded_bytes)
{
    struct stat status = {0};
    stat(path, &status);
    return LEAST_SECONDS + (int)smaller(status.st_size / BYTES_A_SECOND, MOST_FINDING_SECONDS) +
           (int)fmin(decoded_bytes / BYTES_A_SECOND, 1e6);
}

bool nwb_ask(const char *path, bool (*run)(const void *context, void *answer, sieve_error *error),
             const void *context, void *answer, size_t size, double extra_bytes, sieve_error *error)
{
    const struct subprocess_job job = {
        .run = run,
        .context = context,
        .answer = answer,
        .size = size,
        .seconds = allowed_seconds(path, (double)size + extra_bytes),
        .crash_message =
            "is damaged: the HDF5 library crashed or hung on it; copy or save it again"};
    return hdf5_run(&job, error);
}

bool nwb_refuse_damaged(const char *part, sieve_error *error)
{
    return FAIL(error, SIEVE_BAD_INPUT,
                "%s cannot be read, so the file is damaged or incomplete; copy or save it again",
                part);
}

bool nwb_open(const char *path, hid_t *file, sieve_error *error)
{
    *file = hdf5.H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    return *file >= 0 ||
           FAIL(error, SIEVE_BAD_INPUT,
                "cannot be opened as HDF5: it is cut short, damaged, still being written, or no "
                "NWB 2 file; copy or save it again");
}

bool nwb_open_series(const char *path, const char *series, hid_t *group, sieve_error *error)
{
    hid_t file;
    TRY(nwb_open(path, &file, error));
    *group = hdf5.H5Oopen(file, series, H5P_DEFAULT);
    return *group >= 0 || nwb_refuse_damaged("the series", error);
}

hid_t nwb_dataset(hid_t group, const char *name)
{
    return hdf5.H5Dopen2(group, name, H5P_DEFAULT);
}

hid_t nwb_attribute(hid_t owner, const char *name)
{
    return hdf5.H5Aopen(owner, name, H5P_DEFAULT);
}

int64_t nwb_row_count(hid_t dataset)
{
    hsize_t shape[H5S_MAX_RANK];
    const int rank = hdf5.H5Sget_simple_extent_dims(hdf5.H5Dget_space(dataset), shape, NULL);
    return rank > 0 ? (int64_t)shape[0] : -1;
}

bool nwb_read_rows(hid_t dataset, enum dtype dtype, int64_t first, int64_t count, void *values)
{
    const hid_t space = hdf5.H5Dget_space(dataset);
    hsize_t start[H5S_MAX_RANK] = {first}, shape[H5S_MAX_RANK];
    const int rank = hdf5.H5Sget_simple_extent_dims(space, shape, NULL);
    TRY(rank > 0);
    shape[0] = count;
    return hdf5.H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, shape, NULL) >= 0 &&
           hdf5.H5Dread(dataset, hdf5_type(dtype), hdf5.H5Screate_simple(rank, shape, NULL), space,
                        H5P_DEFAULT, values) >= 0;
}

static bool is_attribute(hid_t item)
{
    return hdf5.H5Iget_type(item) == H5I_ATTR;
}

static bool read_as(hid_t item, hid_t type, void *values)
{
    return (is_attribute(item)
                ? hdf5.H5Aread(item, type, values)
                : hdf5.H5Dread(item, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values)) >= 0;
}

int64_t nwb_count(hid_t item)
{
    return hdf5.H5Sget_simple_extent_npoints(is_attribute(item) ? hdf5.H5Aget_space(item)
                                                                : hdf5.H5Dget_space(item));
}

bool nwb_numbers(hid_t item, int64_t count, double *numbers)
{
    return nwb_count(item) == count && read_as(item, hdf5_type(DTYPE_FLOAT64), numbers);
}

/* The item's own type is the one to read it by, since HDF5 converts no character sets. */
bool nwb_texts(hid_t item, int64_t count, const char **texts)
{
    const hid_t type = is_attribute(item) ? hdf5.H5Aget_type(item) : hdf5.H5Dget_type(item);
    TRY(nwb_count(item) == count && hdf5.H5Tget_class(type) == H5T_STRING);
    if (hdf5.H5Tis_variable_str(type) > 0) {
        TRY(read_as(item, type, (void *)texts));
        for (int64_t i = 0; i < count; i++)
            texts[i] = texts[i] ? texts[i] : "";
        return true;
    }
    const size_t size = hdf5.H5Tget_size(type);
    char *letters = calloc((size_t)count, size);
    bool read = letters && read_as(item, type, letters);
    for (int64_t i = 0; read && i < count; i++)
        read = (texts[i] = strndup(letters + i * size, size));
    free(letters);
    return read;
}

double nwb_number(hid_t item, double otherwise)
{
    double number = 0;
    return nwb_numbers(item, 1, &number) ? number : otherwise;
}

const char *nwb_text(hid_t item)
{
    const char *text = NULL;
    return nwb_texts(item, 1, &text) ? text : "";
}
