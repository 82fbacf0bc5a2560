#include "compute/device.h"

#include "base/observer.h"
#include "compute/address_limit.h"
#include "compute/blas_hold.h"
#include "compute/cpu/cpu.h"
#include "compute/gpus.h"

#include <omp.h>

/* Measured on a 16-core host with an H200. A core's speed is in double precision, and single is
 * twice that. The kernels reach about this share of a card's peak. */
static const double CORE_MULTIPLY_ADDS_A_SECOND = 6e9, GPU_EFFICIENCY = 0.2;
static const double GPU_START_SECONDS = 0.45, GPU_BYTES_A_SECOND = 15e9;

int compute_threads(const struct compute_settings *settings)
{
    const int wanted =
        settings->threads == AUTOMATIC ? blas_hold_default_threads() : settings->threads;
    return (int)smaller(wanted, larger(address_limit_threads(), 1));
}

/* This counts the machine's cores and not compute.threads, which must never change a result. */
static double cpu_seconds(const struct job_cost *cost)
{
    return (cost->multiply_adds[PRECISION_SINGLE] / 2 + cost->multiply_adds[PRECISION_DOUBLE]) /
           (CORE_MULTIPLY_ADDS_A_SECOND * omp_get_num_procs());
}

static double least_gpu_seconds(const struct job_cost *cost)
{
    return cost->gpu_latency + cost->bytes / GPU_BYTES_A_SECOND;
}

/* On a card that is open. A consumer card is up to 64 times slower in double precision. */
static double gpu_seconds(const struct job_cost *cost, const struct device *gpu)
{
    double seconds = least_gpu_seconds(cost);
    for (int precision = PRECISION_SINGLE; precision <= PRECISION_DOUBLE; precision++)
        seconds += cost->multiply_adds[precision] / (GPU_EFFICIENCY * gpu->speeds[precision]);
    return seconds;
}

/* Only an open card tells its speed, so it is opened only if the fastest one would be worth it. */
bool device_would_start_gpu(const struct compute_settings *settings, const struct job_cost *cost)
{
    return settings->device == DEVICE_GPU ||
           (settings->device == DEVICE_AUTO &&
            cpu_seconds(cost) >= GPU_START_SECONDS + least_gpu_seconds(cost));
}

static bool open_gpu_if_faster(const struct compute_settings *settings, const struct job_cost *cost,
                               const sieve_observer *observer, struct open_device *opened)
{
    sieve_error cause;
    const enum gpu_status status = gpus_open(settings, cost, opened, &cause);
    if (status == GPU_UNUSABLE || (status == GPU_ABSENT && settings->gpus.count > 0))
        observer_note(observer, "the GPU is not used, and the CPU does the work: %s",
                      cause.message);
    if (status == GPU_OPENED && gpu_seconds(cost, opened->device) > cpu_seconds(cost))
        open_device_free(opened);
    return opened->device;
}

bool device_open(const struct compute_settings *settings, const struct job_cost *cost,
                 const sieve_observer *observer, struct open_device *opened, sieve_error *error)
{
    static const struct job_cost none;
    cost = cost ? cost : &none;
    if (settings->device == DEVICE_CPU && settings->m_step == DEVICE_GPU)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "compute.m_step = gpu contradicts compute.device = cpu; set either to auto");
    if (address_limit_threads() == 0)
        return FAIL(error, SIEVE_NO_MEMORY,
                    "out of memory: the limit on the address space leaves no room to work in; "
                    "raise `ulimit -v` or the job's limit to 300 MB or more");
    const struct kernels *kernels = kernels_choose(settings);
    if (!kernels)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "compute.instructions: this processor lacks %s; set it to auto",
                    settings->instructions == ISA_AVX2 ? "AVX2" : "AVX-512");

    if (settings->device == DEVICE_GPU)
        return gpus_open(settings, cost, opened, error) == GPU_OPENED;
    if (device_would_start_gpu(settings, cost) &&
        open_gpu_if_faster(settings, cost, observer, opened))
        return true;
    return cpu_open(kernels, compute_threads(settings), &opened->device, error);
}

bool device_open_cpu(const struct compute_settings *settings, struct open_device *opened,
                     sieve_error *error)
{
    struct compute_settings on_cpu = *settings;
    on_cpu.device = on_cpu.m_step = DEVICE_CPU;
    return device_open(&on_cpu, NULL, NULL, opened, error);
}

void open_device_free(struct open_device *opened)
{
    if (opened->device)
        opened->device->memory->close(opened->device);
    opened->device = NULL;
}

bool device_may_fall_back(const struct compute_settings *settings, const struct device *device,
                          const sieve_observer *observer, const sieve_error *failure)
{
    if (settings->device != DEVICE_AUTO || !device->is_gpu ||
        (failure->status != SIEVE_DEVICE && failure->status != SIEVE_NO_MEMORY))
        return false;
    observer_note(observer, "the work goes to the CPU, because the GPU failed: %s",
                  failure->message);
    return true;
}

bool device_upload(struct device *device, const struct rows *rows, struct device_array *array,
                   sieve_error *error)
{
    return device->memory->upload(device, rows, array, error);
}

bool device_upload_matrix(struct device *device, const struct matrix *rows,
                          struct device_array *array, sieve_error *error)
{
    const struct rows view = rows_of_matrix(rows);
    return device_upload(device, &view, array, error);
}

void device_array_free(struct device_array *array)
{
    if (array->device)
        array->device->memory->release(array);
    *array = (struct device_array){0};
}
