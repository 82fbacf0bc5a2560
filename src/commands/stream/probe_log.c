#include "commands/stream/probe_log.h"

#include <string.h>

static bool open_logs(const struct groups *groups, int number, sieve_error *error)
{
    struct live_group *group = groups->by_number[number];
    group->log = group->waveform_log = groups_describe_log(groups, number);
    group->log.name = STREAM_MATCHES_NAME;
    group->log.header.channels = 1;
    group->log.header.samples = KEPT_MATCH_VALUES;
    group->log.header.are_features = true;
    group->waveform_log.name = STREAM_WAVEFORMS_NAME;
    return spike_log_open(&group->log, NULL, error) &&
           spike_log_open(&group->waveform_log, NULL, error);
}

bool probe_log_add(const struct groups *groups, const sieve_answer *answer,
                   const struct probe_answer *spike, sieve_error *error)
{
    struct live_group *group = groups->by_number[answer->group];
    if (!groups->folder)
        return true;
    TRY(group->log.bytes || open_logs(groups, answer->group, error));
    const struct matched_spike *match = spike->match;
    struct kept_match kept = {.template_id = (float)match->template_id,
                              .runner_up = (float)match->runner_up,
                              .probability = match->probability,
                              .runner_up_probability = match->runner_up_probability,
                              .amplitude = match->amplitude,
                              .depth = match->depth,
                              .shift = spike->shift,
                              .waveform = spike->waveform ? (float)group->waveform_log.count : -1};
    memcpy(kept.features, match->features, sizeof kept.features);
    return (!spike->waveform ||
            spike_log_add(&group->waveform_log, answer, spike->waveform, error)) &&
           spike_log_add(&group->log, answer, &kept, error);
}
