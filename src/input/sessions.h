/* Taking several inputs as sessions of the same electrodes, as input.sessions asks. */
#pragma once

#include "input/reader.h"

/* ---- sequel_files.c ---- */

/* Joins each of Neuralynx's files of spikes to those that continue it, and keeps them as the
 * input's pieces. If the clock starts again in any, all stay apart, and are sessions. */
bool sequel_files_join(const sieve_observer *observer, struct input *input, sieve_error *error);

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

/* `joined` comes with its session_files and its sessions' times, and gets their spikes. It
 * describes itself as the first file with spikes does, and owns only its pool. */
bool session_spikes_concatenate(struct dataset *joined, sieve_error *error);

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
