/* Each spike goes to the component that is nearest among the features. A component's offset is how
 * far the middle of its spikes lies from it, as a share of its own waveform's size. Offsets grow
 * with neither the noise nor the firing rates, and a silent neuron has none. Over the components,
 * their median is 0.05 to 0.15 for another session of a tetrode, and over 0.3 for most others. */
#include "model/check.h"

#include "base/algebra.h"
#include "base/select.h"
#include "compute/cpu/align.h"
#include "model/scale.h"
#include "types/subsample.h"

#include <math.h>

/* Offsets: of a unit that has hardly moved, and of one that may be another neuron. */
static const double CLOSE = 0.125, FAR = 0.25;

/* A quarter of the offsets lie within this after a day's drift, and hardly ever for another
 * electrode, where that quartile is over 0.27. */
static const double DRIFTED = 0.18;

/* A smaller change of scale is treated as drift. A larger one is put down to the amplifier only if
 * the noise has changed by the same amount, within this factor. */
static const double LEAST_GAIN_CHANGE = 1.2, MOST_NOISE_DISAGREEMENT = 1.35;

enum { LEAST_SPIKES_A_COMPONENT = 5, PARTS = 4, MOST_CHANNELS_IN_ANY_ORDER = 4, GAIN_STEPS = 3 };

struct offset {
    double value, weight;
    double gain; /* that would bring the component to its spikes */
};

struct workspace {
    const struct model *model;
    struct subsample sample;
    double *origin;         /* the features of no spike at all */
    double *residuals;      /* spikes x features: from the nearest component */
    int *nearest;           /* spikes */
    float *values;          /* spikes */
    struct offset *offsets; /* components */
};

static void workspace_free(struct workspace *work)
{
    subsample_free(&work->sample);
}

/* How well the spikes fit under one conversion. */
struct score {
    struct conversion conversion;
    double median, quartile; /* of the offsets */
    double gain;             /* the further factor that the spikes ask for */
    int close;               /* components */
};

static void project(const struct workspace *work, const struct conversion *conversion, int spike,
                    double *features)
{
    const struct model *model = work->model;
    const double *row = subsample_row(&work->sample, spike);
    double restored[ALIGN_MOST_VALUES], aligned[ALIGN_MOST_VALUES];
    for (int channel = 0; channel < model->channels; channel++)
        for (int sample = 0; sample < model->samples; sample++)
            restored[conversion->sources[channel] * model->samples + sample] =
                *row++ / conversion->gain;
    const double lag = model->alignment.enabled ? alignment_lag(&model->alignment, restored) : 0;
    waveform_shift(restored, model->channels, model->samples, lag, aligned);
    add_scaled(aligned, -1, model->centre, model_columns(model));
    multiply(model->basis, model->mixture.dimensions, model_columns(model), aligned, features);
}

/* A component that drifts is looked for where it began, ended, and was halfway. */
static void assign_spikes(const struct workspace *work, const struct conversion *conversion)
{
    const struct mixture *mixture = &work->model->mixture;
    const int dimensions = mixture->dimensions, places = mixture->epochs > 1 ? 3 : 1;
    for (int spike = 0; spike < work->sample.rows; spike++) {
        double *features = work->residuals + (int64_t)spike * dimensions, least = INFINITY;
        const double *best = mixture->means;
        project(work, conversion, spike, features);
        for (int i = 0; i < mixture->count * places; i++) {
            const double *mean =
                mixture_path(mixture, i / places, i % places * (mixture->epochs - 1) / 2);
            const double square = squared_distance(features, mean, dimensions);
            if (square < least) {
                least = square;
                best = mean;
                work->nearest[spike] = i / places;
            }
        }
        add_scaled(features, -1, best, dimensions);
    }
}

/* The middle is the median, which ignores a minority of foreign spikes, or the mean if that is
 * nearer, as for a component that was fitted to several neurons. A large unit says more of the
 * electrode than a small one, so it weighs more. */
static struct offset measure_offset(const struct workspace *work, int component, int first, int end)
{
    const struct mixture *mixture = &work->model->mixture;
    double by_median = 0, by_mean = 0, along = 0, size = 0;
    int count = 0;
    for (int j = 0; j < mixture->dimensions; j++) {
        double sum = 0;
        count = 0;
        for (int64_t spike = first; spike < end; spike++)
            if (work->nearest[spike] == component)
                sum += work->values[count++] =
                    (float)work->residuals[spike * mixture->dimensions + j];
        if (count < LEAST_SPIKES_A_COMPONENT)
            return (struct offset){0};
        const double median = select_quantile(work->values, count, 0.5), mean = sum / count;
        const double quartile = select_quantile(work->values, count, 0.75) - median;
        const double chance = 2.2 * quartile * quartile / count; /* the mean's variance */
        const double waveform = mixture_mean(mixture, component)[j] - work->origin[j];
        by_median += median * median - M_PI_2 * chance;
        by_mean += mean * mean - chance;
        along += median * waveform;
        size += waveform * waveform;
    }
    if (!(size > 0 && isfinite(by_mean + size)))
        return (struct offset){0};
    return (struct offset){sqrt(fmax(fmin(by_median, by_mean), 0) / size), sqrt(count * size),
                           1 + along / size};
}

/* The least offset, or gain, that has this share of the weight at or below it. */
static double weighted_quantile(const struct offset *offsets, int count, bool of_gain, double share)
{
    double least = INFINITY;
    for (const struct offset *own = offsets; own < offsets + count; own++) {
        const double value = of_gain ? own->gain : own->value;
        double below = 0, total = 0;
        for (const struct offset *other = offsets; other < offsets + count; other++) {
            below += (of_gain ? other->gain : other->value) <= value ? other->weight : 0;
            total += other->weight;
        }
        least = below >= share * total ? fmin(least, value) : least;
    }
    return least;
}

static struct score score_part(const struct workspace *work, int first, int end)
{
    struct score score = {0};
    int count = 0;
    for (int component = 0; component < work->model->mixture.count; component++) {
        const struct offset offset = measure_offset(work, component, first, end);
        score.close += offset.weight > 0 && offset.value <= CLOSE;
        if (offset.weight > 0)
            work->offsets[count++] = offset;
    }
    score.median = weighted_quantile(work->offsets, count, false, 0.5);
    score.quartile = weighted_quantile(work->offsets, count, false, 0.25);
    score.gain = weighted_quantile(work->offsets, count, true, 0.5);
    return score;
}

static struct score score_conversion(const struct workspace *work, struct conversion conversion)
{
    assign_spikes(work, &conversion);
    struct score score = score_part(work, 0, work->sample.rows);
    score.conversion = conversion;
    return score;
}

/* The second clause is for a day on which new neurons outweigh the old. */
static bool is_acceptable(struct score score)
{
    return score.median <= FAR || score.quartile <= DRIFTED;
}

/* A wire may fail, or the tissue may move, during a session that fitted the model at its start. */
static bool some_part_fits(const struct workspace *work)
{
    const int rows = work->sample.rows;
    for (int part = 0; rows >= PARTS * CHECK_LEAST_SPIKES && part < PARTS; part++)
        if (score_part(work, part * rows / PARTS, (part + 1) * rows / PARTS).median <= CLOSE)
            return true;
    return false;
}

static void swap(int *a, int *b)
{
    const int kept = *a;
    *a = *b;
    *b = kept;
}

/* Gives the index'th order to try, or false if there are no more. Those are all the orders of a
 * tetrode's wires; of more channels, every swap of two and the reverse. The first is no change. */
static bool nth_order(int channels, int index, int *sources)
{
    if (channels <= MOST_CHANNELS_IN_ANY_ORDER) {
        for (int place = 0; place < channels; index /= channels - place, place++)
            swap(&sources[place], &sources[place + index % (channels - place)]);
        return index == 0;
    }
    const int first = index / channels, second = index % channels;
    for (int place = 0; index == 1 + channels && place < channels / 2; place++)
        swap(&sources[place], &sources[channels - 1 - place]);
    if (first < second)
        swap(&sources[first], &sources[second]);
    return index < channels * channels;
}

static bool changes_scale(double gain)
{
    return fabs(log(fabs(gain))) > log(LEAST_GAIN_CHANGE);
}

/* `ratio` is that of the noise, which gives the gain roughly. The spikes then give it finely. */
static struct score find_conversion(const struct workspace *work, double ratio)
{
    struct score best = {.conversion = conversion_none(), .median = INFINITY};
    const double gains[] = {1, -1, ratio, -ratio};
    for (int i = 0; i < (changes_scale(ratio) ? 4 : 2); i++)
        for (int index = 0;; index++) {
            struct conversion trial = conversion_none();
            trial.gain = gains[i];
            if (!nth_order(work->model->channels, index, trial.sources))
                break;
            if (index > 0 && conversion_keeps_order(&trial))
                continue;
            const struct score score = score_conversion(work, trial);
            /* If the spikes can hardly tell the orders apart, the wires keep their order. */
            if (score.median <
                (index > 0 && conversion_keeps_order(&best.conversion) ? 0.7 : 1) * best.median)
                best = score;
        }
    struct score refined = best;
    for (int step = 0; step < GAIN_STEPS && refined.gain > 0 && isfinite(refined.gain); step++) {
        refined.conversion.gain *= refined.gain;
        refined = score_conversion(work, refined.conversion);
    }
    if (changes_scale(refined.conversion.gain))
        return refined;
    best.conversion.gain = copysign(1, best.conversion.gain);
    return score_conversion(work, best.conversion);
}

/* Among all the orders of the wires, one or two foreign neurons may resemble a unit by chance. */
static bool is_certain(const struct score *score, double ratio)
{
    const double gain = fabs(score->conversion.gain);
    return score->median <= CLOSE && fabs(log(gain / ratio)) < log(MOST_NOISE_DISAGREEMENT) &&
           score->close >= (conversion_keeps_order(&score->conversion) ? 1 : 3);
}

static void describe(const struct model *model, const char *hedge, struct model_check *check)
{
    const struct conversion *conversion = &check->conversion;
    FILE *text = fmemopen(check->cause, sizeof check->cause - 1, "w");
    if (!text)
        return;
    const char *joint = "";
    fprintf(text, "the spikes %shave", hedge);
    if (conversion->gain < 0) {
        fputs(" the other sign", text);
        joint = " and";
    }
    if (fabs(conversion->gain) != 1) {
        fprintf(text, "%s %.3g times the scale", joint, fabs(conversion->gain));
        joint = " and";
    }
    for (int channel = 0; !conversion_keeps_order(conversion) && channel < model->channels;
         channel++)
        fprintf(text, "%s%s %d", channel ? "," : joint,
                channel ? "" : " the model's wires in the order", conversion->sources[channel]);
    fclose(text);
}

static void decide_fit(const struct workspace *work, double ratio, struct model_check *check)
{
    const struct score own = score_conversion(work, conversion_none());
    if (own.median <= CLOSE / 2 || isinf(own.median))
        return;
    const bool acceptable = is_acceptable(own) || some_part_fits(work);
    const struct score best = find_conversion(work, ratio);
    const bool better = best.median <= own.median / 2;
    if (better && is_certain(&best, ratio))
        *check = (struct model_check){.fit = MODEL_FITS_CONVERTED, .conversion = best.conversion};
    else if (!acceptable)
        *check = (struct model_check){.fit = MODEL_DOES_NOT_FIT,
                                      .conversion = best.conversion,
                                      .cause = "the spikes are unlike the model's units, as those "
                                               "of another animal or electrode are, "
                                               "or of one that has moved or lost a wire"};
    if (check->fit != MODEL_FITS && better && best.median <= FAR)
        describe(work->model,
                 check->fit == MODEL_DOES_NOT_FIT ? "do not fit the model, and seem to " : "",
                 check);
}

static bool check_units(const struct model *model, const struct rows *rows, double ratio,
                        struct model_check *check, sieve_error *error)
{
    const struct source source = rows_source(rows);
    const int64_t dimensions = model->mixture.dimensions;
    AUTO(workspace) work = {.model = model};
    TRY(subsample_take(&source, CHECK_MOST_SPIKES, &work.sample, error));
    struct pool *pool = &work.sample.pool;
    work.origin = TAKE(pool, double, dimensions);
    work.residuals = TAKE(pool, double, dimensions *work.sample.rows);
    work.nearest = TAKE(pool, int, work.sample.rows);
    work.values = TAKE(pool, float, work.sample.rows);
    work.offsets = TAKE(pool, struct offset, model->mixture.count);
    TRY(pool_check(pool, error));
    model_origin(model, work.origin);
    if (work.sample.rows >= CHECK_LEAST_SPIKES)
        decide_fit(&work, ratio, check);
    return true;
}

bool model_check(const struct model *model, const struct rows *rows, struct model_check *check,
                 sieve_error *error)
{
    *check = (struct model_check){.fit = MODEL_FITS, .conversion = conversion_none()};
    double spacing = 0;
    TRY(model->spacing == 0 || scale_measure_spacing(rows, &spacing, error));
    const double ratio = spacing > 0 ? spacing / model->spacing : 1;
    if (model->kind == KIND_WAVEFORMS && model->basis && model->mixture.count > 0 &&
        model->mixture.metric.kind != METRIC_COSINE && model->channels <= CONVERSION_MOST_CHANNELS)
        TRY(check_units(model, rows, ratio, check, error));
    if (check->fit != MODEL_FITS_CONVERTED && !scale_is_plausible(model, ratio)) {
        check->fit = MODEL_DOES_NOT_FIT;
        snprintf(
            check->cause, sizeof check->cause,
            "the spikes are on about %.2g times the scale of those that the model was fitted to",
            ratio);
    }
    /* The spacing of other spikes differs in some digit. */
    check->fitted = check->fit == MODEL_FITS && spacing > 0 && spacing == model->spacing;
    return true;
}
