#include "stages/preprocess/calibrate.h"

#include "base/observer.h"
#include "base/select.h"
#include "stages/preprocess/preprocess.h"

#include <math.h>

/* In seconds. With the filter's delay, `AFTER` sets how soon a live spike can be answered. */
static const double BEFORE = 0.0007, AFTER = 0.0011;
enum { FEWEST_BEFORE = 4, FEWEST_AFTER = 7 };

enum { STRETCHES = 64, STRETCH_FRAMES = 4096, KEPT_A_CHANNEL = 1 << 15 };

/* The median magnitude of Gaussian noise, in deviations. Spikes hardly move it. */
static const double MEDIAN_MAGNITUDE = 0.6745;

/* A channel is flat if its noise is under this share of the typical one's, or if it is nearly
 * always stuck. It rails if it is stuck for this much more of the time than the typical one. */
static const double FLAT = 0.02, NEARLY_ALWAYS = 0.9, RAILING = 0.2;

/* A clear spike passes this many deviations, and has nothing of the other sign within this many
 * seconds and this share of its height. Both signs are sought if each has this share of those. */
static const double CLEAR_HEIGHT = 6, CLEAR_SURROUNDINGS = 0.0015, CLEAR_LEAD = 0.7, MINORITY = 0.1;
enum { FEWEST_OF_MINORITY = 5 };

struct tally {
    float *magnitudes;
    int64_t kept, seen, blank;
    int64_t rising, falling; /* clear spikes */
};

struct calibration {
    const struct recording *recording;
    const struct compute_settings *compute;
    struct detection_parameters *const *groups;
    int group_count;
    struct tally *tallies; /* per column */
    int stride;            /* between the magnitudes that are kept */
};

typedef void tallier(const struct calibration *calibration, const struct channel_trace *trace,
                     int first, int end);

static void keep_magnitudes(const struct calibration *calibration,
                            const struct channel_trace *trace, int first, int end)
{
    struct tally *tally = &calibration->tallies[trace->column];
    for (int i = first; i < end && tally->seen < KEPT_A_CHANNEL; i += calibration->stride) {
        tally->seen++;
        if (isnan(trace->filtered[i]))
            tally->blank++;
        else
            tally->magnitudes[tally->kept++] = fabsf(trace->filtered[i]);
    }
}

static void count_signs(const struct calibration *calibration, const struct channel_trace *trace,
                        int first, int end)
{
    struct tally *tally = &calibration->tallies[trace->column];
    const int reach = samples_in(CLEAR_SURROUNDINGS, calibration->groups[0]->sample_rate);
    const float *values = trace->filtered;
    for (int i = first + reach; i < end - reach; i++) {
        bool clear = fabsf(values[i]) > CLEAR_HEIGHT * trace->noise;
        for (int j = i - reach; clear && j <= i + reach; j++)
            clear = values[j] / values[i] <= 1 && values[j] / values[i] > -CLEAR_LEAD;
        tally->rising += clear && values[i] > 0;
        tally->falling += clear && values[i] < 0;
    }
}

/* Shows every trace's stretches to `tally`, but for the start, where the filter has no past. */
static bool visit(const struct calibration *calibration, tallier *tally, sieve_error *error)
{
    AUTO(preprocessor) preprocessor = {0};
    TRY(preprocessor_open(
        calibration->recording, (const struct detection_parameters *const *)calibration->groups,
        calibration->group_count, true, calibration->compute, &preprocessor, error));
    const int64_t rows = calibration->recording->frames;
    const int64_t length = smaller(STRETCH_FRAMES + preprocessor.filter.length, rows);
    const int64_t stretches = length > 0 ? smaller(STRETCHES, rows / length) : 0;
    const int64_t settling = smaller(preprocessor.filter.length, length / 2);
    for (int64_t stretch = 0; stretch < stretches; stretch++) {
        preprocessor_restart(&preprocessor);
        for (int64_t done = 0; done < length; done += preprocessor.most_frames) {
            const int count = (int)smaller(preprocessor.most_frames, length - done);
            TRY(preprocessor_read(&preprocessor, rows / stretches * stretch + done, count, error));
            for (int i = 0; i < preprocessor.trace_count; i++)
                tally(calibration, &preprocessor.traces[i], (int)larger(settling - done, 0), count);
        }
    }
    return true;
}

static bool measure_noise(const struct calibration *calibration, sieve_error *error)
{
    for (int column = 0; column < calibration->recording->channels; column++)
        calibration->tallies[column] =
            (struct tally){.magnitudes = calibration->tallies[column].magnitudes};
    TRY(visit(calibration, keep_magnitudes, error));
    for (int g = 0; g < calibration->group_count; g++) {
        struct detection_parameters *group = calibration->groups[g];
        for (int i = 0; i < group->group.count; i++) {
            const struct tally *tally = &calibration->tallies[group->group.channels[i]];
            if (group->noise[i] >= 0)
                group->noise[i] =
                    select_quantile(tally->magnitudes, tally->kept, 0.5) / MEDIAN_MAGNITUDE;
        }
    }
    return true;
}

static float stuck_share(const struct tally *tally)
{
    return tally->seen > 0 ? (float)tally->blank / (float)tally->seen : 1;
}

/* `noises` and `shares` are room for a value a column. */
static void leave_out_bad_channels(const struct calibration *calibration, float *noises,
                                   float *shares, const sieve_observer *observer)
{
    int count = 0;
    for (int g = 0; g < calibration->group_count; g++) {
        const struct detection_parameters *group = calibration->groups[g];
        for (int i = 0; i < group->group.count; i++) {
            noises[count] = (float)group->noise[i];
            shares[count++] = stuck_share(&calibration->tallies[group->group.channels[i]]);
        }
    }
    const double typical_noise = select_quantile(noises, count, 0.75);
    const double typical_share = select_quantile(shares, count, 0.25);
    for (int g = 0; g < calibration->group_count; g++) {
        struct detection_parameters *group = calibration->groups[g];
        for (int i = 0; i < group->group.count; i++) {
            const double share = stuck_share(&calibration->tallies[group->group.channels[i]]);
            const bool flat = share > NEARLY_ALWAYS || group->noise[i] <= FLAT * typical_noise;
            if (!flat && share <= typical_share + RAILING)
                continue;
            observer_note(observer, "channel %d is left out: it is %s", group->group.channels[i],
                          flat ? "flat" : "railing");
            group->noise[i] = -1;
        }
    }
}

static enum polarity choose_polarity(const struct calibration *calibration,
                                     const struct channel_group *group)
{
    int64_t rising = 0, falling = 0;
    for (int i = 0; i < group->count; i++) {
        rising += calibration->tallies[group->channels[i]].rising;
        falling += calibration->tallies[group->channels[i]].falling;
    }
    const double fewer = (double)smaller(rising, falling);
    if (fewer >= FEWEST_OF_MINORITY && fewer > MINORITY * (double)(rising + falling))
        return POLARITY_BOTH;
    return rising > falling ? POLARITY_POSITIVE : POLARITY_NEGATIVE;
}

static void set_references(const struct calibration *calibration, enum reference reference)
{
    for (int g = 0; g < calibration->group_count; g++)
        calibration->groups[g]->filter.reference = reference;
}

/* A channel that is its own median, such as a lone one, is left with nothing. */
static bool check_referenced(const struct calibration *calibration, sieve_error *error)
{
    for (int g = 0; g < calibration->group_count; g++)
        for (int i = 0; i < calibration->groups[g]->group.count; i++)
            if (calibration->groups[g]->noise[i] == 0)
                return FAIL(error, SIEVE_BAD_SETTING,
                            "the median of so few channels leaves nothing of channel %d; set "
                            "filter.reference=none",
                            calibration->groups[g]->group.channels[i]);
    return true;
}

/* A bad channel must be known before it can spoil the reference. */
static bool survey_channels(const struct calibration *calibration, enum reference reference,
                            const sieve_observer *observer, sieve_error *error)
{
    const int columns = calibration->recording->channels;
    AUTO(pool) pool = {0};
    float *noises = TAKE(&pool, float, columns), *shares = TAKE(&pool, float, columns);
    TRY(pool_check(&pool, error));
    set_references(calibration, REFERENCE_NONE);
    TRY(measure_noise(calibration, error));
    leave_out_bad_channels(calibration, noises, shares, observer);
    set_references(calibration, reference);
    if (reference != REFERENCE_NONE)
        TRY(measure_noise(calibration, error) && check_referenced(calibration, error));
    return visit(calibration, count_signs, error);
}

bool detection_calibrate(const struct recording *recording, const struct sieve_settings *settings,
                         const sieve_observer *observer, struct detection_parameters *const *groups,
                         int count, sieve_error *error)
{
    const double sample_rate = recording->sample_rate;
    if (sample_rate < RECORDING_LOWEST_RATE || sample_rate > RECORDING_HIGHEST_RATE)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "the sample rate is %g Hz, and spikes are sought only at %d to %d Hz; check "
                    "input.sample_rate",
                    sample_rate, RECORDING_LOWEST_RATE, RECORDING_HIGHEST_RATE);
    AUTO(pool) pool = {0};
    const int64_t surveyed = smaller(recording->frames, (int64_t)STRETCHES * STRETCH_FRAMES);
    const struct calibration calibration = {recording,
                                            &settings->compute,
                                            groups,
                                            count,
                                            TAKE(&pool, struct tally, recording->channels),
                                            (int)(surveyed / KEPT_A_CHANNEL + 1)};
    TRY(pool_check(&pool, error));
    for (int g = 0; g < count; g++) {
        *groups[g] = (struct detection_parameters){
            .columns = recording->channels,
            .sample_rate = sample_rate,
            .filter = settings->filter,
            .group = groups[g]->group,
            .threshold = settings->detect.threshold,
            .before = (int)larger(samples_in(BEFORE, sample_rate), FEWEST_BEFORE),
            .after = (int)larger((int)(AFTER * sample_rate), FEWEST_AFTER)};
        for (int i = 0; i < groups[g]->group.count; i++)
            calibration.tallies[groups[g]->group.channels[i]].magnitudes =
                TAKE(&pool, float, KEPT_A_CHANNEL);
    }
    TRY(pool_check(&pool, error));
    TRY(survey_channels(&calibration, settings->filter.reference, observer, error));

    for (int g = 0; g < count; g++) {
        groups[g]->polarity = settings->detect.polarity != POLARITY_AUTO
                                  ? settings->detect.polarity
                                  : choose_polarity(&calibration, &groups[g]->group);
        for (int i = 0; i < groups[g]->group.count; i++)
            groups[g]->noise[i] = fmax(groups[g]->noise[i], 0);
    }
    return true;
}
