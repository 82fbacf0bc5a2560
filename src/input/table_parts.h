/* A table that holds the spikes of several electrodes. */
#pragma once

#include "formats/format.h"

/* If its rows were assigned to several parts, copies them there, with their times. */
bool table_parts_make(const struct read_request *request, sieve_error *error);
