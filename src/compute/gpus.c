#include "compute/gpus.h"

#include "compute/multi_gpu/multi_gpu.h"

#include <dlfcn.h>
#include <math.h>
#include <string.h>

const struct module GPU_MODULE = {.title = "GPU",
                                  .file = GPU_MODULE_FILE,
                                  .entry = GPU_MODULE_ENTRY,
                                  .build_folder = "cuda",
                                  .flags = RTLD_NOW | RTLD_LOCAL,
                                  .needs = "the CUDA toolkit",
                                  .otherwise = "set compute.device = cpu",
                                  .status = SIEVE_DEVICE};

/* A card does about this much in the time that it takes to open another. */
static const double MULTIPLY_ADDS_A_CARD = 4e12;

struct cards {
    const struct compute_settings *settings;
    int count;
    struct open_device opened[MOST_CARDS];
};

static void cards_free(struct cards *cards)
{
    while (cards->count > 0)
        open_device_free(&cards->opened[--cards->count]);
}

/* The card divides the host's threads with `sharers` - 1 others. */
static bool add_card(struct cards *cards, int card, int sharers, sieve_error *error)
{
    const struct compute_settings *settings = cards->settings;
    const struct card_request request = {card, (int64_t)(settings->gpu_memory * 1e9),
                                         settings->precision,
                                         (int)larger(compute_threads(settings) / sharers, 1)};
    void *entry = NULL;
    TRY(module_load(&GPU_MODULE, &entry, error));
    gpu_module_entry *open_card = (gpu_module_entry *)entry;
    TRY(open_card(OPERATIONS_VERSION, &request, &cards->opened[cards->count].device, error));
    cards->count++;
    return true;
}

static bool add_listed(struct cards *cards, sieve_error *error)
{
    const struct cards_setting *listed = &cards->settings->gpus;
    if (cards->settings->turns >= listed->count)
        return add_card(cards, listed->numbers[cards->settings->turn % listed->count], 1, error);
    for (int i = 0; i < listed->count; i++)
        TRY(add_card(cards, listed->numbers[i], listed->count, error));
    return true;
}

/* A card of another model may only drive the screen, and would hold the others up. */
static bool add_if_alike(struct cards *cards, int card, int sharers)
{
    sieve_error unusable;
    TRY(add_card(cards, card, sharers, &unusable));
    if (strcmp(cards->opened[cards->count - 1].device->name, cards->opened->device->name) == 0)
        return true;
    open_device_free(&cards->opened[--cards->count]);
    return false;
}

/* Only an open card can say how many there are. Opening it again costs little. */
static bool add_found(struct cards *cards, double multiply_adds, sieve_error *error)
{
    TRY(add_card(cards, 0, 1, error));
    const int visible = (int)smaller(cards->opened->device->visible_cards, MOST_CARDS);
    if (cards->settings->turns >= visible) {
        const int card = cards->settings->turn % visible;
        if (card > 0 && add_if_alike(cards, card, 1)) {
            open_device_free(&cards->opened[0]);
            cards->opened[0] = cards->opened[--cards->count];
        }
        return true;
    }
    const int wanted = (int)fmin(1 + multiply_adds / MULTIPLY_ADDS_A_CARD, visible);
    if (wanted == 1)
        return true;
    cards_free(cards);
    TRY(add_card(cards, 0, wanted, error));
    for (int card = 1; card < visible && cards->count < wanted; card++)
        add_if_alike(cards, card, wanted);
    return true;
}

bool cards_open(const struct compute_settings *settings, double multiply_adds,
                struct open_device *opened, sieve_error *error)
{
    AUTO(cards) cards = {.settings = settings};
    TRY(settings->gpus.count > 0 ? add_listed(&cards, error)
                                 : add_found(&cards, multiply_adds, error));
    return sharing_open(settings, cards.opened, cards.count, opened, error);
}
