/* A file's bytes, mapped or, from a pipe, collected. */
#pragma once

#include "base/error.h"

#include <time.h>

struct mapped_file {
    void *bytes;
    size_t size;
    bool mapped;
    struct timespec changed; /* when the file last was, if it is mapped */
};

/* "-" is stdin. An empty file is an error. Messages leave the file's name to the caller. */
bool mapped_file_open(const char *path, struct mapped_file *contents, sieve_error *error);
void mapped_file_free(struct mapped_file *contents);

/* Lets the kernel drop these bytes of a mapped file from memory. They can still be read. */
void mapped_file_release(const struct mapped_file *contents, size_t start, size_t size);

/* The length of the byte-order mark, or 0. */
size_t mapped_file_text_start(const struct mapped_file *contents);

bool mapped_file_starts_with(const struct mapped_file *contents, const char *signature);
