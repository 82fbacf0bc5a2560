/* Which series of an NWB file are sorted. */
#pragma once

#include "formats/format.h"
#include "formats/nwb/series.h"

/* Leaves in the catalogue either one recording, or series of spikes. */
bool nwb_choice_make(const struct read_request *request, struct nwb_catalogue *catalogue,
                     sieve_error *error);
