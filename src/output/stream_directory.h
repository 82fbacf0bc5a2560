/* A result folder that grows in place: a log that is appended to, and files that are each replaced
 * atomically. It is locked for as long as it is open. */
#pragma once

#include "output/directory.h"

struct growing_folder {
    struct folder place;
    FILE *directory; /* holds the lock */
    FILE *log;
    int64_t log_size;
};

/* Creates the folder if need be, and locks it. */
bool growing_folder_claim(const char *destination, bool replace, struct growing_folder *folder,
                          sieve_error *error);
void growing_folder_free(struct growing_folder *folder);

/* Empties it, on the terms of folder_begin. */
bool growing_folder_clear(const struct growing_folder *folder, const char *const *inputs,
                          sieve_error *error);

/* Opens spikes.csv, whose lines begin with their index, and gives the next index. A last line that
 * is torn is removed. */
bool growing_folder_open_log(struct growing_folder *folder, const char *header, int64_t *next_index,
                             sieve_error *error);

/* Appends whole lines, or none. */
bool growing_folder_log(struct growing_folder *folder, const char *lines, size_t size,
                        sieve_error *error);

/* Replaces a file, in a group's folder unless `group` is negative, after flushing the log to the
 * disk. It may run beside growing_folder_log, on another thread. */
bool growing_folder_save(const struct growing_folder *folder, int group, const char *name,
                         file_filler *fill, const void *content, sieve_error *error);
