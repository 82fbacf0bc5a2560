/* JSON files, through Jansson. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* `flags` are those of json_loadb. Errors leave the file's name and the remedy to the caller. */
bool json_file_load(const char *path, size_t flags, json_t **document, sieve_error *error);

/* An object's member, or "" or 0 if it has none of that type. */
const char *json_member_text(const json_t *object, const char *key);
double json_member_number(const json_t *object, const char *key);
