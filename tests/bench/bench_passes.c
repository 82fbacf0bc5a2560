/* Times one operation with its data in place, and prints the median as a line of JSON. */
#include "compute/blas_hold.h"
#include "workloads.h"

#include "base/observer.h"

#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: bench_passes OPERATION N D K [KEY=VALUE]...\n"
    "  OPERATION  lloyd, seed, em, expect, gram, cholesky, householder, project, projector,\n"
    "             classifier or neighbours\n"
    "  N D K      rows, columns, and centres (or scores, or neighbours)\n"
    "  KEY        device, m_step, precision, instructions, threads: as compute.KEY\n"
    "             diagonal (0), freedom (0), spread (1): the mixture and the blobs\n"
    "             queries (0), order (2): for neighbours, whose references are the N rows\n"
    "             seconds (1): how long to go on timing\n"
    "             save: a file for the K x D centres in double, then the rows and the\n"
    "             queries, for a peer";

enum { LEAST_SAMPLES = 5, MOST_SAMPLES = 1000 };

/* Short calls are timed in batches of about this long, which the clock does not disturb. */
static const double BATCH_SECONDS = 1e-4;

struct request {
    const struct operation *operation;
    struct shape shape;
    sieve_settings *settings;
    double seconds;
    const char *save;
};

static void request_free(struct request *request)
{
    sieve_settings_free(request->settings);
}

static bool read_option(char *key, struct request *request, sieve_error *error)
{
    char *value = strchr(key, '='), setting[64];
    if (!value)
        return FAIL(error, SIEVE_BAD_SETTING, "%s", usage);
    *value++ = 0;
    if (strcmp(key, "diagonal") == 0)
        request->shape.diagonal = strtod(value, NULL) != 0;
    else if (strcmp(key, "freedom") == 0)
        request->shape.freedom = strtod(value, NULL);
    else if (strcmp(key, "spread") == 0)
        request->shape.spread = strtod(value, NULL);
    else if (strcmp(key, "queries") == 0)
        request->shape.queries = larger((int64_t)strtod(value, NULL), 0);
    else if (strcmp(key, "order") == 0)
        request->shape.order = strtod(value, NULL);
    else if (strcmp(key, "seconds") == 0)
        request->seconds = strtod(value, NULL);
    else if (strcmp(key, "save") == 0)
        request->save = value;
    else {
        snprintf(setting, sizeof setting, "compute.%s", key);
        return sieve_settings_set(request->settings, setting, value, error);
    }
    return true;
}

static bool read_request(int argc, char **argv, struct request *request, sieve_error *error)
{
    if (argc < 5)
        return FAIL(error, SIEVE_BAD_SETTING, "%s", usage);
    const struct operation *operation = timed_operations;
    while (operation->name && strcmp(operation->name, argv[1]) != 0)
        operation++;
    const struct shape shape = {.n = (int64_t)strtod(argv[2], NULL),
                                .d = (int)strtol(argv[3], NULL, 10),
                                .k = (int)strtol(argv[4], NULL, 10),
                                .spread = 1,
                                .order = 2};
    if (!operation->name || shape.n < 1 || shape.d < 1 || shape.k < 1)
        return FAIL(error, SIEVE_BAD_SETTING, "%s", usage);
    *request = (struct request){operation, shape, sieve_settings_create(error), 1, NULL};
    TRY(request->settings);
    for (int i = 5; i < argc; i++)
        TRY(read_option(argv[i], request, error));
    return true;
}

static bool save_data(const char *path, const struct workload *work, sieve_error *error)
{
    FILE *file = fopen(path, "wb");
    if (!file)
        return FAIL(error, SIEVE_SYSTEM, "%s cannot be created", path);
    const size_t d = work->shape.d;
    fwrite(work->centres, d * sizeof(double), work->shape.k, file);
    fwrite(work->rows.values, d * precision_size(work->rows.precision),
           work->shape.n + work->shape.queries, file);
    const bool failed = ferror(file);
    return (fclose(file) == 0 && !failed) ||
           FAIL(error, SIEVE_SYSTEM, "%s cannot be written", path);
}

static bool time_batch(const struct request *request, struct workload *work, int calls,
                       double *seconds_each, sieve_error *error)
{
    const double start = clock_seconds();
    for (int call = 0; call < calls; call++)
        TRY(request->operation->run(work, error));
    *seconds_each = (clock_seconds() - start) / calls;
    return true;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool run(int argc, char **argv, sieve_error *error)
{
    AUTO(request) request = {0};
    TRY(read_request(argc, argv, &request, error));
    AUTO(workload) work = {0};
    TRY(workload_create(&request.settings->compute, &request.shape, request.operation, &work,
                        error));
    if (request.save)
        TRY(save_data(request.save, &work, error));

    double samples[MOST_SAMPLES], warm = 0;
    for (int warm_up = 0; warm_up < 2; warm_up++)
        TRY(time_batch(&request, &work, 1, &warm, error));
    const int calls = 1 + (int)(BATCH_SECONDS / (warm + 1e-7));
    const double end = clock_seconds() + request.seconds;
    int count = 0;
    while (count < LEAST_SAMPLES || (count < MOST_SAMPLES && clock_seconds() < end))
        TRY(time_batch(&request, &work, calls, &samples[count++], error));
    qsort(samples, count, sizeof *samples, ascending);
    printf("{\"device\": \"%s\", \"threads\": %d, \"milliseconds\": %.5g, \"fastest\": %.5g}\n",
           work.opened.device->name, work.opened.device->threads, 1e3 * samples[count / 2],
           1e3 * samples[0]);
    return true;
}

int main(int argc, char **argv)
{
    HOLD_BLAS;
    sieve_error error;
    if (run(argc, argv, &error))
        return 0;
    fprintf(stderr, "%s\n", error.message);
    return 1;
}
