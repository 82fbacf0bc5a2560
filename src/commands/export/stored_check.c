/* Checking that an input is the one that a stored result was sorted from. */
#include "base/algebra.h"
#include "commands/export/stored_input.h"
#include "commands/export/stored_spikes.h"

#include <inttypes.h>
#include <math.h>

/* Another processor rounds differently, but by far less than this share of the longest row. */
static const double TOLERANCE = 1e-4;

/* A recording's waveforms also depend slightly on the release, whose filters differ by under a
 * thousandth, and under hum on where the scan began. */
static const double RECORDING_TOLERANCE = 1e-2;

bool stored_input_refuse(const struct stored_result *result, const char *name, sieve_error *error)
{
    const sieve_error cause = *error;
    return FAIL(error, SIEVE_BAD_INPUT,
                "%s: is not the data that %s was sorted from (%.1000s); name the original with -s "
                "input.path=FILE, or sort again",
                name, result->path, cause.message);
}

static bool refuse_row(int64_t row, const char *what, sieve_error *error)
{
    return FAIL(error, SIEVE_BAD_INPUT, "spike %" PRId64 ", counting from 0, has %s", row, what);
}

struct leeway {
    double tolerance;
    int64_t rows; /* that may yet differ by more */
};

static bool compare_features(const struct matrix *found, const double *stored, int64_t first,
                             struct leeway *leeway, double *row, sieve_error *error)
{
    const int columns = found->columns;
    double longest = 0;
    for (int64_t i = 0; i < found->rows; i++)
        longest = fmax(longest, dot(stored + i * columns, stored + i * columns, columns));
    for (int64_t i = 0; i < found->rows; i++) {
        matrix_get_row(found, i, row);
        if (!(squared_distance(row, stored + i * columns, columns) <=
              leeway->tolerance * leeway->tolerance * longest) &&
            leeway->rows-- == 0)
            return refuse_row(first + i, "other values", error);
    }
    return true;
}

static bool check_values(const struct stored_group *stored, const struct group *group,
                         sieve_error *error)
{
    const struct model *model = &stored->model;
    const struct source raw = rows_source(&group->dataset.rows);
    const struct source kept = rows_source(&stored->features.rows);
    AUTO(pool) pool = {0};
    struct projector *projector = model_projector(model, &group->settings.compute, &pool);
    struct matrix found = matrix_take(&pool, BLOCK_ROWS, kept.columns, model->precision);
    struct matrix wanted = matrix_take(&pool, BLOCK_ROWS, kept.columns, PRECISION_DOUBLE);
    double *row = TAKE(&pool, double, kept.columns);
    struct leeway leeway = {TOLERANCE, 0};
    if (group->dataset.frames)
        leeway = (struct leeway){RECORDING_TOLERANCE, stored_spikes_allowance(stored->count)};
    TRY(pool_check(&pool, error));
    for (int64_t first = 0; first < stored->count; first += BLOCK_ROWS) {
        found.rows = wanted.rows = smaller(BLOCK_ROWS, stored->count - first);
        if (model_keeps_rows(model))
            raw.read(&raw, first, NULL, &found);
        else
            projector_run(projector, &raw, first, &found);
        kept.read(&kept, first, NULL, &wanted);
        TRY(compare_features(&found, wanted.values, first, &leeway, row, error));
    }
    return true;
}

static bool check_group(const struct stored_result *result, const struct stored_group *stored,
                        const struct group *group, sieve_error *error)
{
    const struct dataset *dataset = &group->dataset;
    const double *times = stored->labels.dataset.times;
    if (dataset->rows.count != stored->count)
        return FAIL(error, SIEVE_BAD_INPUT, "it has %" PRId64 " spikes, not %" PRId64,
                    dataset->rows.count, stored->count);
    for (int i = 0; dataset->session_files && i < stored->sessions.count; i++)
        if (dataset->sessions.count != stored->sessions.count ||
            dataset->sessions.list[i].count != stored->sessions.list[i].count)
            return FAIL(error, SIEVE_BAD_INPUT, "it has other sessions");
    if (stored->count == 0)
        return true;
    if (dataset->rows.channels * dataset->rows.samples != model_columns(&stored->model))
        return refuse_row(0, "another shape", error);
    /* Times from input.times replaced the input's own. */
    for (int64_t row = 0;
         times && dataset->times && !result->settings->input.times && row < stored->count; row++)
        if (dataset->times[row] != times[row])
            return refuse_row(row, "another time", error);
    return check_values(stored, group, error);
}

bool stored_input_check(const struct stored_result *result, const struct run *run,
                        sieve_error *error)
{
    if (run->group_count != result->group_count)
        return FAIL(error, SIEVE_BAD_INPUT, "%s: has other groups than its input", result->path);
    for (int i = 0; i < run->group_count; i++)
        if (!check_group(result, &result->groups[i], &run->groups[i], error))
            return error->status == SIEVE_BAD_INPUT &&
                   stored_input_refuse(result, run->groups[i].dataset.name, error);
    return true;
}
