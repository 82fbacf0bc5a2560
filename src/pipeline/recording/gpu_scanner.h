/* Scanning stretches of a recording on GPUs. Each stream has a thread, which gives it a batch at a
 * time, so one stream's upload overlaps with the others' kernels. */
#pragma once

#include "compute/trace_devices.h"
#include "pipeline/recording/stretch_operations.h"
#include "pipeline/recording/stretch_scanner.h"

struct gpu_scanner {
    const struct scan_job *job;
    struct trace_devices devices;
    struct stretch_terms terms;
    int streams;                    /* that are used: 0 if the CPU is to do it all */
    int slots;                      /* in a batch */
    struct stretch_batch **batches; /* one for each stream, opened when it is first needed */
    struct pool pool;
};

/* Of both passes of a sort, so that the one that starts a card is not charged for that alone. */
struct job_cost gpu_scanner_cost(const struct recording *recording);

/* Takes GPUs as compute.device says, if a stretch fits in their memory. The filter and the
 * templates are those of `cpu`, which must outlive it. */
bool gpu_scanner_open(struct stretch_scanner *cpu, struct stretches stretches,
                      struct gpu_scanner *scanner, sieve_error *error);
void gpu_scanner_free(struct gpu_scanner *scanner);

/* Scans up to streams x slots stretches. For each that a card does not leave to the CPU, it
 * replaces the findings, which are then `from_gpu`. */
bool gpu_scanner_scan(struct gpu_scanner *scanner, struct stretches round, struct findings *parts,
                      sieve_error *error);
