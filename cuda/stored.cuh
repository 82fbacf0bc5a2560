/* Rows on the card in the type in which they were stored. */
#pragma once

#include <cuda_fp16.h>

#include "gpu.cuh"

/* use(value), where the value has the C++ type that `dtype` names. */
template <typename Use> auto with_dtype(enum dtype dtype, Use use)
{
    /* clang-format off */
    switch (dtype) {
    case DTYPE_INT8:    return use(int8_t{});
    case DTYPE_UINT8:   return use(uint8_t{});
    case DTYPE_INT16:   return use(int16_t{});
    case DTYPE_UINT16:  return use(uint16_t{});
    case DTYPE_INT32:   return use(int32_t{});
    case DTYPE_UINT32:  return use(uint32_t{});
    case DTYPE_INT64:   return use(int64_t{});
    case DTYPE_UINT64:  return use(uint64_t{});
    case DTYPE_FLOAT16: return use(__half{});
    case DTYPE_FLOAT32: return use(float{});
    default:            return use(double{});
    }
    /* clang-format on */
}

template <typename Value> __device__ double widen(Value value)
{
    return value;
}

__device__ inline double widen(__half value)
{
    return __half2float(value);
}

/* A view. `pitch` counts values. */
struct StoredRows {
    const void *values;
    enum dtype dtype;
    int64_t count;
    int columns, pitch;

    template <typename Value> __device__ double at(int64_t row, int column) const
    {
        return widen(__ldg(static_cast<const Value *>(values) + row * pitch + column));
    }

    StoredRows slice(span part) const
    {
        const size_t size = with_dtype(dtype, [](auto value) { return sizeof value; });
        return {static_cast<const char *>(values) + part.first * pitch * size, dtype, part.count,
                columns, pitch};
    }
};

inline StoredRows stored_rows(const GpuArray &array)
{
    return {array.values.as<void>(), array.dtype, array.host.rows, array.host.columns,
            4 * array.quads};
}

template <typename Real> StoredRows stored_rows(const Real *values, int64_t count, int columns)
{
    return {values, sizeof(Real) == 4 ? DTYPE_FLOAT32 : DTYPE_FLOAT64, count, columns, columns};
}
