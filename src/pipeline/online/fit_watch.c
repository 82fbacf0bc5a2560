#include "pipeline/online/fit_watch.h"

#include "base/algebra.h"
#include "base/observer.h"

#include <math.h>

/* A test is made on half the sample, to be prompt, and again on the whole. */
enum { HALF_SAMPLE = 128, SAMPLE = 2 * HALF_SAMPLE };

/* The spikes until the next routine test. They double with each test that changes nothing. */
enum { FIRST_ROUTINE = 512, LONGEST_ROUTINE = 1 << 16, LONGEST_ROUTINE_IN_MISFIT = 1 << 12 };

/* The bounds of a spike's misfit. */
static const float LEAST_MISFIT = -1.5F, MOST_MISFIT = 2.5F;

/* The running mean remembers MEMORY spikes. It counts as changed once it has moved by so many
 * STANDARD_ERRORS, a distance that is kept between LEAST_CHANGE and FIT_WATCH_FAR. */
static const double MEMORY = 32, STANDARD_ERRORS = 4.5, LEAST_CHANGE = 0.25;

/* Two conversions that undo each other leave a gain within this factor of 1. */
static const double SAME_GAIN = 1.1;

/* A model that adapts follows a change of size within this factor by itself. */
static const double FOLLOWED_GAIN = 1.4;

static void begin_test(struct fit_watch *watch)
{
    watch->collecting = true;
    watch->again = false;
    watch->sampled = watch->tested = watch->summed = 0;
    watch->sum = watch->squares = 0;
}

static void abandon_test(struct fit_watch *watch)
{
    task_discard(&watch->task);
    model_free(&watch->copy);
}

bool fit_watch_start(struct fit_watch *watch, const struct model *model, sieve_error *error)
{
    abandon_test(watch);
    pool_free(&watch->pool);
    watch->model = model;
    if (watch->conversions == 0)
        watch->conversion = conversion_none();
    watch->misfit = false;
    watch->level = watch->fitting_level = 0;
    watch->routine_interval = FIRST_ROUTINE;
    watch->sample = TAKE(&watch->pool, float, (int64_t)SAMPLE *model_columns(model));
    watch->displacement = (struct displacement){0};
    if (!watch->adapts && model->kind == KIND_WAVEFORMS && model->basis)
        watch->displacement.offsets =
            TAKE(&watch->pool, double, (int64_t)model->mixture.count * model->mixture.dimensions);
    begin_test(watch);
    return pool_check(&watch->pool, error);
}

void fit_watch_free(struct fit_watch *watch)
{
    abandon_test(watch);
    pool_free(&watch->pool);
}

void fit_watch_suspect(struct fit_watch *watch)
{
    watch->routine_interval = FIRST_ROUTINE;
    watch->again = watch->collecting;
    if (watch->model && !watch->collecting)
        begin_test(watch);
}

static void resume(struct fit_watch *watch)
{
    if (watch->misfit)
        observer_note(watch->observer, "%s: the spikes fit the model again", watch->name);
    watch->misfit = false;
}

/* After a burst of artefacts the misfit falls back to what it was, and no test need be awaited. */
static bool has_recovered(const struct fit_watch *watch)
{
    return watch->fitting_level != 0 &&
           watch->tested_level > watch->fitting_level + FIT_WATCH_FAR &&
           watch->level < watch->fitting_level + LEAST_CHANGE;
}

double fit_watch_misfit(const struct model *model, float distance)
{
    const float logarithm = logf(distance / (float)model->mixture.dimensions);
    return logarithm < LEAST_MISFIT  ? LEAST_MISFIT
           : logarithm < MOST_MISFIT ? logarithm
                                     : MOST_MISFIT;
}

bool fit_watch_doubts(const struct fit_watch *watch)
{
    return watch->misfit ||
           watch->level > watch->fitting_level + fmax(watch->tolerance, LEAST_CHANGE);
}

bool fit_watch_admits(struct fit_watch *watch, float distance)
{
    if (!watch->model)
        return true;
    const double misfit = fit_watch_misfit(watch->model, distance);
    watch->level += (misfit - watch->level) / MEMORY;
    if (watch->collecting && watch->summed < HALF_SAMPLE) {
        watch->summed++;
        watch->sum += misfit;
        watch->squares += misfit * misfit;
    }
    if (!watch->collecting && fabs(watch->level - watch->tested_level) > watch->tolerance)
        fit_watch_suspect(watch);
    else if (!watch->collecting && --watch->until_routine <= 0)
        begin_test(watch);
    if (watch->misfit && has_recovered(watch))
        resume(watch);
    const double far = watch->fitting_level + FIT_WATCH_FAR;
    return !watch->misfit && (watch->trusted || watch->level < far || misfit < far);
}

void fit_watch_sample(struct fit_watch *watch, const struct rows *spikes)
{
    if (!watch->collecting || watch->sampled == SAMPLE)
        return;
    const struct source source = rows_source(spikes);
    const struct matrix room = {watch->sample + (int64_t)watch->sampled * source.columns,
                                smaller(spikes->count, SAMPLE - watch->sampled), source.columns,
                                PRECISION_SINGLE};
    source.read(&source, 0, NULL, &room);
    watch->sampled += (int)room.rows;
}

static bool run_test(void *context, sieve_error *error)
{
    struct fit_watch *watch = context;
    const struct rows rows = rows_packed(watch->sample, DTYPE_FLOAT32, watch->tested,
                                         watch->copy.channels, watch->copy.samples);
    if (watch->displacement.offsets)
        return displacement_check(&watch->displacement, &watch->copy, &rows, watch->compute,
                                  &watch->check, error);
    return model_check(&watch->copy, &rows, &watch->check, error);
}

bool fit_watch_copy_model(const struct fit_watch *watch, double time, struct model *present,
                          sieve_error *error)
{
    struct mixture *mixture = &present->mixture;
    TRY(model_copy(watch->model, present, error));
    if (mixture->epochs <= 1 || !isfinite(time))
        return true;
    for (int component = 0; component < mixture->count; component++)
        copy(mixture_mean(mixture, component),
             mixture_path(mixture, component, mixture_epoch(mixture, time)), mixture->dimensions);
    return mixture_reshape(mixture, mixture->count, 1, error);
}

static bool start_test(struct fit_watch *watch, double time, bool waits, sieve_error *error)
{
    model_free(&watch->copy);
    TRY(fit_watch_copy_model(watch, time, &watch->copy, error));
    watch->tested = watch->sampled;
    return task_start(&watch->task, run_test, watch, waits ? TASK_INLINE : TASK_BACKGROUND, error);
}

void fit_watch_convert(struct fit_watch *watch, const struct conversion *conversion)
{
    abandon_test(watch);
    watch->conversion = *conversion;
    watch->conversions++;
    watch->misfit = false;
    watch->level = watch->fitting_level;
    watch->routine_interval = FIRST_ROUTINE;
    begin_test(watch);
}

/* The sample had been converted already, so the two conversions are combined. */
static void take_conversion(struct fit_watch *watch)
{
    const struct conversion *further = &watch->check.conversion;
    struct conversion both = {.gain = watch->conversion.gain * further->gain};
    for (int channel = 0; channel < CONVERSION_MOST_CHANNELS; channel++)
        both.sources[channel] = further->sources[watch->conversion.sources[channel]];
    if (fabs(log(fabs(both.gain))) < log(SAME_GAIN))
        both.gain = copysign(1, both.gain);
    observer_note(watch->observer, "%s: %s%s, so they are converted to suit the model", watch->name,
                  watch->conversions > 0 ? "after their last conversion, " : "",
                  watch->check.cause);
    fit_watch_convert(watch, &both);
}

/* Records the mean misfit of the first spikes since the test began. No spike of the sample is
 * older, so a change that came after the sample still prompts another test. */
static void note_level(struct fit_watch *watch)
{
    const double count = (double)larger(watch->summed, 1);
    const double mean = watch->summed > 0 ? watch->sum / count : watch->level;
    const double variance = fmax(watch->squares / count - mean * mean, 0);
    const double error = sqrt(variance * (1 / count + 1 / (2 * MEMORY)));
    watch->tested_level = mean;
    watch->tolerance = fmin(fmax(STANDARD_ERRORS * error, LEAST_CHANGE), FIT_WATCH_FAR);
}

static void report_drift(struct fit_watch *watch)
{
    if (!watch->displacement.needed || watch->drift_reported)
        return;
    observer_note(watch->observer,
                  "%s: the spikes have drifted from the model, which still tells its units apart; "
                  "stream.adapt=true would follow them",
                  watch->name);
    watch->drift_reported = true;
}

/* An adapting model moves while the sample is collected, so older spikes can seem to have another
 * gain. Converting them would undo what it has learnt. */
static bool is_followed(const struct fit_watch *watch, const struct conversion *conversion)
{
    return watch->adapts && conversion->gain < FOLLOWED_GAIN &&
           conversion->gain > 1 / FOLLOWED_GAIN && conversion_keeps_order(conversion);
}

static void take_verdict(struct fit_watch *watch)
{
    if (watch->check.fit == MODEL_FITS_CONVERTED && is_followed(watch, &watch->check.conversion))
        watch->check.fit = MODEL_FITS;
    if (watch->check.fit == MODEL_FITS_CONVERTED) {
        take_conversion(watch);
        return;
    }
    note_level(watch);
    if (watch->check.fit == MODEL_FITS) {
        resume(watch);
        report_drift(watch);
        watch->fitting_level = watch->tested_level;
    } else if (!watch->misfit && !has_recovered(watch)) {
        observer_note(watch->observer, "%s: %s; they get unit 0 until they fit again%s",
                      watch->name, watch->check.cause,
                      watch->adapts ? "" : ". If the cause is drift, stream.adapt=true follows it");
        watch->misfit = true;
    }
    if (watch->tested < SAMPLE)
        return;
    watch->collecting = false;
    /* Spikes that have drifted are as far from the model as foreign ones, so the running mean would
     * not show a change. */
    const int longest = watch->displacement.needed ? SAMPLE
                        : watch->misfit            ? LONGEST_ROUTINE_IN_MISFIT
                                                   : LONGEST_ROUTINE;
    watch->until_routine = smaller(watch->routine_interval, longest);
    watch->routine_interval = 2 * watch->until_routine;
    if (watch->again)
        begin_test(watch);
}

bool fit_watch_poll(struct fit_watch *watch, double time, bool waits, sieve_error *error)
{
    const bool ready =
        watch->collecting && watch->sampled >= (watch->tested > 0 ? SAMPLE : HALF_SAMPLE);
    TRY(!ready || watch->task.started || start_test(watch, time, waits, error));
    if (!watch->task.started || !(waits || task_is_done(&watch->task)))
        return true;
    TRY(task_finish(&watch->task, error));
    watch->trusted = false;
    take_verdict(watch);
    return true;
}

void fit_watch_restore(const struct fit_watch *watch, const struct matrix *waveforms)
{
    const int64_t channels = watch->model->channels, samples = watch->model->samples;
    const float factor = (float)(1 / watch->conversion.gain);
    for (int64_t row = 0; row < waveforms->rows; row++)
        for (int64_t sample = 0; sample < samples; sample++) {
            float *first = (float *)waveforms->values + row * waveforms->columns + sample;
            float given[CONVERSION_MOST_CHANNELS];
            for (int64_t channel = 0; channel < channels; channel++)
                given[channel] = first[channel * samples];
            for (int64_t channel = 0; channel < channels; channel++)
                first[watch->conversion.sources[channel] * samples] = factor * given[channel];
        }
}
