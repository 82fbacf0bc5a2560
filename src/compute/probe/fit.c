/* Fitting one template to the residual.
 *
 * In white noise, a template of energy n whose inner product with the residual is b, taken at the
 * amplitude a, lowers the squared residual by 2 a b - a^2 n. That is twice a log-likelihood ratio.
 * Priors on the amplitude and on the unit's rate turn it into the gain. */
#include "compute/probe/block.h"

#include <stdlib.h>

/* A template leaves about this share of a spike's energy behind, which must not be taken for a
 * second spike. */
static const double MISFIT = 0.01;

/* A template is not tried at a peak if it is this many times as large on that channel. */
static const double LARGEST_RATIO = 3;

static const double REFRACTORY_SECONDS = 0.0007;

/* Distant neurons give the noise heavier tails than a Gaussian's, so gains are multiplied by this
 * before they become probabilities. */
static const double TRUST = 0.7;

ON_DEVICE struct waveform_factors fit_waveform(const struct probe_block *block, int template_id,
                                               int phase)
{
    const int samples = block->model->detection.samples;
    const int64_t first = ((int64_t)template_id * PHASES + phase) * TEMPLATE_RANK * samples;
    return (struct waveform_factors){block->pursuit.placed[template_id].footprint,
                                     block->plan->template_bases + first, samples};
}

ON_DEVICE void fit_add(const struct probe_block *block, const struct fit *fit, float sign)
{
    const struct trace_rows rows =
        block_window(block, block->pursuit.placed[fit->template_id].site, fit->sample);
    const struct waveform_factors waveform = fit_waveform(block, fit->template_id, fit->phase);
    block_add_waveform(block, &rows, &waveform, sign * fit->amplitude);
}

ON_DEVICE static float best_amplitude(const struct placed_template *placed, float product)
{
    const float precision = (float)(1 / (AMPLITUDE_DEVIATION * AMPLITUDE_DEVIATION));
    const float amplitude = (product + precision) / (placed->energy + precision);
    const float least = (float)LEAST_AMPLITUDE, most = (float)MOST_AMPLITUDE;
    return amplitude < least ? least : amplitude > most ? most : amplitude;
}

ON_DEVICE static float gain_at(const struct placed_template *placed, float product, float amplitude)
{
    const float deviations = (amplitude - 1) / (float)AMPLITUDE_DEVIATION;
    return amplitude * (2 * product - amplitude * placed->energy) - deviations * deviations -
           placed->cost;
}

ON_DEVICE float fit_gain(const struct probe_block *block, const struct fit *fit)
{
    const struct placed_template *placed = &block->pursuit.placed[fit->template_id];
    const struct trace_rows rows = block_window(block, placed->site, fit->sample);
    const struct waveform_factors waveform = fit_waveform(block, fit->template_id, fit->phase);
    block_project(block, &rows, waveform.temporal_basis, TEMPLATE_RANK);
    float product = 0;
    for (int i = 0; i < rows.count * TEMPLATE_RANK; i++)
        product += block->products[i] * placed->footprint[i];
    return gain_at(placed, product, fit->amplitude);
}

/* What the spikes that are already subtracted take from a new one's gain. */
ON_DEVICE static float penalty(const struct probe_block *block, const struct fit *fit)
{
    const struct pursuit *pursuit = &block->pursuit;
    const int channel = pursuit->placed[fit->template_id].peak_channel;
    struct timeline_walk walk =
        timeline_around(block, fit->sample, block->model->detection.samples / 2);
    float energy = 0;
    for (const struct fit *other; (other = timeline_next(&walk));) {
        const int lag = abs(other->sample - fit->sample);
        if (other->template_id == fit->template_id &&
            lag <= block_samples_in(block, REFRACTORY_SECONDS))
            return INFINITY;
        const struct placed_template *placed = &pursuit->placed[other->template_id];
        const int slot = block_slot(block, placed->site, channel);
        if (slot >= 0)
            energy += other->amplitude * other->amplitude * placed->energies[slot];
    }
    return (float)MISFIT * energy;
}

/* The best time is found among whole samples, and then between them. */
ON_DEVICE struct fit fit_from_scores(const struct probe_block *block, int template_id, int first,
                                     const float *scores)
{
    const struct placed_template *placed = &block->pursuit.placed[template_id];
    int best = SINC_REACH;
    float top = scores[best];
    for (int lag = SINC_REACH + 1; lag < SCORE_LAGS - SINC_REACH; lag++) {
        best = scores[lag] > top ? lag : best;
        top = scores[lag] > top ? scores[lag] : top;
    }
    const float rise = top - scores[best - 1], fall = top - scores[best + 1];
    const float offset = rise > 0 && fall > 0 ? 0.5F * (rise - fall) / (rise + fall) : 0;
    const int steps = (int)(((float)best + offset) * PHASES + 0.5F);
    const int whole = steps / PHASES, phase = steps % PHASES;
    float product = 0;
    for (int tap = 0; tap < 2 * SINC_REACH; tap++)
        product += block->plan->interpolation[phase][tap] * scores[whole + tap + 1 - SINC_REACH];
    const float amplitude = best_amplitude(placed, product);
    struct fit fit = {.template_id = template_id,
                      .sample = first + whole,
                      .phase = phase,
                      .amplitude = amplitude,
                      .gain = gain_at(placed, product, amplitude),
                      .product = product,
                      .runner_up = -1,
                      .probability = 1};
    if (fit.gain > 0)
        fit.gain -= penalty(block, &fit);
    return fit;
}

ON_DEVICE int fit_options(const struct probe_block *block, const struct peak *peak)
{
    const struct pursuit *pursuit = &block->pursuit;
    struct fit *options = pursuit->options;
    const int border = block->model->detection.samples - block->plan->margin;
    if (peak->sample < border || peak->sample >= block->plan->frames - border)
        return 0;
    int tried = 0, count = 0;
    for (int i = pursuit->starts[peak->channel]; i < pursuit->starts[peak->channel + 1]; i++)
        if (pursuit->candidates[i].size <= LARGEST_RATIO * peak->height)
            options[tried++].template_id = pursuit->candidates[i].template_id;
    if (tried > 0)
        block_fit_options(block, tried, peak->sample - SCORE_LAGS / 2);
    for (int i = 0; i < tried; i++) {
        if (!(options[i].gain > 0))
            continue;
        const struct fit fit = options[i];
        int rank = count++;
        for (; rank > 0 && options[rank - 1].gain < fit.gain; rank--)
            options[rank] = options[rank - 1];
        options[rank] = fit;
    }
    return count;
}

ON_DEVICE struct fit fit_best(const struct probe_block *block, const struct peak *peak)
{
    const struct fit *options = block->pursuit.options;
    const int count = fit_options(block, peak);
    if (count == 0)
        return (struct fit){.template_id = -1};
    struct fit best = options[0];
    const float weight = (float)TRUST / 2;
    float total = expf(-weight * best.gain);
    for (int i = 0; i < count; i++)
        total += expf(weight * (options[i].gain - best.gain));
    best.probability = 1 / total;
    if (count > 1) {
        best.runner_up = options[1].template_id;
        best.runner_up_probability = expf(weight * (options[1].gain - best.gain)) / total;
    }
    return best;
}
