#include "stages/preprocess/calibrate.h"

#include "base/observer.h"
#include "base/select.h"
#include "stages/preprocess/preprocess.h"
#include "stages/preprocess/survey.h"

#include <math.h>
#include <string.h>

/* In seconds. With the filter's delay, `AFTER` sets how soon a live spike can be answered. */
static const double BEFORE = 0.0007, AFTER = 0.0011;
enum { FEWEST_BEFORE = 4, FEWEST_AFTER = 7 };

/* A stretch holds several cycles of the mains. Only some of its magnitudes are kept. */
static const double STRETCH_SECONDS = 0.16;
enum { STRETCHES = 64, MAINS_STRETCHES = 16, KEPT_A_STRETCH = 512 };

/* The median magnitude of Gaussian noise, in deviations. Spikes hardly move it. */
static const double MEDIAN_MAGNITUDE = 0.6745;

/* Stretches whose noise differs by less than this factor are alike. A peak of this many deviations
 * shows that a stretch has spikes. */
static const double ALIKE = 1.5, SPIKE_HEIGHT = 6;

/* A channel is flat if its noise is under this share of the typical one's. */
static const double FLAT = 0.02;

/* It is noisy if its noise is over this many times that of its group's typical channel. */
static const double NOISY = 3;

/* A model is fitted where all of a group's channels work. Channels are left out until that is so
 * for this share of the time in which any of them does. */
static const double LEAST_COMMON_TIME = 1.0 / 3;

struct stretch {
    int kept;     /* of its magnitudes */
    float level;  /* the deviation of its noise */
    float peak;   /* its largest magnitude */
    float usable; /* the share of it that is not blank */
};

struct channel_sample {
    struct stretch stretches[STRETCHES];
    float magnitudes[STRETCHES * KEPT_A_STRETCH];
};

struct calibration {
    const struct device *device;
    const struct recording *recording;
    struct detection_parameters *const *groups;
    int group_count;
    struct channel_sample **sampled; /* for each group, its channels' */
    struct mains_search *searches;   /* for each group */
    bool *steady;  /* for each group: whether what was last removed as hum was steady */
    int length;    /* of a stretch */
    float *levels; /* room for one of each channel */
};

static bool visit(const struct calibration *calibration, int most, stretch_visitor *visitor,
                  bool any_order, sieve_error *error)
{
    const struct survey survey = {calibration->device,
                                  calibration->recording,
                                  (const struct detection_parameters *const *)calibration->groups,
                                  calibration->group_count,
                                  most,
                                  calibration->length,
                                  visitor,
                                  calibration,
                                  any_order,
                                  calibration->steady};
    return survey_run(&survey, error);
}

/* ---- The noise ---- */

static void measure_stretch(const void *context, int group, int index, const struct traces *traces)
{
    const struct calibration *calibration = context;
    const int stride = (traces->samples + KEPT_A_STRETCH - 1) / KEPT_A_STRETCH;
    for (int channel = 0; channel < traces->channels; channel++) {
        struct channel_sample *sample = &calibration->sampled[group][channel];
        struct stretch *stretch = &sample->stretches[index];
        const float *values = traces_channel(traces, channel);
        float *magnitudes = sample->magnitudes + (int64_t)index * KEPT_A_STRETCH;
        int seen = 0;
        for (int i = 0; i < traces->samples; i += stride, seen++)
            if (!isnan(values[i]))
                magnitudes[stretch->kept++] = fabsf(values[i]);
        for (int i = 0; i < traces->samples; i++)
            stretch->peak = fabsf(values[i]) > stretch->peak ? fabsf(values[i]) : stretch->peak;
        stretch->level =
            (float)(select_quantile(magnitudes, stretch->kept, 0.5) / MEDIAN_MAGNITUDE);
        stretch->usable = (float)stretch->kept / (float)seen;
    }
}

/* Whether spikes stand out of the stretches whose noise is alike to `level`, or lower. */
static bool shows_spikes(const struct channel_sample *sample, double level)
{
    int spiking = 0;
    for (const struct stretch *stretch = sample->stretches; stretch < sample->stretches + STRETCHES;
         stretch++)
        spiking += stretch->level < ALIKE * level && stretch->peak > SPIKE_HEIGHT * level;
    return spiking >= 2;
}

/* Noise may fill most of a recording, so the quietest tenth sets the level. But a quiet part
 * without spikes, as when the amplifier was off, is not what is to be sorted. */
static double usual_level(const struct channel_sample *sample)
{
    float levels[STRETCHES];
    int count = 0;
    for (const struct stretch *stretch = sample->stretches; stretch < sample->stretches + STRETCHES;
         stretch++)
        if (stretch->level > 0)
            levels[count++] = stretch->level;
    const double quiet = select_quantile(levels, count, 0.1);
    const double median = select_quantile(levels, count, 0.5);
    return median > ALIKE * quiet && shows_spikes(sample, quiet) ? quiet : median;
}

/* Over the stretches that are alike to the usual level. The magnitudes are overwritten. */
static double channel_noise(struct channel_sample *sample)
{
    const double usual = usual_level(sample);
    int64_t count = 0;
    for (int64_t i = 0; i < STRETCHES; i++) {
        const struct stretch *stretch = &sample->stretches[i];
        if (stretch->level < ALIKE * usual && ALIKE * stretch->level > usual) {
            memmove(sample->magnitudes + count, sample->magnitudes + i * KEPT_A_STRETCH,
                    sizeof(float) * stretch->kept);
            count += stretch->kept;
        }
    }
    return select_quantile(sample->magnitudes, count, 0.5) / MEDIAN_MAGNITUDE;
}

static bool measure_noise(const struct calibration *calibration, sieve_error *error)
{
    for (int g = 0; g < calibration->group_count; g++)
        for (int i = 0; i < calibration->groups[g]->group.count; i++)
            memset(calibration->sampled[g][i].stretches, 0, sizeof(struct stretch) * STRETCHES);
    TRY(visit(calibration, STRETCHES, measure_stretch, true, error));
#pragma omp parallel for num_threads(                                                              \
    smaller(calibration->device->threads, calibration->group_count))
    for (int g = 0; g < calibration->group_count; g++) {
        struct detection_parameters *group = calibration->groups[g];
        for (int i = 0; i < group->group.count; i++)
            if (group->noise[i] >= 0)
                group->noise[i] = channel_noise(&calibration->sampled[g][i]);
    }
    return true;
}

/* ---- Bad channels ---- */

static void leave_out(struct detection_parameters *group, int channel, const char *reason,
                      const sieve_observer *observer)
{
    observer_note(observer, "channel %d is left out: it is %s", group->group.channels[channel],
                  reason);
    group->noise[channel] = -1;
}

static void leave_out_flat_channels(const struct calibration *calibration,
                                    const sieve_observer *observer)
{
    int count = 0;
    for (int g = 0; g < calibration->group_count; g++)
        for (int i = 0; i < calibration->groups[g]->group.count; i++)
            calibration->levels[count++] = (float)calibration->groups[g]->noise[i];
    const double typical = select_quantile(calibration->levels, count, 0.75);
    for (int g = 0; g < calibration->group_count; g++)
        for (int i = 0; i < calibration->groups[g]->group.count; i++)
            if (calibration->groups[g]->noise[i] <= FLAT * typical)
                leave_out(calibration->groups[g], i, "flat", observer);
}

/* Such a wire would decide where the others' spikes are aligned. One that shows spikes of its own
 * may merely have a higher gain. */
static void leave_out_noisy_channels(struct detection_parameters *group,
                                     const struct channel_sample *sampled,
                                     const sieve_observer *observer)
{
    float levels[GROUP_MOST_CHANNELS];
    int count = 0;
    for (int i = 0; i < group->group.count; i++)
        if (group->noise[i] > 0)
            levels[count++] = (float)group->noise[i];
    if (count == 0)
        return;
    const double typical = select_rank(levels, count, (count - 1) / 2);
    for (int i = 0; i < group->group.count; i++)
        if (group->noise[i] > NOISY * typical && !shows_spikes(&sampled[i], group->noise[i]))
            leave_out(group, i, "far noisier than the others, and shows no spikes", observer);
}

static double usable_share(const struct stretch *stretch, double noise)
{
    const bool steady =
        stretch->level > FAULT_FAINT * noise && stretch->level < FAULT_NOISY * noise;
    return steady ? stretch->usable : 0;
}

/* What is most often wrong with a channel. */
static const char *commonest_fault(const struct channel_sample *sample, double noise, int stretches)
{
    int flat = 0, noisy = 0, railing = 0;
    for (const struct stretch *stretch = sample->stretches; stretch < sample->stretches + stretches;
         stretch++) {
        flat += stretch->level <= FAULT_FAINT * noise;
        noisy += stretch->level >= FAULT_NOISY * noise;
        railing += stretch->kept > 0 && stretch->usable < 1;
    }
    return railing >= larger(flat, noisy) ? "railing"
           : flat >= noisy                ? "flat for too much of the time"
                                          : "noisy for too much of the time";
}

/* Leaves out the group's worst channel, if all its channels too seldom work at the same time. */
static bool leave_out_worst(struct detection_parameters *group,
                            const struct channel_sample *sampled, const sieve_observer *observer)
{
    double own[GROUP_MOST_CHANNELS] = {0}, all = 0, any = 0;
    int stretches = 0, worst = -1;
    for (int index = 0; index < STRETCHES; index++) {
        double least = 1, most = 0;
        for (int i = 0; i < group->group.count; i++) {
            if (group->noise[i] < 0)
                continue;
            const double share = usable_share(&sampled[i].stretches[index], group->noise[i]);
            own[i] += share;
            least = fmin(least, share);
            most = fmax(most, share);
        }
        all += least;
        any += most;
        stretches = most > 0 ? index + 1 : stretches;
    }
    if (all >= LEAST_COMMON_TIME * any)
        return false;
    for (int i = 0; i < group->group.count; i++)
        worst = group->noise[i] >= 0 && (worst < 0 || own[i] < own[worst]) ? i : worst;
    leave_out(group, worst, commonest_fault(&sampled[worst], group->noise[worst], stretches),
              observer);
    return true;
}

/* ---- The reference and the mains ---- */

/* The median reference cancels a channel that is itself the median, such as a lone one. */
static bool take_reference(const struct calibration *calibration, enum reference reference,
                           sieve_error *error)
{
    for (int g = 0; g < calibration->group_count; g++)
        calibration->groups[g]->filter.reference = reference;
    TRY(measure_noise(calibration, error));
    for (int g = 0; g < calibration->group_count; g++)
        for (int i = 0; i < calibration->groups[g]->group.count; i++)
            if (calibration->groups[g]->noise[i] == 0)
                return FAIL(error, SIEVE_BAD_SETTING,
                            "the median of so few channels leaves nothing of channel %d; set "
                            "filter.reference=none",
                            calibration->groups[g]->group.channels[i]);
    return true;
}

static void search_stretch(const void *context, int group, int index, const struct traces *traces)
{
    const struct calibration *calibration = context;
    (void)index;
    mains_search_add(&calibration->searches[group], traces);
}

static bool search_groups(const struct calibration *calibration, bool thorough, bool *repeats,
                          sieve_error *error)
{
    for (int g = 0; g < calibration->group_count; g++)
        mains_search_restart(&calibration->searches[g], thorough);
    TRY(visit(calibration, MAINS_STRETCHES, search_stretch, false, error));
    *repeats = false;
    for (int g = 0; g < calibration->group_count; g++)
        *repeats |= mains_search_frequency(&calibration->searches[g]) > 0;
    return true;
}

/* Searches what the earlier families have left, in the groups that have them all. */
static bool find_family(const struct calibration *calibration, int family, double *frequency,
                        sieve_error *error)
{
    *frequency = 0;
    bool repeats = false;
    TRY(search_groups(calibration, false, &repeats, error) &&
        (!repeats || search_groups(calibration, true, &repeats, error)));
    if (!repeats)
        return true;
    bool found = false, withdrawn = false;
    for (int g = 0; g < calibration->group_count; g++) {
        struct detection_parameters *group = calibration->groups[g];
        if (detection_mains_count(group) == family)
            group->mains[family] = mains_search_frequency(&calibration->searches[g]);
        found |= group->mains[family] > 0;
    }
    TRY(!found || measure_noise(calibration, error));
    for (int g = 0; g < calibration->group_count; g++) {
        double *own = &calibration->groups[g]->mains[family];
        withdrawn |= *own > 0 && !calibration->steady[g];
        if (!calibration->steady[g])
            *own = 0;
        *frequency = *frequency > 0 ? *frequency : *own;
    }
    return !withdrawn || measure_noise(calibration, error);
}

static bool find_mains(const struct calibration *calibration, const sieve_observer *observer,
                       sieve_error *error)
{
    for (int family = 0; family < MAINS_FAMILIES; family++) {
        double frequency = 0;
        TRY(find_family(calibration, family, &frequency, error));
        if (frequency == 0)
            break;
        mains_report(frequency, observer);
    }
    return true;
}

/* ---- The whole ---- */

static bool calibration_take(struct calibration *calibration, struct pool *pool, sieve_error *error)
{
    const struct recording *recording = calibration->recording;
    calibration->length = (int)smaller(samples_in(STRETCH_SECONDS, recording->sample_rate),
                                       (recording_valid_frames(recording) + 1) / 2);
    calibration->sampled = TAKE(pool, struct channel_sample *, calibration->group_count);
    calibration->steady = TAKE(pool, bool, calibration->group_count);
    calibration->searches = TAKE(pool, struct mains_search, calibration->group_count);
    TRY(pool_check(pool, error));
    int channels = 0;
    for (int g = 0; g < calibration->group_count; g++) {
        const struct detection_parameters *group = calibration->groups[g];
        calibration->sampled[g] = TAKE(pool, struct channel_sample, group->group.count);
        calibration->searches[g] =
            mains_search_take(calibration->device, group, calibration->length, pool);
        channels += group->group.count;
    }
    calibration->levels = TAKE(pool, float, channels);
    return pool_check(pool, error);
}

static void begin_parameters(const struct recording *recording,
                             const struct sieve_settings *settings,
                             struct detection_parameters *detection)
{
    const double rate = recording->sample_rate;
    const enum polarity polarity = settings->detect.polarity;
    *detection = (struct detection_parameters){
        .columns = recording->channels,
        .sample_rate = rate,
        .filter = settings->filter,
        .group = detection->group,
        .threshold = settings->detect.threshold,
        .polarity = polarity == POLARITY_AUTO ? POLARITY_BOTH : polarity,
        .before = (int)larger(samples_in(BEFORE, rate), FEWEST_BEFORE),
        .after = (int)larger((int)(AFTER * rate), FEWEST_AFTER)};
    /* A bad channel must be known before it can spoil the reference. */
    detection->filter.reference = REFERENCE_NONE;
}

bool calibrate_detection(const struct device *device, const struct recording *recording,
                         const struct sieve_settings *settings, const sieve_observer *observer,
                         struct detection_parameters *const *groups, int count, sieve_error *error)
{
    const double rate = recording->sample_rate;
    if (rate < RECORDING_LOWEST_RATE || rate > RECORDING_HIGHEST_RATE)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "the sample rate is %g Hz, and spikes are sought only at %d to %d Hz; check "
                    "input.sample_rate",
                    rate, RECORDING_LOWEST_RATE, RECORDING_HIGHEST_RATE);
    struct sieve_settings resolved = *settings;
    TRY(band_pass_resolve(&resolved.filter, rate, error));
    for (int g = 0; g < count; g++)
        begin_parameters(recording, &resolved, groups[g]);
    AUTO(pool) pool = {0};
    struct calibration calibration = {device, recording, groups, .group_count = count};
    TRY(calibration_take(&calibration, &pool, error) && measure_noise(&calibration, error));

    leave_out_flat_channels(&calibration, observer);
    for (int g = 0; g < count; g++)
        while (leave_out_worst(groups[g], calibration.sampled[g], observer))
            continue;
    TRY(settings->filter.reference == REFERENCE_NONE ||
        take_reference(&calibration, settings->filter.reference, error));
    TRY(find_mains(&calibration, observer, error));
    for (int g = 0; g < count; g++) {
        leave_out_noisy_channels(groups[g], calibration.sampled[g], observer);
        for (int i = 0; i < groups[g]->group.count; i++)
            groups[g]->noise[i] = fmax(groups[g]->noise[i], 0);
    }
    return true;
}
