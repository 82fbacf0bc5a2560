/* The files of a result folder. docs/results.md describes them. */
#pragma once

#include "io/folder.h"
#include "io/reader.h"
#include "pipeline/result.h"

bool result_write(const sieve_result *result, const struct dataset *dataset,
                  const struct sieve_settings *settings, struct folder *folder, sieve_error *error);
