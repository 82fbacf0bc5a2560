#include "formats/dataset.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

void dataset_set_rate(struct dataset *dataset, double rate)
{
    if (dataset->sample_rate == AUTOMATIC && rate >= 1 && rate <= 1e7)
        dataset->sample_rate = rate;
}

bool sample_rate_check(double given, double stated, const char *remedy, sieve_error *error)
{
    return given == AUTOMATIC || stated == 0 || fabs(given / stated - 1) <= 1e-3 ||
           FAIL(error, SIEVE_BAD_SETTING,
                "gives a rate of %.10g Hz, but input.sample_rate is %.10g; %s", stated, given,
                remedy);
}

bool dataset_fix_rate(struct dataset *dataset, double rate, sieve_error *error)
{
    TRY(sample_rate_check(dataset->sample_rate, rate, "leave the setting out", error));
    dataset->sample_rate = rate;
    return true;
}

bool dataset_set_gain(struct dataset *dataset, double microvolts, sieve_error *error)
{
    if (microvolts < 0 || !gain_is_possible(microvolts))
        return true;
    const int channels = dataset->continuous ? dataset->rows.samples : dataset->rows.channels;
    double *gains = TAKE(&dataset->pool, double, channels);
    TRY(pool_check(&dataset->pool, error));
    for (int channel = 0; channel < channels; channel++)
        gains[channel] = microvolts;
    dataset->microvolts = gains;
    return true;
}

bool dataset_divide(struct dataset *file, int count, int64_t spikes, sieve_error *error)
{
    file->parts = TAKE(&file->pool, struct dataset, count);
    file->row_parts = spikes ? TAKE(&file->pool, int32_t, spikes) : NULL;
    file->timestamps = spikes ? TAKE(&file->pool, int64_t, spikes) : NULL;
    TRY(pool_check(&file->pool, error));
    file->part_count = count;
    for (int i = 0; i < count; i++) {
        file->parts[i] = (struct dataset){.name = file->name,
                                          .path = file->path,
                                          .format = file->format,
                                          .group = NO_GROUP,
                                          .sample_rate = file->sample_rate,
                                          .timestamp_rate = file->timestamp_rate};
        if (file->start_time)
            file->parts[i].start_time = pool_print(&file->parts[i].pool, "%s", file->start_time);
    }
    return true;
}

bool dataset_prepare_part(struct dataset *part, int number, struct rows shape, sieve_error *error)
{
    part->rows = shape;
    part->rows.data = TAKE(&part->pool, char, (shape.count * shape.row_stride));
    part->rows.count = 0;
    part->timestamps = TAKE(&part->pool, int64_t, shape.count);
    part->group = number;
    part->label = pool_print(&part->pool, "electrode %d", number);
    part->name = pool_print(&part->pool, "%s, electrode %d", part->name, number);
    return pool_check(&part->pool, error);
}

void dataset_add_to_part(struct dataset *file, struct dataset *part, int64_t timestamp)
{
    file->row_parts[file->rows.count] = (int32_t)(part - file->parts);
    file->timestamps[file->rows.count++] = part->timestamps[part->rows.count++] = timestamp;
}

bool dataset_assign_row(struct dataset *table, int64_t row, const char *label, sieve_error *error)
{
    int part = row > 0 ? table->row_parts[row - 1] : 0;
    if (row == 0 || strcmp(table->part_labels[part], label) != 0)
        for (part = 0; part < table->part_count && strcmp(table->part_labels[part], label) != 0;)
            part++;
    table->row_parts[row] = part;
    if (part < table->part_count)
        return true;
    if (part == RECORDING_MOST_CHANNELS)
        return FAIL(
            error, SIEVE_BAD_INPUT,
            "its column of channels has over %d different values; sort it in parts, or remove "
            "that column",
            RECORDING_MOST_CHANNELS);
    table->part_labels =
        (const char **)pool_grow(&table->pool, (void *)table->part_labels, part, sizeof(char *));
    const char *copy = pool_print(&table->pool, "%s", label);
    TRY(pool_check(&table->pool, error));
    table->part_labels[table->part_count++] = copy;
    return true;
}

struct contact *dataset_take_contacts(struct dataset *dataset)
{
    struct contact *contacts = TAKE(&dataset->pool, struct contact, dataset->rows.samples);
    for (int column = 0; contacts && column < dataset->rows.samples; column++)
        contacts[column].shank = NO_SHANK;
    return contacts;
}

void dataset_set_start(struct dataset *dataset, const double date[6], bool utc)
{
    static const double least[] = {1970, 1, 1, 0, 0, 0}, most[] = {9999, 12, 31, 23, 59, 60};
    for (int i = 0; i < LENGTH(least); i++)
        if (!(date[i] >= least[i] && date[i] <= most[i]))
            return;
    dataset->start_time =
        pool_print(&dataset->pool, "%d-%02d-%02dT%02d:%02d:%02d%s", (int)date[0], (int)date[1],
                   (int)date[2], (int)date[3], (int)date[4], (int)date[5], utc ? "Z" : "");
}

bool dataset_is_beside(struct dataset *dataset, const char *name)
{
    const char *path = dataset_companion(dataset, basename(dataset->path), name);
    return path && access(path, F_OK) == 0;
}

bool dataset_open_frames(struct dataset *dataset, const char *path, sieve_error *error)
{
    TRY(pool_check(&dataset->pool, error));
    mapped_file_free(&dataset->contents);
    dataset->segments.path = path;
    if (mapped_file_open(path, &dataset->contents, error))
        return true;
    error_prefix(error, "%s", path);
    return false;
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
    if (dataset->reader.close)
        dataset->reader.close(dataset->reader.context);
    for (int i = 0; dataset->parts && i < dataset->part_count; i++)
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
