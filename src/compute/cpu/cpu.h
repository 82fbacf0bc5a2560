/* The tables of operations on the CPU. A device keeps its working memory between calls, so it
 * serves one calling thread at a time. */
#pragma once

#include "compute/cpu/pass.h"

struct cpu_device {
    struct device device;
    const struct kernels *kernels;
    struct team team;
    struct buffer operands, total; /* of the current operation */

    /* For a list of jobs: a device of one thread for each thread, or NULL until one is needed. */
    struct cpu_device *single_threads;
};

/* k-means++ takes one pass a round: a new seed lowers the distances only in the next round's. */
struct seeding {
    struct buffer nearest;    /* each row's D, not counting the newest seed */
    struct buffer potentials; /* tiles x trials: what each pick of the last round would leave */
    int trials, winner;
    int64_t newest;
};

/* The rows stay where the caller has them. */
struct cpu_array {
    struct matrix matrix; /* of points */
    struct seeding seeding;

    /* Of the last Lloyd pass: its memory, and the packed centres to which the bounds apply. */
    struct buffer labels, bounds, centres;
    int centre_count; /* or 0 */
};

bool cpu_open(const struct kernels *kernels, int threads, struct device **device,
              sieve_error *error);

static inline struct cpu_device *cpu_of(struct device *device)
{
    return (struct cpu_device *)device;
}

static inline struct cpu_array *cpu_array_of(const struct device_array *array)
{
    return array->data;
}

/* Zeroes the device's total. */
bool cpu_start_total(struct cpu_device *cpu, int64_t length, sieve_error *error);
/* Gives `packed` its room among the device's operands. */
bool cpu_place_rows(struct cpu_device *cpu, struct packed_rows *packed, sieve_error *error);

/* The entries of the tables, each declared with the type that it has there. */
#define OPERATION(table, name) __typeof__(*((struct table##_operations *)0)->name)
OPERATION(memory, upload) cpu_upload;
OPERATION(feature, gram) cpu_gram;
OPERATION(feature, householder) cpu_householder;
OPERATION(feature, project) cpu_project;
OPERATION(feature, sum_by_label) cpu_sum_by_label;
OPERATION(cluster, seed_start) cpu_seed_start;
OPERATION(cluster, seed_round) cpu_seed_round;
OPERATION(cluster, lloyd_pass) cpu_lloyd_pass;
OPERATION(cluster, assign) cpu_assign;
OPERATION(cluster, em_pass) cpu_em_pass;
OPERATION(cluster, expect) cpu_expect;
OPERATION(cluster, classify) cpu_classify;
OPERATION(cluster, isolation) cpu_isolation;
OPERATION(cluster, neighbours) cpu_neighbours;

extern const struct preprocess_operations cpu_preprocess_operations;

/* A Lloyd pass whose labelling is `given`, unless that is NULL. */
bool cpu_lloyd_sums(const struct device_array *points, const double *centres, int k,
                    const struct assignment *given, struct lloyd_sums *sums, sieve_error *error);

/* An EM pass in steps: start, add any spans, finish. A span's E-step is `given`, unless that is
 * NULL. The device may do nothing else meanwhile. */
struct em_in_steps {
    struct cpu_device *cpu;
    const struct matrix *rows;
    const struct mixture_terms *terms;
    struct packed_mixture mixture;
};

bool cpu_em_start(struct cpu_device *cpu, const struct device_array *points,
                  const struct mixture_terms *terms, struct em_in_steps *em, sieve_error *error);
bool cpu_em_add(const struct em_in_steps *em, struct span span, const struct expectations *given,
                sieve_error *error);
void cpu_em_finish(const struct em_in_steps *em, struct mixture_sums *sums);
