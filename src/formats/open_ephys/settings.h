/* The positions of a Neuropixels probe's channels, from Open Ephys's settings.xml. */
#pragma once

#include "formats/format.h"

#include <jansson.h>

/* `stream` is the dataset's entry in the structure.oebin at this path. The dataset must know its
 * auxiliary channels. It gains positions and delays, unless the stream is not a probe's. */
bool open_ephys_settings_read(const struct read_request *request, const char *structure,
                              const json_t *stream, sieve_error *error);
