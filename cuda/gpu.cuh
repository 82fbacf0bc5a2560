/* The state of the module: one card, and rows that stay on it. */
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <vector>

#include "memory.cuh"

extern "C" {
#include "compute/backend.h"
}

/* A stage of the ring through which bulk data travels. */
struct Slot {
    PinnedBuffer memory;
    Owned<cudaEvent_t, cudaEventDestroy> released; /* by the card */
};

/* All work goes through one stream, and every operation waits for its results. */
struct Gpu : device {
    struct operations table;
    int card;
    cudaDeviceProp properties;
    int64_t memory; /* the bytes that may be used */
    Owned<cudaStream_t, cudaStreamDestroy> own_stream;
    Owned<cublasHandle_t, cublasDestroy> blas; /* each takes 0.1 s to make, so on first use */
    Owned<cusolverDnHandle_t, cusolverDnDestroy> solver;

    Slot ring[3];
    StagedBuffer parameters, centre, totals, integers;
    DeviceBuffer partials, scratch, staged, squares, labels, outputs;

    const source *held_source;
    DeviceBuffer held;

    cudaStream_t stream() const
    {
        return own_stream.get();
    }

    void wait() const
    {
        check(cudaStreamSynchronize(stream()));
    }

    /* What a pass may spend on its workspace. It must not depend on the memory that happens to be
     * free, for it sets the number of blocks and with that the order of the sums. */
    int64_t workspace_bytes() const
    {
        return memory / 16;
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

struct Points : points {
    Gpu *gpu;
    int quads; /* in a row */
    DeviceBuffer values, labels;

    /* Of k-means++: D for each row, and its sum over each chunk of rows. */
    DeviceBuffer seed_distances;
    std::vector<double> chunk_potentials;
};

/* The runtime keeps a current card for each thread, and an operation may come on any. */
inline void select_card(const device *target)
{
    check(cudaSetDevice(static_cast<const Gpu *>(target)->card));
}

inline void select_card(const points *target)
{
    select_card(target->device);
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
void enter_reduction(Gpu &gpu);
void enter_residence(Gpu &gpu);
void enter_seeding(Gpu &gpu);
void enter_lloyd(Gpu &gpu);
void enter_mixture(Gpu &gpu);
void enter_neighbours(Gpu &gpu);
