/* The templates as they are in one block: each at its shift of the tissue, and at every phase. */
#include "compute/cpu/probe/block.h"

#include <string.h>

/* A template is tried at the peaks of channels that have this share of its best one's energy. */
static const double CANDIDATE_SHARE = 0.2;

bool placement_open(struct probe_block *block, sieve_error *error)
{
    const struct probe_model *model = block->model;
    struct matcher *matcher = &block->matcher;
    struct pool *pool = &block->pool;
    const int64_t count = model->bank.count, width = block->sites->width;
    const int samples = model->detection.samples;
    matcher->placed = TAKE(pool, struct placed_template, count);
    matcher->temporal_basis = TAKE(pool, float, (count * PHASES * TEMPLATE_RANK * samples));
    matcher->starts = TAKE(pool, int32_t, block->sites->count + 2);
    matcher->candidates = TAKE(pool, struct candidate, (count * width));
    matcher->options = TAKE(pool, struct fit, count);
    matcher->scratch = TAKE(pool, float, (samples + 2L * SCORE_LAGS) * TEMPLATE_RANK);
    matcher->capacity = block->finder.capacity;
    matcher->fits = TAKE(pool, struct fit, matcher->capacity);
    matcher->spikes = TAKE(pool, struct matched_spike, matcher->capacity);
    matcher->tried = TAKE(pool, struct peak, block->finder.capacity);
    float *values = TAKE(pool, float, (count * width * (2 * TEMPLATE_RANK + 1)));
    TRY(pool_check(pool, error));

    float *temporal_basis = matcher->temporal_basis;
    for (int template_id = 0; template_id < count; template_id++) {
        struct placed_template *placed = &matcher->placed[template_id];
        placed->footprint = values;
        placed->change = placed->footprint + width * TEMPLATE_RANK;
        placed->energies = placed->change + width * TEMPLATE_RANK;
        values = placed->energies + width;
        placed->cost = template_cost(model->bank.rates[template_id]);
        for (int phase = 0; phase < PHASES; phase++)
            for (int64_t rank = 0; rank < TEMPLATE_RANK; rank++, temporal_basis += samples)
                sinc_delay(template_temporal_basis(model, &model->bank, template_id) +
                               rank * samples,
                           samples, (double)phase / PHASES, temporal_basis);
    }
    for (int phase = 0; phase < PHASES; phase++)
        for (int tap = 0; tap < 2 * SINC_REACH; tap++)
            matcher->interpolation[phase][tap] =
                (float)sinc_weight(tap + 1 - SINC_REACH - (double)phase / PHASES);
    return true;
}

/* Interpolates between the two knots about the shift, on the nearer one's channels. */
static void place(const struct probe_block *block, int template_id, float shift)
{
    const struct template_bank *bank = &block->model->bank;
    const struct sites *sites = block->sites;
    struct placed_template *placed = &block->matcher.placed[template_id];
    const float where = template_bank_place(bank, shift);
    const int near = (int)lrintf(where);
    const bool upwards = near == 0 || (where > (float)near && near + 1 < bank->knots);
    const int far = bank->knots == 1 ? 0 : near + (upwards ? 1 : -1);
    const int32_t *knot_sites = bank->sites + (int64_t)template_id * bank->knots;
    const float *own = template_footprint(block->model, bank, template_id, near);
    const float *other = template_footprint(block->model, bank, template_id, far);
    const float step = (upwards ? 1.0F : -1.0F) * bank->knot_spacing;
    const float offset = (where - (float)near) * bank->knot_spacing;

    placed->site = knot_sites[near];
    placed->position = bank->positions[template_id];
    placed->position.y += shift;
    placed->energy = 0;
    int best = 0;
    for (int slot = 0; slot < sites->width; slot++) {
        const int channel = sites_channels(sites, placed->site)[slot];
        const int twin =
            knot_sites[far] == placed->site ? slot : sites_slot(sites, knot_sites[far], channel);
        float energy = 0;
        for (int rank = 0; rank < TEMPLATE_RANK; rank++) {
            const int i = slot * TEMPLATE_RANK + rank;
            placed->change[i] =
                channel < 0 || twin < 0 ? 0 : (other[twin * TEMPLATE_RANK + rank] - own[i]) / step;
            placed->footprint[i] = channel < 0 ? 0 : own[i] + offset * placed->change[i];
            energy += placed->footprint[i] * placed->footprint[i];
        }
        placed->energies[slot] = energy;
        placed->energy += energy;
        best = energy > placed->energies[best] ? slot : best;
    }
    placed->peak_channel = sites_channels(sites, placed->site)[best];
}

/* A counting sort. The first pass counts, and the second moves each start to its place. */
static void list_candidates(const struct probe_block *block)
{
    const struct matcher *matcher = &block->matcher;
    const struct sites *sites = block->sites;
    memset(matcher->starts, 0, (size_t)(sites->count + 2) * sizeof *matcher->starts);
    for (int pass = 0; pass < 2; pass++) {
        for (int template_id = 0; template_id < block->model->bank.count; template_id++) {
            const struct placed_template *placed = &matcher->placed[template_id];
            const double least =
                CANDIDATE_SHARE *
                placed->energies[sites_slot(sites, placed->site, placed->peak_channel)];
            for (int slot = 0; slot < sites->width; slot++) {
                const int channel = sites_channels(sites, placed->site)[slot];
                if (placed->energies[slot] > least && pass == 0)
                    matcher->starts[channel + 2]++;
                else if (placed->energies[slot] > least)
                    matcher->candidates[matcher->starts[channel + 1]++] =
                        (struct candidate){template_id, sqrtf(placed->energies[slot])};
            }
        }
        for (int channel = 0; pass == 0 && channel < sites->count; channel++)
            matcher->starts[channel + 2] += matcher->starts[channel + 1];
    }
}

void placement_update(struct probe_block *block, const float *shifts)
{
    for (int template_id = 0; template_id < block->model->bank.count; template_id++)
        place(block, template_id, shifts[template_id]);
    list_candidates(block);
}
