/* Which cards a job gets. */
#pragma once

#include "base/module.h"
#include "compute/device.h"

extern const struct module GPU_MODULE;

/* Opens them as one device. */
enum gpu_status gpus_open(const struct compute_settings *settings, const struct work *work,
                          struct open_device *opened, sieve_error *error);
