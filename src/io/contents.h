/* A file's bytes, mapped or, from a pipe, collected. */
#pragma once

#include "base/error.h"

struct contents {
    void *bytes;
    size_t size;
};

/* "-" is stdin. An empty file is an error. Messages leave the file's name to the caller. */
bool contents_open(const char *path, struct contents *contents, sieve_error *error);
void contents_free(struct contents *contents);

bool contents_start_with(const struct contents *contents, const char *signature);
