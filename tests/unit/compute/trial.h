/* One run of a test case on one device, with guarded memory and a digest of what came out. */
#pragma once

#include "../check.h"

#include "base/random.h"
#include "compute/device.h"

struct trial {
    struct device *device;
    enum precision precision;
    bool small;  /* whether only the shapes that a race detector can finish are to run */
    bool repeat; /* of a run already compared with the reference: only the digest matters */
    uint64_t digest;
    struct random random;
    struct pool pool;
    int array_count;
    struct device_array arrays[4];
    struct guarded *newest;
    sieve_error error;
};

/* Calls an operation of the trial's device, which must succeed. */
#define CALL_IN(table, trial, operation, ...)                                                      \
    assert_succeeds((trial)->device->table->operation(__VA_ARGS__, &(trial)->error), (trial)->error)
#define CALL(...) CALL_IN(cluster, __VA_ARGS__)
#define CALL_FEATURES(...) CALL_IN(features, __VA_ARGS__)

struct trial trial_start(struct device *device, enum precision precision);
/* Checks the guards, and frees the trial's memory. */
void trial_end(struct trial *trial);

double trial_epsilon(const struct trial *trial);

/* Zeros, for the reference's use. */
double *trial_doubles(struct trial *trial, int64_t count);

/* Memory for a kernel to read or write: all ones, which is NaN, between guard bytes and a page that
 * may not be touched. What it finally holds goes into the digest. */
void *trial_guarded(struct trial *trial, int64_t count, size_t size);
#define GUARDED(trial, type, count) ((type *)trial_guarded(trial, count, sizeof(type)))
struct matrix trial_matrix(struct trial *trial, int64_t rows, int columns);

/* k centres with deviation `spread`, and rows with unit noise about them. */
struct blobs {
    struct matrix rows;
    double *values; /* the rows as rounded */
    double *centres;
};
struct blobs trial_blobs(struct trial *trial, int64_t n, int d, int k, double spread);

/* All of a matrix, in double. */
double *trial_values(struct trial *trial, const struct matrix *matrix);

/* These arrays last until the trial ends. The first is empty, for an operation to fill. */
struct device_array *trial_array(struct trial *trial);
const struct device_array *trial_upload(struct trial *trial, const struct rows *rows);
const struct device_array *trial_load(struct trial *trial, const struct matrix *rows);

/* The rows to use in place of so many. */
static inline int64_t trial_rows(const struct trial *trial, int64_t rows)
{
    return trial->small ? smaller(rows, 600) : rows;
}
