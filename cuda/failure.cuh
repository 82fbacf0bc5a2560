/* Inside the module a failure is an exception. It becomes a sieve_error at the table. */
#pragma once

#include <cstdio>
#include <cuda_runtime.h>
#include <new>
#include <string>

#include "spikesieve.h"

struct Failure {
    sieve_status status;
    std::string message;
};

[[noreturn]] inline void fail(bool out_of_memory, const std::string &cause)
{
    cudaGetLastError(); /* or the next launch would report this failure again */
    throw Failure{out_of_memory ? SIEVE_NO_MEMORY : SIEVE_DEVICE,
                  "the GPU failed (" + cause + "); " +
                      (out_of_memory ? "compute.gpu_memory caps its use, and " : "") +
                      "compute.device = cpu does without it"};
}

inline void check(cudaError_t status)
{
    if (status != cudaSuccess)
        fail(status == cudaErrorMemoryAllocation, cudaGetErrorString(status));
}

inline bool report(sieve_error *error, sieve_status status, const char *message)
{
    error->status = status;
    snprintf(error->message, sizeof error->message, "%s", message);
    return false;
}

template <typename Work> bool attempt(sieve_error *error, Work work) noexcept
{
    try {
        work();
        return true;
    } catch (const Failure &failure) {
        return report(error, failure.status, failure.message.c_str());
    } catch (const std::bad_alloc &) {
        return report(error, SIEVE_NO_MEMORY, "out of memory while preparing work for the GPU");
    }
}
