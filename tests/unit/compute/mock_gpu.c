#include "mock_gpu.h"

#include "compute/cpu/cpu.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* The CPU's device finds its card through its table. */
struct mock_gpu {
    struct operations table;
    const struct operations *cpu;
    struct gpu_request request;
    int64_t loaded_rows;
};

static struct mock_gpu *card_of(const struct device *device)
{
    return (struct mock_gpu *)device->operations;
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

static int64_t most_rows(const struct device *device, int columns)
{
    const int64_t memory = card_of(device)->request.memory;
    return memory ? larger(memory / columns / (int64_t)sizeof(double), 1) : INT32_MAX;
}

static bool load(struct device *device, const struct matrix *rows, struct points **points,
                 sieve_error *error)
{
    struct mock_gpu *card = card_of(device);
    if (card->loaded_rows + rows->rows > most_rows(device, rows->columns))
        return FAIL(error, SIEVE_NO_MEMORY, "the mock card has no room");
    TRY(survives(error) && card->cpu->load(device, rows, points, error));
    card->loaded_rows += rows->rows;
    const char *path = getenv("MOCK_LOG");
    FILE *log = path ? fopen(path, "ae") : NULL;
    if (log) {
        fprintf(log, "%d %lld\n", card->request.card, (long long)rows->rows);
        fclose(log);
    }
    return true;
}

static void unload(struct points *points)
{
    struct mock_gpu *card = card_of(points->device);
    card->loaded_rows -= points->host.rows;
    card->cpu->unload(points);
}

static bool gram(struct device *device, const struct source *source, const double *centre,
                 double *sums, double *products, sieve_error *error)
{
    return survives(error) && cpu_gram(device, source, centre, sums, products, error);
}

static bool lloyd_pass(struct points *points, const double *centres, int k, struct lloyd_sums *sums,
                       sieve_error *error)
{
    return survives(error) && cpu_lloyd_pass(points, centres, k, sums, error);
}

static bool em_pass(struct points *points, struct span span, const struct mixture_terms *terms,
                    struct mixture_sums *sums, sieve_error *error)
{
    return survives(error) && cpu_em_pass(points, span, terms, sums, error);
}

bool sieve_cuda_open(int version, const struct gpu_request *request, struct device **device,
                     sieve_error *error)
{
    const char *models = getenv("MOCK_CARDS");
    models = models ? models : "A";
    if (version != BACKEND_VERSION || request->card >= (int)strlen(models))
        return FAIL(error, SIEVE_DEVICE, "there is no card %d", request->card);
    const struct compute_settings settings = {.precision = request->precision};
    struct mock_gpu *card = malloc(sizeof *card);
    if (!card || !cpu_open(kernels_choose(&settings), request->threads, device, error)) {
        free(card);
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory");
    }
    *card = (struct mock_gpu){*(*device)->operations, (*device)->operations, .request = *request};
    card->table.close = close_card;
    card->table.most_rows = most_rows;
    card->table.load = load;
    card->table.unload = unload;
    card->table.gram = gram;
    card->table.lloyd_pass = lloyd_pass;
    card->table.em_pass = em_pass;
    (*device)->operations = &card->table;
    (*device)->is_gpu = true;
    (*device)->visible_gpus = (int)strlen(models);
    snprintf((*device)->name, sizeof(*device)->name, "mock %c", models[request->card]);
    return true;
}
