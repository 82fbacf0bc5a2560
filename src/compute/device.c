#include "compute/device.h"

#include "base/observer.h"
#include "compute/address_limit.h"
#include "compute/cpu/cpu.h"
#include "compute/gpus.h"

#include <omp.h>

/* Starting a GPU takes up to a second, in which a workstation's cores do about this much. The
 * rule ignores the actual number of threads, because results must. */
static const double GPU_WORTHWHILE_MULTIPLY_ADDS = 2e11;

int compute_threads(const struct compute_settings *settings)
{
    const int wanted = settings->threads == AUTOMATIC ? omp_get_max_threads() : settings->threads;
    return (int)smaller(wanted, larger(address_limit_threads(), 1));
}

static void note_retreat(const sieve_observer *observer, const sieve_error *cause)
{
    observer_note(observer, "the work goes to the CPU, because the GPU failed: %s", cause->message);
}

static bool choose(const struct compute_settings *settings, double multiply_adds,
                   const sieve_observer *observer, struct open_device *opened, sieve_error *error)
{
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
        return gpus_open(settings, multiply_adds, opened, error);
    if (settings->device == DEVICE_AUTO && multiply_adds >= GPU_WORTHWHILE_MULTIPLY_ADDS) {
        if (gpus_open(settings, multiply_adds, opened, error))
            return true;
        /* That a machine has no GPU is no news to its user. */
        if (settings->gpus.count > 0 || error->status != SIEVE_DEVICE)
            note_retreat(observer, error);
    }
    return cpu_open(kernels, compute_threads(settings), &opened->device, error);
}

bool device_open(const struct compute_settings *settings, double multiply_adds,
                 struct open_device *opened, sieve_error *error)
{
    return choose(settings, multiply_adds, NULL, opened, error);
}

bool device_open_cpu(const struct compute_settings *settings, struct open_device *opened,
                     sieve_error *error)
{
    struct compute_settings on_cpu = *settings;
    on_cpu.device = on_cpu.m_step = DEVICE_CPU;
    return device_open(&on_cpu, 0, opened, error);
}

bool device_run(const struct compute_settings *settings, const struct device_job *job,
                const sieve_observer *observer, sieve_error *error)
{
    const bool may_retreat = settings->device == DEVICE_AUTO;
    AUTO(open_device) opened = {0};
    TRY(choose(settings, job->multiply_adds, observer, &opened, error));
    if (job->run(opened.device, job->context, error))
        return true;
    TRY(may_retreat && opened.device->is_gpu &&
        (error->status == SIEVE_DEVICE || error->status == SIEVE_NO_MEMORY));
    note_retreat(observer, error);
    open_device_free(&opened);
    return device_open_cpu(settings, &opened, error) &&
           job->run(opened.device, job->context, error);
}

void open_device_free(struct open_device *opened)
{
    if (opened->device)
        opened->device->operations->close(opened->device);
    opened->device = NULL;
}

bool resident_load(struct device *device, const struct matrix *rows, struct resident *resident,
                   sieve_error *error)
{
    return device->operations->load(device, rows, &resident->points, error);
}

void resident_free(struct resident *resident)
{
    if (resident->points)
        resident->points->device->operations->unload(resident->points);
    resident->points = NULL;
}
