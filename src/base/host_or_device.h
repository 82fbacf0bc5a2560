/* Qualifiers for source that both the C compiler and nvcc compile. Such source keeps to what C and
 * C++ have in common, and allocates nothing. */
#pragma once

#ifdef __CUDACC__
/* A small function that the GPU module calls both on the host and in its kernels. */
#define HOST_OR_DEVICE __host__ __device__
/* A step of an algorithm. It runs on the CPU in the library, and on the card in the module. */
#define ON_DEVICE __device__
#else
#define HOST_OR_DEVICE
#define ON_DEVICE
#endif
