#include "compute/cpu/cpu.h"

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

static void close_device(struct device *device)
{
    struct cpu_device *cpu = cpu_of(device);
    team_free(&cpu->team);
    buffer_free(&cpu->operands);
    buffer_free(&cpu->total);
    free(cpu);
}

static bool load(struct device *device, const struct matrix *rows, struct points **points,
                 sieve_error *error)
{
    struct cpu_points *own = malloc(sizeof *own);
    if (!own)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory while loading rows");
    *own = (struct cpu_points){.points = {device, *rows}};
    *points = &own->points;
    return true;
}

static void unload(struct points *points)
{
    struct cpu_points *own = (struct cpu_points *)points;
    buffer_free(&own->seeding.nearest);
    buffer_free(&own->seeding.potentials);
    buffer_free(&own->labels);
    buffer_free(&own->bounds);
    buffer_free(&own->centres);
    free(own);
}

static const struct operations operations = {
    .close = close_device,
    .gram = cpu_gram,
    .householder = cpu_householder,
    .project = cpu_project,
    .load = load,
    .unload = unload,
    .seed_start = cpu_seed_start,
    .seed_round = cpu_seed_round,
    .lloyd_pass = cpu_lloyd_pass,
    .assign = cpu_assign,
    .em_pass = cpu_em_pass,
    .expect = cpu_expect,
    .neighbours = cpu_neighbours,
};

bool cpu_open(const struct kernels *kernels, int threads, struct device **device,
              sieve_error *error)
{
    struct cpu_device *cpu = malloc(sizeof *cpu);
    if (!cpu)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory while opening the CPU");
    *cpu = (struct cpu_device){
        .device = {.operations = &operations, .precision = kernels->precision, .threads = threads},
        .kernels = kernels,
        .team = {.threads = threads}};
    snprintf(cpu->device.name, sizeof cpu->device.name, "%s", kernels->instructions);
    *device = &cpu->device;
    return true;
}
