/* Telling whether a person has changed a result. Its summary.json lists a checksum for each file.
 */
#pragma once

#include "output/file_writer.h"

#include <jansson.h>

/* Adds a written file to `record`, which starts as NULL. False for want of memory. */
bool edits_record(json_t **record, const char *name, const struct file_writer *written);

/* The summary with the record, and a checksum of itself. It takes both over. */
json_t *edits_seal(json_t *summary, json_t *record);

/* Whether a file in the folder, which is open as `directory`, is no longer as it was written. */
bool edits_found(const char *folder, int directory, json_t *summary, const char *name);
