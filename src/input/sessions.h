/* Taking several inputs as sessions of the same electrodes, as input.sessions asks. */
#pragma once

#include "input/reader.h"

/* ---- session_files.c ---- */

/* Which session and which electrode each file of spikes is of. Both count from 0. */
struct session_plan {
    int sessions, electrodes; /* 0 if the files are to be sorted apart */
    int *session_of, *electrode_of;
};

/* Its arrays are in the input's pool. */
bool session_files_plan(const struct input_settings *settings, struct input *input,
                        struct session_plan *plan, sieve_error *error);

/* ---- session_spikes.c ---- */

/* Replaces the input's datasets by one for each electrode, and keeps them as its session_files. */
bool session_spikes_join(const struct session_plan *plan, const sieve_observer *observer,
                         struct input *input, sieve_error *error);

/* Adds to each dataset's excluded time what lies between its sessions. */
bool session_spikes_exclude_pauses(struct input *input, sieve_error *error);

/* ---- session_recording.c ---- */

/* Finds where a recording's sessions begin: at some of its files, or at an array's breaks. */
bool session_recording_divide(const struct input_settings *settings, const sieve_array *array,
                              const sieve_observer *observer, struct recording *recording,
                              sieve_error *error);

/* Gives the spikes that were cut from the recording their sessions. */
bool session_recording_give(const struct recording *recording, struct dataset *spikes,
                            sieve_error *error);
