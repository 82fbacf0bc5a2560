#include "pipeline/recording/kept_traces.h"

#include "base/lanes.h"

/* The tail counts twice, to make room for the flush at the recording's end. */
static int most_samples(const struct stretch *stretch)
{
    return (int)(stretch->stop - stretch->search + stretch->stop - stretch->end);
}

int64_t kept_traces_bytes(const struct preprocessor *preprocessor, const struct stretch *stretch)
{
    const int64_t samples = most_samples(stretch);
    return (samples + samples / preprocessor->window) * preprocessor->channel_count *
           (int64_t)sizeof(float);
}

bool kept_traces_open(const struct preprocessor *preprocessor, const struct stretch *stretch,
                      struct kept_traces *kept, sieve_error *error)
{
    const int channels = preprocessor->channel_count, samples = most_samples(stretch);
    kept_traces_free(kept);
    kept->first = stretch->search;
    kept->window = preprocessor->window;
    kept->filtered = traces_take(&kept->pool, channels, samples);
    kept->filtered.samples = 0;
    kept->scales = traces_take(&kept->pool, channels, samples / kept->window + 2);
    return pool_check(&kept->pool, error);
}

void kept_traces_free(struct kept_traces *kept)
{
    pool_free(&kept->pool);
    *kept = (struct kept_traces){0};
}

/* The windows' borders are the multiples of their length among the frames. */
static int window_of(const struct kept_traces *kept, int sample)
{
    return (int)(kept->first % kept->window + sample) / kept->window;
}

static int samples_to_border(const struct kept_traces *kept, int sample)
{
    return kept->window - (int)((kept->first + sample) % kept->window);
}

void kept_traces_add(struct kept_traces *kept, const struct preprocessor *preprocessor)
{
    const int held = kept->filtered.samples, count = preprocessor->filtered.samples;
    for (int channel = 0; channel < kept->filtered.channels; channel++) {
        const float *scales = traces_channel(&preprocessor->scales, channel);
        float *to = traces_channel(&kept->scales, channel) + window_of(kept, held);
        lanes_move(traces_channel(&kept->filtered, channel) + held,
                   traces_channel(&preprocessor->filtered, channel), count);
        for (int i = 0, run = samples_to_border(kept, held); i < count;
             i += run, run = kept->window)
            *to++ = scales[i];
    }
    kept->filtered.samples += count;
}

VECTORISED void kept_traces_scales(const struct kept_traces *kept, int first,
                                   const struct traces *scales)
{
    for (int channel = 0; channel < scales->channels; channel++) {
        const float *from = traces_channel(&kept->scales, channel) + window_of(kept, first);
        for (int i = 0, run = samples_to_border(kept, first); i < scales->samples;
             i += run, run = kept->window)
            lanes_fill(traces_channel(scales, channel) + i, (int)smaller(run, scales->samples - i),
                       *from++);
    }
}

bool kept_traces_finish(struct kept_traces *kept, const struct findings *findings,
                        sieve_error *error)
{
    const int channels = findings->job->channel_count, groups = findings->job->group_count;
    struct pool *pool = &kept->pool;
    kept->counts = pool_copy(pool, findings->counts, channels, sizeof *kept->counts);
    kept->losses = TAKE(pool, struct loss_log, groups);
    for (int i = 0; kept->losses && i < groups; i++) {
        const struct loss_log *log = &findings->groups[i].losses;
        kept->losses[i] = (struct loss_log){
            pool_copy(pool, log->losses, log->count, sizeof *log->losses), .count = log->count};
    }
    return (kept->complete = pool_check(pool, error));
}

bool kept_traces_restore(const struct kept_traces *kept, struct findings *findings,
                         sieve_error *error)
{
    for (int i = 0; i < findings->job->channel_count; i++)
        findings->counts[i] = kept->counts[i];
    for (int i = 0; i < findings->job->group_count; i++)
        TRY(loss_log_join(&findings->groups[i].losses, &kept->losses[i], error));
    return true;
}
