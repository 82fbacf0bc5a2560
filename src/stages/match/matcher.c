#include "stages/match/matcher.h"

/* A chain of overlapping peaks is cut after this many waveforms, so that none waits for long. */
enum { WAVEFORMS_IN_A_CHAIN = 3 };

struct matcher matcher_take(struct residual *residual, struct pool *pool)
{
    const struct detection_parameters *detection = residual->detection;
    const int64_t channels = detection->group.count, samples = detection_samples(detection);
    const int64_t wide_samples = samples + 2L * detection_most_margin(detection);
    struct matcher matcher = {.residual = residual};
    for (int i = 0; i < LENGTH(matcher.spikes); i++) {
        matcher.spikes[i].waveform = TAKE(pool, float, (channels * samples));
        matcher.spikes[i].drawn = TAKE(pool, float, (channels * wide_samples));
    }
    matcher_restart(&matcher);
    return matcher;
}

void matcher_restart(struct matcher *matcher)
{
    matcher->floor = 0;
    matcher->previous.place = INT32_MIN;
    matcher->after_wave.height = 0;
}

void matcher_keep_shares(struct matcher *matcher, int unit_count, struct pool *pool)
{
    for (int i = 0; i < LENGTH(matcher->spikes); i++)
        matcher->spikes[i].shares = TAKE(pool, float, unit_count);
}

int matcher_longest_wait(const struct detection_parameters *detection)
{
    return detection_wait(detection) + WAVEFORMS_IN_A_CHAIN * detection->after;
}

/* The last of the peaks, from the cursor's on, that each lie in the waveform of the one before.
 * -1 until the samples that settle it have come. */
static ON_DEVICE int64_t end_of_chain(const struct residual *residual)
{
    const struct detection_parameters *detection = residual->detection;
    const int64_t farthest = residual->cursor + (int64_t)WAVEFORMS_IN_A_CHAIN * detection->after;
    for (int64_t last = residual->cursor;;) {
        if (last + detection_wait(detection) >= residual->end)
            return -1;
        const int64_t end = smaller(last + detection->after, farthest + 1);
        const int64_t next = residual_find(residual, last + 1, end, detection->threshold);
        if (next >= end)
            return last;
        last = next;
    }
}

ON_DEVICE bool matcher_next(struct matcher *matcher)
{
    struct residual *residual = matcher->residual;
    const int wait = detection_wait(residual->detection);
    const int slack = detection_slack(residual->detection);
    const int64_t end = residual->end - wait;
    if (residual->cursor >= end)
        return false;
    residual->cursor =
        residual_find(residual, residual->cursor, end, matcher->templates->least_height);
    const int64_t last = residual->cursor < end ? end_of_chain(residual) : -1;
    if (last < 0)
        return false;
    matcher->decided = last + wait;
    overlaps_resolve(matcher, larger(residual->cursor - slack, matcher->floor), last + slack);
    residual->cursor = matcher->floor = last + slack + 1;
    return true;
}
