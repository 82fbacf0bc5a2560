#include "io/matlab_file.h"

#include "io/matlab_check.h"

#include <string.h>
#include <strings.h>

enum { DEEPEST_FIELD = 2 };

static const enum dtype dtypes[] = {
    [MAT_C_DOUBLE] = DTYPE_FLOAT64, [MAT_C_SINGLE] = DTYPE_FLOAT32, [MAT_C_INT8] = DTYPE_INT8,
    [MAT_C_UINT8] = DTYPE_UINT8,    [MAT_C_INT16] = DTYPE_INT16,    [MAT_C_UINT16] = DTYPE_UINT16,
    [MAT_C_INT32] = DTYPE_INT32,    [MAT_C_UINT32] = DTYPE_UINT32,  [MAT_C_INT64] = DTYPE_INT64,
    [MAT_C_UINT64] = DTYPE_UINT64,
};

static bool damaged(sieve_error *error)
{
    return FAIL(error, SIEVE_BAD_INPUT, "is damaged (%s); copy or save it again",
                matio_complaint() ? matio_complaint() : "matio cannot read it");
}

static struct variable describe(const matvar_t *found)
{
    struct variable variable = {.shape = {1, 1, 1}, .count = 1};
    if ((int)found->class_type < LENGTH(dtypes) && !found->isComplex && !found->isLogical)
        variable.dtype = dtypes[found->class_type];
    for (int axis = 0; found->dims && axis < found->rank; axis++) {
        variable.count *= (double)found->dims[axis];
        if (found->dims[axis] != 1 && variable.rank++ < LENGTH(variable.shape))
            variable.shape[variable.rank - 1] = (int64_t)found->dims[axis];
    }
    variable.rank = variable.count > 0 ? variable.rank : 0;
    return variable;
}

/* Adds a variable, or a struct's fields, at `*end` of the list.
 * NOLINTNEXTLINE(misc-no-recursion): DEEPEST_FIELD bounds it */
static void list(struct matlab_file *file, matvar_t *found, const char *parent, int depth,
                 const struct variable ***end)
{
    if (!found || !found->name)
        return;
    struct variable variable = describe(found);
    variable.name = pool_print(&file->pool, "%s%s%s", parent, depth ? "." : "", found->name);
    if (!variable.name)
        return;
    if (found->class_type == MAT_C_STRUCT && found->data && variable.count == 1 &&
        depth < DEEPEST_FIELD)
        for (size_t i = 0; i < file->matio->Mat_VarGetNumberOfFields(found); i++)
            list(file, file->matio->Mat_VarGetStructFieldByIndex(found, i, 0), variable.name,
                 depth + 1, end);
    if (variable.dtype == DTYPE_UNKNOWN || variable.rank > LENGTH(variable.shape))
        return;
    struct variable *kept = TAKE(&file->pool, struct variable, 1);
    if (kept) {
        *kept = variable;
        **end = kept;
        *end = &kept->next;
    }
}

/* HDF5 lets an array have any size, and fills in what was never written. */
static bool check_claims(const struct matlab_file *file, sieve_error *error)
{
    for (const struct variable *variable = file->variables; variable; variable = variable->next)
        if (variable->count > DEFLATE_BEST_RATIO * (double)file->size)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "%.63s claims %.0f values, which %zu bytes cannot hold; copy or save the "
                        "file again",
                        variable->name, variable->count, file->size);
    return true;
}

bool matlab_file_open(const struct dataset *dataset, struct matlab_file *file, sieve_error *error)
{
    if (!dataset->contents.mapped || strcmp(dataset->path, "-") == 0)
        return FAIL(error, SIEVE_BAD_INPUT, "a MATLAB file cannot come through a pipe; name it");
    file->size = dataset->contents.size;
    TRY(matlab_check(&dataset->contents, error) && (file->matio = matio_load(error)));
    file->handle = file->matio->Mat_Open(dataset->path, MAT_ACC_RDONLY);
    TRY(file->handle || damaged(error));
    const struct variable **end = &file->variables;
    for (matvar_t *found; (found = file->matio->Mat_VarReadNextInfo(file->handle));) {
        list(file, found, "", 0, &end);
        file->matio->Mat_VarFree(found);
    }
    return pool_check(&file->pool, error) && (!matio_complaint() || damaged(error)) &&
           check_claims(file, error);
}

void matlab_file_free(struct matlab_file *file)
{
    if (file->handle)
        file->matio->Mat_Close(file->handle);
    pool_free(&file->pool);
}

const struct variable *matlab_find(const struct matlab_file *file, const char *name)
{
    const struct variable *alike = NULL;
    for (const struct variable *variable = file->variables; variable; variable = variable->next) {
        if (strcmp(variable->name, name) == 0)
            return variable;
        alike = !alike && strcasecmp(variable->name, name) == 0 ? variable : alike;
    }
    return alike;
}

bool matlab_read(const struct matlab_file *file, const struct variable *variable, struct pool *pool,
                 void **values, sieve_error *error)
{
    const struct matio *matio = file->matio;
    char *names = pool_print(pool, "%s", variable->name);
    TRY(pool_check(pool, error));
    matvar_t *whole = matio->Mat_VarRead(file->handle, strsep(&names, ".")), *found = whole;
    while (found && names)
        found = matio->Mat_VarGetStructFieldByName(found, strsep(&names, "."), 0);
    const size_t size = (size_t)variable->count * dtype_size(variable->dtype);
    const bool sound = found && found->data && found->nbytes == size && !matio_complaint();
    *values = sound ? TAKE(pool, char, (int64_t)size) : NULL;
    if (*values)
        memcpy(*values, found->data, size);
    matio->Mat_VarFree(whole);
    return (sound || damaged(error)) && pool_check(pool, error);
}

bool matlab_read_doubles(const struct matlab_file *file, const struct variable *variable,
                         struct pool *pool, double **values, sieve_error *error)
{
    AUTO(pool) scratch = {0};
    void *stored = NULL;
    TRY(matlab_read(file, variable, &scratch, &stored, error));
    const struct rows rows = rows_packed(stored, variable->dtype, (int64_t)variable->count, 1, 1);
    struct matrix copy;
    TRY(rows_copy(&rows, PRECISION_DOUBLE, pool, &copy, error));
    *values = copy.values;
    return true;
}
