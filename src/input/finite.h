/* The search for NaN and infinity. Each function names the first such value. */
#pragma once

#include "formats/dataset.h"

bool finite_check(const struct rows *rows, sieve_error *error);

/* A stretch of a recording, which begins at the frame `first`. */
bool finite_check_stretch(const struct rows *frames, int64_t first, sieve_error *error);
bool finite_check_frames(const struct dataset *dataset, sieve_error *error);
