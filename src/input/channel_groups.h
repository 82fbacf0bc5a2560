/* Which of a recording's channels are sorted together. */
#pragma once

#include "input/recording.h"

/* For a stream: by input.groups or input.probe, or else all in one. The groups are made in
 * `pool`. */
bool channel_groups_choose(const struct input_settings *settings, int channels, struct pool *pool,
                           const struct channel_group **groups, int *count, sieve_error *error);

/* The same, but with the groups or the positions that the file gives, if the settings give none,
 * and without the channels that it says are no electrodes, unless the settings list them. */
bool recording_choose_groups(const struct input_settings *settings, const sieve_observer *observer,
                             struct recording *recording, sieve_error *error);
