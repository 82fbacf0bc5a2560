/* WIDE_VECTORS compiles a function for AVX2 as well, and the processor's own version is chosen as
 * the program starts. It suits loops whose bytes do not depend on the vectors' width, so no
 * reductions. The choice is made before a sanitizer's runtime has started, so the builds that may
 * have one go without. */
#pragma once

#if defined __x86_64__ && !defined __SANITIZE_THREAD__ && !defined __clang__
#define WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDE_VECTORS
#endif
