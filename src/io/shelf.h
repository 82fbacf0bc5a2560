/* Work that is put by, so that a run that was cut short need not repeat it. */
#pragma once

#include "base/settings.h"
#include "io/folder.h"

/* What a piece of work is known by: this version of the program, the settings under `topics`, and
 * the place, size and time of change of every file that those name or whose folder they name.
 * Nothing in the folder output.dir counts, nor anything hidden. */
bool shelf_digest(const struct sieve_settings *settings, const char *const *topics,
                  uint64_t *digest, sieve_error *error);

/* Replaces the file at `path` whole or not at all. The folder only lends its name to messages. */
bool shelf_save(const struct folder *folder, const char *path, file_filler *fill,
                const void *content, sieve_error *error);

/* Deletes a hidden folder of ours with all that it holds. It follows no link. */
void shelf_clear(const char *path);
