#include "pipeline/recording/stretch_scanner.h"

#include "base/observer.h"
#include "pipeline/recording/stretch_cache.h"

#include <string.h>

/* A mapped file's pages are let go in runs of this many bytes, as doing so halts every thread. */
enum { RELEASED_BYTES = 1 << 22 };

/* Only a model can make up for a missing channel. */
static bool keep_spike(void *context, const struct detected_spike *spike, sieve_error *error)
{
    const struct stretch_group *group = context;
    const struct detection_parameters *detection = group->detection;
    struct group_findings *found = group->found;
    if ((spike->missing && !found->expected) ||
        !stretch_reports(group->stretch, detection, spike->place))
        return true;
    const size_t offset = found->records.bytes;
    TRY(dynamic_array_extend(&found->records, spike_record_bytes(detection), error));
    struct spike_record *record = (struct spike_record *)((char *)found->records.items + offset);
    *record = (struct spike_record){spike->place, spike->match.unit, spike->match.probability,
                                    spike->extreme, spike->clear};
    memcpy(spike_record_waveform(record), spike->waveform,
           sizeof(float) * detection->group.count * detection_samples(detection));
    if (found->expected && spike->place >= group->stretch->first)
        for (int unit = 0; unit < group->templates.model->unit_count; unit++)
            found->expected[unit] += spike->shares[unit];
    return true;
}

static bool open_group(struct stretch_scanner *scanner, int index, sieve_error *error)
{
    const struct scanned_group *given = &scanner->job->groups[index];
    struct stretch_group *group = &scanner->groups[index];
    struct group_scanner *stages = &scanner->scanner.groups[index];
    group->detection = given->detection;
    if (given->wanted)
        stages->sink = (struct spike_sink){keep_spike, group};
    if (!given->model)
        return true;
    matcher_keep_shares(&stages->matcher, given->model->unit_count, &scanner->pool);
    return pool_check(&scanner->pool, error) &&
           templates_open(given->model, &stages->matcher, &group->templates, error);
}

bool stretch_scanner_open(const struct scan_job *job, int threads, struct stretch_scanner *scanner,
                          sieve_error *error)
{
    const struct detection_parameters **detections =
        TAKE(&scanner->pool, const struct detection_parameters *, job->group_count);
    scanner->job = job;
    scanner->groups = TAKE(&scanner->pool, struct stretch_group, job->group_count);
    TRY(pool_check(&scanner->pool, error));
    for (int i = 0; i < job->group_count; i++)
        detections[i] = job->groups[i].detection;
    struct compute_settings compute = *job->compute;
    compute.threads = threads;
    TRY(scanner_open(job->recording, detections, job->group_count, &compute, &scanner->scanner,
                     error));
    for (int i = 0; i < job->group_count; i++)
        TRY(open_group(scanner, i, error));
    return true;
}

void stretch_scanner_free(struct stretch_scanner *scanner)
{
    for (int i = 0; scanner->groups && i < scanner->job->group_count; i++)
        templates_free(&scanner->groups[i].templates);
    scanner_free(&scanner->scanner);
    pool_free(&scanner->pool);
}

/* What is sought in a block. SCAN_TRACES seeks nothing, and only lets the preprocessor settle. */
enum scan_depth { SCAN_TRACES, SCAN_SPIKES, SCAN_SPIKES_AND_LOSSES };

static bool scan_block(struct stretch_scanner *own, int count, enum scan_depth depth,
                       sieve_error *error)
{
    struct scanner *scanner = &own->scanner;
    struct preprocessor *preprocessor = &scanner->preprocessor;
    const void *frames = NULL;
    TRY(observer_allows(own->job->observer, error) &&
        recording_view(own->job->recording, scanner->frames, count, preprocessor->stored, &frames,
                       error));
    if (depth == SCAN_TRACES) {
        preprocessor_push(preprocessor, frames, scanner->frames, count);
        scanner->frames += count;
        return true;
    }
    TRY(scanner_push(scanner, frames, count, error));
    for (int i = 0; depth == SCAN_SPIKES_AND_LOSSES && i < scanner->count; i++)
        TRY(!own->job->groups[i].wanted ||
            loss_log_add(&own->groups[i].found->losses, preprocessor, i, error));
    return true;
}

static bool scan_until(struct stretch_scanner *own, int64_t end, enum scan_depth depth,
                       int64_t *released, sieve_error *error)
{
    const struct recording *recording = own->job->recording;
    const struct scanner *scanner = &own->scanner;
    while (scanner->frames < end) {
        TRY(scan_block(own, (int)smaller(scanner->preprocessor.most_frames, end - scanner->frames),
                       depth, error));
        if ((scanner->frames - *released) * recording_frame_bytes(recording) >= RELEASED_BYTES) {
            recording_release(recording, *released, scanner->frames - *released);
            *released = scanner->frames;
        }
    }
    return true;
}

/* At the stretch's first frame. The faults in its lead-in are counted by the stretch before. */
static void begin_counting(struct preprocessor *preprocessor, const struct noise_tracker *trackers,
                           struct findings *findings)
{
    for (int i = 0; i < preprocessor->channel_count; i++) {
        struct channel_state *channel = &preprocessor->channels[i];
        findings->at_first[i] = channel->tracker = trackers ? trackers[i] : channel->tracker;
        preprocessor->counts[i] = (struct fault_counts){0};
    }
}

static void end_counting(const struct preprocessor *preprocessor, struct findings *findings)
{
    for (int i = 0; i < preprocessor->channel_count; i++) {
        findings->at_end[i] = preprocessor->channels[i].tracker;
        findings->counts[i] = preprocessor->counts[i];
    }
}

/* Tells the preprocessor which channels are steady. If all are, and no hum is to be removed,
 * nothing needs a lead-in to settle in. */
static bool seek_start(struct scanner *scanner, const struct stretch *stretch,
                       const struct cached_channel *columns, sieve_error *error)
{
    struct preprocessor *preprocessor = &scanner->preprocessor;
    bool settled = columns;
    for (int i = 0; settled && i < preprocessor->group_count; i++)
        settled = detection_mains_count(preprocessor->groups[i].detection) == 0;
    for (int i = 0; settled && i < preprocessor->channel_count; i++)
        settled = columns[preprocessor->columns[i]].steady;
    scanner->frames = settled ? stretch->search : stretch->start;
    TRY(preprocessor_seek(preprocessor, scanner->frames, error));
    for (int i = 0; columns && i < preprocessor->channel_count; i++)
        preprocessor->channels[i].known_steady = columns[preprocessor->columns[i]].steady;
    return true;
}

static void recall_trackers(const struct preprocessor *preprocessor,
                            const struct cached_stretch *cached, struct findings *findings)
{
    for (int i = 0; i < preprocessor->channel_count; i++) {
        const struct cached_channel *column = &cached->columns[preprocessor->columns[i]];
        findings->at_first[i] = column->at_first;
        findings->at_end[i] = column->at_end;
    }
}

/* The channels that were watched leave their trackers in the cache, and the others get theirs. */
static bool exchange_trackers(const struct preprocessor *preprocessor,
                              struct cached_stretch *cached, struct findings *findings,
                              sieve_error *error)
{
    if (!cached->columns)
        cached->columns =
            TAKE(&cached->pool, struct cached_channel, preprocessor->recording->channels);
    TRY(pool_check(&cached->pool, error));
    for (int i = 0; i < preprocessor->channel_count; i++)
        if (!preprocessor->channels[i].known_steady)
            cached->columns[preprocessor->columns[i]] = (struct cached_channel){
                !preprocessor->channels[i].disturbed, findings->at_first[i], findings->at_end[i]};
    recall_trackers(preprocessor, cached, findings);
    return true;
}

/* From the frame that has been sought. */
static bool filter_and_search(struct stretch_scanner *own, const struct stretch *stretch,
                              const struct noise_tracker *trackers, struct findings *findings,
                              sieve_error *error)
{
    const struct recording *recording = own->job->recording;
    struct scanner *scanner = &own->scanner;
    int64_t released = stretch->start;
    TRY(scan_until(own, stretch->search, SCAN_TRACES, &released, error));
    scanner_restart(scanner, stretch->search);
    TRY(scan_until(own, stretch->first, SCAN_SPIKES, &released, error));
    begin_counting(&scanner->preprocessor, trackers, findings);
    TRY(scan_until(own, stretch->end, SCAN_SPIKES_AND_LOSSES, &released, error));
    end_counting(&scanner->preprocessor, findings);
    TRY(scan_until(own, smaller(stretch->stop, recording->frames), SCAN_SPIKES, &released, error) &&
        (stretch->stop <= recording->frames || scanner_flush(scanner, error)));
    if (scanner->frames > released)
        recording_release(recording, released, scanner->frames - released);
    return true;
}

/* The first scan of a stretch settles its artefacts. All else is cached only if it owes nothing
 * to the stretch before, which another pass might not have scanned. */
static bool scan_into_cache(struct stretch_scanner *own, const struct stretch *stretch,
                            const struct noise_tracker *trackers, struct findings *findings,
                            sieve_error *error)
{
    struct scanner *scanner = &own->scanner;
    struct stretch_cache *cache = own->job->cache;
    struct cached_stretch *cached = &cache->list[stretch->number];
    struct artefact_log *artefacts = &cached->artefacts;
    struct kept_traces *kept = &cached->traces;
    const bool keeps = !trackers && stretch_cache_reserve(
                                        cache, kept_traces_bytes(&scanner->preprocessor, stretch));
    if (!artefacts->complete)
        artefacts->frames.bytes = 0;
    scanner->preprocessor.artefacts = artefacts;
    scanner->kept = keeps ? kept : NULL;
    TRY((!keeps || kept_traces_open(&scanner->preprocessor, stretch, kept, error)) &&
        seek_start(scanner, stretch, trackers ? NULL : cached->columns, error) &&
        filter_and_search(own, stretch, trackers, findings, error) &&
        (trackers || exchange_trackers(&scanner->preprocessor, cached, findings, error)));
    if (artefacts->failed)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory for the times of the artefacts");
    artefacts->complete = true;
    return !keeps || kept_traces_finish(kept, findings, error);
}

bool stretch_scanner_scan(struct stretch_scanner *own, const struct stretch *stretch,
                          const struct noise_tracker *trackers, struct findings *findings,
                          sieve_error *error)
{
    const struct scan_job *job = own->job;
    const struct cached_stretch *cached = &job->cache->list[stretch->number];
    const struct kept_traces *kept = &cached->traces;
    findings_clear(findings);
    for (int i = 0; i < job->group_count; i++) {
        own->groups[i].found = &findings->groups[i];
        own->groups[i].stretch = stretch;
    }
    if (kept->complete && !trackers) {
        recall_trackers(&own->scanner.preprocessor, cached, findings);
        TRY(observer_allows(job->observer, error) &&
            scanner_replay(&own->scanner, kept, job->recording->frames, error) &&
            kept_traces_restore(kept, findings, error));
    } else {
        TRY(scan_into_cache(own, stretch, trackers, findings, error));
    }
    for (int i = 0; i < job->group_count; i++)
        TRY(templates_check(&own->groups[i].templates, error));
    return true;
}
