/* The times of spikes whose clock started again, or was too coarse. */
#pragma once

#include "formats/format.h"

/* Within this many seconds, spikes may merely have been written out of turn. */
static const double LONGEST_DISORDER = 1;

/* Applies input.clock to any times of the dataset or its parts, and tells what is odd in them. */
bool spike_clock_settle(const struct read_request *request, sieve_error *error);
