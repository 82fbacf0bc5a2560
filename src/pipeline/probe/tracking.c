#include "pipeline/probe/tracking.h"

#include "base/digest.h"
#include "compute/device.h"

#include <string.h>

/* The motion is followed in at least this share of the blocks, which leaves out no more than two in
 * a row, and in at least this many seconds. */
static const double LEAST_SHARE = 0.4, LEAST_SECONDS = 120;

/* The whole recording is read if that share has fewer spikes than this in a bin at a depth. */
static const double FEWEST_SPIKES = 20;

float tracking_first_share(const struct probe_job *job)
{
    return (float)fmin(fmax(LEAST_SHARE, LEAST_SECONDS / scan_valid_seconds(job->recording)), 1);
}

static bool is_enough(const struct motion *motion, double spikes_a_second)
{
    return spikes_a_second * MOTION_BIN_SECONDS >= FEWEST_SPIKES * motion->depths;
}

float tracking_matched_share(const struct probe_job *job, const struct probe_model *model,
                             const struct motion *motion)
{
    double rate = 0;
    for (int unit = 0; unit < template_bank_units(&model->bank); unit++)
        rate += model->bank.rates[unit];
    const float share = tracking_first_share(job);
    return is_enough(motion, share * rate) ? share : 1;
}

/* Regresses the second time course on the first, over the channels nearest to the peak. */
static float shape_of(const struct sites *sites, const struct snippet *snippet)
{
    enum { CHANNELS = 8 };
    float product = 0, square = 1;
    for (int64_t slot = 0; slot < smaller(CHANNELS, sites->width); slot++) {
        const int16_t *coefficients = snippet->coefficients + slot * BASIS_SIZE;
        product += (float)coefficients[0] * (float)coefficients[1];
        square += (float)coefficients[0] * (float)coefficients[0];
    }
    return product / square;
}

bool tracking_locate(const struct probe_model *model, const struct block_findings *findings,
                     struct dynamic_array *located, sieve_error *error)
{
    for (int i = 0; i < findings->snippet_count; i++) {
        const struct snippet *snippet = &findings->snippets[i];
        const struct located_spike spike = {
            (float)((double)(findings->first + snippet->frame) / model->preprocessing.sample_rate),
            snippet->position.y, snippet->size, shape_of(&model->preprocessing.sites, snippet)};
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
    const struct scan scan = {"refining the motion",
                              tracking_matched_share(job, model, motion),
                              model,
                              motion,
                              NULL,
                              take_matched,
                              .context = &tracking};
    return refinement_start(motion, &tracking.refinement, &pool, error) &&
           scan_run(job, &scan, error) && refinement_finish(&tracking.refinement, error);
}

static bool locate_spikes(const struct probe_job *job, const struct probe_model *model, float share,
                          struct dynamic_array *located, sieve_error *error)
{
    struct tracking tracking = {.model = model, .located = located};
    const struct snippet_request request = {.unmatched_share = 1};
    const struct scan scan = {"finding the motion", share, model, NULL, &request, take_snippets,
                              .context = &tracking};
    located->bytes = 0;
    return scan_run(job, &scan, error);
}

bool tracking_register(const struct probe_job *job, const struct probe_model *model,
                       struct dynamic_array *located, struct motion *motion, bool *moves,
                       struct pool *pool, sieve_error *error)
{
    TRY(tracking_start(job, model, motion, pool, error));
    *moves = false;
    if (job->settings->motion.correct == TOGGLE_OFF)
        return true;
    const double rate = (double)tracking_view(located).count / scan_valid_seconds(job->recording);
    if (tracking_first_share(job) < 1 && !is_enough(motion, rate))
        TRY(locate_spikes(job, model, 1, located, error));
    const struct located_spikes spikes = tracking_view(located);
    TRY(registration_estimate(&spikes, motion, compute_threads(&job->settings->compute), moves,
                              error));
    *moves = *moves || job->settings->motion.correct == TOGGLE_ON;
    if (!*moves)
        memset(motion->shifts, 0, sizeof *motion->shifts * motion->bins * motion->depths);
    return true;
}

bool tracking_estimate(const struct probe_job *job, const struct probe_model *model,
                       struct dynamic_array *located, struct motion *motion, bool *moves,
                       struct pool *pool, sieve_error *error)
{
    return locate_spikes(job, model, tracking_first_share(job), located, error) &&
           tracking_register(job, model, located, motion, moves, pool, error);
}
