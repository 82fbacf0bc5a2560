/* WIDE_VECTORS compiles a function for AVX2 as well as for the baseline, and the loader picks the
 * version that suits the processor. The width of the vectors can change the rounding of an OpenMP
 * reduction, but that of no other loop. The loader picks before a sanitizer's runtime has
 * started, so ThreadSanitizer and Clang builds have only the baseline version. */
#pragma once

#if defined __x86_64__ && !defined __SANITIZE_THREAD__ && !defined __clang__
#define WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDE_VECTORS
#endif
