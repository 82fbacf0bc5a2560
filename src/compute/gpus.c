#include "compute/gpus.h"

#include "compute/address_limit.h"
#include "compute/multi_gpu/multi_gpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <math.h>
#include <omp.h>
#include <string.h>

const struct module GPU_MODULE = {.title = "GPU",
                                  .file = GPU_MODULE_FILE,
                                  .entry = GPU_MODULE_ENTRY,
                                  .build_folder = "cuda",
                                  .flags = RTLD_NOW | RTLD_LOCAL,
                                  .needs = "the CUDA toolkit",
                                  .otherwise = "set compute.device = cpu",
                                  .status = SIEVE_DEVICE};

/* A card does about this many multiply-adds in the time that it takes to open another. */
static const double MULTIPLY_ADDS_A_CARD = 4e12;

struct gpus {
    const struct compute_settings *settings;
    int count;
    struct open_device opened[MOST_GPUS];
    enum gpu_status status; /* of the last card that was tried */
};

static void gpus_free(struct gpus *gpus)
{
    while (gpus->count > 0)
        open_device_free(&gpus->opened[--gpus->count]);
}

/* The host's threads for work on a GPU. They meet at a barrier around every short launch, and one
 * that lost its core, as to the writing of a result, would hold them all up. So some stay free. */
static int host_threads(const struct compute_settings *settings)
{
    const int threads = compute_threads(settings);
    return threads - threads / 4;
}

/* By the machine's cores and not by compute.threads, since a group's memory orders its sums. */
static int groups_at_once(const struct compute_settings *settings)
{
    return (int)larger(smaller(settings->group_count, omp_get_num_procs()), 1);
}

/* The card divides the host's threads with `sharers` - 1 others. */
static bool add_card(struct gpus *gpus, int card, int sharers, sieve_error *error)
{
    const struct compute_settings *settings = gpus->settings;
    const struct gpu_request request = {
        card, (int64_t)(settings->gpu_memory * 1e9), settings->precision,
        (int)larger(host_threads(settings) / sharers, 1), groups_at_once(settings)};
    AUTO(pool) pool = {0};
    const char *path = NULL;
    void *entry = NULL;
    TRY(module_find(&GPU_MODULE, &pool, &path, error));
    gpus->status = GPU_UNUSABLE;
    TRY(module_load(&GPU_MODULE, &entry, error));
    gpu_module_entry *open_card = (gpu_module_entry *)entry;
    gpus->status = open_card(BACKEND_VERSION, &request, &gpus->opened[gpus->count].device, error);
    TRY(gpus->status == GPU_OPENED);
    gpus->count++;
    return true;
}

static bool add_listed_in_turn(struct gpus *gpus, sieve_error *error)
{
    const struct gpus_setting *listed = &gpus->settings->gpus;
    return add_card(gpus, listed->numbers[gpus->settings->group_index % listed->count], 1, error);
}

static bool add_listed(struct gpus *gpus, sieve_error *error)
{
    const struct gpus_setting *listed = &gpus->settings->gpus;
    if (gpus->settings->group_count >= listed->count)
        return add_listed_in_turn(gpus, error);
    for (int i = 0; i < listed->count; i++)
        TRY(add_card(gpus, listed->numbers[i], listed->count, error));
    return true;
}

/* A card of another model may only drive the screen, and would hold the others up. */
static bool add_if_alike(struct gpus *gpus, int card, int sharers)
{
    sieve_error unusable;
    TRY(add_card(gpus, card, sharers, &unusable));
    if (strcmp(gpus->opened[gpus->count - 1].device->name, gpus->opened->device->name) == 0)
        return true;
    open_device_free(&gpus->opened[--gpus->count]);
    return false;
}

static int visible_cards(const struct gpus *gpus)
{
    return (int)smaller(gpus->opened->device->visible_gpus, MOST_GPUS);
}

/* Exchanges the first card for the one whose turn it is. */
static bool take_turn(struct gpus *gpus)
{
    const int card = gpus->settings->group_index % visible_cards(gpus);
    if (card > 0 && add_if_alike(gpus, card, 1)) {
        open_device_free(&gpus->opened[0]);
        gpus->opened[0] = gpus->opened[--gpus->count];
    }
    return true;
}

static bool add_found_in_turn(struct gpus *gpus, sieve_error *error)
{
    return add_card(gpus, 0, 1, error) && take_turn(gpus);
}

/* Only an open card can say how many there are. Opening it again costs little. */
static bool add_found(struct gpus *gpus, double multiply_adds, sieve_error *error)
{
    TRY(add_card(gpus, 0, 1, error));
    const int visible = visible_cards(gpus);
    if (gpus->settings->group_count >= visible)
        return take_turn(gpus);
    const int wanted = (int)fmin(1 + multiply_adds / MULTIPLY_ADDS_A_CARD, visible);
    if (wanted == 1)
        return true;
    gpus_free(gpus);
    TRY(add_card(gpus, 0, wanted, error));
    for (int card = 1; card < visible && gpus->count < wanted; card++)
        add_if_alike(gpus, card, wanted);
    return true;
}

enum gpu_status gpus_open(const struct compute_settings *settings, const struct job_cost *cost,
                          struct open_device *opened, sieve_error *error)
{
    const double multiply_adds =
        cost->multiply_adds[PRECISION_SINGLE] + cost->multiply_adds[PRECISION_DOUBLE];
    AUTO(gpus) gpus = {.settings = settings, .status = GPU_ABSENT};
    if (!(settings->gpus.count > 0 ? add_listed(&gpus, error)
                                   : add_found(&gpus, multiply_adds, error)))
        return gpus.status == GPU_ABSENT ? GPU_ABSENT : GPU_UNUSABLE;
    return multi_gpu_open(settings, gpus.opened, gpus.count, opened, error) ? GPU_OPENED
                                                                            : GPU_UNUSABLE;
}

enum gpu_status gpus_open_one(const struct compute_settings *settings, struct open_device *opened,
                              sieve_error *error)
{
    AUTO(gpus) gpus = {.settings = settings, .status = GPU_ABSENT};
    if (!(settings->gpus.count > 0 ? add_listed_in_turn(&gpus, error)
                                   : add_found_in_turn(&gpus, error)))
        return gpus.status == GPU_ABSENT ? GPU_ABSENT : GPU_UNUSABLE;
    *opened = gpus.opened[--gpus.count];
    return GPU_OPENED;
}

static bool open_and_close(void *settings, sieve_error *error)
{
    AUTO(open_device) opened = {0};
    return gpus_open(settings, &(struct job_cost){0}, &opened, error) == GPU_OPENED;
}

void gpus_start_early(const struct compute_settings *settings, const struct job_cost *cost,
                      struct gpu_start *start)
{
    sieve_error ignored;
    start->settings = *settings;
    if (device_would_start_gpu(settings, cost) && address_limit_threads() == INT_MAX)
        task_start(&start->task, open_and_close, &start->settings, TASK_BACKGROUND, &ignored);
}

void gpu_start_free(struct gpu_start *start)
{
    task_discard(&start->task);
}
