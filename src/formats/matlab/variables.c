#include "formats/matlab/variables.h"

#include "base/subprocess.h"
#include "formats/format.h"
#include "formats/matlab/check.h"

#include <string.h>
#include <strings.h>

enum { DEEPEST_FIELD = 2, MOST_ARRAYS = 4096 };

/* The child's limit on CPU time is far above what an undamaged file needs, even one with many small
 * cells. */
enum { LEAST_SECONDS = 2, FILE_BYTES_A_SECOND = 1 << 18, VALUE_BYTES_A_SECOND = 1 << 23 };

struct catalogue {
    int count; /* may be over the limit */
    struct variable variables[MOST_ARRAYS];
};

struct request {
    const struct matlab_file *file;
    const struct variable *variable;
};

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

/* Adds a variable, or a struct's fields.
 * NOLINTNEXTLINE(misc-no-recursion): DEEPEST_FIELD bounds it */
static void list(const struct matio *matio, matvar_t *found, const char *parent, int depth,
                 struct catalogue *catalogue)
{
    if (!found || !found->name)
        return;
    struct variable variable = describe(found);
    snprintf(variable.name, sizeof variable.name, "%.127s%s%.63s", parent, depth ? "." : "",
             found->name);
    if (found->class_type == MAT_C_STRUCT && found->data && variable.count == 1 &&
        depth < DEEPEST_FIELD)
        for (size_t i = 0; i < matio->Mat_VarGetNumberOfFields(found); i++)
            list(matio, matio->Mat_VarGetStructFieldByIndex(found, i, 0), variable.name, depth + 1,
                 catalogue);
    if (variable.dtype != DTYPE_UNKNOWN && variable.rank <= LENGTH(variable.shape) &&
        catalogue->count++ < MOST_ARRAYS)
        catalogue->variables[catalogue->count - 1] = variable;
}

/* This function and the next run in a child process, whose exit closes the file. */
static bool list_variables(const void *context, void *answer, sieve_error *error)
{
    const struct matlab_file *file = ((const struct request *)context)->file;
    mat_t *handle = file->matio->Mat_Open(file->path, MAT_ACC_RDONLY);
    for (matvar_t *found; handle && (found = file->matio->Mat_VarReadNextInfo(handle));) {
        list(file->matio, found, "", 0, answer);
        file->matio->Mat_VarFree(found);
    }
    return (handle && !matio_complaint()) || damaged(error);
}

static size_t size_of(const struct variable *variable)
{
    return (size_t)variable->count * dtype_size(variable->dtype);
}

static bool read_values(const void *context, void *answer, sieve_error *error)
{
    const struct request *request = context;
    const struct matio *matio = request->file->matio;
    struct variable variable = *request->variable;
    char *names = variable.name;
    mat_t *handle = matio->Mat_Open(request->file->path, MAT_ACC_RDONLY);
    matvar_t *found = handle ? matio->Mat_VarRead(handle, strsep(&names, ".")) : NULL;
    while (found && names)
        found = matio->Mat_VarGetStructFieldByName(found, strsep(&names, "."), 0);
    if (!found || !found->data || found->nbytes != size_of(&variable) || matio_complaint())
        return damaged(error);
    memcpy(answer, found->data, found->nbytes);
    return true;
}

static bool ask_child(struct request request, struct subprocess_job job, sieve_error *error)
{
    job.context = &request;
    job.seconds = LEAST_SECONDS + (int)(request.file->size / FILE_BYTES_A_SECOND) +
                  (int)(job.size / VALUE_BYTES_A_SECOND);
    job.crash_message =
        "is damaged, or too large for the memory: the library that reads it crashed or "
        "hung; copy or save it again";
    return subprocess_run(&job, error);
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
    file->path = dataset->path;
    file->size = dataset->contents.size;
    TRY(matlab_check(&dataset->contents, error) && (file->matio = matio_load(error)));
    struct catalogue *catalogue = TAKE(&file->pool, struct catalogue, 1);
    const struct subprocess_job job = {
        .run = list_variables, .answer = catalogue, .size = sizeof *catalogue};
    TRY(pool_check(&file->pool, error) && ask_child((struct request){file, NULL}, job, error));
    if (catalogue->count > MOST_ARRAYS)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds %d arrays, and the limit is %d; save the spikes in a file of their own",
                    catalogue->count, MOST_ARRAYS);
    for (int i = catalogue->count - 1; i >= 0; i--) {
        catalogue->variables[i].next = file->variables;
        file->variables = &catalogue->variables[i];
    }
    return check_claims(file, error);
}

void matlab_file_free(struct matlab_file *file)
{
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
    *values = TAKE(pool, char, (int64_t)size_of(variable));
    const struct subprocess_job job = {
        .run = read_values, .answer = *values, .size = size_of(variable)};
    return pool_check(pool, error) && ask_child((struct request){file, variable}, job, error);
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
