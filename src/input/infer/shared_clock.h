/* A clock that started again, and the electrodes that share it. A stretch is the time between two
 * restarts. */
#pragma once

#include "input/infer/spike_clock.h"

bool shared_clock_restarts_at(const struct dataset *dataset, int64_t row);

/* 0 also for a dataset with no times, or whose times are in no order at all. */
int64_t shared_clock_count_restarts(const struct dataset *dataset, enum spike_clock clock);

/* Shifts the times of a dataset that has restarts, and of all the others on its clock, so that each
 * stretch begins a second after the last one ended. No interval then spans the two. */
bool shared_clock_run_on(const struct dataset *restarted, struct dataset *datasets, int count,
                         enum spike_clock clock, const sieve_observer *observer,
                         sieve_error *error);
