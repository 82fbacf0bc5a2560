/* Which cards a job gets. */
#pragma once

#include "compute/device.h"

/* Opens them as one device. `multiply_adds` estimates the job's arithmetic. */
bool cards_open(const struct compute_settings *settings, double multiply_adds,
                struct open_device *opened, sieve_error *error);
