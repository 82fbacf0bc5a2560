#include "pipeline/probe/calibrate.h"

#include "base/observer.h"
#include "base/select.h"
#include "stages/features/temporal_basis.h"
#include "stages/preprocess/bad_channels.h"
#include "stages/preprocess/whitening.h"
#include "types/detection_parameters.h"

#include <string.h>

enum { SAMPLE_BLOCKS = 16, FEWEST_FRAMES = 1024 };

/* So many equal frames in a row are a stretch in which nothing was recorded. */
enum { FLAT_FRAMES = 16 };

/* The median of fewer channels, or of ones within fewer micrometres, would take a good part of each
 * spike with it. */
enum { FEWEST_TO_REFERENCE = 24, SHORTEST_TO_REFERENCE = 200 };

/* Contacts with a gap this wide between them, in micrometres, lie on different shanks. */
static const double SHANK_GAP = 100;

/* Lists the block's samples that are filtered from recorded frames alone. */
static int list_live(const struct block_reader *reader, int64_t block, int32_t *live)
{
    const struct probe_preprocessing *preprocessing = &reader->model->preprocessing;
    const int before = probe_frames_before(reader->model, &reader->filters);
    const int64_t frames =
        smaller(PROBE_BLOCK_FRAMES, reader->job->recording->frames - block * PROBE_BLOCK_FRAMES);
    const int ahead = reader->filters.delay + FLAT_FRAMES;
    int count = 0, flat = 0, clean = 0;
    for (int64_t i = 1; i < before + frames + ahead; i++) {
        const float *frame = reader->converted + i * preprocessing->columns;
        bool moves = false;
        for (int site = 0; !moves && site < preprocessing->sites.count; site++) {
            const int column = preprocessing->site_columns[site];
            moves = fabsf(frame[column] - frame[column - preprocessing->columns]) > 0;
        }
        flat = moves ? 0 : flat + 1;
        clean = flat < FLAT_FRAMES ? clean + 1 : 0;
        if (clean > reader->filters.length + FLAT_FRAMES && i - ahead >= before)
            live[count++] = (int32_t)(i - ahead - before);
    }
    return count;
}

/* A stride through the blocks that visits each once, and spreads the first few over all. */
static int64_t spreading_stride(int64_t blocks)
{
    for (int64_t stride = (int64_t)(0.618 * (double)blocks) + 1;; stride++) {
        int64_t a = stride, b = blocks;
        while (b > 0) {
            const int64_t rest = a % b;
            a = b;
            b = rest;
        }
        if (a == 1)
            return stride;
    }
}

/* Fills the sample, which has room for its pitch, as far as the recording allows. */
static bool sample_traces(const struct probe_job *job, const struct probe_model *model,
                          bool whitened, struct trace_sample *sample, sieve_error *error)
{
    AUTO(block_reader) reader = {0};
    TRY(block_reader_open(job, model, &reader, error));
    const int64_t blocks = scan_blocks(job->recording), stride = spreading_stride(blocks);
    sample->channels = model->preprocessing.sites.count;
    sample->length = 0;
    for (int64_t i = 1; i <= blocks && sample->length < sample->pitch; i++) {
        int32_t live[PROBE_BLOCK_FRAMES];
        struct frame_spans blanked;
        TRY(observer_allows(job->observer, error) &&
            block_reader_read(&reader, i * stride % blocks, false, error));
        block_reader_release(&reader);
        const int count = (int)smaller(list_live(&reader, i * stride % blocks, live),
                                       sample->pitch - sample->length);
        if (count == 0)
            continue;
        struct trace_view traces = job->operations->filter(reader.block, &reader.frames);
        if (whitened)
            traces = job->operations->whiten(reader.block, &blanked);
        for (int channel = 0; channel < sample->channels; channel++)
            for (int j = 0; j < count; j++)
                trace_sample_row(sample, channel)[sample->length + j] =
                    traces.values[channel * traces.pitch + live[j]];
        sample->length += count;
    }
    return true;
}

static bool take_sample(int channels, struct pool *pool, struct trace_sample *sample,
                        sieve_error *error)
{
    sample->pitch = SAMPLE_BLOCKS * PROBE_BLOCK_FRAMES - 16;
    sample->values = TAKE(pool, float, (channels * sample->pitch));
    return pool_check(pool, error);
}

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

static void report_faults(const struct probe_job *job, const struct channel_group *group,
                          const enum channel_fault *faults)
{
    static const char *const names[CHANNEL_FAULTS] = {"", "dead", "noisy", "outside the brain"};
    for (int fault = CHANNEL_DEAD; fault < CHANNEL_FAULTS; fault++) {
        char list[256] = "";
        for (int i = 0, first = 0; i < group->count && strlen(list) + 32 < sizeof list; i++) {
            if ((int)faults[i] != fault)
                continue;
            const bool continues = i + 1 < group->count && (int)faults[i + 1] == fault &&
                                   group->channels[i + 1] == group->channels[i] + 1;
            if (!first || !continues)
                snprintf(list + strlen(list), 16, "%s%d",
                         first   ? " to "
                         : *list ? ", "
                                 : "",
                         group->channels[i]);
            first = continues;
            if (strlen(list) + 32 >= sizeof list)
                snprintf(list + strlen(list), 16, " and more");
        }
        if (*list)
            observer_note(job->observer, "%s: channels left out as %s: %s", job->recording->name,
                          names[fault], list);
    }
}

bool probe_calibrate(const struct probe_job *job, const struct channel_group *group,
                     struct probe_model *model, struct pool *pool, sieve_error *error)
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
    temporal_basis_window(recording->sample_rate, detection);
    observer_progress(job->observer, "measuring the noise", 0);

    AUTO(pool) scratch = {0};
    struct trace_sample sample;
    enum channel_fault *faults = TAKE(&scratch, enum channel_fault, group->count);
    TRY(take_sample(group->count, &scratch, &sample, error) &&
        choose_channels(recording, group, faults, preprocessing, pool, error) &&
        sample_traces(job, model, false, &sample, error));
    if (sample.length >= FEWEST_FRAMES)
        TRY(bad_channels_find(&sample, &preprocessing->sites, faults, error) &&
            choose_channels(recording, group, faults, preprocessing, pool, error) &&
            choose_references(preprocessing, error) &&
            sample_traces(job, model, false, &sample, error));
    if (sample.length < FEWEST_FRAMES || preprocessing->sites.count == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: its channels are constant, or vary for fewer than the %d frames that are "
                    "needed to measure their noise; check that this is the right file",
                    recording->name, FEWEST_FRAMES);
    report_faults(job, group, faults);

    TRY(whitening_fit(&sample, preprocessing, pool, error) &&
        sample_traces(job, model, true, &sample, error) &&
        temporal_basis_fit(&sample, &preprocessing->sites, recording->sample_rate, detection, pool,
                           error));
    whitening_scale(&sample, detection, preprocessing);
    return true;
}

bool probe_compare_noise(const struct probe_job *job, const struct probe_model *model,
                         double *ratio, sieve_error *error)
{
    const int channels = model->preprocessing.sites.count;
    AUTO(pool) pool = {0};
    struct trace_sample sample;
    float *ratios = TAKE(&pool, float, channels);
    TRY(take_sample(channels, &pool, &sample, error) &&
        sample_traces(job, model, false, &sample, error));
    for (int channel = 0; sample.length >= FEWEST_FRAMES && channel < channels; channel++)
        ratios[channel] =
            trace_sample_noise(&sample, channel, NULL, 0) / model->preprocessing.noise[channel];
    *ratio = select_quantile(ratios, channels, 0.5);
    return true;
}
