/* Deleting or moving what we wrote into a folder, and nothing else. All of this sets errno on
 * failure, and is safe in a signal handler. */
#pragma once

#include <stdbool.h>

/* An open folder, for AUTO. */
struct directory_handle {
    int descriptor;
};

/* A relative path starts from `parent`, which may be AT_FDCWD. */
struct directory_handle directory_handle_open(int parent, const char *path);
void directory_handle_free(struct directory_handle *directory);

/* Deletes the files with a result's names, here and in the groups' folders, and the exports. */
bool cleanup_result(struct directory_handle directory);

/* Deletes what the manifests list, here and in the groups' folders. */
bool cleanup_export(struct directory_handle directory);

/* Deletes the hidden workspaces that killed exports left in the folder, as far as it may. */
void cleanup_abandoned_exports(struct directory_handle directory);

bool move_groups(struct directory_handle from, struct directory_handle to);
