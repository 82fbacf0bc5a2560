/* The times of spikes whose clock started again, or was too coarse. */
#pragma once

#include "formats/format.h"

/* A step back of up to this many seconds may only mean that spikes were written out of order. */
static const double LONGEST_DISORDER = 1;

/* Turns any timestamps into times, where their rate is known. */
bool spike_clock_convert(struct dataset *dataset, sieve_error *error);

/* The same for the parts of a rig's file, by the order in which all their spikes were written. It
 * applies input.clock too, since only that order shows where a quiet electrode's clock restarts. */
bool spike_clock_convert_parts(const struct read_request *request, sieve_error *error);

/* Applies input.clock to the datasets' times, and notes anything unusual in them. Electrodes that
 * share a clock are shifted by the same amount. */
bool spike_clock_settle(const struct input_settings *settings, const sieve_observer *observer,
                        struct dataset *datasets, int count, sieve_error *error);
