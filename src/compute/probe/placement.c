/* The templates as they are in one block: each at its shift of the tissue. */
#include "compute/probe/block.h"

/* A template is tried at the peaks of channels that have this share of its best one's energy. */
static const double CANDIDATE_SHARE = 0.2;

ON_DEVICE static struct placed_template *start_placing(const struct probe_block *block,
                                                       int template_id)
{
    const struct pursuit *pursuit = &block->pursuit;
    const int64_t first = (int64_t)template_id * block->sites->width;
    struct placed_template *placed = &pursuit->placed[template_id];
    placed->footprint = pursuit->footprints + first * TEMPLATE_RANK;
    placed->change = pursuit->changes + first * TEMPLATE_RANK;
    placed->energies = pursuit->energies + first;
    placed->cost = block->plan->costs[template_id];
    return placed;
}

/* Interpolates between the two knots about the shift, on the nearer one's channels. */
ON_DEVICE void placement_place(const struct probe_block *block, int template_id, float shift)
{
    const struct template_bank *bank = &block->model->bank;
    const struct sites *sites = block->sites;
    struct placed_template *placed = start_placing(block, template_id);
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
            knot_sites[far] == placed->site ? slot : block_slot(block, knot_sites[far], channel);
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
ON_DEVICE void placement_list_candidates(const struct probe_block *block)
{
    const struct pursuit *pursuit = &block->pursuit;
    const struct sites *sites = block->sites;
    for (int i = 0; i < sites->count + 2; i++)
        pursuit->starts[i] = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (int template_id = 0; template_id < block->model->bank.count; template_id++) {
            const struct placed_template *placed = &pursuit->placed[template_id];
            const double least =
                CANDIDATE_SHARE *
                placed->energies[block_slot(block, placed->site, placed->peak_channel)];
            for (int slot = 0; slot < sites->width; slot++) {
                const int channel = sites_channels(sites, placed->site)[slot];
                if (placed->energies[slot] > least && pass == 0)
                    pursuit->starts[channel + 2]++;
                else if (placed->energies[slot] > least)
                    pursuit->candidates[pursuit->starts[channel + 1]++] =
                        (struct candidate){template_id, sqrtf(placed->energies[slot])};
            }
        }
        for (int channel = 0; pass == 0 && channel < sites->count; channel++)
            pursuit->starts[channel + 2] += pursuit->starts[channel + 1];
    }
}
