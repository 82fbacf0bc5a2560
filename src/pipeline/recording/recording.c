/* What the fit, the adoption and the last pass of a recording share. */
#include "pipeline/recording/recording.h"

#include "base/ranks.h"
#include "pipeline/recording/crossing_cache.h"
#include "pipeline/recording/scanner.h"

sieve_ranks *recording_ranks(const struct pipeline *pipeline)
{
    sieve_ranks *ranks = pipeline->groups->settings->ranks;
    const int count = pipeline->recording->group_count;
    return ranks_count(ranks) > 1 && group_threads_count(pipeline->groups, count) < count ? ranks
                                                                                          : NULL;
}

const sieve_observer *recording_observer(const struct pipeline *pipeline)
{
    return ranks_own(recording_ranks(pipeline)) == 0 ? pipeline->observer : NULL;
}

/* A given model may take other noise levels in each of a sweep's runs, so those share nothing. */
struct stretch_cache *recording_cache(struct pipeline *pipeline)
{
    return pipeline->crossings && pipeline->fitted ? pipeline->crossings->stretches
                                                   : &pipeline->stretches;
}

bool recording_calibrate(const struct recording *recording, const struct sieve_settings *settings,
                         const sieve_observer *observer, struct pool *pool,
                         struct detection_parameters ***detections, sieve_error *error)
{
    const int count = recording->group_count;
    struct detection_parameters *parameters = TAKE(pool, struct detection_parameters, count);
    *detections = TAKE(pool, struct detection_parameters *, count);
    TRY(pool_check(pool, error));
    for (int i = 0; i < count; i++) {
        parameters[i].group = recording->groups[i];
        (*detections)[i] = &parameters[i];
    }
    return scanner_calibrate(recording, settings, observer, *detections, count, error);
}
