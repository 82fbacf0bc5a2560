/* Deleting or moving what we wrote into a folder, and nothing else. All of this sets errno on
 * failure, and is safe in a signal handler. */
#pragma once

#include <stdbool.h>

/* An open folder, for AUTO. */
struct directory {
    int descriptor;
};

/* A relative path starts from `parent`, which may be AT_FDCWD. */
struct directory directory_open(int parent, const char *path);
void directory_free(struct directory *directory);

/* Deletes the files with a result's names, here and in the groups' folders, and the exports. */
bool delete_result(struct directory directory);

/* Deletes what the ledgers vouch for, here and in the groups' folders. */
bool delete_export(struct directory directory);

bool move_groups(struct directory from, struct directory to);
