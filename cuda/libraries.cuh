/* cuBLAS and cuSOLVER, which are loaded when a job first needs them. Loading them takes longer than
 * most sorts, and the default sort needs neither. They are column-major, so to them a block of rows
 * Y is Y'. */
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <dlfcn.h>

#include "memory.cuh"

inline void *find_function(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
    void *function = handle ? dlsym(handle, name) : nullptr;
    if (!function)
        fail(false, dlerror());
    return function;
}

#define QUOTED(words) #words
#define EXPANDED(words) QUOTED(words)
#define LOADED(library, major, name, Type)                                                         \
    [] {                                                                                           \
        static const auto function =                                                               \
            reinterpret_cast<Type>(find_function(library EXPANDED(major), EXPANDED(name)));        \
        return function;                                                                           \
    }()

/* CUBLAS(cublasDgemm)(...) calls that function. */
#define CUBLAS_AS(name, Type) LOADED("libcublas.so.", CUBLAS_VER_MAJOR, name, Type)
#define CUBLAS(name) CUBLAS_AS(name, decltype(&name))
#define CUSOLVER(name) LOADED("libcusolver.so.", CUSOLVER_VER_MAJOR, name, decltype(&name))

inline void check(cublasStatus_t status)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        fail(status == CUBLAS_STATUS_ALLOC_FAILED, CUBLAS(cublasGetStatusString)(status));
}

inline void check(cusolverStatus_t status)
{
    if (status != CUSOLVER_STATUS_SUCCESS)
        fail(status == CUSOLVER_STATUS_ALLOC_FAILED, "cuSOLVER status " + std::to_string(status));
}

class Libraries
{
  public:
    cublasHandle_t blas(cudaStream_t stream)
    {
        return handle(own_blas, CUBLAS(cublasCreate), CUBLAS(cublasSetStream),
                      CUBLAS(cublasDestroy), stream);
    }

    cusolverDnHandle_t solver(cudaStream_t stream)
    {
        return handle(own_solver, CUSOLVER(cusolverDnCreate), CUSOLVER(cusolverDnSetStream),
                      CUSOLVER(cusolverDnDestroy), stream);
    }

  private:
    std::shared_ptr<cublasContext> own_blas;
    std::shared_ptr<cusolverDnContext> own_solver;

    template <typename Context, typename Create, typename SetStream, typename Destroy>
    static Context *handle(std::shared_ptr<Context> &owner, Create create, SetStream set_stream,
                           Destroy destroy, cudaStream_t stream)
    {
        if (!owner) {
            Context *fresh;
            check(create(&fresh));
            owner.reset(fresh, destroy);
            check(set_stream(fresh, stream));
        }
        return owner.get();
    }
};
