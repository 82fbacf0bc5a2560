/* NumPy's .npy files. Reading goes through reader.h. */
#pragma once

#include "io/folder.h"

/* Writes a `struct array`. */
file_filler npy_fill;
