/* An array in the memory of the library's caller, which takes the place of a file. */
#pragma once

#include "input/reader.h"

extern const struct format caller_array_format;

bool caller_array_read(const struct read_request *asked, const sieve_array *given,
                       sieve_error *error);
bool caller_array_add_breaks(const sieve_array *given, struct recording *recording,
                             sieve_error *error);
