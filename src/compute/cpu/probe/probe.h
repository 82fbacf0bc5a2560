/* A probe's blocks on the CPU, one step at a time. The table of probe_backend.h is made of these,
 * and calibration and streams, which need the traces or have shorter blocks, call them directly. */
#pragma once

#include "compute/probe/block.h"

/* The plan must outlive the block. A block that failed to open must be closed too. */
bool cpu_probe_open(const struct probe_plan *plan, const struct compute_settings *compute,
                    struct probe_block **opened, sieve_error *error);
void cpu_probe_close(struct probe_block *block);

/* Filters the frames of a block_input, and takes each set's median off its channels. */
struct trace_view cpu_probe_filter(struct probe_block *block, const struct rows *frames);

/* Whitens the filtered traces, and blanks artefacts. Lists what was blanked. */
struct trace_view cpu_probe_whiten(struct probe_block *block, struct frame_spans *blanked);

/* Explains the whitened traces by templates, each at its own shift of the tissue, and leaves the
 * residual in their place. NULL stands for the shifts that the block had last. Returns the count of
 * spikes. */
int cpu_probe_match(struct probe_block *block, const float *shifts,
                    const struct matched_spike **spikes);

/* Cuts out the spikes that were matched since the whitening, if any, and the peaks that are left.
 * Returns the count of snippets. */
int cpu_probe_extract(struct probe_block *block, const struct snippet_request *request, float rank,
                      const struct snippet **snippets);

extern const struct probe_operations cpu_probe_operations;
