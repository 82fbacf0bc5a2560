#include "pipeline/probe/follow.h"

#include "pipeline/probe/tracking.h"
#include "stages/motion/knots.h"

/* An offset is tried on this many seconds of the recording. */
static const double TRIAL_SECONDS = 10;

enum { REFINEMENTS = 2 };

/* Each template as the detector would place a spike of it, with the tissue at rest. */
static int locate_templates(const struct probe_model *model, struct located_spike *neurons)
{
    const struct template_bank *bank = &model->bank;
    const struct sites *sites = &model->preprocessing.sites;
    int count = 0;
    for (int template_id = 0; template_id < template_bank_units(bank); template_id++) {
        float energies[SITE_MOST_CHANNELS];
        template_energies(model, template_id, energies);
        struct point position = {0};
        const float size =
            sites_locate(sites, template_site(bank, template_id), energies, 0, &position);
        if (size > REGISTRATION_LEAST_SIZE)
            neurons[count++] = (struct located_spike){.depth = position.y, .size = size};
    }
    return count;
}

static bool add_gains(void *context, const struct block_findings *findings, sieve_error *error)
{
    (void)error;
    for (int i = 0; i < findings->spike_count; i++)
        *(double *)context += findings->spikes[i].gain;
    return true;
}

/* How much of a sample the templates explain at a motion. */
static bool try_motion(const struct probe_job *job, const struct probe_model *model,
                       const struct motion *motion, double *gain, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct probe_model moved = *model;
    const float share = (float)(TRIAL_SECONDS / scan_valid_seconds(job->recording));
    const struct scan scan = {"placing the units", share,          &moved, motion, NULL,
                              add_gains,           .context = gain};
    return knots_cover(model, motion, &moved.bank, &pool, error) && scan_run(job, &scan, error);
}

static void add_offset(const struct motion *motion, float offset)
{
    for (int64_t i = 0; i < (int64_t)motion->bins * motion->depths; i++)
        motion->shifts[i] += offset;
}

/* Depths and sizes suggest an offset, but a few neurons can line up with others by chance. So it
 * is kept only if the templates then match better. */
static bool find_offset(const struct probe_job *job, const struct probe_model *model,
                        const struct located_spikes *spikes, const struct motion *motion,
                        float *offset, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct located_spike *places = TAKE(&pool, struct located_spike, model->bank.count);
    TRY(pool_check(&pool, error));
    const struct located_spikes neurons = {locate_templates(model, places), places};
    TRY(registration_offset(spikes, &neurons, motion, offset, error));
    if (*offset == 0)
        return true;
    double without = 0, with = 0;
    TRY(try_motion(job, model, motion, &without, error));
    add_offset(motion, *offset);
    TRY(try_motion(job, model, motion, &with, error));
    if (with <= without) {
        add_offset(motion, -*offset);
        *offset = 0;
    }
    return true;
}

bool probe_follow(const struct probe_job *job, const struct probe_model *model,
                  struct probe_model *followed, struct pool *pool, sieve_error *error)
{
    struct motion *motion = &followed->motion;
    *followed = *model;
    if (job->settings->motion.correct == TOGGLE_OFF)
        return tracking_start(job, model, motion, pool, error);
    AUTO(dynamic_array) located = {0};
    bool moves = false;
    float offset = 0;
    TRY(tracking_estimate(job, model, &located, motion, &moves, pool, error));
    const struct located_spikes spikes = tracking_view(&located);
    TRY(find_offset(job, model, &spikes, motion, &offset, error));
    if (!moves && offset == 0 && model->bank.knots == 1)
        return true;
    for (int pass = 0; pass < REFINEMENTS; pass++)
        TRY(knots_cover(model, motion, &followed->bank, pool, error) &&
            tracking_refine(job, followed, motion, error));
    return true;
}
