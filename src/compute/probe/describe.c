/* Describing each of a block's matched spikes, with the others subtracted. */
#include "compute/probe/block.h"

ON_DEVICE const float *describe_window(const struct probe_block *block,
                                       const struct trace_rows *rows, int phase, int components)
{
    const int64_t first = (int64_t)phase * BASIS_SIZE * block->model->detection.samples;
    block_project(block, rows, block->plan->shared_bases + first, components);
    return block->products;
}

/* Estimates the tissue's shift by one Gauss-Newton step, along the part of the template's change
 * that is not a change of size. The products are the spike's with the template's time courses. */
ON_DEVICE static void measure_shift(const struct placed_template *placed, const struct fit *fit,
                                    const float *products, int values, struct matched_spike *spike)
{
    float along = 0, slope = 0, curvature = 0;
    for (int i = 0; i < values; i++)
        along += placed->change[i] * placed->footprint[i];
    along /= placed->energy;
    for (int i = 0; i < values; i++) {
        const float change = fit->amplitude * (placed->change[i] - along * placed->footprint[i]);
        slope += change * products[i];
        curvature += change * change;
    }
    spike->shift_error = curvature > 0 ? slope / curvature : 0;
    spike->shift_precision = curvature;
}

/* The depth comes from the spike's own amplitudes, so it shows motion that was not corrected too.
 * The spike must not be subtracted. */
ON_DEVICE static void locate_spike(const struct probe_block *block, const struct fit *fit,
                                   struct matched_spike *spike)
{
    const struct placed_template *placed = &block->pursuit.placed[fit->template_id];
    const struct trace_rows rows = block_window(block, placed->site, fit->sample);
    const struct waveform_factors waveform = fit_waveform(block, fit->template_id, fit->phase);
    const int values = rows.count * TEMPLATE_RANK;
    const float *products = block->products;
    float energies[SITE_MOST_CHANNELS] = {0};
    block_project(block, &rows, waveform.temporal_basis, TEMPLATE_RANK);
    for (int i = 0; i < values; i++)
        energies[i / TEMPLATE_RANK] += products[i] * products[i];
    struct point position = placed->position;
    sites_locate(block->sites, placed->site, energies, POSITION_FLOOR, &position);
    spike->depth = position.y;
    measure_shift(placed, fit, products, values, spike);
}

ON_DEVICE static struct matched_spike describe(const struct probe_block *block,
                                               const struct fit *fit, int frame)
{
    const float energy = block->pursuit.placed[fit->template_id].energy;
    struct matched_spike spike = {.frame = frame,
                                  .template_id = fit->template_id,
                                  .runner_up = fit->runner_up,
                                  .probability = fit->probability,
                                  .runner_up_probability = fit->runner_up_probability,
                                  .amplitude = fit->product / energy,
                                  .gain = fit->gain};
    const int site = template_site(&block->model->bank, fit->template_id);
    struct trace_rows rows = block_window(block, site, fit->sample);
    rows.count = (int)smaller(rows.count, FEATURE_CHANNELS);
    fit_add(block, fit, 1);
    const float *features = describe_window(block, &rows, fit->phase, FEATURE_COMPONENTS);
    for (int i = 0; i < rows.count * FEATURE_COMPONENTS; i++)
        spike.features[i] = features[i];
    locate_spike(block, fit, &spike);
    fit_add(block, fit, -1);
    return spike;
}

ON_DEVICE void describe_spikes(struct probe_block *block)
{
    const struct pursuit *pursuit = &block->pursuit;
    block->spike_count = 0;
    for (const struct fit *fit = pursuit->fits; fit < pursuit->fits + pursuit->count; fit++) {
        const int frame = fit->sample + (fit->phase > PHASES / 2);
        if (frame >= 0 && frame < block->plan->frames)
            block->spikes[block->spike_count++] = describe(block, fit, frame);
    }
}
