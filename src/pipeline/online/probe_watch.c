#include "pipeline/online/probe_watch.h"

#include "model/scale.h"
#include "pipeline/online/slip_search.h"
#include "pipeline/probe/large_units.h"

#include <string.h>

/* Noise that stays within this factor for so many steps shows a gain. */
static const double SAME_GAIN = 1.15;
enum { STEPS_OF_A_GAIN = 3 };

/* The units are judged every so many steps. */
enum { UNIT_STEPS_JUDGED = 64 };

/* A spike is large if matching it gains this much energy. It is explained poorly if it leaves this
 * share of that gain behind, on the first channels of its site. */
static const float LARGE_GAIN = 100, POOR_REMAINDER = 0.3F;
enum { EXPLAINED_CHANNELS = 8 };

/* Shares of the large spikes that are explained poorly. The right model has a few in a hundred, and
 * one whose channels are shifted or inverted has about four in five. The model stops fitting above
 * MISFIT_SHARE, and fits again below FITTING_SHARE. A new conversion must beat CERTAIN_SHARE. */
static const double MISFIT_SHARE = 0.5, FITTING_SHARE = 0.35, CERTAIN_SHARE = 0.2;

/* The running mean remembers this many large spikes. A trial lasts for as many, unless it can no
 * longer succeed or has had so many steps. */
enum { MEMORY = 32, MOST_TRIAL_STEPS = 32 };

bool probe_watch_start(struct probe_watch *watch, struct pool *pool, sieve_error *error)
{
    watch->conversion = watch->accepted = (struct probe_conversion){.gain = 1};
    watch->counts = TAKE(pool, int64_t, watch->model->bank.count);
    return pool_check(pool, error);
}

/* ---- The noise and the units ---- */

/* The bounds are those of `sort -m`. Returns whether it has taken another gain. */
static bool judge_noise(struct probe_watch *watch, double ratio)
{
    const double gain = ratio * fabs(watch->accepted.gain);
    const bool other = !scale_is_within(ratio, MOST_AMPLITUDE);
    if (other && !watch->other_scale)
        observer_note(watch->observer,
                      "%s: the noise is about %.2g times as large as the model's, so the spikes "
                      "get unit 0",
                      watch->name, ratio);
    const bool holds = other && scale_is_within(gain / watch->suspected_gain, SAME_GAIN);
    watch->steps_suspected = holds ? watch->steps_suspected + 1 : 0;
    watch->suspected_gain = gain;
    watch->other_scale = other;
    watch->scale_fitted |= !other;
    const bool original = scale_is_within(gain, MOST_AMPLITUDE);
    if (watch->steps_suspected < STEPS_OF_A_GAIN || (watch->scale_fitted && !original))
        return false;
    watch->accepted.gain = copysign(original ? 1 : gain, watch->accepted.gain);
    watch->steps_suspected = 0;
    observer_note(watch->observer,
                  "%s: the trace is now taken to have %.3g times the model's scale", watch->name,
                  watch->accepted.gain);
    return true;
}

static void count_units_anew(struct probe_watch *watch)
{
    memset(watch->counts, 0, sizeof *watch->counts * watch->model->bank.count);
    watch->steps_counted = 0;
}

static void judge_units(struct probe_watch *watch)
{
    const struct template_bank *bank = &watch->model->bank;
    struct large_units large = {0};
    for (int i = 0; i < template_bank_units(bank); i++)
        large_units_add(&large, template_threshold(watch->model, i),
                        bank->rates[i] * UNIT_STEPS_JUDGED * watch->step_seconds, watch->counts[i]);
    const bool other = large_units_are_missing(large);
    if (other && !watch->other_units)
        observer_note(watch->observer,
                      "%s: only %d of the model's %d large units are found, as if the probe had "
                      "been moved; the spikes get unit 0 until they fit again",
                      watch->name, large.found, large.count);
    watch->other_units = other;
    count_units_anew(watch);
}

/* ---- How well the spikes are explained ---- */

/* The noise's own share of the remainder is measured one window earlier. */
enum explanation probe_watch_explain(const struct probe_model *model, const float *residual,
                                     int64_t pitch, const struct matched_spike *spike, float shift)
{
    if (spike->gain < LARGE_GAIN)
        return EXPLAINED_UNCLEAR;
    const struct template_bank *bank = &model->bank;
    const struct sites *sites = &model->preprocessing.sites;
    const int64_t knot = lrintf(template_bank_place(bank, shift));
    const int32_t *channels =
        sites_channels(sites, bank->sites[(int64_t)spike->template_id * bank->knots + knot]);
    const int samples = model->detection.samples;
    float remainder = 0;
    for (int slot = 0; slot < smaller(sites->width, EXPLAINED_CHANNELS); slot++) {
        const float *peak = residual + channels[slot] * pitch + spike->frame;
        for (int i = -samples / 8; i < samples / 4; i++)
            remainder += peak[i] * peak[i] - peak[i - samples] * peak[i - samples];
    }
    return remainder > POOR_REMAINDER * spike->gain ? EXPLAINED_POORLY : EXPLAINED_WELL;
}

static void begin_trial(struct probe_watch *watch, int64_t trial)
{
    watch->trial = trial;
    watch->trial_steps = watch->trial_spikes = watch->trial_poor = 0;
}

void probe_watch_add(struct probe_watch *watch, int template_id, enum explanation explanation)
{
    watch->counts[template_id]++;
    if (explanation == EXPLAINED_UNCLEAR)
        return;
    const bool poor = explanation == EXPLAINED_POORLY;
    watch->trial_spikes += watch->unexplained;
    watch->trial_poor += watch->unexplained && poor;
    watch->poor_share += (poor - watch->poor_share) / MEMORY;
    if (watch->unexplained || watch->poor_share <= MISFIT_SHARE)
        return;
    if (probe_watch_fits(watch))
        observer_note(watch->observer,
                      "%s: the model's templates do not explain most of the large spikes, as when "
                      "the probe has moved or its channels have changed; the spikes get unit 0 "
                      "until they fit again",
                      watch->name);
    watch->unexplained = true;
    begin_trial(watch, 0);
}

/* ---- Trials ---- */

/* The first two trials, and then every other one, keep the accepted conversion, so that a burst of
 * artefacts costs little. */
static bool is_as_before(const struct probe_watch *watch)
{
    return watch->trial == 0 || watch->trial % 2 == 1;
}

/* The likeliest causes are tried first. */
static enum shift_request choose_trial(struct probe_watch *watch)
{
    enum { ONE_VALUE, OTHER_SIGN, OTHER_SHIFT, MORE_VALUES };
    enum { FEWEST_CAUSES = 32 }; /* since a search of the shifts takes as long as ten steps */
    const int columns = watch->model->preprocessing.columns;
    watch->conversion = watch->accepted;
    if (is_as_before(watch))
        return SHIFTS_RESTORED;
    const int64_t cause = (watch->trial / 2 - 1) % larger(columns + 1, FEWEST_CAUSES);
    const int64_t lost = cause == ONE_VALUE     ? 1
                         : cause >= MORE_VALUES ? cause - MORE_VALUES + 2
                                                : 0;
    if (watch->may_slip)
        watch->conversion.slip = (int)((watch->accepted.slip + lost) % columns);
    watch->conversion.gain *= cause == OTHER_SIGN ? -1 : 1;
    return cause == OTHER_SHIFT ? SHIFTS_SOUGHT : SHIFTS_RESTORED;
}

static void accept_trial(struct probe_watch *watch)
{
    const int columns = watch->model->preprocessing.columns;
    const int lost = (watch->conversion.slip - watch->accepted.slip + columns) % columns;
    if (lost > 0)
        observer_note(watch->observer, LOST_VALUES_NOTE, watch->name, lost, lost == 1 ? "" : "s");
    if (watch->conversion.gain != watch->accepted.gain)
        observer_note(watch->observer,
                      "%s: the trace has changed its sign, so it is inverted to suit the model",
                      watch->name);
    watch->accepted = watch->conversion;
    watch->unexplained = watch->other_units = false;
    watch->poor_share = (double)watch->trial_poor / watch->trial_spikes;
    count_units_anew(watch);
}

static enum shift_request judge_trial(struct probe_watch *watch)
{
    const double share = is_as_before(watch) ? FITTING_SHARE : CERTAIN_SHARE;
    const bool hopeless = watch->trial_poor >= share * MEMORY;
    if (!hopeless && watch->trial_spikes < MEMORY && ++watch->trial_steps < MOST_TRIAL_STEPS)
        return SHIFTS_FOLLOWED;
    if (2 * watch->trial_spikes >= MEMORY && watch->trial_poor < share * watch->trial_spikes) {
        accept_trial(watch);
        return SHIFTS_FOLLOWED;
    }
    begin_trial(watch, watch->trial + 1);
    return choose_trial(watch);
}

enum shift_request probe_watch_end_step(struct probe_watch *watch, double noise)
{
    const bool fitted = probe_watch_fits(watch);
    enum shift_request request = SHIFTS_FOLLOWED;
    const bool rescaled = judge_noise(watch, noise);
    if (watch->other_scale) { /* under which no trial could succeed */
        begin_trial(watch, 0);
        watch->conversion = watch->accepted;
        request = rescaled ? SHIFTS_SOUGHT : SHIFTS_RESTORED;
    } else if (watch->unexplained) {
        request = judge_trial(watch);
    }
    if (++watch->steps_counted == UNIT_STEPS_JUDGED)
        judge_units(watch);
    if (!fitted && probe_watch_fits(watch))
        observer_note(watch->observer, "%s: the spikes fit the model again", watch->name);
    return request;
}
