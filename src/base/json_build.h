/* Helpers for building Jansson's values. If memory runs out, a value is NULL, and these functions
 * and json_pack then return NULL too. */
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

/* Writes the document at full precision, and releases it. Like any file_filler, it returns false
 * only if memory runs out. */
bool json_write(json_t *document, FILE *file);
