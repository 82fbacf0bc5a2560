#include "pipeline/recording/loss_log.h"

#include <stdlib.h>

void loss_log_free(struct loss_log *log)
{
    free(log->losses);
}

static bool append(struct loss_log *log, struct loss loss, sieve_error *error)
{
    struct loss *last = log->count > 0 ? &log->losses[log->count - 1] : NULL;
    if (last && last->end == loss.first && last->channels == loss.channels &&
        last->fault == loss.fault) {
        last->end = loss.end;
        return true;
    }
    if (!log->losses || log->count == log->room) {
        struct loss *losses = reallocarray(log->losses, 2 * log->room + 16, sizeof *losses);
        if (!losses)
            return FAIL(error, SIEVE_NO_MEMORY,
                        "out of memory for the stretches that are left out");
        log->losses = losses;
        log->room = 2 * log->room + 16;
    }
    log->losses[log->count++] = loss;
    return true;
}

bool loss_log_add(struct loss_log *log, const struct preprocessor *preprocessor, int group,
                  sieve_error *error)
{
    const struct channel_state *channels = preprocessor->groups[group].channels;
    const int count = preprocessor->groups[group].detection->group.count;
    bool faulty = false;
    for (int channel = 0; channel < count; channel++)
        faulty |= channels[channel].faulty;
    for (int i = 0; faulty && i < preprocessor->filtered.samples; i++) {
        const int64_t frame = preprocessor->first + i - preprocessor->filter.delay;
        struct loss loss = {frame, .end = frame + 1};
        for (int channel = 0; channel < count; channel++) {
            const enum fault fault = channels[channel].faults[i];
            loss.channels |= (uint32_t)(fault != FAULT_NONE) << channel;
            loss.fault = fault > loss.fault ? fault : loss.fault;
        }
        if (loss.channels && loss.fault != FAULT_EXCLUDED && frame >= 0)
            TRY(append(log, loss, error));
    }
    return true;
}

bool loss_log_join(struct loss_log *log, const struct loss_log *later, sieve_error *error)
{
    for (int64_t i = 0; i < later->count; i++)
        TRY(append(log, later->losses[i], error));
    return true;
}

/* An interval names its channels only if the group has others that still work. */
static struct interval interval_of(const struct detection_parameters *detection, struct loss loss,
                                   const char *cause, struct pool *pool)
{
    struct interval interval = {(double)loss.first / detection->sample_rate,
                                (double)loss.end / detection->sample_rate, .cause = cause};
    int columns[GROUP_MOST_CHANNELS], count = 0;
    bool any_left = false;
    for (int channel = 0; channel < detection->group.count; channel++)
        if (loss.channels >> channel & 1)
            columns[count++] = detection->group.channels[channel];
        else
            any_left |= detection->noise[channel] > 0;
    if (any_left) {
        interval.channel_count = count;
        interval.channels = pool_copy(pool, columns, count, sizeof *columns);
    }
    return interval;
}

bool loss_log_intervals(const struct loss_log *log, const struct recording *recording,
                        const struct detection_parameters *detection, struct pool *pool,
                        struct intervals *intervals, sieve_error *error)
{
    struct interval *list =
        TAKE(pool, struct interval, recording->exclusion_count + log->count + 1);
    TRY(pool_check(pool, error));
    int64_t count = 0;
    for (const struct exclusion *exclusion = recording->exclusions;
         count < recording->exclusion_count; exclusion++)
        list[count++] = (struct interval){(double)exclusion->first / recording->sample_rate,
                                          (double)(exclusion->first + exclusion->count) /
                                              recording->sample_rate,
                                          .cause = exclusion->cause};

    struct loss for_good = {.end = recording->frames};
    for (int channel = 0; detection && channel < detection->group.count; channel++)
        for_good.channels |= (uint32_t)(detection->noise[channel] == 0) << channel;
    if (for_good.channels)
        list[count++] = interval_of(detection, for_good, "bad channel", pool);
    for (int64_t i = 0; detection && i < log->count; i++)
        list[count++] =
            interval_of(detection, log->losses[i], faults_name(log->losses[i].fault), pool);
    *intervals = (struct intervals){count, list};
    return pool_check(pool, error);
}
