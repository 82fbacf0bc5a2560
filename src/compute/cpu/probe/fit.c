/* Fitting one template to the residual.
 *
 * In white noise, a template of energy n whose inner product with the residual is b, taken at the
 * amplitude a, lowers the squared residual by 2 a b - a^2 n. That is twice a log-likelihood ratio.
 * Priors on the amplitude and on the unit's rate turn it into the gain. */
#include "compute/cpu/probe/block.h"

#include <stdlib.h>

/* A template leaves about this share of a spike's energy behind, which is no second spike. */
static const double MISFIT = 0.01;

/* A template is not tried at a peak if it is this many times as large on that channel. */
static const double LARGEST_RATIO = 3;

static const double REFRACTORY_SECONDS = 0.0007;

/* Distant neurons make the noise heavier than Gaussian, so probabilities take gains at this. */
static const double TRUST = 0.7;

struct waveform_factors fit_waveform(const struct probe_block *block, int template_id, int phase)
{
    const int samples = block->model->detection.samples;
    return (struct waveform_factors){block->matcher.placed[template_id].footprint,
                                     block->matcher.temporal_basis +
                                         ((int64_t)template_id * PHASES + phase) * TEMPLATE_RANK *
                                             samples,
                                     samples};
}

void fit_add(const struct probe_block *block, const struct fit *fit, float sign)
{
    const struct trace_rows rows =
        block_window(block, block->matcher.placed[fit->template_id].site, fit->sample);
    const struct waveform_factors waveform = fit_waveform(block, fit->template_id, fit->phase);
    block->kernels->add_waveform(&rows, &waveform, sign * fit->amplitude);
}

static float best_amplitude(const struct placed_template *placed, float product)
{
    const double precision = 1 / (AMPLITUDE_DEVIATION * AMPLITUDE_DEVIATION);
    const double amplitude = (product + precision) / (placed->energy + precision);
    return (float)(amplitude < LEAST_AMPLITUDE  ? LEAST_AMPLITUDE
                   : amplitude > MOST_AMPLITUDE ? MOST_AMPLITUDE
                                                : amplitude);
}

static float gain_at(const struct placed_template *placed, float product, float amplitude)
{
    const float deviations = (amplitude - 1) / (float)AMPLITUDE_DEVIATION;
    return amplitude * (2 * product - amplitude * placed->energy) - deviations * deviations -
           placed->cost;
}

float fit_gain(const struct probe_block *block, const struct fit *fit)
{
    const struct placed_template *placed = &block->matcher.placed[fit->template_id];
    const struct trace_rows rows = block_window(block, placed->site, fit->sample);
    const struct waveform_factors waveform = fit_waveform(block, fit->template_id, fit->phase);
    float products[SITE_MOST_CHANNELS * TEMPLATE_RANK], product = 0;
    block->kernels->project(&rows, waveform.temporal_basis, TEMPLATE_RANK, waveform.samples,
                            products);
    for (int i = 0; i < rows.count * TEMPLATE_RANK; i++)
        product += products[i] * placed->footprint[i];
    return gain_at(placed, product, fit->amplitude);
}

/* The best time is found among whole samples, and then between them. */
static struct fit fit_template(const struct probe_block *block, int template_id, int sample)
{
    const struct matcher *matcher = &block->matcher;
    const struct placed_template *placed = &matcher->placed[template_id];
    const int first = sample - SCORE_LAGS / 2;
    const struct trace_rows rows = block_window(block, placed->site, first);
    const struct waveform_factors waveform = fit_waveform(block, template_id, 0);
    float scores[SCORE_LAGS];
    block->kernels->score(&rows, &waveform, matcher->scratch, scores);

    int best = SINC_REACH;
    for (int lag = SINC_REACH + 1; lag < SCORE_LAGS - SINC_REACH; lag++)
        best = scores[lag] > scores[best] ? lag : best;
    const float rise = scores[best] - scores[best - 1], fall = scores[best] - scores[best + 1];
    const float offset = rise > 0 && fall > 0 ? 0.5F * (rise - fall) / (rise + fall) : 0;
    const int steps = (int)(((float)best + offset) * PHASES + 0.5F);
    const int whole = steps / PHASES, phase = steps % PHASES;
    float product = 0;
    for (int tap = 0; tap < 2 * SINC_REACH; tap++)
        product += matcher->interpolation[phase][tap] * scores[whole + tap + 1 - SINC_REACH];
    const float amplitude = best_amplitude(placed, product);
    return (struct fit){template_id,
                        first + whole,
                        phase,
                        amplitude,
                        gain_at(placed, product, amplitude),
                        .product = product,
                        .runner_up = -1,
                        .probability = 1};
}

/* What the spikes that are already subtracted take from a new one's gain. */
static float penalty(const struct probe_block *block, const struct fit *fit)
{
    const struct matcher *matcher = &block->matcher;
    const int count = timeline_find(block, fit->sample, block->model->detection.samples / 2);
    const int channel = matcher->placed[fit->template_id].peak_channel;
    float energy = 0;
    for (int i = 0; i < count; i++) {
        const struct fit *other = matcher->near[i];
        const int lag = abs(other->sample - fit->sample);
        if (other->template_id == fit->template_id &&
            lag <= block_samples_in(block, REFRACTORY_SECONDS))
            return INFINITY;
        const struct placed_template *placed = &matcher->placed[other->template_id];
        const int slot = sites_slot(block->sites, placed->site, channel);
        if (slot >= 0)
            energy += other->amplitude * other->amplitude * placed->energies[slot];
    }
    return (float)MISFIT * energy;
}

int fit_options(struct probe_block *block, const struct peak *peak)
{
    const int channel = peak->channel, sample = peak->sample;
    const struct matcher *matcher = &block->matcher;
    const int border = block->model->detection.samples - block->margin;
    if (sample < border || sample >= block->frames - border)
        return 0;
    int count = 0;
    for (int i = matcher->starts[channel]; i < matcher->starts[channel + 1]; i++) {
        if (matcher->candidates[i].size > LARGEST_RATIO * peak->height)
            continue;
        struct fit fit = fit_template(block, matcher->candidates[i].template_id, sample);
        if (fit.gain > 0)
            fit.gain -= penalty(block, &fit);
        if (!(fit.gain > 0))
            continue;
        int rank = count++;
        for (; rank > 0 && matcher->options[rank - 1].gain < fit.gain; rank--)
            matcher->options[rank] = matcher->options[rank - 1];
        matcher->options[rank] = fit;
    }
    return count;
}

struct fit fit_best(struct probe_block *block, const struct peak *peak)
{
    const struct fit *options = block->matcher.options;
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
