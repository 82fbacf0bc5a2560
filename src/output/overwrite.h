/* Where a result may go, and what may be replaced there. */
#pragma once

#include "output/directory.h"
#include "settings/settings.h"

/* The files that a result may hold, ending with NULL. The first marks it as a result, so it is
 * deleted first and moved into place last. */
extern const char *const result_files[];
bool is_result_file(const char *name);

/* Whether the name is a GROUP_FOLDER, or that of an export's format. */
bool is_group_folder(const char *name);
bool is_export_folder(const char *name);

/* Whether an export may hold a folder of this name: a group's or a session's. */
bool is_export_subfolder(const char *name);

/* The start of a workspace's name, and the file in it that its writer locks. */
#define WORKSPACE_PREFIX ".spikesieve-"
#define LOCK_FILE "lock"

/* A file that lies in a destination while a result's files are moved into it one by one. */
#define MOVING_MARK WORKSPACE_PREFIX "moving"

/* Sets the folder's path and in_place. It creates nothing, but fails if it could not. */
bool overwrite_locate(struct directory *folder, sieve_error *error);

/* Fails unless all that the destination holds may be lost. `inputs` may be NULL. */
bool overwrite_check(const struct directory *folder, const char *const *inputs, sieve_error *error);

/* Takes flock's lock of this kind on the open folder, or fails if a stream is writing there. */
bool overwrite_lock(const struct directory *folder, int directory, int kind, sieve_error *error);

/* Reports errno, as the reason why the result cannot be written. */
bool directory_failed(const struct directory *folder, sieve_error *error);
