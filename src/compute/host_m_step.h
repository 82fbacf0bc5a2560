/* compute.m_step = cpu: a device that leaves everything to another, except that labels and
 * responsibilities return to the host, whose kernels sum them. */
#pragma once

#include "compute/kernels.h"

/* Replaces `*device` by a wrapper that owns it. On failure `*device` stays as it was. */
bool host_m_step_wrap(const struct kernels *kernels, struct device **device, sieve_error *error);
