#include "trial.h"

#include <float.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GUARD_BYTES = 256 };

struct guarded {
    struct guarded *older;
    unsigned char *mapping, *start;
    size_t mapped_bytes, bytes;
};

struct trial trial_start(struct device *device, enum precision precision)
{
    return (struct trial){.device = device, .precision = precision, .random = random_start(1, 0)};
}

void trial_end(struct trial *trial)
{
    while (trial->array_count > 0)
        device_array_free(&trial->arrays[--trial->array_count]);
    for (const struct guarded *block = trial->newest; block; block = block->older) {
        for (int i = 1; i <= GUARD_BYTES; i++)
            assert_int_equal(block->start[-i], 0xff);
        for (size_t i = 0; i < block->bytes; i++) /* FNV-1a */
            trial->digest = (trial->digest ^ block->start[i]) * 0x100000001b3;
        assert_int_equal(munmap(block->mapping, block->mapped_bytes), 0);
    }
    trial->newest = NULL;
    pool_free(&trial->pool);
}

double trial_epsilon(const struct trial *trial)
{
    return trial->precision == PRECISION_DOUBLE ? DBL_EPSILON : FLT_EPSILON;
}

double *trial_doubles(struct trial *trial, int64_t count)
{
    double *values = TAKE(&trial->pool, double, count);
    assert_non_null(values);
    return values;
}

void *trial_guarded(struct trial *trial, int64_t count, size_t size)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = (size_t)count * size;
    const size_t usable = (bytes + GUARD_BYTES + page - 1) / page * page;
    unsigned char *mapping =
        mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(mapping != MAP_FAILED);
    assert_int_equal(mprotect(mapping + usable, page, PROT_NONE), 0);
    memset(mapping, 0xff, usable);
    struct guarded *block = TAKE(&trial->pool, struct guarded, 1);
    assert_non_null(block);
    *block =
        (struct guarded){trial->newest, mapping, mapping + usable - bytes, usable + page, bytes};
    trial->newest = block;
    return block->start;
}

struct matrix trial_matrix(struct trial *trial, int64_t rows, int columns)
{
    void *values = trial_guarded(trial, rows * columns, precision_size(trial->precision));
    return (struct matrix){values, rows, columns, trial->precision};
}

double *trial_values(struct trial *trial, const struct matrix *matrix)
{
    double *values = trial_doubles(trial, matrix->rows * matrix->columns);
    for (int64_t row = 0; row < matrix->rows; row++)
        matrix_get_row(matrix, row, values + row * matrix->columns);
    return values;
}

/* Of unit variance, and much quicker to draw than a normal number. */
static double noise(struct trial *trial)
{
    return (random_uniform(&trial->random) - 0.5) * sqrt(12);
}

struct blobs trial_blobs(struct trial *trial, int64_t n, int d, int k, double spread)
{
    struct blobs blobs = {.rows = trial_matrix(trial, n, d),
                          .centres = trial_doubles(trial, k * d)};
    for (int i = 0; i < k * d; i++)
        blobs.centres[i] = spread * noise(trial);
    double *row = trial_doubles(trial, d);
    for (int64_t i = 0; i < n; i++) {
        const double *centre = blobs.centres + random_below(&trial->random, k) * d;
        for (int j = 0; j < d; j++)
            row[j] = centre[j] + noise(trial);
        matrix_set_row(&blobs.rows, i, row);
    }
    blobs.values = trial_values(trial, &blobs.rows);
    return blobs;
}

struct device_array *trial_array(struct trial *trial)
{
    assert_true(trial->array_count < LENGTH(trial->arrays));
    return &trial->arrays[trial->array_count++];
}

const struct device_array *trial_upload(struct trial *trial, const struct rows *rows)
{
    struct device_array *array = trial_array(trial);
    assert_succeeds(device_upload(trial->device, rows, array, &trial->error), trial->error);
    return array;
}

const struct device_array *trial_load(struct trial *trial, const struct matrix *rows)
{
    const struct rows view = rows_of_matrix(rows);
    return trial_upload(trial, &view);
}
