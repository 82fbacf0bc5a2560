/* NumPy's .npy files. Reading goes through reader.h. */
#pragma once

#include "io/folder.h"

/* For an array that is written in pieces. Returns the number of values that must follow. */
size_t npy_write_header(FILE *file, const struct array *array);

/* Writes a `struct array`. */
file_filler npy_fill;
