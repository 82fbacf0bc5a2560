/* SpikeGLX's .meta: lines of `key=value` that describe the frames in the file beside it. */
#pragma once

#include "formats/format.h"

/* Gives the dataset the shape of its rows, its rate, and all that is known of each channel.
 * Settings that contradict the file are refused. Errors name it. */
bool spikeglx_meta_read(const struct read_request *request, const char *path, sieve_error *error);

/* Notes a file of frames whose size is not the one that was written down. */
void spikeglx_meta_check_size(const struct read_request *request, const char *path);

/* The .meta that goes with a file, or NULL if it has none that SpikeGLX wrote. */
const char *spikeglx_meta_find(struct dataset *file);

/* In a folder, the spike band is the recording, and the other streams go with it. */
enum file_kind spikeglx_file_kind(const char *path);
