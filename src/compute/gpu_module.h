/* Finding and loading the CUDA module. */
#pragma once

#include "compute/operations.h"

/* The module's path, which lasts as long as the pool. */
bool gpu_module_find(struct pool *pool, const char **found, sieve_error *error);

/* Fails with SIEVE_DEVICE where there is no module, driver or card. */
bool gpu_module_open(const struct card_request *request, struct device **device,
                     sieve_error *error);
