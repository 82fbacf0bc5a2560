#include "pipeline/recording/artefact_pass.h"

#include "base/digest.h"
#include "base/ranks.h"
#include "pipeline/recording/scan.h"

/* The ranks take in turn the stretches that no earlier pass has searched. */
static struct stretches own_share(const struct stretch_cache *cache, struct stretches stretches,
                                  const sieve_ranks *ranks, struct pool *pool)
{
    struct stretches own = {TAKE(pool, struct stretch, stretches.count), 0};
    for (int64_t i = 0, pending = 0; own.list && i < stretches.count; i++)
        if (!cache->list[stretches.list[i].number].artefacts.complete &&
            pending++ % ranks_count(ranks) == ranks_own(ranks))
            own.list[own.count++] = stretches.list[i];
    return own;
}

bool artefact_pass(struct scan_job job, const struct detection_parameters *const *detections,
                   struct stretches stretches, sieve_ranks *ranks, sieve_error *error)
{
    /* Each rank has calibrated for itself, so the plans are compared before they are relied on. */
    const bool needed = preprocessor_seeks_artefacts(detections, job.recording->group_count);
    TRY(ranks_share_plan(
        ranks, digest_bytes(needed, stretches.list, sizeof *stretches.list * stretches.count), NULL,
        0, error));
    if (!needed)
        return true;
    AUTO(pool) pool = {0};
    const struct stretches own = own_share(job.cache, stretches, ranks, &pool);
    struct scanned_group *groups = TAKE(&pool, struct scanned_group, job.recording->group_count);
    TRY(pool_check(&pool, error));
    job.groups = groups;
    job.group_count = job.recording->group_count;
    job.device_observer = NULL;
    for (int i = 0; i < job.group_count; i++) {
        groups[i].detection = detections[i];
        job.channel_count += detections[i]->group.count;
    }
    AUTO(findings) findings = {0};
    return findings_open(&job, &findings, error) && scan_stretches(&job, own, &findings, error) &&
           stretch_cache_share_artefacts(job.cache, own, stretches, ranks, error);
}
