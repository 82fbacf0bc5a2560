/* The times of spikes whose clock started again, or was too coarse. */
#pragma once

#include "formats/format.h"

/* Within this many seconds, spikes may merely have been written out of turn. */
static const double LONGEST_DISORDER = 1;

/* Turns any timestamps into times, where their rate is known. */
bool spike_clock_convert(struct dataset *dataset, sieve_error *error);

/* Applies input.clock to any times of the dataset or its parts, and tells what is odd in them. */
bool spike_clock_settle(const struct read_request *request, sieve_error *error);
