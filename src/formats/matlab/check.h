/* matio believes a version 5 file: it allocates whatever the sizes claim, and where the values then
 * run out it returns what was in the memory. So the file's structure is checked first. */
#pragma once

#include "base/mapped_file.h"

enum { DEFLATE_BEST_RATIO = 1032 };

/* Also refuses what is of no version from 5 to 7.3. The last is left to HDF5. */
bool matlab_check(const struct mapped_file *contents, sieve_error *error);
