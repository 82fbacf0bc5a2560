/* A device and its tables of operations: all that a stage knows of the CPU or of a GPU.
 *
 * Each operation is a whole pass over a device_array. Its parameters come from the host, and it
 * returns small sums in double, or one short answer for each row. Sums are taken in a fixed order
 * and about a nearby centre, so on one device and instruction set the same arguments give the same
 * bytes at any thread count. Ties go to the lowest index, and outputs are overwritten.
 *
 * The CUDA module includes this header too, so it must stay valid C++. */
#pragma once

#include "compute/cluster_operations.h"
#include "compute/feature_operations.h"

/* Raised with every change to the tables: a module of another version is not loaded. */
enum { BACKEND_VERSION = 7 };

struct memory_operations {
    bool (*upload)(struct device *device, const struct rows *rows, struct device_array *array,
                   sieve_error *error);
    void (*release)(const struct device_array *array);
    void (*close)(struct device *device);
};

/* A back end's own state begins with these. */
struct device {
    const struct memory_operations *memory;
    const struct feature_operations *features;
    const struct cluster_operations *cluster;
    const struct probe_operations *probe; /* see probe_backend.h */

    enum precision precision;
    int threads;    /* on the host */
    char name[128]; /* the card, or the instruction set */

    bool is_gpu;
    int visible_gpus;
    int64_t capacity; /* the bytes of a GPU's memory that may be used */
    double speeds[2]; /* a GPU's peak multiply-adds a second, by precision */

    /* For recordings of wires and tetrodes. The CPU has the first, which takes a block at a time.
     * A GPU has the second, which takes whole stretches. */
    const struct preprocess_operations *preprocess;
    const struct stretch_operations *stretches;
};

/* What one uploaded row takes of a GPU's capacity. Its values are padded to a multiple of four, and
 * k-means keeps two labels and two distances for it. */
static inline int64_t gpu_row_bytes(int columns, size_t value_bytes)
{
    return (columns + 3L) / 4 * 4 * (int64_t)value_bytes + 24;
}

struct gpu_request {
    int card;       /* from 0, among the visible ones */
    int64_t memory; /* the bytes of it that may be used, or 0 for an equal part of them all */
    enum precision precision;
    int threads;
    int users; /* the channel groups that may be on the card at the same time */
};

/* The user is not told of GPU_ABSENT, but is of GPU_UNUSABLE, as when the driver is too old. */
enum gpu_status { GPU_OPENED, GPU_ABSENT, GPU_UNUSABLE };

/* The GPU module's one exported function. It fails if `version` is not its BACKEND_VERSION. The
 * module calls nothing in the library. Each device that it opens serves one thread at a time, which
 * may be any. */
#define GPU_MODULE_FILE "libspikesieve-cuda.so"
#define GPU_MODULE_ENTRY "sieve_cuda_open"
typedef enum gpu_status gpu_module_entry(int version, const struct gpu_request *request,
                                         struct device **device, sieve_error *error);
