/* A web page in one file: the style sheet, the plotting library, its own scripts, and their data.
 */
#pragma once

#include "base/json_build.h"

#include <stdbool.h>

/* `scripts` names files of web/, and ends with NULL. They find the object `data` as PAGE, and the
 * title as PAGE.title. The call releases `data`. Like a file_filler, it leaves stream errors to the
 * caller and fails only for want of memory, which NULL data stands for. */
bool page_write(FILE *file, const char *title, const char *const *scripts, json_t *data);

/* Copies a page that page_write wrote, after `edit` has changed its data. It also fails if the page
 * is damaged. */
bool page_rewrite(FILE *file, const char *page, size_t size,
                  bool (*edit)(json_t *data, const void *context), const void *context);

/* Values for the data, in forms that JSON lacks. */

/* Any bytes, such as a file's name. The scripts see a string. */
json_t *page_text(const char *text);

/* What is not finite becomes null. */
json_t *page_number(double value);

/* The scripts see a typed array. Counts are not negative, and take as few bytes as they can. */
json_t *page_floats(const float *values, int64_t count);
json_t *page_counts(const int32_t *values, int64_t count);
