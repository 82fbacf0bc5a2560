/* What a result says of the sessions that were sorted as one. */
#pragma once

#include "base/memory.h"
#include "types/intervals.h"
#include "types/sessions.h"

#include <jansson.h>

/* A group's entry "sessions" in summary.json, and back.
 * Reading fails, with no message, unless the sessions have `spikes` in all. */
json_t *sessions_pack(struct sessions sessions);
bool sessions_unpack(const json_t *list, int64_t spikes, struct pool *pool,
                     struct sessions *sessions);

/* Each spike's session, from 1. NULL if there are no sessions, or the pool fails. */
int32_t *sessions_of_spikes(struct sessions sessions, struct pool *pool);

/* Each unit's spikes in each session. */
struct session_counts {
    int sessions, units;
    int64_t *spikes; /* units x sessions */
    double *seconds; /* of each session that were not left out, or NaN */
};

/* Labels above `units` are not counted. It fails only for want of memory. */
bool session_counts_make(struct sessions sessions, const int32_t *labels, int units,
                         struct intervals excluded, struct pool *pool,
                         struct session_counts *counts);

/* In Hz, or NaN. Both indices count from 0. */
double session_counts_rate(const struct session_counts *counts, int unit, int session);

/* Writes sessions.csv; a file_filler. */
bool session_counts_write(FILE *file, const void *content);
