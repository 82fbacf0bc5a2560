/* A file's bytes, mapped or, from a pipe, collected. */
#pragma once

#include "base/error.h"

#include <time.h>

struct contents {
    void *bytes;
    size_t size;
    bool mapped;
    struct timespec changed; /* when the file last was, if it is mapped */
};

/* "-" is stdin. An empty file is an error. Messages leave the file's name to the caller. */
bool contents_open(const char *path, struct contents *contents, sieve_error *error);
void contents_free(struct contents *contents);

/* Lets these bytes of a mapped file leave the memory. They can still be read. */
void contents_release(const struct contents *contents, size_t start, size_t size);

/* The length of the byte-order mark, or 0. */
size_t contents_text_start(const struct contents *contents);

bool contents_start_with(const struct contents *contents, const char *signature);
