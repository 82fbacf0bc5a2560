/* The arrays of a result folder that only exports read. */
#pragma once

#include "base/memory.h"

/* samples.npy. The frames stay NULL for a result of format version 1, which has no such file. */
bool stored_arrays_frames(const char *folder, int64_t count, struct pool *pool,
                          const int64_t **frames, sieve_error *error);

/* The `count` values of the file, which must be finite. */
bool stored_arrays_read(const char *folder, const char *name, int64_t count, struct pool *pool,
                        const double **values, sieve_error *error);

/* Says that the file does not fit the others. Always false. */
bool stored_arrays_refuse(const char *folder, const char *name, sieve_error *error);
