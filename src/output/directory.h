/* A result folder that appears whole or not at all: it is written beside its destination under a
 * hidden name, flushed to the disk, and then renamed. */
#pragma once

#include "formats/npy.h"
#include "model/load.h"
#include "output/file_writer.h"

#include <jansson.h>

/* A curated model might find other spikes in a recording, so the one that found them is kept too.
 */
#define EXTRACTION_MODEL "extraction.json"

#define SESSION_FOLDER "session-%d"

struct directory {
    const char *destination; /* as it was given, for messages */
    const char *path;        /* the same, absolute and with links followed */
    bool replace;
    bool in_place; /* whether the folder itself must stay, and only its files can move */
    bool streamed; /* whether it is a stream_directory's, which is locked and may hold groups */
    bool exported; /* whether it is an export, whose files are listed in a manifest */
    bool inner;    /* whether it lies in another, which owns the workspace and commits it */

    /* From the first write on. */
    const char *workspace, *staging, *retired, *lock_path;
    FILE *lock;
    struct started_file *started; /* the newest first */
    json_t *record;               /* of the files in `staging`: see edits.h */

    struct pool pool;
};

/* Call before the work, so that a destination that cannot be used is refused early. It may be
 * absent or empty, or an earlier result if `replace` is set. `inputs` ends with NULL, and names
 * files that must survive: a folder that holds one is never replaced. */
bool directory_begin(const char *destination, bool replace, const char *const *inputs,
                     struct directory *folder, sieve_error *error);

/* The same for an export. Its files may have any names, and an earlier one is replaced only if
 * nothing in it has been changed or added. */
bool directory_begin_export(const char *destination, bool replace, const char *const *inputs,
                            struct directory *folder, sieve_error *error);

/* The first write calls this. It waits for any other run that is aimed at the same place. */
bool directory_open_workspace(struct directory *folder, sieve_error *error);

/* Creates the file `name` and has `fill` write it. */
bool directory_write(struct directory *folder, const char *name, file_filler *fill,
                     const void *content, sieve_error *error);

/* The same on a thread of its own if `beside`, so the content must stay as it is until
 * directory_wait or directory_free. A file of that name that was started before is replaced. */
bool directory_start(struct directory *folder, const char *name, file_filler *fill,
                     const void *content, bool beside, sieve_error *error);
bool directory_has_started(const struct directory *folder, const char *name);

/* Waits for all the files that were started, and fails if one of them did. */
bool directory_wait(struct directory *folder, sieve_error *error);

/* Waits for the other files, and writes the summary with their checksums. It releases `summary`. */
bool directory_write_summary(struct directory *folder, json_t *summary, sieve_error *error);

/* As directory_write, for a library that opens the file itself. `make` sets errno if it fails. */
typedef bool file_maker(const char *path, const void *content);
bool directory_write_by_path(struct directory *folder, const char *name, file_maker *make,
                             const void *content, sieve_error *error);

/* Fills, flushes and closes a file that the caller has opened. If it could not, this reports errno.
 */
bool directory_fill(const struct directory *folder, int descriptor, file_filler *fill,
                    const void *content, sieve_error *error);

/* A hidden path on the destination's disk, which is unique to this user and this destination. NULL
 * if the folder's pool fails. */
char *directory_hidden_path(struct directory *folder, const char *ending);

/* As mkdir -p. Sets errno. */
bool make_directories(char *path);

bool directory_write_array(struct directory *folder, const char *name, struct array array,
                           sieve_error *error);

/* Makes a folder inside `folder` for the group with this number, or in an export for the session.
 * Several may be open at once. Each must be closed, or freed, before `folder` is. */
bool directory_open_group(struct directory *folder, int number, struct directory *inner,
                          sieve_error *error);
bool directory_open_session(struct directory *folder, int number, struct directory *inner,
                            sieve_error *error);
bool directory_close_inner(struct directory *inner, sieve_error *error);

bool directory_commit(struct directory *folder, sieve_error *error);

/* Removes whatever was not committed. */
void directory_free(struct directory *folder);
