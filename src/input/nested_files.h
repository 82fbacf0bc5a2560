/* The files of a rig that lie in folders below the one that was named. */
#pragma once

#include "base/memory.h"
#include "base/observer.h"

#include <glob.h>

struct nested_files {
    glob_t found;
    const char *folder; /* if not NULL, this folder is to be read instead of the files */
};

void nested_files_free(struct nested_files *files);

/* Finds the files of the one recording, or the electrodes' cut spikes, or none. Several recordings
 * are refused, and listed. */
bool nested_files_find(const char *folder, const sieve_observer *observer, struct pool *pool,
                       struct nested_files *files, sieve_error *error);
