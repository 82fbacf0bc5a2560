/* Saving finished work, so that a run that was cut short need not repeat it. */
#pragma once

#include "input/reader.h"
#include "output/directory.h"
#include "settings/settings.h"

/* Identifies a piece of work by this version of the program, the settings under `topics`, and
 * the place, size and time of change of every file that those name or whose folder they name. Of an
 * input's folder only the electrodes' files count, and nothing in output.dir does. */
bool checkpoint_digest(const struct sieve_settings *settings, const char *const *topics,
                       uint64_t *digest, sieve_error *error);

/* An input may also draw on files that no setting names, such as Klusters' .res or the data behind
 * a structure.oebin. These add to a digest what shows of them once the input is open. */
uint64_t checkpoint_digest_input(uint64_t digest, const struct input *input);
uint64_t checkpoint_digest_dataset(uint64_t digest, const struct dataset *dataset);

/* Replaces the file at `path` whole or not at all. The folder is only named in messages. */
bool checkpoint_save(const struct directory *folder, const char *path, file_filler *fill,
                     const void *content, sieve_error *error);

/* Deletes the results in a hidden folder of ours, and the folders that this empties.
 * Whatever else was put there stays, exports included. It follows no link. */
void checkpoint_clear(const char *path);
