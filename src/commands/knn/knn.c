/* The search for neighbours as the library offers it: on arrays, or from files into a folder. */
#include "commands/knn/knn.h"

#include "base/observer.h"
#include "model/format.h"
#include "output/directory.h"

#include <stdlib.h>

/* The caller is given a pointer to the first member. */
struct owned_neighbours {
    sieve_neighbours neighbours;
    struct pool pool;
};

struct knn_summary {
    const struct neighbour_request *request;
    const sieve_neighbours *found;
    double reading, searching; /* seconds */
};

static sieve_neighbours *find(const struct neighbour_request *request,
                              const sieve_settings *settings, const sieve_observer *observer,
                              sieve_error *error)
{
    struct owned_neighbours *owned = calloc(1, sizeof *owned);
    if (!owned) {
        error_set(error, SIEVE_NO_MEMORY, "out of memory");
        return NULL;
    }
    if (neighbours_find(request, &settings->compute, observer, &owned->pool, &owned->neighbours,
                        error))
        return &owned->neighbours;
    sieve_neighbours_free(&owned->neighbours);
    return NULL;
}

void sieve_neighbours_free(sieve_neighbours *neighbours)
{
    struct owned_neighbours *owned = (struct owned_neighbours *)neighbours;
    if (owned)
        pool_free(&owned->pool);
    free(owned);
}

static bool view_table(const sieve_table *table, const char *name, struct rows *rows,
                       struct named_rows *named, sieve_error *error)
{
    if (table->rows < 0 || table->columns < 1 || (table->rows > 0 && !table->values))
        return FAIL(error, SIEVE_BAD_INPUT, "%s: need values, and at least one column", name);
    *rows = rows_packed(table->values, table->is_double ? DTYPE_FLOAT64 : DTYPE_FLOAT32,
                        table->rows, 1, table->columns);
    *named = (struct named_rows){name, rows_source(rows)};
    return true;
}

sieve_neighbours *sieve_knn_tables(const sieve_settings *settings, const sieve_table *references,
                                   const int32_t *labels, const sieve_table *queries,
                                   const sieve_observer *observer, sieve_error *error)
{
    struct rows reference_rows, query_rows;
    struct named_rows named_queries;
    struct neighbour_request request = {.queries = queries ? &named_queries : NULL,
                                        .labels = labels,
                                        .count = settings->knn.k,
                                        .metric = metric_of(&settings->cluster)};
    const bool usable =
        metric_check(&settings->cluster, error) &&
        view_table(references, "references", &reference_rows, &request.references, error) &&
        (!queries || view_table(queries, "queries", &query_rows, &named_queries, error));
    return usable ? find(&request, settings, observer, error) : NULL;
}

static json_t *pack_summary(const struct knn_summary *summary)
{
    const struct neighbour_request *request = summary->request;
    return json_pack("{s:s, s:s, s:I, s:I, s:i, s:s, s:f, s:s, s:{s:f, s:f}}",  //
                     "spikesieve", SIEVE_VERSION, "version", SIEVE_VERSION,     //
                     "spikes", (json_int_t)summary->found->queries,             //
                     "references", (json_int_t)request->references.source.rows, //
                     "k", request->count,                                       //
                     "metric", METRICS[request->metric.kind],                   //
                     "order", metric_order(request->metric),                    //
                     "device", summary->found->on_gpu ? "gpu" : "cpu",          //
                     "seconds", "read", summary->reading, "search", summary->searching);
}

static bool write_settings(FILE *file, const void *content)
{
    settings_write_knn(content, file);
    return true;
}

static bool write_arrays(const sieve_neighbours *found, const double *times,
                         struct directory *folder, sieve_error *error)
{
    const int64_t rows = found->queries;
    const struct {
        const char *name;
        struct array array;
    } files[] = {{"indices.npy", {found->indices, DTYPE_INT32, 2, {rows, found->count}}},
                 {"distances.npy", {found->distances, DTYPE_FLOAT64, 2, {rows, found->count}}},
                 {"labels.npy", {found->labels, DTYPE_INT32, 1, {rows}}},
                 {"votes.npy", {found->votes, DTYPE_FLOAT32, 1, {rows}}},
                 {"times.npy", {times, DTYPE_FLOAT64, 1, {rows}}}};
    for (int i = 0; i < LENGTH(files); i++)
        if (files[i].array.values)
            TRY(directory_write_array(folder, files[i].name, files[i].array, error));
    return true;
}

static bool claim_folder(const sieve_settings *settings, const struct knn_input *input,
                         bool replace, struct directory *folder, sieve_error *error)
{
    if (!settings->output.dir)
        return FAIL(error, SIEVE_BAD_SETTING, "no result folder: give -o DIR, or set output.dir");
    const char *named[] = {input->reference_path, input->label_path, input->model_path,
                           settings->knn.queries, settings->input.times};
    const char *inputs[LENGTH(named) + 1] = {0};
    for (int i = 0, count = 0; i < LENGTH(named); i++)
        if (named[i])
            inputs[count++] = named[i];
    return directory_begin(settings->output.dir, replace, inputs, folder, error);
}

sieve_neighbours *sieve_knn(const sieve_settings *settings, bool replace,
                            const sieve_observer *observer, sieve_error *error)
{
    AUTO(knn_input) input = {0};
    AUTO(directory) folder = {0};
    struct neighbour_request request;
    const double began = clock_seconds();
    if (!metric_check(&settings->cluster, error) || !knn_input_find(settings, &input, error) ||
        !claim_folder(settings, &input, replace, &folder, error) ||
        !knn_input_read(settings, observer, &input, &request, error))
        return NULL;
    const double read = clock_seconds();
    sieve_neighbours *found = find(&request, settings, observer, error);
    const struct knn_summary summary = {&request, found, read - began, clock_seconds() - read};
    const double *times = request.queries ? input.queries.times : input.references.times;
    if (found && write_arrays(found, times, &folder, error) &&
        directory_write(&folder, "run.prm", write_settings, settings, error) &&
        directory_write_summary(&folder, pack_summary(&summary), error) &&
        directory_commit(&folder, error))
        return found;
    sieve_neighbours_free(found);
    return NULL;
}
