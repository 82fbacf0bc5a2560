/* Building Jansson's values. A NULL, for want of memory, passes up through these and json_pack. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Both take over their arguments. */
json_t *json_appended(json_t *array, json_t *item);
json_t *json_merged(json_t *object, json_t *more);

json_t *json_numbers(const double *values, int64_t count);
json_t *json_integers(const int32_t *values, int64_t count);
json_t *json_table(const double *values, int64_t rows, int64_t columns);

/* Writes the document with every digit, and releases it. As a file_filler does, it returns false
 * only for want of memory. */
bool json_write(json_t *document, FILE *file);
