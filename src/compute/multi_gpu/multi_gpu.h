/* A device that divides rows among GPUs, and adds their sums in the order of the rows.
 *
 * Each GPU has an equal run of the rows, and all work at the same time. Rows that a GPU has no room
 * for pass through it in turn. One GPU with room for all the rows is called directly. */
#pragma once

#include "compute/device.h"

/* Takes the `count` devices out of their owners, unless it fails. With compute.m_step = cpu they
 * only label the rows, and the host sums them. */
bool multi_gpu_open(const struct compute_settings *settings, struct open_device *inner, int count,
                    struct open_device *opened, sieve_error *error);
