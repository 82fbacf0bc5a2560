#include "compute/device.h"

#include "compute/cpu.h"
#include "compute/gpu_module.h"
#include "compute/host_m_step.h"

#include <cblas.h>
#include <omp.h>

/* Starting a GPU takes up to a second, in which a workstation's cores do about this much. The
 * rule ignores the actual number of threads, because results must. */
static const double GPU_WORTHWHILE_MULTIPLY_ADDS = 2e11;

int compute_threads(const struct compute_settings *settings)
{
    return settings->threads == AUTOMATIC ? omp_get_max_threads() : settings->threads;
}

static bool open_gpu(const struct compute_settings *settings, const struct kernels *kernels,
                     struct open_device *opened, sieve_error *error)
{
    AUTO(open_device) gpu = {0};
    const struct card_request request = {0, 0, settings->precision, compute_threads(settings)};
    TRY(gpu_module_open(&request, &gpu.device, error));
    if (settings->m_step == DEVICE_CPU)
        TRY(host_m_step_wrap(kernels, &gpu.device, error));
    *opened = gpu;
    gpu.device = NULL;
    return true;
}

bool device_open(const struct compute_settings *settings, double multiply_adds,
                 struct open_device *opened, sieve_error *error)
{
    if (settings->device == DEVICE_CPU && settings->m_step == DEVICE_GPU)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "compute.m_step = gpu contradicts compute.device = cpu; set either to auto");
    const struct kernels *kernels = kernels_choose(settings);
    if (!kernels)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "compute.instructions: this processor lacks %s; set it to auto",
                    settings->instructions == ISA_AVX2 ? "AVX2" : "AVX-512");
    openblas_set_num_threads(1);

    if (settings->device == DEVICE_GPU)
        return open_gpu(settings, kernels, opened, error);
    if (settings->device == DEVICE_AUTO && multiply_adds >= GPU_WORTHWHILE_MULTIPLY_ADDS) {
        sieve_error no_gpu;
        if (open_gpu(settings, kernels, opened, &no_gpu))
            return true;
    }
    return cpu_open(kernels, compute_threads(settings), &opened->device, error);
}

bool device_open_cpu(const struct compute_settings *settings, struct open_device *opened,
                     sieve_error *error)
{
    struct compute_settings on_cpu = *settings;
    on_cpu.device = on_cpu.m_step = DEVICE_CPU;
    return device_open(&on_cpu, 0, opened, error);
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
