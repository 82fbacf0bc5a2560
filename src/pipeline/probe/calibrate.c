#include "pipeline/probe/calibrate.h"

#include "base/observer.h"
#include "base/select.h"
#include "compute/device.h"
#include "pipeline/probe/noise_sample.h"
#include "stages/features/temporal_basis.h"
#include "stages/preprocess/bad_channels.h"
#include "stages/preprocess/band_pass.h"
#include "stages/preprocess/whitening.h"
#include "types/detection_parameters.h"

#include <stdio.h>

/* The median is subtracted only on a shank with this many channels and of this length in
 * micrometres. On a smaller one it would remove a good part of each spike. */
enum { FEWEST_TO_REFERENCE = 24, SHORTEST_TO_REFERENCE = 200 };

/* Contacts with a gap this wide between them, in micrometres, lie on different shanks. */
static const double SHANK_GAP = 100;

/* Takes the group's channels that have no fault, with no reference yet. */
static bool choose_channels(const struct recording *recording, const struct channel_group *group,
                            const enum channel_fault *faults,
                            struct probe_preprocessing *preprocessing, struct pool *pool,
                            sieve_error *error)
{
    struct sites *sites = &preprocessing->sites;
    *sites = (struct sites){.positions = TAKE(pool, struct point, group->count)};
    preprocessing->site_columns = TAKE(pool, int32_t, group->count);
    preprocessing->references = TAKE(pool, int32_t, group->count);
    preprocessing->delays = TAKE(pool, float, group->count);
    TRY(pool_check(pool, error));
    for (int64_t i = 0; i < group->count; i++) {
        if (faults[i] != CHANNEL_WORKS)
            continue;
        const int site = sites->count++, column = group->channels[i];
        sites->positions[site] =
            (struct point){group->probe.positions[2 * i], group->probe.positions[2 * i + 1]};
        preprocessing->site_columns[site] = column;
        preprocessing->references[site] = -1;
        preprocessing->delays[site] = recording->delays ? recording->delays[column] : 0;
    }
    return sites_connect(sites, pool, error);
}

/* Each shank is named by its leftmost channel. */
static int find_shank(const struct sites *sites, int site)
{
    int leftmost = site;
    for (int previous = -1; previous != leftmost;) {
        previous = leftmost;
        for (int other = 0; other < sites->count; other++) {
            const float gap = sites->positions[leftmost].x - sites->positions[other].x;
            if (gap < SHANK_GAP && (gap > 0 || (gap == 0 && other < leftmost)))
                leftmost = other;
        }
    }
    return leftmost;
}

static bool choose_references(const struct probe_preprocessing *preprocessing, sieve_error *error)
{
    const struct sites *sites = &preprocessing->sites;
    int32_t *references = preprocessing->references;
    AUTO(pool) pool = {0};
    int *sizes = TAKE(&pool, int, sites->count);
    float *lengths = TAKE(&pool, float, sites->count);
    TRY(pool_check(&pool, error));
    for (int site = 0; site < sites->count; site++) {
        const int shank = references[site] = find_shank(sites, site);
        sizes[shank]++;
        for (int other = 0; other < site; other++)
            if (references[other] == shank)
                lengths[shank] = fmaxf(lengths[shank], point_distance(sites->positions[site],
                                                                      sites->positions[other]));
    }
    const bool asked = preprocessing->filter.reference == REFERENCE_MEDIAN;
    for (int site = 0; site < sites->count; site++) {
        const int shank = references[site];
        const bool suits =
            sizes[shank] >= FEWEST_TO_REFERENCE && lengths[shank] >= SHORTEST_TO_REFERENCE;
        references[site] = suits || (asked && sizes[shank] >= 3) ? shank : -1;
    }
    return true;
}

/* Lists the channels that have a fault, as in "3, 8 to 11". */
static void list_channels(const struct channel_group *group, const enum channel_fault *faults,
                          enum channel_fault fault, char *list, size_t size)
{
    enum { LONGEST_ENTRY = 32 };
    size_t length = 0;
    for (int i = 0; i < group->count; i++) {
        if (faults[i] != fault)
            continue;
        if (length + LONGEST_ENTRY >= size) {
            snprintf(list + length, size - length, " and more");
            return;
        }
        const int first = group->channels[i];
        while (i + 1 < group->count && faults[i + 1] == fault &&
               group->channels[i + 1] == group->channels[i] + 1)
            i++;
        length += snprintf(list + length, size - length, "%s%d", length ? ", " : "", first);
        if (group->channels[i] != first)
            length += snprintf(list + length, size - length, " to %d", group->channels[i]);
    }
}

static void report_faults(const struct probe_job *job, const struct channel_group *group,
                          const enum channel_fault *faults)
{
    static const char *const names[CHANNEL_FAULTS] = {"", "dead", "noisy", "outside the brain"};
    for (enum channel_fault fault = CHANNEL_DEAD; fault < CHANNEL_FAULTS; fault++) {
        char list[256] = "";
        list_channels(group, faults, fault, list, sizeof list);
        if (*list)
            observer_note(job->observer, "%s: channels left out as %s: %s", job->recording->name,
                          names[fault], list);
    }
}

/* The part of the model that follows from the settings alone. */
static bool take_settings(const struct probe_job *job, struct probe_model *model,
                          sieve_error *error)
{
    const struct recording *recording = job->recording;
    struct probe_preprocessing *preprocessing = &model->preprocessing;
    struct probe_detection *detection = &model->detection;
    *preprocessing = (struct probe_preprocessing){recording->channels, recording->sample_rate,
                                                  .filter = job->settings->filter};
    *detection = (struct probe_detection){.threshold = job->settings->detect.threshold,
                                          .polarity = job->settings->detect.polarity};
    if (detection->polarity == POLARITY_AUTO)
        detection->polarity = POLARITY_BOTH;
    if (recording->sample_rate < RECORDING_LOWEST_RATE ||
        recording->sample_rate > RECORDING_HIGHEST_RATE)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "%s: a probe is sorted at %d to %d Hz, not at %g; check input.sample_rate",
                    recording->name, RECORDING_LOWEST_RATE, RECORDING_HIGHEST_RATE,
                    recording->sample_rate);
    TRY(band_pass_resolve(&preprocessing->filter, recording->sample_rate, error));
    temporal_basis_window(recording->sample_rate, detection);
    return true;
}

bool probe_can_calibrate(const struct probe_job *job, const struct channel_group *group, bool *can,
                         sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct probe_model model = {0};
    const enum channel_fault *faults = TAKE(&pool, enum channel_fault, group->count);
    return pool_check(&pool, error) && take_settings(job, &model, error) &&
           choose_channels(job->recording, group, faults, &model.preprocessing, &pool, error) &&
           noise_sample_exists(job, &model, can, error);
}

bool probe_calibrate(const struct probe_job *job, const struct channel_group *group,
                     struct probe_model *model, struct pool *pool, sieve_error *error)
{
    const struct recording *recording = job->recording;
    struct probe_preprocessing *preprocessing = &model->preprocessing;
    struct probe_detection *detection = &model->detection;
    TRY(take_settings(job, model, error));
    observer_progress(job->observer, "measuring the noise", 0);

    const int threads = compute_threads(&job->settings->compute);
    AUTO(pool) scratch = {0};
    struct trace_sample sample;
    enum channel_fault *faults = TAKE(&scratch, enum channel_fault, group->count);
    TRY(noise_sample_allocate(group->count, &scratch, &sample, error) &&
        choose_channels(recording, group, faults, preprocessing, pool, error) &&
        noise_sample_fill(job, model, false, &sample, error));
    if (sample.length >= NOISE_SAMPLE_FEWEST_FRAMES)
        TRY(bad_channels_find(&sample, &preprocessing->sites, threads, faults, error) &&
            choose_channels(recording, group, faults, preprocessing, pool, error) &&
            choose_references(preprocessing, error) &&
            noise_sample_fill(job, model, false, &sample, error));
    if (sample.length < NOISE_SAMPLE_FEWEST_FRAMES || preprocessing->sites.count == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: its channels are constant, or vary for fewer than the %d frames that are "
                    "needed to measure their noise; check that this is the right file, and that "
                    "input.exclude leaves enough of it",
                    recording->name, NOISE_SAMPLE_FEWEST_FRAMES);
    report_faults(job, group, faults);

    TRY(whitening_fit(&sample, threads, preprocessing, pool, error) &&
        noise_sample_fill(job, model, true, &sample, error) &&
        temporal_basis_fit(&sample, &preprocessing->sites, recording->sample_rate, threads,
                           detection, pool, error));
    whitening_scale(&sample, detection, threads, preprocessing);
    return true;
}

bool probe_compare_noise(const struct probe_job *job, const struct probe_model *model,
                         double *ratio, sieve_error *error)
{
    const int channels = model->preprocessing.sites.count;
    AUTO(pool) pool = {0};
    struct trace_sample sample;
    float *ratios = TAKE(&pool, float, channels);
    TRY(noise_sample_allocate(channels, &pool, &sample, error) &&
        noise_sample_fill(job, model, false, &sample, error));
    for (int channel = 0; sample.length >= NOISE_SAMPLE_FEWEST_FRAMES && channel < channels;
         channel++)
        ratios[channel] =
            trace_sample_noise(&sample, channel, NULL, 0) / model->preprocessing.noise[channel];
    *ratio = select_quantile(ratios, channels, 0.5);
    return true;
}
