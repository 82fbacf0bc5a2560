/* A result folder that grows in place: a log that is appended to, and files that are each replaced
 * atomically. It is locked for as long as it is open. */
#pragma once

#include "output/directory.h"

struct stream_directory {
    struct directory place;
    FILE *directory; /* holds the lock */
    FILE *log;
    int64_t log_size;
};

/* Creates the folder if need be, and locks it. */
bool stream_directory_claim(const char *destination, bool replace, struct stream_directory *folder,
                            sieve_error *error);
void stream_directory_free(struct stream_directory *folder);

/* Empties it, on the terms of directory_begin. */
bool stream_directory_clear(const struct stream_directory *folder, const char *const *inputs,
                            sieve_error *error);

/* Opens spikes.csv, whose lines begin with their index, and gives the next index. A last line that
 * is torn is removed. */
bool stream_directory_open_log(struct stream_directory *folder, const char *header,
                               int64_t *next_index, sieve_error *error);

/* Appends whole lines, or none. */
bool stream_directory_log(struct stream_directory *folder, const char *lines, size_t size,
                          sieve_error *error);

/* Opens a file as `open` does, in a group's folder unless `group` is negative. It creates both. */
int stream_directory_open(const struct stream_directory *folder, int group, const char *name,
                          int flags);

/* Adds a few bytes to such a file. */
bool stream_directory_append(const struct stream_directory *folder, int group, const char *name,
                             const void *bytes, size_t size, sieve_error *error);

/* Replaces a file, in a group's folder unless `group` is negative, after flushing the log to the
 * disk. It may run beside stream_directory_log, on another thread. */
bool stream_directory_save(const struct stream_directory *folder, int group, const char *name,
                           file_filler *fill, const void *content, sieve_error *error);
