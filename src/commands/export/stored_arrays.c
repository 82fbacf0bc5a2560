#include "commands/export/stored_arrays.h"

#include "formats/npy.h"

#include <math.h>
#include <unistd.h>

/* A double holds every whole number up to here. */
static const double LATEST_FRAME = 9e15;

bool stored_arrays_refuse(const char *folder, const char *name, sieve_error *error)
{
    return FAIL(error, SIEVE_BAD_INPUT,
                "%s/%s: does not fit the rest of the result; restore it, or sort again", folder,
                name);
}

bool stored_arrays_read(const char *folder, const char *name, int64_t count, struct pool *pool,
                        const double **values, sieve_error *error)
{
    AUTO(mapped_file) file = {0};
    const char *path = pool_print(pool, "%s/%s", folder, name);
    struct rows rows;
    TRY(pool_check(pool, error));
    if (!mapped_file_open(path, &file, error) || !npy_values(&file, &rows, error)) {
        error_prefix(error, "%s", path);
        return false;
    }
    struct matrix copy;
    TRY((rows.count == count || stored_arrays_refuse(folder, name, error)) &&
        rows_copy(&rows, PRECISION_DOUBLE, pool, &copy, error));
    *values = copy.values;
    for (int64_t i = 0; i < count; i++)
        TRY(isfinite((*values)[i]) || stored_arrays_refuse(folder, name, error));
    return true;
}

bool stored_arrays_frames(const char *folder, int64_t count, struct pool *pool,
                          const int64_t **frames, sieve_error *error)
{
    static const char name[] = "samples.npy";
    AUTO(pool) scratch = {0};
    const char *path = pool_print(&scratch, "%s/%s", folder, name);
    TRY(pool_check(&scratch, error));
    if (access(path, F_OK) != 0)
        return true;
    const double *values = NULL;
    int64_t *whole = TAKE(pool, int64_t, count);
    TRY(pool_check(pool, error) &&
        stored_arrays_read(folder, name, count, &scratch, &values, error));
    for (int64_t row = 0; row < count; row++) {
        TRY((values[row] >= 0 && values[row] <= LATEST_FRAME) ||
            stored_arrays_refuse(folder, name, error));
        whole[row] = (int64_t)values[row];
    }
    *frames = whole;
    return true;
}
