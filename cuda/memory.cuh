/* Owners of memory and of handles. */
#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>

#include "failure.cuh"

template <auto DESTROY> struct Destroyer {
    template <typename Object> void operator()(Object *object) const
    {
        DESTROY(object);
    }
};

template <typename Handle, auto DESTROY>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<DESTROY>>;

/* Memory that is kept from pass to pass, because allocating it takes longer than a short pass. */
template <cudaError_t (*ALLOCATE)(void **, size_t), cudaError_t (*RELEASE)(void *), size_t STEP = 1>
class Buffer
{
  public:
    /* Room for `count` values. Growing loses the contents. */
    template <typename Value> Value *reserve(int64_t count)
    {
        const size_t bytes = (count * sizeof(Value) + STEP - 1) / STEP * STEP;
        if (bytes > capacity) {
            memory.reset();
            capacity = 0;
            void *fresh;
            check(ALLOCATE(&fresh, bytes));
            memory.reset(fresh);
            capacity = bytes;
        }
        return as<Value>();
    }

    size_t bytes() const
    {
        return capacity;
    }

    template <typename Value> Value *as() const
    {
        return static_cast<Value *>(memory.get());
    }

  private:
    Owned<void *, RELEASE> memory;
    size_t capacity = 0;
};

using DeviceBuffer = Buffer<cudaMalloc, cudaFree>;
/* Pinning takes a millisecond however little is pinned, so these grow in large steps. */
using PinnedBuffer = Buffer<cudaMallocHost, cudaFreeHost, 1 << 20>;

/* A small array on both sides: a pass's parameters, or its results. Copies are only queued. */
struct StagedBuffer {
    PinnedBuffer host;
    DeviceBuffer card;

    template <typename Value> Value *send(int64_t count, cudaStream_t stream)
    {
        check(cudaMemcpyAsync(card.reserve<Value>(count), host.as<Value>(), count * sizeof(Value),
                              cudaMemcpyHostToDevice, stream));
        return card.as<Value>();
    }

    template <typename Value> const Value *fetch(int64_t count, cudaStream_t stream)
    {
        check(cudaMemcpyAsync(host.reserve<Value>(count), card.as<Value>(), count * sizeof(Value),
                              cudaMemcpyDeviceToHost, stream));
        return host.as<Value>();
    }
};
