#include "pipeline/online/live_probe.h"

#include "compute/cpu/probe/probe.h"
#include "compute/device.h"
#include "stages/motion/knots.h"
#include "stages/preprocess/channel_filters.h"
#include "types/probe_curation.h"

#include <stdatomic.h>
#include <string.h>

/* In micrometres: how far beyond the motion that it was fitted with a model is followed. */
static const float FURTHER_MOTION = 40;

/* A block's length is a multiple of this. Its margin lets a peak be fitted this many samples after
 * the hop. */
enum { LENGTH_STEP = 32, LOOK_AHEAD = 16 };

/* Two blocks may time a spike differently, so each also claims these frames before its hop. */
enum { OVERLAP = 2 };

/* The mean logarithm of the magnitude of Gaussian noise whose deviation is 1. */
static const double GAUSSIAN_LOGARITHM = -0.635;

/* A template's first so many waveforms are sampled, and then one in so many steps, which is about
 * every ten seconds. A hop has room for only a few. */
enum { FIRST_WAVEFORMS = 32, STEPS_A_WAVEFORM = 72, WAVEFORMS_A_HOP = 4 };

struct probe_worker {
    struct probe_block *block;
    bool has_shifts; /* whether its templates lie at the probe's present shifts */
};

struct hop_findings {
    int count;
    struct matched_spike *spikes; /* whose frames count from the hop's first */
    enum explanation *explanations;
    float noise; /* the mean logarithm of a magnitude, in the model's deviations */

    int waveform_count;
    int waveform_spikes[WAVEFORMS_A_HOP]; /* the index of the spike that each is of */
    float *waveforms;
};

static bool follows_motion(const struct live_probe *probe)
{
    return probe->settings->motion.correct != TOGGLE_OFF;
}

static bool widen_knots(struct live_probe *probe, const struct probe_model *model,
                        sieve_error *error)
{
    float range[2];
    motion_range(&model->motion, &range[0], &range[1]);
    range[0] -= FURTHER_MOTION;
    range[1] += FURTHER_MOTION;
    const struct motion reach = {.bins = 2, .depths = 1, .shifts = range};
    return knots_cover(model, &reach, &probe->model.bank, &probe->pool, error);
}

/* The hop is the end of the block. What precedes it lets the earlier spikes be taken away. */
static void choose_shape(struct live_probe *probe)
{
    const int samples = probe->model.detection.samples, margin = samples + LOOK_AHEAD;
    probe->hop = samples / 2;
    const int length = (samples / 2 + probe->hop + 2 * margin + LENGTH_STEP - 1) / LENGTH_STEP;
    probe->shape = (struct probe_block_shape){length * LENGTH_STEP - 2 * margin, margin};
    probe->after = margin + probe->filters.delay;
    probe->before = probe->shape.frames - probe->hop + margin + probe->filters.length - 1 -
                    probe->filters.delay;
}

static int64_t waveform_values(const struct live_probe *probe)
{
    return (int64_t)probe->model.preprocessing.sites.width * probe->model.detection.samples;
}

static bool take_memory(struct live_probe *probe, sieve_error *error)
{
    struct pool *pool = &probe->pool;
    const int64_t templates = probe->model.bank.count;
    struct matched_spike *spikes = TAKE(pool, struct matched_spike, (PROBE_STEP_HOPS * templates));
    probe->findings = TAKE(pool, struct hop_findings, PROBE_STEP_HOPS);
    probe->answers = TAKE(pool, struct probe_answer, templates);
    probe->shifts = TAKE(pool, float, templates);
    probe->latest = TAKE(pool, int64_t, templates);
    probe->fitting_shifts = TAKE(pool, float, probe->motion.motion.depths);
    enum explanation *explanations = TAKE(pool, enum explanation, (PROBE_STEP_HOPS * templates));
    probe->waveform_counts = TAKE(pool, int64_t, templates);
    probe->waveform_counts_before = TAKE(pool, int64_t, templates);
    const int64_t values = probe->samples_waveforms ? WAVEFORMS_A_HOP * waveform_values(probe) : 0;
    float *waveforms = TAKE(pool, float, (PROBE_STEP_HOPS * values));
    probe->workers = TAKE(pool, struct probe_worker, compute_threads(&probe->settings->compute));
    TRY(pool_check(pool, error));
    probe->worker_count = compute_threads(&probe->settings->compute);
    for (int hop = 0; hop < PROBE_STEP_HOPS; hop++)
        probe->findings[hop] = (struct hop_findings){.spikes = spikes + hop * templates,
                                                     .explanations = explanations + hop * templates,
                                                     .waveforms = waveforms + hop * values};
    for (int64_t i = 0; i < templates; i++)
        probe->latest[i] = INT32_MIN;
    return true;
}

bool live_probe_open(const struct probe_model *model, struct live_probe *probe, sieve_error *error)
{
    probe->model = *model;
    probe->gain = 1;
    probe->placed = !follows_motion(probe);
    TRY(channel_filters_design(&model->preprocessing, NULL, &probe->filters, &probe->pool, error) &&
        (!follows_motion(probe) || widen_knots(probe, model, error)) &&
        live_motion_start(&probe->model, &probe->motion, &probe->pool, error) &&
        take_memory(probe, error));
    choose_shape(probe);
    probe->watch =
        (struct probe_watch){probe->name, probe->observer, &probe->model,
                             PROBE_STEP_HOPS * probe->hop / model->preprocessing.sample_rate,
                             .may_slip = probe->settings->stream.source == SOURCE_STDIN};
    TRY(probe_watch_start(&probe->watch, &probe->pool, error) &&
        probe_plan_make(&probe->model, &probe->filters, probe->shape, &probe->plan, &probe->pool,
                        error));
    for (int i = 0; i < probe->worker_count; i++)
        TRY(cpu_probe_open(&probe->plan, &probe->settings->compute, &probe->workers[i].block,
                           error));
    return thread_pool_start(&probe->threads, probe->worker_count, error);
}

void live_probe_free(struct live_probe *probe)
{
    thread_pool_free(&probe->threads);
    for (int i = 0; i < probe->worker_count; i++)
        cpu_probe_close(probe->workers[i].block);
    pool_free(&probe->pool);
}

/* ---- Matching ---- */

/* Measures one frame. A mean of logarithms is hardly affected by spikes. */
static float measure_noise(const struct live_probe *probe, struct trace_view filtered)
{
    const struct probe_preprocessing *preprocessing = &probe->model.preprocessing;
    float sum = 0;
    int count = 0;
    for (int channel = 0; channel < preprocessing->sites.count; channel++) {
        const float size =
            fabsf(filtered.values[channel * filtered.pitch]) / preprocessing->noise[channel];
        sum += isnormal(size) ? logf(size) : 0;
        count += isnormal(size) != 0;
    }
    return count > 0 ? sum / (float)count : -INFINITY;
}

/* The choice rests on earlier steps alone, so it does not depend on how many hops come at once. */
static void sample_waveform(const struct live_probe *probe, struct trace_view filtered,
                            const struct matched_spike *spike, struct hop_findings *found)
{
    const struct probe_model *model = &probe->model;
    const struct sites *sites = &model->preprocessing.sites;
    if (found->waveform_count == WAVEFORMS_A_HOP ||
        spike->template_id >= template_bank_units(&model->bank) ||
        probe->waveform_counts_before[spike->template_id] >=
            FIRST_WAVEFORMS + probe->steps / STEPS_A_WAVEFORM)
        return;
    const int32_t *channels =
        sites_channels(sites, template_site(&model->bank, spike->template_id));
    const float *first = filtered.values + spike->frame - model->detection.before;
    float *values = found->waveforms + found->waveform_count * waveform_values(probe);
    for (int slot = 0; slot < sites->width; slot++, values += model->detection.samples)
        memcpy(values, first + channels[slot] * filtered.pitch,
               sizeof *values * model->detection.samples);
    found->waveform_spikes[found->waveform_count++] = found->count;
}

/* `offset` is the hop's among the frames. NULL shifts are those that the block had last. */
static void match_hop(const struct live_probe *probe, struct probe_block *block,
                      const struct rows *frames, int64_t offset, const float *shifts,
                      struct hop_findings *found)
{
    struct rows own = *frames;
    own.data = (const char *)frames->data + (offset * probe->hop - probe->before) * own.row_stride -
               probe->watch.conversion.slip * own.sample_stride;
    own.count = probe->before + probe->hop + probe->after;
    const struct trace_view filtered = cpu_probe_filter(block, &own);
    found->noise = measure_noise(probe, filtered);
    const struct trace_view residual = cpu_probe_whiten(block, &(struct frame_spans){0});
    const struct matched_spike *spikes = NULL;
    const int count = cpu_probe_match(block, shifts, &spikes);
    const int first = probe->shape.frames - probe->hop;
    found->count = found->waveform_count = 0;
    for (int i = 0; i < count && found->count < probe->model.bank.count; i++)
        if (spikes[i].frame >= first - OVERLAP) {
            found->explanations[found->count] =
                probe_watch_explain(&probe->model, residual.values, residual.pitch, &spikes[i],
                                    probe->shifts[spikes[i].template_id]);
            if (probe->samples_waveforms)
                sample_waveform(probe, filtered, &spikes[i], found);
            found->spikes[found->count] = spikes[i];
            found->spikes[found->count++].frame -= first;
        }
}

/* Hops that have all arrived, and that the workers share. */
struct hop_queue {
    const struct live_probe *probe;
    const struct rows *frames;
    int64_t first;
    int count;
    atomic_int taken;
};

static void work_on_queue(void *context, int member)
{
    struct hop_queue *queue = context;
    const struct live_probe *probe = queue->probe;
    struct probe_worker *worker = &probe->workers[member];
    for (int i; (i = atomic_fetch_add(&queue->taken, 1)) < queue->count;) {
        match_hop(probe, worker->block, queue->frames, i, worker->has_shifts ? NULL : probe->shifts,
                  &probe->findings[(queue->first + i) % PROBE_STEP_HOPS]);
        worker->has_shifts = true;
    }
}

/* The number of hops changes from call to call. OpenMP would then end and start threads each time,
 * or keep them all spinning on the cores that the rig's program needs. */
static void match_hops(struct live_probe *probe, const struct rows *frames, int64_t hop, int count)
{
    struct hop_queue queue = {probe, frames, hop, .count = count};
    thread_pool_run_first(&probe->threads, (int)smaller(probe->worker_count, count), work_on_queue,
                          &queue);
}

static void renew_shifts(struct live_probe *probe)
{
    const struct template_bank *bank = &probe->model.bank;
    for (int i = 0; i < bank->count; i++)
        probe->shifts[i] = motion_shift(&probe->motion.motion, 0, bank->positions[i].y);
    for (int i = 0; i < probe->worker_count; i++)
        probe->workers[i].has_shifts = false;
}

/* The first shift is the one at which the templates explain the most. Every other knot is near
 * enough for the filter to go on from. */
static void place(struct live_probe *probe, const struct rows *frames, int64_t hop, int count)
{
    const struct template_bank *bank = &probe->model.bank;
    double most = 0;
    float best = 0;
    for (int knot = (int)lrintf(template_bank_place(bank, 0)) % 2; knot < bank->knots; knot += 2) {
        live_motion_set(&probe->motion, template_bank_shift(bank, knot));
        renew_shifts(probe);
        match_hops(probe, frames, hop, count);
        double gain = 0;
        for (int i = 0; i < count; i++) {
            const struct hop_findings *found = &probe->findings[(hop + i) % PROBE_STEP_HOPS];
            for (int spike = 0; spike < found->count; spike++)
                gain += found->spikes[spike].gain;
        }
        best = gain > most ? template_bank_shift(bank, knot) : best;
        most = fmax(gain, most);
    }
    live_motion_set(&probe->motion, best);
    renew_shifts(probe);
    probe->placed = true;
}

void live_probe_match(struct live_probe *probe, const struct rows *frames, int64_t hop, int count)
{
    match_hops(probe, frames, hop, count);
    bool any = false;
    for (int i = 0; !probe->placed && i < count; i++)
        any |= probe->findings[(hop + i) % PROBE_STEP_HOPS].count > 0;
    if (!any)
        return;
    place(probe, frames, hop, count);
    match_hops(probe, frames, hop, count);
}

/* ---- Answering ---- */

static void apply_gain(struct live_probe *probe, double gain)
{
    float *taps = (float *)probe->filters.taps; /* which are the probe's own */
    for (int i = 0; i < probe->model.preprocessing.sites.count * probe->filters.length; i++)
        taps[i] *= (float)(probe->gain / gain);
    probe->gain = gain;
}

static void move_templates(struct live_probe *probe, enum shift_request request)
{
    const struct motion *motion = &probe->motion.motion;
    const size_t size = sizeof *motion->shifts * motion->depths;
    live_motion_step(&probe->motion, probe->watch.step_seconds);
    if (probe_watch_fits(&probe->watch))
        memcpy(probe->fitting_shifts, motion->shifts, size);
    if (request == SHIFTS_RESTORED)
        memcpy(motion->shifts, probe->fitting_shifts, size);
    renew_shifts(probe);
}

static bool is_watched(const struct live_probe *probe)
{
    return probe->settings->input.check_model != TOGGLE_OFF;
}

static void end_step(struct live_probe *probe)
{
    const double noise = exp(probe->noise_sum / PROBE_STEP_HOPS - GAUSSIAN_LOGARITHM);
    const enum shift_request request =
        is_watched(probe) ? probe_watch_end_step(&probe->watch, noise) : SHIFTS_FOLLOWED;
    if (probe->watch.conversion.gain != probe->gain)
        apply_gain(probe, probe->watch.conversion.gain);
    if (follows_motion(probe) && probe->placed)
        move_templates(probe, request);
    if (follows_motion(probe) && request == SHIFTS_SOUGHT)
        probe->placed = false;
    probe->noise_sum = 0;
    probe->steps++;
    memcpy(probe->waveform_counts_before, probe->waveform_counts,
           sizeof *probe->waveform_counts * probe->model.bank.count);
}

/* A runner-up that was merged into the same unit adds to the spike's probability. */
static struct probe_answer answer_spike(const struct live_probe *probe, int64_t frame,
                                        const struct hop_findings *found, int index)
{
    const struct matched_spike *spike = &found->spikes[index];
    const struct probe_model *model = &probe->model;
    const int32_t unit = probe_watch_fits(&probe->watch) ? probe_spike_unit(model, spike) : 0;
    const bool merged = spike->runner_up >= 0 &&
                        spike->runner_up < template_bank_units(&model->bank) &&
                        probe_template_unit(model, spike->runner_up) == unit;
    const float probability = spike->probability + (merged ? spike->runner_up_probability : 0);
    struct probe_answer answer = {frame, unit, unit > 0 ? fminf(probability, 1) : 0, spike,
                                  .shift = probe->shifts[spike->template_id]};
    for (int i = 0; probe_watch_fits(&probe->watch) && i < found->waveform_count; i++)
        if (found->waveform_spikes[i] == index)
            answer.waveform = found->waveforms + i * waveform_values(probe);
    return answer;
}

int live_probe_answer(struct live_probe *probe, int64_t hop, const struct probe_answer **answers)
{
    const struct template_bank *bank = &probe->model.bank;
    const struct hop_findings *found = &probe->findings[hop % PROBE_STEP_HOPS];
    int count = 0;
    for (int i = 0; i < found->count; i++) {
        const struct matched_spike *spike = &found->spikes[i];
        const int64_t frame = hop * probe->hop + spike->frame;
        if (spike->template_id >= template_bank_units(bank) ||
            frame - probe->latest[spike->template_id] < probe->model.detection.samples / 8)
            continue;
        probe->latest[spike->template_id] = frame;
        if (is_watched(probe))
            probe_watch_add(&probe->watch, spike->template_id, found->explanations[i]);
        if (found->explanations[i] != EXPLAINED_POORLY)
            live_motion_add(&probe->motion, bank->positions[spike->template_id].y, spike);
        probe->answers[count] = answer_spike(probe, frame, found, i);
        probe->waveform_counts[spike->template_id] += probe->answers[count++].waveform != NULL;
    }
    probe->noise_sum += found->noise;
    if ((hop + 1) % PROBE_STEP_HOPS == 0)
        end_step(probe);
    *answers = probe->answers;
    return count;
}
