/* Matching a block, and describing each of its spikes with the others subtracted. */
#include "compute/cpu/probe/block.h"

/* One step of Gauss and Newton, along the part of the template's change that is not a change of
 * size. The spike must not be subtracted. */
static void measure_shift(const struct probe_block *block, const struct fit *fit,
                          struct matched_spike *spike)
{
    const struct placed_template *placed = &block->matcher.placed[fit->template];
    const struct trace_rows rows = block_window(block, placed->site, fit->sample);
    const struct waveform_factors waveform = fit_waveform(block, fit->template, fit->phase);
    const int values = rows.count * TEMPLATE_RANK;
    float products[SITE_MOST_CHANNELS * TEMPLATE_RANK], along = 0, slope = 0, curvature = 0;
    block->kernels->project(&rows, waveform.temporal_basis, TEMPLATE_RANK, waveform.samples,
                            products);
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

static struct matched_spike describe(const struct probe_block *block, const struct fit *fit)
{
    struct matched_spike spike = {.frame = fit_frame(fit),
                                  .template = fit->template,
                                  .runner_up = fit->runner_up,
                                  .probability = fit->probability,
                                  .runner_up_probability = fit->runner_up_probability,
                                  .amplitude =
                                      fit->product / block->matcher.placed[fit->template].energy};
    const struct template_bank *bank = &block->model->bank;
    struct trace_rows rows = block_window(block, template_site(bank, fit->template), fit->sample);
    rows.count = (int)smaller(rows.count, FEATURE_CHANNELS);
    fit_add(block, fit, 1);
    extract_project(block, &rows, fit->phase, FEATURE_COMPONENTS, spike.features);
    if (bank->knots > 1)
        measure_shift(block, fit, &spike);
    fit_add(block, fit, -1);
    return spike;
}

int cpu_probe_match(struct probe_block *block, const float *shifts,
                    const struct matched_spike **spikes)
{
    const struct matcher *matcher = &block->matcher;
    placement_update(block, shifts);
    pursuit_run(block);
    int count = 0;
    for (const struct fit *fit = matcher->fits; fit < matcher->fits + matcher->count; fit++)
        if (fit_frame(fit) >= 0 && fit_frame(fit) < PROBE_BLOCK_FRAMES)
            matcher->spikes[count++] = describe(block, fit);
    *spikes = matcher->spikes;
    return count;
}
