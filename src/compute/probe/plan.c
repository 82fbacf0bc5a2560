#include "compute/probe/plan.h"

#include <string.h>

/* In micrometres: the width of the Gaussian over which the detector pools its output, and the
 * radius within which a peak must be the highest. */
static const double POOLING_DEVIATION = 25, EXCLUSIVE_RADIUS = 50;

/* More peaks than one in this many samples of each channel are not spikes. */
enum { SAMPLES_A_PEAK = 128 };

static bool order_sites(struct probe_plan *plan, struct pool *pool, sieve_error *error)
{
    const struct sites *sites = &plan->model->preprocessing.sites;
    plan->order = TAKE(pool, int32_t, sites->count);
    TRY(pool_check(pool, error));
    for (int site = 0; site < sites->count; site++)
        plan->order[site] = site;
    if (sites->positions)
        points_sort_by_depth(plan->order, sites->count, sites->positions);
    return true;
}

static bool plan_references(struct probe_plan *plan, struct pool *pool, sieve_error *error)
{
    const int32_t *references = plan->model->preprocessing.references;
    const int channels = plan->model->preprocessing.sites.count;
    plan->set_starts = TAKE(pool, int32_t, channels + 1);
    plan->set_channels = TAKE(pool, int32_t, channels);
    TRY(pool_check(pool, error));
    int64_t last = -1;
    for (int channel = 0; channel < channels; channel++)
        last = larger(last, references[channel]);
    for (int reference = 0, listed = 0; reference <= last; reference++) {
        for (int channel = 0; channel < channels; channel++)
            if (references[channel] == reference)
                plan->set_channels[listed++] = channel;
        if (listed > plan->set_starts[plan->set_count])
            plan->set_starts[++plan->set_count] = listed;
    }
    return true;
}

/* The weights have length 1, so that pooled noise keeps its deviation. */
static bool plan_detector(struct probe_plan *plan, struct pool *pool, sieve_error *error)
{
    const struct sites *sites = &plan->model->preprocessing.sites;
    plan->pooled_counts = TAKE(pool, int32_t, sites->count);
    plan->exclusive_counts = TAKE(pool, int32_t, sites->count);
    plan->pooling = TAKE(pool, float, (int64_t)sites->count * sites->width);
    TRY(pool_check(pool, error));
    for (int site = 0; site < sites->count; site++) {
        float *weights = plan->pooling + (int64_t)site * sites->width, squares = 0;
        const int count = sites_within(sites, site, 2.1 * POOLING_DEVIATION);
        for (int slot = 0; slot < count; slot++) {
            const double distance = point_distance(
                sites->positions[site], sites->positions[sites_channels(sites, site)[slot]]);
            weights[slot] = (float)exp(-0.5 * pow(distance / POOLING_DEVIATION, 2));
            squares += weights[slot] * weights[slot];
        }
        for (int slot = 0; slot < count; slot++)
            weights[slot] /= sqrtf(squares);
        plan->pooled_counts[site] = count;
        plan->exclusive_counts[site] = sites_within(sites, site, EXCLUSIVE_RADIUS);
    }
    return true;
}

/* `delayed` is PHASES x count x samples. */
static void delay_by_phases(const float *courses, int64_t count, int samples, float *delayed)
{
    for (int phase = 0; phase < PHASES; phase++)
        for (int64_t k = 0; k < count; k++, delayed += samples)
            sinc_delay(courses + k * samples, samples, (double)phase / PHASES, delayed);
}

static bool plan_templates(struct probe_plan *plan, struct pool *pool, sieve_error *error)
{
    const struct probe_model *model = plan->model;
    const int samples = model->detection.samples;
    const int64_t values = (int64_t)PHASES * TEMPLATE_RANK * samples;
    plan->shared_bases = TAKE(pool, float, (int64_t)PHASES *BASIS_SIZE *samples);
    plan->template_bases = TAKE(pool, float, (model->bank.count * values));
    plan->costs = TAKE(pool, float, model->bank.count);
    TRY(pool_check(pool, error));
    delay_by_phases(model->detection.basis, BASIS_SIZE, samples, plan->shared_bases);
    for (int template_id = 0; template_id < model->bank.count; template_id++) {
        delay_by_phases(template_temporal_basis(model, &model->bank, template_id), TEMPLATE_RANK,
                        samples, plan->template_bases + template_id * values);
        plan->costs[template_id] = template_cost(model->bank.rates[template_id]);
    }
    for (int phase = 0; phase < PHASES; phase++)
        for (int tap = 0; tap < 2 * SINC_REACH; tap++)
            plan->interpolation[phase][tap] =
                (float)sinc_weight(tap + 1 - SINC_REACH - (double)phase / PHASES);
    return true;
}

static bool plan_slots(struct probe_plan *plan, struct pool *pool, sieve_error *error)
{
    const struct sites *sites = &plan->model->preprocessing.sites;
    const int64_t count = sites->count;
    plan->slots = TAKE(pool, int8_t, (count * count));
    TRY(pool_check(pool, error));
    memset(plan->slots, -1, (size_t)(count * count));
    for (int site = 0; site < count; site++)
        for (int slot = 0; slot < sites->width && sites_channels(sites, site)[slot] >= 0; slot++)
            plan->slots[site * count + sites_channels(sites, site)[slot]] = (int8_t)slot;
    return true;
}

bool probe_plan_make(const struct probe_model *model, const struct channel_filters *filters,
                     struct probe_block_shape shape, struct probe_plan *plan, struct pool *pool,
                     sieve_error *error)
{
    const int length = shape.frames + 2 * shape.margin;
    *plan = (struct probe_plan){model,
                                *filters,
                                shape.frames,
                                shape.margin,
                                length,
                                .capacity = (int)larger(model->preprocessing.sites.count, 4) *
                                            (length / SAMPLES_A_PEAK)};
    return order_sites(plan, pool, error) && plan_references(plan, pool, error) &&
           (!model->detection.basis ||
            (plan_detector(plan, pool, error) && plan_templates(plan, pool, error) &&
             plan_slots(plan, pool, error)));
}
