/* Following the tissue's motion live, from past spikes only. Each matched spike says how much
 * further its template should have been shifted, and a Kalman filter for each depth takes the mean
 * of that. */
#pragma once

#include "types/probe_spikes.h"

struct depth_filter {
    double variance;    /* of the depth's shift */
    double weight, sum; /* of the errors since the last step */
};

struct live_motion {
    struct motion motion; /* of one bin, the present */
    struct depth_filter *filters;
    float least, most; /* the shifts that the templates can take */
};

/* Bins for so many seconds, at the depths at which a stream follows this probe. All are at rest. */
bool live_motion_allocate(const struct probe_model *model, double seconds, struct motion *motion,
                          struct pool *pool, sieve_error *error);

/* At rest. The model's bank must have all its knots. */
bool live_motion_start(const struct probe_model *model, struct live_motion *motion,
                       struct pool *pool, sieve_error *error);

/* Gives all depths one shift. */
void live_motion_set(const struct live_motion *motion, float shift);

/* A spike of a template that lies at this depth in the tissue. */
void live_motion_add(const struct live_motion *motion, float depth,
                     const struct matched_spike *spike);

/* Moves the shifts by the spikes of the last so many seconds. */
void live_motion_step(const struct live_motion *motion, double seconds);
