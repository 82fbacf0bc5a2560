#include "mock_gpu.h"

#include "compute/cpu/cpu.h"
#include "compute/cpu/probe/probe.h"
#include "pipeline/recording/stretch_operations.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* The CPU's device finds its card through its first table. */
struct mock_gpu {
    struct memory_operations memory;
    struct feature_operations features;
    struct cluster_operations cluster;
    const struct memory_operations *cpu;
    struct probe_operations probe;
    int card;
    int64_t used_bytes;
};

static struct mock_gpu *card_of(const struct device *device)
{
    return (struct mock_gpu *)device->memory;
}

static bool survives(sieve_error *error)
{
    static atomic_long calls;
    const char *text = getenv("MOCK_FAILURE");
    const long failure = text ? strtol(text, NULL, 10) : 0;
    if (failure == 0 || ++calls < failure)
        return true;
    return FAIL(error, failure % 2 ? SIEVE_DEVICE : SIEVE_NO_MEMORY, "the mock card gave up");
}

static void close_card(struct device *device)
{
    struct mock_gpu *card = card_of(device);
    card->cpu->close(device);
    free(card);
}

static int64_t bytes_of(const struct rows *rows)
{
    return rows->count * gpu_row_bytes(rows->channels * rows->samples, dtype_size(rows->dtype));
}

/* A single row is taken even if it does not fit, as a real card's cap is only a budget. */
static bool upload(struct device *device, const struct rows *rows, struct device_array *array,
                   sieve_error *error)
{
    struct mock_gpu *card = card_of(device);
    if (rows->count > 1 && card->used_bytes + bytes_of(rows) > device->capacity / 8 * 5)
        return FAIL(error, SIEVE_NO_MEMORY, "the mock card has no room");
    TRY(survives(error) && cpu_upload(device, rows, array, error));
    card->used_bytes += bytes_of(rows);
    const char *path = getenv("MOCK_LOG");
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (log) {
        fprintf(log, "%d %lld %s\n", card->card, (long long)rows->count, dtype_name(rows->dtype));
        fclose(log);
    }
    return true;
}

static void release(const struct device_array *array)
{
    struct mock_gpu *card = card_of(array->device);
    card->used_bytes -= bytes_of(&array->host);
    card->cpu->release(array);
}

static bool gram(const struct centred_rows *rows, double *sums, double *products,
                 sieve_error *error)
{
    return survives(error) && cpu_gram(rows, sums, products, error);
}

static bool lloyd_pass(const struct device_array *points, const double *centres, int k,
                       struct lloyd_sums *sums, sieve_error *error)
{
    return survives(error) && cpu_lloyd_pass(points, centres, k, sums, error);
}

static bool em_pass(struct em_job *jobs, int count, sieve_error *error)
{
    return survives(error) && cpu_em_pass(jobs, count, error);
}

static bool isolation(const struct device_array *points, const int32_t *labels,
                      const struct isolation *wanted, sieve_error *error)
{
    if (getenv("MOCK_FAIL_LAST"))
        return FAIL(error, SIEVE_DEVICE, "the mock card gave up");
    return cpu_isolation(points, labels, wanted, error);
}

static bool finish_probe_batch(struct probe_batch *batch, int count,
                               struct block_findings *findings, sieve_error *error)
{
    return survives(error) && cpu_probe_operations.finish(batch, count, findings, error);
}

/* A card that is asked to scan wires can only fail, as the CPU has no such table to stand in. */
static int64_t stretch_bytes(const struct stretch_terms *terms, int slots)
{
    return (int64_t)slots * terms->longest;
}

static bool open_stretches(struct device *device, const struct stretch_terms *terms, int slots,
                           struct stretch_batch **batch, sieve_error *error)
{
    (void)device, (void)terms, (void)slots, (void)batch;
    return FAIL(error, SIEVE_DEVICE, "the mock card gave up");
}

static const struct stretch_operations FAILING_STRETCHES = {stretch_bytes, .open = open_stretches};

static void become_card(struct device *device, struct mock_gpu *card, char model,
                        const struct gpu_request *request)
{
    *card = (struct mock_gpu){{upload, release, close_card},
                              *device->features,
                              *device->cluster,
                              device->memory,
                              *device->probe,
                              .card = request->card};
    card->probe.finish = finish_probe_batch;
    device->probe = &card->probe;
    card->features.gram = gram;
    card->cluster.lloyd_pass = lloyd_pass;
    card->cluster.em_pass = em_pass;
    card->cluster.isolation = isolation;
    device->memory = &card->memory;
    device->features = &card->features;
    device->cluster = &card->cluster;
    device->stretches = getenv("MOCK_FAIL_WIRES") ? &FAILING_STRETCHES : NULL;
    device->is_gpu = true;
    device->capacity = request->memory ? request->memory : INT64_C(1) << 40;
    device->speeds[PRECISION_SINGLE] = 1e14;
    device->speeds[PRECISION_DOUBLE] = model == 'S' ? 1e9 : 1e14;
    snprintf(device->name, sizeof device->name, "mock %c", model);
}

enum gpu_status sieve_cuda_open(int version, const struct gpu_request *request,
                                struct device **device, sieve_error *error)
{
    const char *models = getenv("MOCK_CARDS");
    models = models ? models : "A";
    if (version != BACKEND_VERSION || request->card >= (int)strlen(models)) {
        error_set(error, SIEVE_DEVICE, "there is no card %d", request->card);
        return GPU_ABSENT;
    }
    const struct compute_settings settings = {.precision = request->precision};
    struct mock_gpu *card = malloc(sizeof *card);
    error_set(error, SIEVE_DEVICE, "the mock driver is too old");
    if (models[request->card] == 'O' || !card ||
        !cpu_open(kernels_choose(&settings), request->threads, device, error)) {
        free(card);
        return GPU_UNUSABLE;
    }
    become_card(*device, card, models[request->card], request);
    (*device)->visible_gpus = (int)strlen(models);
    return GPU_OPENED;
}
