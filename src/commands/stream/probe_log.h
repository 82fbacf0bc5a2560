/* What a stream keeps of a dense probe, in place of the trace: how each spike was matched, and the
 * waveforms of a sample of each unit's spikes. Both files are as formats/stream_spikes.h says. */
#pragma once

#include "commands/stream/groups.h"
#include "pipeline/online/live_probe.h"

#define STREAM_MATCHES_NAME "matches.live"
#define STREAM_WAVEFORMS_NAME "waveforms.live"

/* The values of a record of the first file; see struct matched_spike. A float holds every whole
 * number up to 2^24. */
struct kept_match {
    float template_id, runner_up;
    float probability, runner_up_probability;
    float amplitude, depth;
    float shift;    /* of the tissue, at the template's depth */
    float waveform; /* the index of its record in the second file, or -1 */
    float features[PROBE_FEATURES];
};

enum { KEPT_MATCH_VALUES = sizeof(struct kept_match) / sizeof(float) };

/* Does nothing unless the stream keeps its spikes. */
bool probe_log_add(const struct groups *groups, const sieve_answer *answer,
                   const struct probe_answer *spike, sieve_error *error);
