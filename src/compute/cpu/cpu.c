#include "compute/cpu/cpu.h"

#include "compute/cpu/probe/probe.h"

#include <stdlib.h>
#include <string.h>

bool cpu_start_total(struct cpu_device *cpu, int64_t length, sieve_error *error)
{
    const size_t bytes = (size_t)length * sizeof(double);
    TRY(buffer_reserve(&cpu->total, bytes, error));
    memset(cpu->total.memory, 0, bytes);
    return true;
}

bool cpu_place_rows(struct cpu_device *cpu, struct packed_rows *packed, sieve_error *error)
{
    TRY(buffer_reserve(&cpu->operands, packed_bytes(cpu->kernels, packed), error));
    packed->values = cpu->operands.memory;
    return true;
}

static void free_buffers(struct cpu_device *cpu)
{
    team_free(&cpu->team);
    buffer_free(&cpu->operands);
    buffer_free(&cpu->total);
}

static void close_device(struct device *device)
{
    struct cpu_device *cpu = cpu_of(device);
    for (int thread = 0; cpu->single_threads && thread < device->threads; thread++)
        free_buffers(&cpu->single_threads[thread]);
    free_buffers(cpu);
    free(cpu->single_threads);
    free(cpu);
}

bool cpu_upload(struct device *device, const struct rows *rows, struct device_array *array,
                sieve_error *error)
{
    struct cpu_array *own = calloc(1, sizeof *own);
    if (!own)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory while loading rows");
    *array = device_array_of(device, own, rows);
    own->matrix = device_array_matrix(array);
    return true;
}

static void release(const struct device_array *array)
{
    struct cpu_array *own = cpu_array_of(array);
    buffer_free(&own->seeding.nearest);
    buffer_free(&own->seeding.potentials);
    buffer_free(&own->labels);
    buffer_free(&own->bounds);
    buffer_free(&own->centres);
    free(own);
}

static const struct memory_operations memory = {cpu_upload, release, close_device};

static const struct feature_operations features = {
    .gram = cpu_gram,
    .householder = cpu_householder,
    .project = cpu_project,
    .sum_by_label = cpu_sum_by_label,
};

static const struct cluster_operations cluster = {
    .seed_start = cpu_seed_start,
    .seed_round = cpu_seed_round,
    .lloyd_pass = cpu_lloyd_pass,
    .assign = cpu_assign,
    .em_pass = cpu_em_pass,
    .expect = cpu_expect,
    .classify = cpu_classify,
    .isolation = cpu_isolation,
    .neighbours = cpu_neighbours,
};

bool cpu_open(const struct kernels *kernels, int threads, struct device **device,
              sieve_error *error)
{
    struct cpu_device *cpu = malloc(sizeof *cpu);
    if (!cpu)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory while opening the CPU");
    *cpu = (struct cpu_device){.device = {.memory = &memory,
                                          .features = &features,
                                          .cluster = &cluster,
                                          .probe = &cpu_probe_operations,
                                          .precision = kernels->precision,
                                          .threads = threads,
                                          .preprocess = &cpu_preprocess_operations},
                               .kernels = kernels,
                               .team = {.threads = threads}};
    snprintf(cpu->device.name, sizeof cpu->device.name, "%s", kernels->instructions);
    *device = &cpu->device;
    return true;
}
