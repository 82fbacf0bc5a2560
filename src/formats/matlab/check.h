/* matio trusts the sizes in a version 5 file. It allocates whatever they claim, and returns
 * uninitialised memory if the values run out. So the file's structure is checked first. */
#pragma once

#include "base/mapped_file.h"

/* Also refuses a file that is not of version 5 to 7.3. The structure of a version 7.3 file is left
 * for HDF5 to check. */
bool matlab_check(const struct mapped_file *contents, sieve_error *error);
