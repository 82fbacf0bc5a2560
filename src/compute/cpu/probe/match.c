/* Matching a block, and describing each of its spikes with the others subtracted. */
#include "compute/cpu/probe/block.h"

/* One step of Gauss and Newton, along the part of the template's change that is not a change of
 * size. The products are the spike's with the template's time courses. */
static void measure_shift(const struct placed_template *placed, const struct fit *fit,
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
static void locate(const struct probe_block *block, const struct fit *fit,
                   struct matched_spike *spike)
{
    const struct placed_template *placed = &block->matcher.placed[fit->template_id];
    const struct trace_rows rows = block_window(block, placed->site, fit->sample);
    const struct waveform_factors waveform = fit_waveform(block, fit->template_id, fit->phase);
    const int values = rows.count * TEMPLATE_RANK;
    float products[SITE_MOST_CHANNELS * TEMPLATE_RANK], energies[SITE_MOST_CHANNELS] = {0};
    block->kernels->project(&rows, waveform.temporal_basis, TEMPLATE_RANK, waveform.samples,
                            products);
    for (int i = 0; i < values; i++)
        energies[i / TEMPLATE_RANK] += products[i] * products[i];
    struct point position = placed->position;
    sites_locate(block->sites, placed->site, energies, POSITION_FLOOR, &position);
    spike->depth = position.y;
    measure_shift(placed, fit, products, values, spike);
}

static struct matched_spike describe(const struct probe_block *block, const struct fit *fit)
{
    struct matched_spike spike = {.frame = fit_frame(fit),
                                  .template_id = fit->template_id,
                                  .runner_up = fit->runner_up,
                                  .gain = fit->gain,
                                  .probability = fit->probability,
                                  .runner_up_probability = fit->runner_up_probability,
                                  .amplitude = fit->product /
                                               block->matcher.placed[fit->template_id].energy};
    const struct template_bank *bank = &block->model->bank;
    struct trace_rows rows =
        block_window(block, template_site(bank, fit->template_id), fit->sample);
    rows.count = (int)smaller(rows.count, FEATURE_CHANNELS);
    fit_add(block, fit, 1);
    extract_project(block, &rows, fit->phase, FEATURE_COMPONENTS, spike.features);
    locate(block, fit, &spike);
    fit_add(block, fit, -1);
    return spike;
}

int cpu_probe_match(struct probe_block *block, const float *shifts,
                    const struct matched_spike **spikes)
{
    const struct matcher *matcher = &block->matcher;
    if (shifts)
        placement_update(block, shifts);
    pursuit_run(block);
    int count = 0;
    for (const struct fit *fit = matcher->fits; fit < matcher->fits + matcher->count; fit++)
        if (fit_frame(fit) >= 0 && fit_frame(fit) < block->frames)
            matcher->spikes[count++] = describe(block, fit);
    *spikes = matcher->spikes;
    return count;
}
