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

/* The same for a folder that is not open. False if it is no result. */
bool edits_in_result(const char *folder, const char *name);

/* The open folder's summary, or NULL unless spikesieve wrote one there. */
json_t *edits_load_summary(int directory);

/* The name of a file or an export in the result whose labels or verdicts were changed, or NULL. */
const char *edits_find_curation(const char *folder);

/* Whether the clusters or their labels in an export's folder are no longer as they were written. */
bool edits_in_export(const char *folder);
