/* What a model knows of its units. */
#pragma once

#include "base/error.h"

/* The verdict that sieve_verdict_name calls so, in any letter case. */
bool verdict_parse(const char *name, sieve_verdict *verdict);
