/* The list of what we wrote into an export's folder. People curate there, and their tools change
 * our files under the same names, so a file may be deleted only if its checksum is still listed. */
#pragma once

#include <stdbool.h>

#define MANIFEST_NAME "spikesieve-checksums.txt"

/* Each takes an open folder, sets errno on failure, and is safe in a signal handler. */

/* Before a file is created, and once it is complete. The name must hold no control character. */
bool manifest_add(int directory, const char *name);
bool manifest_add_checksum(int directory, const char *name);

enum file_status { FILE_UNLISTED, FILE_CHANGED, FILE_AS_WRITTEN };
enum file_status manifest_file_status(int directory, const char *name);

/* Deletes the files that are as written or were never completed, and then the manifest. */
bool manifest_clear(int directory);
