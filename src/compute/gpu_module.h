/* Finding and loading the CUDA module. */
#pragma once

#include "compute/operations.h"

/* Fails with SIEVE_DEVICE where there is no module, driver or card. */
bool gpu_module_open(const struct card_request *request, struct device **device,
                     sieve_error *error);
