/* What the files of multi_gpu/ have in common. A worker is one GPU and the thread that drives it.
 */
#pragma once

#include "base/thread_pool.h"
#include "compute/cpu/cpu.h"
#include "compute/multi_gpu/multi_gpu.h"

struct worker {
    struct open_device opened;
    int64_t kept_bytes;          /* of the rows that stay on it */
    struct buffer sums, scratch; /* for one shard */
    bool failed;
    sieve_error error;
};

struct multi_gpu {
    struct device device;
    struct cluster_operations cluster;
    int worker_count;
    struct worker *workers;
    struct thread_pool thread_pool;
    struct open_device host;
    struct buffer totals;   /* of each worker */
    struct buffer returned; /* what the workers said of each row, for an M-step on the host */
    struct pool pool;
};

struct divided_array {
    struct device_array host;
    struct device_array *kept; /* by worker: all of its rows, the first of them, or none */
    int32_t *labels; /* for k-means: one more than the label of each row that is not kept */
    struct pool pool;
};

static inline struct multi_gpu *multi_gpu_of(struct device *device)
{
    return (struct multi_gpu *)device;
}

static inline struct divided_array *divided_of(const struct device_array *array)
{
    return array->data;
}

/* ---- workers.c ---- */

/* A worker's run of so many rows. */
struct span worker_rows(const struct multi_gpu *multi, int worker, int64_t rows);

/* Work on a span of the rows, by every worker that has some of it. */
struct dispatch {
    int64_t rows;
    struct span span;
    int64_t sums_length;
    const void *context;
    /* Adds the worker's part of the span to `sums`. */
    bool (*work)(const void *context, int worker, struct span span, double *sums,
                 sieve_error *error);
};

/* Leaves each worker's sums in multi->totals, one after another. */
bool workers_dispatch(struct multi_gpu *multi, const struct dispatch *dispatch, sieve_error *error);

/* Adds those up, and returns the total, which lasts until the next dispatch. */
const double *workers_total(struct multi_gpu *multi, int64_t sums_length);

/* ---- shards.c ---- */

/* Rows that are on one GPU, for good or for the moment. */
struct shard {
    const struct device_array *rows;
    struct span span; /* to work on, among those rows */
    int64_t first;    /* of the span, among all the rows */
    int32_t *labels;  /* of rows that are passing through, as the host remembers them; else NULL */
    struct buffer *scratch;
};

struct shard_work {
    struct span span;
    int64_t sums_length;
    const void *context;
    /* Overwrites `sums`. */
    bool (*work)(const void *context, const struct shard *shard, double *sums, sieve_error *error);
    /* Takes a shard's sums into its worker's, which start as zeros. NULL adds them. */
    bool (*combine)(const void *context, double *sums, double *total, sieve_error *error);
};

/* Works through a span, shard by shard. Its sums are then for workers_total. */
bool shards_dispatch(const struct device_array *array, const struct shard_work *job,
                     sieve_error *error);

/* The array on one GPU that holds all of these rows, or NULL if there is none. */
const struct device_array *shards_undivided(const struct device_array *array);

/* Whether the only GPU has room to keep all of these rows. */
bool shards_would_fit(const struct multi_gpu *multi, const struct rows *rows);

/* Makes an array of rows that the only GPU already keeps. It takes `kept` over. */
bool shards_adopt(struct multi_gpu *multi, struct device_array *kept, struct device_array *array,
                  sieve_error *error);

OPERATION(memory, upload) multi_upload;
OPERATION(memory, release) multi_release;

/* ---- features.c, cluster.c and host_m_step.c ---- */

extern const struct feature_operations multi_features;
extern const struct cluster_operations multi_cluster;
OPERATION(cluster, lloyd_pass) host_lloyd_pass;
OPERATION(cluster, em_pass) host_em_pass;
