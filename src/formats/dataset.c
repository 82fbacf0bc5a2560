#include "formats/dataset.h"

#include <ctype.h>
#include <inttypes.h>
#include <unistd.h>

void dataset_set_rate(struct dataset *dataset, double rate)
{
    if (dataset->sample_rate == AUTOMATIC && rate >= 1 && rate <= 1e7)
        dataset->sample_rate = rate;
}

bool dataset_set_gain(struct dataset *dataset, double microvolts, sieve_error *error)
{
    if (!(microvolts >= 1e-9 && microvolts <= 1e6))
        return true;
    const int channels = dataset->continuous ? dataset->rows.samples : dataset->rows.channels;
    double *gains = TAKE(&dataset->pool, double, channels);
    TRY(pool_check(&dataset->pool, error));
    for (int channel = 0; channel < channels; channel++)
        gains[channel] = microvolts;
    dataset->microvolts = gains;
    return true;
}

bool dataset_divide(struct dataset *file, int count, sieve_error *error)
{
    file->parts = TAKE(&file->pool, struct dataset, count);
    TRY(pool_check(&file->pool, error));
    file->part_count = count;
    for (int i = 0; i < count; i++)
        file->parts[i] = (struct dataset){.name = file->name,
                                          .path = file->path,
                                          .format = file->format,
                                          .group = NO_GROUP,
                                          .sample_rate = file->sample_rate};
    return true;
}

const char *dataset_companion(struct dataset *dataset, const char *cut, const char *ending)
{
    const int stem = (int)(cut - dataset->path);
    const char *small = pool_print(&dataset->pool, "%.*s%s", stem, dataset->path, ending);
    char *capitals = pool_print(&dataset->pool, "%.*s%s", stem, dataset->path, ending);
    if (!small || !capitals)
        return NULL;
    for (char *letter = capitals + stem; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    return access(small, F_OK) != 0 && access(capitals, F_OK) == 0 ? capitals : small;
}

void dataset_free(struct dataset *dataset)
{
    for (int i = 0; i < dataset->part_count; i++)
        pool_free(&dataset->parts[i].pool);
    mapped_file_free(&dataset->contents);
    pool_free(&dataset->pool);
}

void strided_array_pack(struct strided_array *array, bool column_major)
{
    const int rank = (int)larger(array->rank, 2);
    if (array->rank == 1)
        array->shape[1] = 1;
    /* Unsigned, since the header of an empty array may promise any length. */
    uint64_t stride = dtype_size(array->dtype);
    for (int i = 0; i < rank; i++) {
        const int axis = column_major ? i : rank - 1 - i;
        array->strides[axis] = (int64_t)stride;
        stride *= (uint64_t)array->shape[axis];
    }
}

struct shape_text shape_to_text(int rank, const int64_t *shape)
{
    struct shape_text shown = {""};
    for (int axis = 0, used = 0; axis < rank; axis++)
        used += snprintf(shown.text + used, sizeof shown.text - used, "%s%" PRId64,
                         axis ? " x " : "", shape[axis]);
    return shown;
}
