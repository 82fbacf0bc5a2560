/* Which cards a job gets. */
#pragma once

#include "base/module.h"
#include "compute/device.h"

extern const struct module GPU_MODULE;

/* Opens them as one device. `multiply_adds` estimates the job's arithmetic. */
bool gpus_open(const struct compute_settings *settings, double multiply_adds,
               struct open_device *opened, sieve_error *error);
