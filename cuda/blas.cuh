/* cuBLAS, which is column-major: to it a block of rows Y is Y'. */
#pragma once

#include "gpu.cuh"

inline void check_blas(cublasStatus_t status)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        fail(status == CUBLAS_STATUS_ALLOC_FAILED, cublasGetStatusString(status));
}

inline cublasHandle_t blas(Gpu &gpu)
{
    if (!gpu.blas) {
        cublasHandle_t handle;
        check_blas(cublasCreate(&handle));
        gpu.blas.reset(handle);
        check_blas(cublasSetStream(handle, gpu.stream()));
    }
    return gpu.blas.get();
}
