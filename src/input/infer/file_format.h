/* Which format a file is in. */
#pragma once

#include "formats/format.h"

/* Judges by input.format, the file's name and its first bytes. NULL if no format fits. */
const struct format *file_format_choose(const struct read_request *request);

/* The format of a header that lies beside a file and describes it, or NULL. */
const struct format *file_format_describing(const char *path);

/* What a file in a folder holds. */
enum file_kind file_format_kind(const char *path);
