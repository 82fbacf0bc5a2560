/* Refining a motion from matched spikes. Each says, to a micrometre or two, at what shift its
 * template would have fitted best. The shifts that agree with them are found by least squares, with
 * a penalty on change over time that lets a sudden step through. */
#pragma once

#include "types/motion.h"

/* The normal equations of one bin at one depth. */
struct shift_equation {
    double weight, coupling, target; /* the coupling is to the next depth */
};

struct refinement {
    const struct motion *motion;
    struct shift_equation *equations; /* bins x depths */
};

bool refinement_start(const struct motion *motion, struct refinement *refinement, struct pool *pool,
                      sieve_error *error);

/* A spike that was matched at the motion's present shift. */
void refinement_add(const struct refinement *refinement, double seconds, float depth,
                    float shift_error, float precision);

/* Changes the motion. */
bool refinement_finish(const struct refinement *refinement, sieve_error *error);
