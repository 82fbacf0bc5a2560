/* Numbers to JSON and back, over Jansson. A NULL, for want of memory, passes up through json_pack.
 */
#pragma once

#include "base/memory.h"

#include <jansson.h>

json_t *json_numbers(const double *values, int64_t count);
json_t *json_table(const double *values, int64_t rows, int64_t columns);

/* Writes the document, with every digit of its numbers, and releases it. */
bool json_write(json_t *document, FILE *file);
