/* The passes that follow the tissue's motion. */
#pragma once

#include "base/dynamic_array.h"
#include "pipeline/probe/scan.h"
#include "stages/motion/refinement.h"
#include "stages/motion/registration.h"

/* The share of the blocks in which spikes are first located. */
float tracking_first_share(const struct probe_job *job);

/* The share of the blocks that must be matched to refine the motion. */
float tracking_matched_share(const struct probe_job *job, const struct probe_model *model,
                             const struct motion *motion);

/* Adds those of a block's snippets that can be registered to an array of located_spike. */
bool tracking_locate(const struct probe_model *model, const struct block_findings *findings,
                     struct dynamic_array *located, sieve_error *error);

struct located_spikes tracking_view(const struct dynamic_array *located);

/* A motion that is all zeros. */
bool tracking_start(const struct probe_job *job, const struct probe_model *model,
                    struct motion *motion, struct pool *pool, sieve_error *error);

/* A digest that identifies the recording, from its length and a few of its frames. */
bool tracking_digest(const struct probe_job *job, uint64_t *digest, sieve_error *error);

/* Estimates the motion of the spikes that were located in the first share. If they are too few,
 * those of the whole recording take their place. The motion is set to zero if it does not make
 * held-out spikes likelier, unless motion.correct is true. */
bool tracking_register(const struct probe_job *job, const struct probe_model *model,
                       struct dynamic_array *located, struct motion *motion, bool *moves,
                       struct pool *pool, sieve_error *error);

/* Adds what a block's matched spikes say of the motion. */
void tracking_add_matched(const struct probe_model *model, const struct block_findings *findings,
                          const struct refinement *refinement);

/* Reads the recording, locates its spikes and registers them. */
bool tracking_estimate(const struct probe_job *job, const struct probe_model *model,
                       struct dynamic_array *located, struct motion *motion, bool *moves,
                       struct pool *pool, sieve_error *error);

/* Matches the recording once, to refine its motion. */
bool tracking_refine(const struct probe_job *job, const struct probe_model *model,
                     const struct motion *motion, sieve_error *error);
