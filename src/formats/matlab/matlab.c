/* MATLAB's .mat: wave_clus's `spikes` with their times, or any one array of spikes or samples. */
#include "formats/format.h"
#include "formats/matlab/variables.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A shorter vector beside other arrays is not offered as a recording. */
enum { SHORTEST_RECORDING = 10000 };

enum { WAVE_CLUS_SAMPLES = 64 };
#define WAVE_CLUS_ENDING "_spikes.mat"

static bool recognise(const struct read_request *request)
{
    return mapped_file_starts_with(&request->dataset->contents, "MATLAB ");
}

static enum file_kind inspect(const char *path)
{
    return fnmatch("*" WAVE_CLUS_ENDING, path, FNM_CASEFOLD) == 0 ? FILE_HOLDS_SPIKES
                                                                  : FILE_HOLDS_OTHER;
}

/* A vector as long as a side of another array holds that array's times or labels. */
static bool is_candidate(const struct matlab_file *file, const struct variable *variable,
                         enum purpose purpose)
{
    if (variable->rank != 1 || purpose != READ_SPIKES)
        return variable->rank > 0;
    for (const struct variable *other = file->variables; other; other = other->next)
        for (int axis = 0; other->rank > 1 && axis < other->rank; axis++)
            TRY(other->shape[axis] != variable->shape[0]);
    return variable->count >= SHORTEST_RECORDING;
}

static bool refuse_choice(const struct read_request *request, const struct matlab_file *file,
                          sieve_error *error)
{
    char list[1024] = "";
    for (const struct variable *variable = file->variables; variable; variable = variable->next) {
        const size_t used = strlen(list);
        if (variable->rank > 0)
            snprintf(list + used, sizeof list - used, "%s%s (%s)", used ? ", " : "", variable->name,
                     shape_to_text(variable->rank, variable->shape).text);
    }
    if (!*list)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds no array of real numbers, outside cells; save the spikes as a matrix");
    if (request->purpose != READ_SPIKES)
        return FAIL(error, SIEVE_BAD_INPUT, "holds %s; save the one that is meant alone", list);
    return FAIL(error, SIEVE_BAD_INPUT, "%s; set input.variable to one of %s",
                request->settings->variable ? "has no such array as input.variable names"
                                            : "does not show which array holds the spikes",
                list);
}

/* Returns NULL if no variable is the obvious choice. */
static const struct variable *guess_variable(const struct matlab_file *file, enum purpose purpose)
{
    const struct variable *spikes = matlab_find(file, "spikes");
    if (spikes && purpose == READ_SPIKES && (spikes->rank > 1 || matlab_find(file, "index")))
        return spikes;
    int candidates = 0, arrays = 0;
    const struct variable *candidate = NULL, *array = NULL;
    for (const struct variable *variable = file->variables; variable; variable = variable->next) {
        if (is_candidate(file, variable, purpose) && candidates++ == 0)
            candidate = variable;
        if (variable->rank > 0 && arrays++ == 0)
            array = variable;
    }
    return arrays == 1 ? array : candidates == 1 ? candidate : NULL;
}

/* 0 if there is no such scalar. */
static bool read_scalar(struct matlab_file *file, const char *name, double *number,
                        sieve_error *error)
{
    const struct variable *variable = matlab_find(file, name);
    double *values = NULL;
    TRY(!variable || variable->count != 1 ||
        matlab_read_doubles(file, variable, &file->pool, &values, error));
    *number = values ? *values : 0;
    return true;
}

static bool read_rate(struct matlab_file *file, struct dataset *dataset, sieve_error *error)
{
    static const char *const names[] = {"sr", "par.sr", "fs"};
    for (int i = 0; i < LENGTH(names); i++) {
        double rate = 0;
        TRY(read_scalar(file, names[i], &rate, error));
        dataset_set_rate(dataset, rate);
    }
    return true;
}

/* Where wave_clus keeps the times of the rows of `spikes`: in `index`, or once it has sorted them
 * in the second column of `cluster_class`. NULL if the file is not of that kind. */
static const struct variable *find_times(const struct matlab_file *file,
                                         const struct variable *spikes)
{
    if (strcmp(spikes->name, "spikes") != 0 || spikes->rank != 2)
        return NULL;
    const struct variable *index = matlab_find(file, "index");
    const struct variable *classes = matlab_find(file, "cluster_class");
    if (index && index->rank <= 1 && index->count == (double)spikes->shape[0])
        return index;
    return classes && classes->rank == 2 && classes->shape[0] == spikes->shape[0] &&
                   classes->shape[1] == 2
               ? classes
               : NULL;
}

static bool read_wave_clus(struct matlab_file *file, const struct variable *times,
                           struct dataset *dataset, sieve_error *error)
{
    const int64_t count = dataset->array.shape[0];
    double *milliseconds = NULL, before = 0, after = 0;
    TRY(matlab_read_doubles(file, times, &dataset->pool, &milliseconds, error) &&
        read_scalar(file, "par.w_pre", &before, error) &&
        read_scalar(file, "par.w_post", &after, error));
    dataset->times = milliseconds + (times->rank == 2 ? count : 0);
    for (int64_t row = 0; row < count; row++)
        if (!isfinite(dataset->times[row] /= 1e3))
            return FAIL(error, SIEVE_BAD_INPUT, "time %" PRId64 " in %s is not finite; repair it",
                        row + 1, times->name);

    /* A polytrode's channels lie side by side. */
    const double samples = before + after;
    if (samples >= 1 && samples <= COLUMN_LIMIT && samples == trunc(samples))
        dataset->array.samples = (int)samples;
    dataset->array.convention = ARRAY_TABLE;
    dataset->kind = KIND_WAVEFORMS;
    return true;
}

static bool read_array(const struct read_request *request, struct matlab_file *file,
                       const struct variable *variable, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    void *values = NULL;
    TRY(matlab_read(file, variable, &dataset->pool, &values, error));
    const int64_t *shape = variable->shape;
    dataset->array =
        (struct strided_array){.data = values,
                               .dtype = variable->dtype,
                               .rank = variable->rank,
                               .shape = {shape[0], shape[1], shape[2]},
                               .convention = ARRAY_ANY_ORDER,
                               .name = pool_print(&dataset->pool, "%s", variable->name)};
    strided_array_pack(&dataset->array, true);
    const struct variable *times =
        request->purpose == READ_SPIKES ? find_times(file, variable) : NULL;
    return !times || read_wave_clus(file, times, dataset, error);
}

/* For a quiet channel wave_clus saves a `spikes` of one row, or an empty one of no width. */
static bool read_variable(const struct read_request *request, struct matlab_file *file,
                          struct variable variable, sieve_error *error)
{
    const struct variable *index = matlab_find(file, "index");
    if (variable.count == 0) {
        request->dataset->rows = rows_packed(NULL, variable.dtype, 0, 1, WAVE_CLUS_SAMPLES);
        request->dataset->kind = KIND_WAVEFORMS;
        return true;
    }
    if (variable.rank == 1 && index && index->count == 1 && strcmp(variable.name, "spikes") == 0)
        variable = (struct variable){
            "spikes", variable.dtype, 2, {1, variable.shape[0], 1}, variable.count, NULL};
    return read_array(request, file, &variable, error);
}

static bool read_matlab(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    AUTO(matlab_file) file = {0};
    TRY(matlab_file_open(dataset, &file, error) && read_rate(&file, dataset, error));
    const char *named = request->settings->variable;
    const struct variable *variable =
        named ? matlab_find(&file, named) : guess_variable(&file, request->purpose);
    if (!variable || (named && variable->rank == 0))
        return refuse_choice(request, &file, error);
    mapped_file_free(&dataset->contents);
    if (!named && file.variables->next)
        observer_note(request->observer, "%s: read the variable %s (input.variable)", dataset->name,
                      variable->name);
    if (inspect(dataset->path) == FILE_HOLDS_SPIKES) {
        const char *name = basename(dataset->path);
        dataset->label = pool_print(&dataset->pool, "%.*s",
                                    (int)(strlen(name) - strlen(WAVE_CLUS_ENDING)), name);
    }
    if (read_variable(request, &file, *variable, error))
        return true;
    error_prefix(error, "%s", variable->name);
    return false;
}

const struct format matlab_format = {
    .name = "MATLAB",
    .key = FORMAT_MATLAB,
    .extensions = (const char *const[]){".mat", NULL},
    .recognise = recognise,
    .read = read_matlab,
    .inspect = inspect,
};
