/* A neuron's waveform depends on its history. It shrinks in the course of a burst, and it steps
 * when the electrode moves. One neuron then makes two clusters, and the time of a spike tells which
 * of them it falls in. Two neurons do not take turns in that way. */
#pragma once

#include "stages/search/assignments.h"

/* How far the times of two groups' spikes tell the groups apart, from 0 for not at all to 1 for
 * wholly. `times` are seconds, and rise with the rows. Neither group is empty. `scratch` has room
 * for the spikes of both. */
double history_dependence(const double *times, struct members a, struct members b,
                          uint8_t *scratch);
