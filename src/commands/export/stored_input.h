/* The input that a stored result was sorted from. */
#pragma once

#include "commands/sort/run.h"
#include "output/stored_result.h"

/* The sort's settings, except for those that the caller overrides. The times come from the
 * result. */
struct sieve_settings stored_input_settings(const struct sieve_settings *stored,
                                            const struct sieve_settings *given);

/* Opens the input that run->settings name, and gives each of the run's groups the waveforms that
 * were sorted. Those of a recording are cut again by the stored models. */
bool stored_input_open(const struct stored_result *result, const sieve_observer *observer,
                       struct run *run, sieve_error *error);

/* A result with a dense probe among its groups cannot be given its waveforms again. Only its
 * recording is opened, and the run gets no groups. */
bool stored_input_is_probe(const struct stored_result *result);
bool stored_input_open_recording(const struct stored_result *result, struct run *run,
                                 sieve_error *error);

/* The same, but the run gets the groups that the models have, to match them again. */
bool stored_input_open_probes(const struct stored_result *result, struct run *run,
                              sieve_error *error);

/* ---- stored_check.c ---- */

/* Fails, saying that the named input is not the result's. The error holds the reason already. */
bool stored_input_refuse(const struct stored_result *result, const char *name, sieve_error *error);

/* Fails unless the run's spikes give the stored features and times: every one of them, but for
 * what stored_spikes.h allows in a recording. */
bool stored_input_check(const struct stored_result *result, const struct run *run,
                        sieve_error *error);
