#include "compute/trace_devices.h"

#include "compute/gpus.h"

/* A card has so many queues for work from the host. More streams would wait for one another. */
enum { STREAMS_A_CARD = 8 };

/* A card's memory is not divided into shares of fewer gigabytes than this. */
static const double LEAST_SHARE = 0.5;

/* A search holds a few thousand rows. Its capacity sets the order of its sums, so it is fixed. */
static const double SEARCH_GIGABYTES = 0.125;

void trace_devices_free(struct trace_devices *devices)
{
    for (int i = 0; devices->each && i < devices->count; i++)
        open_device_free(&devices->each[i]);
    for (int i = 0; devices->searches && i < devices->search_count; i++)
        open_device_free(&devices->searches[i]);
    pool_free(&devices->pool);
    *devices = (struct trace_devices){0};
}

static bool make_room(int64_t count, struct trace_devices *devices, sieve_error *error)
{
    trace_devices_free(devices);
    devices->count = (int)count;
    devices->each = TAKE(&devices->pool, struct open_device, count);
    return pool_check(&devices->pool, error);
}

/* The streams on a card divide its memory. */
static bool open_streams(const struct compute_settings *settings, const struct device *card,
                         struct trace_devices *devices, sieve_error *error)
{
    const int cards = settings->gpus.count > 0 ? settings->gpus.count : card->visible_gpus;
    const double gigabytes = (double)card->capacity / 1e9;
    const int64_t streams = (int64_t)fmax(fmin(gigabytes / LEAST_SHARE, STREAMS_A_CARD), 1);
    TRY(make_room(smaller(compute_threads(settings), streams * cards), devices, error));
    devices->search_count = compute_threads(settings);
    devices->searches = TAKE(&devices->pool, struct open_device, devices->search_count);
    TRY(pool_check(&devices->pool, error));
    struct compute_settings own = *settings;
    own.threads = 1;
    own.gpu_memory = gigabytes / (double)divide_up(devices->count, cards);
    own.group_count = devices->count;
    for (own.group_index = 0; own.group_index < devices->count; own.group_index++)
        TRY(gpus_open_one(&own, &devices->each[own.group_index], error) == GPU_OPENED);
    return true;
}

bool trace_devices_open_cpu(const struct compute_settings *settings, struct trace_devices *devices,
                            sieve_error *error)
{
    struct compute_settings own = *settings;
    own.threads = 1;
    own.precision = PRECISION_SINGLE;
    TRY(make_room(compute_threads(settings), devices, error));
    for (int i = 0; i < devices->count; i++)
        TRY(device_open_cpu(&own, &devices->each[i], error));
    return true;
}

bool trace_devices_open(const struct compute_settings *settings, const struct job_cost *cost,
                        const sieve_observer *observer, struct trace_devices *devices,
                        sieve_error *error)
{
    struct compute_settings whole = *settings;
    whole.group_count = 1;
    AUTO(open_device) chosen = {0};
    TRY(device_open(&whole, cost, observer, &chosen, error));
    if (chosen.device->is_gpu && open_streams(settings, chosen.device, devices, error))
        return true;
    return (!chosen.device->is_gpu ||
            device_may_fall_back(settings, chosen.device, observer, error)) &&
           trace_devices_open_cpu(settings, devices, error);
}

bool trace_devices_for_search(const struct trace_devices *devices,
                              const struct compute_settings *settings, int thread,
                              struct device **device, sieve_error *error)
{
    *device = NULL;
    if (thread >= devices->search_count)
        return true;
    struct open_device *opened = &devices->searches[thread];
    struct compute_settings own = *settings;
    own.threads = 1;
    own.gpu_memory = SEARCH_GIGABYTES;
    own.group_index = 0; /* one card, so that the thread does not decide how a search rounds */
    TRY(opened->device || gpus_open_one(&own, opened, error) == GPU_OPENED);
    *device = opened->device;
    return true;
}
