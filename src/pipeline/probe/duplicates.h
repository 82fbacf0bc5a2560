/* A spike that no one template fits may be matched by two at once. Their units then fire together
 * far more often, and more exactly, than two neurons do. */
#pragma once

#include "pipeline/probe/apply.h"

/* Takes such spikes from the unit with the smaller template, and gives them the label 0. */
bool duplicates_unlabel(const struct probe_model *model, const struct probe_sorting *sorting,
                        int threads, sieve_error *error);
