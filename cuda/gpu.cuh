/* The state of the module: one card, and rows that stay on it. */
#pragma once

#include <vector>

#include "libraries.cuh"
#include "memory.cuh"

extern "C" {
#include "compute/probe_backend.h"
}

inline cudaStream_t create_stream()
{
    cudaStream_t stream;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

inline cudaEvent_t create_event()
{
    cudaEvent_t event;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    return event;
}

/* A stage of the ring through which bulk data travels. */
struct Slot {
    PinnedBuffer memory;
    Owned<cudaEvent_t, cudaEventDestroy> released; /* by the card */

    char *claim(size_t bytes)
    {
        check(cudaEventSynchronize(released.get()));
        return memory.reserve<char>(bytes);
    }
};

/* All work goes through one stream, and every operation waits for its results. */
struct Gpu : device {
    feature_operations feature_table;
    cluster_operations cluster_table;
    int card;
    cudaDeviceProp properties;

    Owned<cudaStream_t, cudaStreamDestroy> own_stream;
    Libraries libraries;

    Slot ring[3];
    StagedBuffer parameters, centre, totals, integers;
    DeviceBuffer partials, scratch, staged, squares, labels, outputs;
    Owned<cudaEvent_t, cudaEventDestroy> prepared; /* see launch_queue.cuh */

    cudaStream_t stream() const
    {
        return own_stream.get();
    }

    cublasHandle_t blas()
    {
        return libraries.blas(stream());
    }

    void wait() const
    {
        check(cudaStreamSynchronize(stream()));
    }

    /* What a pass may spend on its workspace. It must not depend on the memory that happens to be
     * free, for it sets the number of blocks and with that the order of the sums. */
    int64_t workspace_bytes() const
    {
        return capacity / 16;
    }

    template <typename Value> Value *fill(Value *values, int64_t count, int byte = 0) const
    {
        check(cudaMemsetAsync(values, byte, count * sizeof(Value), stream()));
        return values;
    }

    void copy_in(void *to, const void *pinned, size_t bytes) const
    {
        check(cudaMemcpyAsync(to, pinned, bytes, cudaMemcpyHostToDevice, stream()));
    }

    template <typename... Parameters, typename... Arguments>
    void launch(void (*kernel)(Parameters...), dim3 blocks, dim3 block_threads, size_t shared_bytes,
                Arguments... arguments) const
    {
        kernel<<<blocks, block_threads, shared_bytes, stream()>>>(arguments...);
        check(cudaGetLastError());
    }
};

/* Zeros pad each row to whole quads, and the rows to a multiple of this: the most that a warp
 * reads at once. */
constexpr int ROW_GRANULE = 128;

/* The record behind a device_array. Its rows lie channel after channel, and little-endian. */
struct GpuArray {
    Gpu *gpu;
    matrix host; /* its values are those of points alone */
    enum dtype dtype;
    int quads; /* in a row */
    DeviceBuffer values;
    DeviceBuffer labels; /* of k-means, from its first pass on */

    /* Of k-means++: D for each row, and its sum over each chunk of rows. */
    DeviceBuffer seed_distances;
    std::vector<double> chunk_potentials;
};

/* The runtime keeps a current card for each thread, and an operation may come on any. */
inline void select_card(const device *target)
{
    check(cudaSetDevice(static_cast<const Gpu *>(target)->card));
}

inline void select_card(const device_array *target)
{
    select_card(target->device);
}

inline void select_card(const centred_rows *target)
{
    select_card(target->array);
}

inline void select_card(const em_job *target)
{
    select_card(target->points);
}

inline void select_card(const probe_batch *target)
{
    select_card(target->device);
}

inline GpuArray &array_of(const device_array *array)
{
    return *static_cast<GpuArray *>(array->data);
}

/* guarded<function> is `function` as the table wants it: with a last argument for the error. */
template <auto FUNCTION> struct Guard;

template <typename Target, typename... Arguments, void (*FUNCTION)(Target *, Arguments...)>
struct Guard<FUNCTION> {
    static bool call(Target *target, Arguments... arguments, sieve_error *error) noexcept
    {
        return attempt(error, [=] {
            select_card(target);
            FUNCTION(target, arguments...);
        });
    }
};

template <auto FUNCTION> constexpr auto guarded = Guard<FUNCTION>::call;

constexpr int64_t divide_up(int64_t value, int64_t divisor)
{
    return (value + divisor - 1) / divisor;
}

constexpr int64_t round_up(int64_t value, int64_t multiple)
{
    return divide_up(value, multiple) * multiple;
}

/* Each file enters its own operations in the table, for the device's precision. */
void register_features(Gpu &gpu);
void register_label_sums(Gpu &gpu);
void register_classify(Gpu &gpu);
void register_isolation(Gpu &gpu);
void register_stretches(Gpu &gpu);
void register_seeding(Gpu &gpu);
void register_lloyd(Gpu &gpu);
void register_mixture(Gpu &gpu);
void register_neighbours(Gpu &gpu);
void register_probe(Gpu &gpu);
