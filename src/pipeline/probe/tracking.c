#include "pipeline/probe/tracking.h"

#include "base/digest.h"
#include "compute/device.h"

#include <string.h>

bool tracking_locate(const struct probe_model *model, const struct block_findings *findings,
                     struct dynamic_array *located, sieve_error *error)
{
    for (int i = 0; i < findings->snippet_count; i++) {
        const struct snippet *snippet = &findings->snippets[i];
        const struct located_spike spike = {
            (float)((double)(findings->first + snippet->frame) / model->preprocessing.sample_rate),
            snippet->position.y, snippet->size};
        if (snippet->size > REGISTRATION_LEAST_SIZE)
            TRY(dynamic_array_append(located, &spike, sizeof spike, error));
    }
    return true;
}

struct located_spikes tracking_view(const struct dynamic_array *located)
{
    return (struct located_spikes){(int64_t)(located->bytes / sizeof(struct located_spike)),
                                   located->items};
}

bool tracking_digest(const struct probe_job *job, uint64_t *digest, sieve_error *error)
{
    enum { PLACES = 16 };
    const struct recording *recording = job->recording;
    AUTO(pool) pool = {0};
    void *room = TAKE(&pool, char, recording_frame_bytes(recording));
    TRY(pool_check(&pool, error));
    *digest = digest_number(DIGEST_START, (uint64_t)recording->frames);
    for (int64_t place = 0; recording->frames > 0 && place < PLACES; place++) {
        const int64_t first = place * recording->frames / PLACES;
        const void *frame = NULL;
        TRY(recording_view(recording, first, 1, room, &frame, error));
        *digest = digest_bytes(*digest, frame, (size_t)recording_frame_bytes(recording));
        recording_release(recording, first, 1);
    }
    return true;
}

bool tracking_start(const struct probe_job *job, const struct probe_model *model,
                    struct motion *motion, struct pool *pool, sieve_error *error)
{
    const struct sites *sites = &model->preprocessing.sites;
    float lowest = INFINITY, highest = -INFINITY;
    for (int site = 0; site < sites->count; site++) {
        lowest = fminf(lowest, sites->positions[site].y);
        highest = fmaxf(highest, sites->positions[site].y);
    }
    return registration_start(scan_duration(job->recording), lowest, highest, motion, pool, error);
}

bool tracking_register(const struct probe_job *job, const struct probe_model *model,
                       const struct dynamic_array *located, struct motion *motion, bool *moves,
                       struct pool *pool, sieve_error *error)
{
    const struct located_spikes spikes = tracking_view(located);
    TRY(tracking_start(job, model, motion, pool, error));
    *moves = false;
    if (job->settings->motion.correct != TOGGLE_OFF)
        TRY(registration_estimate(&spikes, motion, compute_threads(&job->settings->compute), moves,
                                  error));
    *moves = *moves || job->settings->motion.correct == TOGGLE_ON;
    if (!*moves)
        memset(motion->shifts, 0, sizeof *motion->shifts * motion->bins * motion->depths);
    return true;
}

void tracking_add_matched(const struct probe_model *model, const struct block_findings *findings,
                          const struct refinement *refinement)
{
    const double middle =
        ((double)findings->first + PROBE_BLOCK_FRAMES / 2.0) / model->preprocessing.sample_rate;
    for (const struct matched_spike *spike = findings->spikes;
         spike < findings->spikes + findings->spike_count; spike++)
        refinement_add(refinement, middle, model->bank.positions[spike->template_id].y,
                       spike->shift_error, spike->shift_precision);
}

struct tracking {
    const struct probe_model *model;
    struct dynamic_array *located;
    struct refinement refinement;
};

static bool take_snippets(void *context, const struct block_findings *findings, sieve_error *error)
{
    const struct tracking *tracking = context;
    return tracking_locate(tracking->model, findings, tracking->located, error);
}

static bool take_matched(void *context, const struct block_findings *findings, sieve_error *error)
{
    (void)error;
    const struct tracking *tracking = context;
    tracking_add_matched(tracking->model, findings, &tracking->refinement);
    return true;
}

bool tracking_refine(const struct probe_job *job, const struct probe_model *model,
                     const struct motion *motion, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct tracking tracking = {.model = model};
    const struct scan scan = {"refining the motion", 1,        model, motion, NULL,
                              take_matched,          &tracking};
    return refinement_start(motion, &tracking.refinement, &pool, error) &&
           scan_run(job, &scan, error) && refinement_finish(&tracking.refinement, error);
}

bool tracking_estimate(const struct probe_job *job, const struct probe_model *model,
                       struct dynamic_array *located, struct motion *motion, bool *moves,
                       struct pool *pool, sieve_error *error)
{
    struct tracking tracking = {.model = model, .located = located};
    const struct snippet_request request = {.unmatched_share = 1};
    const struct scan scan = {"finding the motion", 1,        model, NULL, &request,
                              take_snippets,        &tracking};
    return scan_run(job, &scan, error) &&
           tracking_register(job, model, located, motion, moves, pool, error);
}

bool tracking_detect(const struct probe_job *job, const struct probe_model *model, bool *moves,
                     sieve_error *error)
{
    AUTO(pool) pool = {0};
    AUTO(dynamic_array) located = {0};
    struct motion motion;
    return tracking_estimate(job, model, &located, &motion, moves, &pool, error);
}
