/* A device that shares rows out among others, and adds their sums in the order of the rows.
 *
 * Each inner device has an equal run of the rows, and all work at the same time. Rows that a device
 * has no room for pass through it in turn. One device with room for all is called directly. */
#pragma once

#include "compute/device.h"

/* Takes the `count` devices out of their owners, unless it fails. With compute.m_step = cpu they
 * only label the rows, and the host sums them. */
bool multi_gpu_open(const struct compute_settings *settings, struct open_device *inner, int count,
                    struct open_device *opened, sieve_error *error);
