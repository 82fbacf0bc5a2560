/* What the files of the sharing device have in common. A lane is an inner device and its thread. */
#pragma once

#include "base/thread_pool.h"
#include "compute/cpu/cpu.h"
#include "compute/multi_gpu/multi_gpu.h"

/* Consecutive rows of another source. */
struct source_slice {
    struct source source;
    const struct source *whole;
    int64_t first;
};

struct worker {
    struct open_device opened;
    struct source_slice held;
    struct buffer sums, scratch; /* for one portion */
    bool failed;
    sieve_error error;
};

struct multi_gpu {
    struct device device;
    struct operations table;
    int worker_count;
    struct worker *workers;
    struct thread_pool thread_pool;
    struct open_device host;
    const struct source *held;
    struct buffer totals;   /* of each lane */
    struct buffer returned; /* what the lanes said of each row, for an M-step on the host */
    struct pool pool;
};

struct shared_points {
    struct points points;
    struct resident host;
    struct resident *kept; /* by lane: the first of its rows, or all, or none if it has none */
    int32_t *labels;       /* one more than each passing row's, and untouched for a kept row */
    struct pool pool;
};

static inline struct multi_gpu *multi_gpu_of(struct device *device)
{
    return (struct multi_gpu *)device;
}

static inline struct shared_points *shared_of(struct points *points)
{
    return (struct shared_points *)points;
}

/* A lane's run of so many rows. */
struct span worker_rows(const struct multi_gpu *multi, int worker, int64_t rows);

/* Work on a span of the rows, by every lane that has some of it. */
struct dispatch {
    int64_t rows;
    struct span span;
    int64_t sums_length;
    const void *context;
    /* Adds the lane's part of the span to `sums`. */
    bool (*work)(const void *context, int worker, struct span span, double *sums,
                 sieve_error *error);
};

/* Leaves each lane's sums in sharer->totals, one after another. */
bool workers_dispatch(struct multi_gpu *multi, const struct dispatch *dispatch, sieve_error *error);
/* Adds those up, and returns the total, which lasts until the next deal. */
const double *workers_total(struct multi_gpu *multi, int64_t sums_length);

/* Rows that are on a lane's device, for good or for the moment. */
struct shard {
    struct points *points;
    struct span span; /* to work on, among those points */
    int64_t first;    /* of the span, among all the rows */
    int32_t *labels;  /* of passing rows, as the host remembers them; else NULL */
    struct buffer *scratch;
};

struct shard_work {
    struct span span;
    int64_t sums_length;
    const void *context;
    /* Overwrites `sums`. */
    bool (*work)(const void *context, const struct shard *shard, double *sums, sieve_error *error);
};

/* Works through a span, portion by portion. Its sums are then for workers_total. */
bool shards_dispatch(struct points *points, const struct shard_work *job, sieve_error *error);

/* The inner points that are all of these, or NULL if there are none such. */
struct points *points_undivided(struct points *points);

OPERATION(hold) shared_hold;
OPERATION(gram) shared_gram;
OPERATION(householder) shared_householder;
OPERATION(project) shared_project;
OPERATION(load) shared_load;
OPERATION(unload) shared_unload;
OPERATION(seed_start) shared_seed_start;
OPERATION(seed_round) shared_seed_round;
OPERATION(lloyd_pass) shared_lloyd_pass, host_lloyd_pass;
OPERATION(assign) shared_assign;
OPERATION(em_pass) shared_em_pass, host_em_pass;
OPERATION(expect) shared_expect;
OPERATION(neighbours) shared_neighbours;
