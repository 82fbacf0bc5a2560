#include "pipeline/probe/tracking.h"

#include "base/digest.h"
#include "stages/motion/registration.h"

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

static struct located_spikes view_located(const struct dynamic_array *located)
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
    const struct located_spikes spikes = view_located(located);
    TRY(tracking_start(job, model, motion, pool, error));
    *moves = false;
    if (job->settings->motion.correct != TOGGLE_OFF)
        TRY(registration_estimate(&spikes, motion, moves, error));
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
        refinement_add(refinement, middle, model->bank.positions[spike->template].y,
                       spike->shift_error, spike->shift_precision);
}

struct tracking {
    const struct probe_model *model;
    struct dynamic_array located;
    struct refinement refinement;
    struct pool pool;
};

static void tracking_free(struct tracking *tracking)
{
    dynamic_array_free(&tracking->located);
    pool_free(&tracking->pool);
}

static bool take_snippets(void *context, const struct block_findings *findings, sieve_error *error)
{
    struct tracking *tracking = context;
    return tracking_locate(tracking->model, findings, &tracking->located, error);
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
    AUTO(tracking) tracking = {.model = model};
    const struct scan scan = {"refining the motion", 1,        model, motion, NULL,
                              take_matched,          &tracking};
    return refinement_start(motion, &tracking.refinement, &tracking.pool, error) &&
           scan_run(job, &scan, error) && refinement_finish(&tracking.refinement, error);
}

static bool register_all(const struct probe_job *job, struct tracking *tracking,
                         struct motion *motion, bool *moves, struct pool *pool, sieve_error *error)
{
    const struct snippet_request request = {.unmatched_share = 1};
    const struct scan scan = {"finding the motion", 1,       tracking->model, NULL, &request,
                              take_snippets,        tracking};
    return scan_run(job, &scan, error) &&
           tracking_register(job, tracking->model, &tracking->located, motion, moves, pool, error);
}

bool tracking_detect(const struct probe_job *job, const struct probe_model *model, bool *moves,
                     sieve_error *error)
{
    AUTO(tracking) tracking = {.model = model};
    struct motion motion;
    return register_all(job, &tracking, &motion, moves, &tracking.pool, error);
}

/* Each template as the detector would place a spike of it, with the tissue at rest. */
static int locate_templates(const struct probe_model *model, struct located_spike *neurons)
{
    const struct template_bank *bank = &model->bank;
    const struct sites *sites = &model->preprocessing.sites;
    int count = 0;
    for (int template = 0; template <template_bank_units(bank); template ++) {
        float energies[SITE_MOST_CHANNELS];
        template_energies(model, template, energies);
        struct point position = {0};
        const float size =
            sites_locate(sites, template_site(bank, template), energies, 0, &position);
        if (size > REGISTRATION_LEAST_SIZE)
            neurons[count++] = (struct located_spike){0, position.y, size};
    }
    return count;
}

bool tracking_follow(const struct probe_job *job, const struct probe_model *model,
                     struct motion *motion, struct pool *pool, sieve_error *error)
{
    enum { REFINEMENTS = 2 };
    AUTO(tracking) tracking = {.model = model};
    struct located_spike *places = TAKE(&tracking.pool, struct located_spike, model->bank.count);
    bool moves = false;
    TRY(pool_check(&tracking.pool, error) &&
        register_all(job, &tracking, motion, &moves, pool, error));
    const struct located_spikes spikes = view_located(&tracking.located);
    const struct located_spikes neurons = {locate_templates(model, places), places};
    TRY(registration_anchor(&spikes, &neurons, motion, error));
    for (int pass = 0; pass < REFINEMENTS; pass++)
        TRY(tracking_refine(job, model, motion, error));
    return true;
}
