#include "pipeline/recording/extract.h"

#include "pipeline/group_threads.h"
#include "pipeline/recording/loss_log.h"
#include "pipeline/recording/scanner.h"
#include "pipeline/recording/templates.h"

#include <string.h>
#include <sys/mman.h>

enum { FIRST_BYTES = 1 << 20 };

/* Noise is recognised only once it has lasted, so the crossings of these seconds before a noisy
 * stretch are kept out of the fit too. */
static const double NOISE_LEAD = 0.1;

/* Of a long exclusion, only these seconds at either end are read. They flush the stages. */
static const double EXCLUSION_EDGE = 0.25;

/* A spike as it is kept. */
struct record {
    int64_t frame;
    int32_t unit;
    float probability;
    float extreme; /* of a crossing */
    float waveform[];
};

struct group_extraction {
    struct pipeline_group *group;
    struct templates templates;
    struct loss_log losses;
    size_t waveform_bytes, record_bytes;
    int64_t count;
    double *expected; /* the sum of each unit's probability; NULL without a model */
};

struct extraction {
    struct scanner scanner;
    struct group_extraction *groups;
    int count;
    struct pool pool;
};

static void extraction_free(struct extraction *extraction)
{
    for (int i = 0; extraction->groups && i < extraction->count; i++) {
        templates_free(&extraction->groups[i].templates);
        loss_log_free(&extraction->groups[i].losses);
    }
    scanner_free(&extraction->scanner);
    pool_free(&extraction->pool);
}

static struct record *record_at(const struct group_extraction *own, int64_t index)
{
    return (struct record *)((char *)own->group->found.records.bytes + index * own->record_bytes);
}

/* A mapping grows without being copied, and its untouched end costs nothing. */
static bool grow(struct mapped_file *records, sieve_error *error)
{
    const size_t size = records->size ? 2 * records->size : FIRST_BYTES;
    void *bytes = records->size ? mremap(records->bytes, records->size, size, MREMAP_MAYMOVE)
                                : mmap(NULL, size, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return FAIL(error, SIEVE_NO_MEMORY,
                    "out of memory for the spikes; sort fewer groups at a time, or raise "
                    "detect.threshold");
    records->bytes = bytes;
    records->size = size;
    return true;
}

/* Only a model can make up for a missing channel. */
static bool keep_spike(void *context, const struct detected_spike *spike, sieve_error *error)
{
    struct group_extraction *own = context;
    if (spike->missing && !own->expected)
        return true;
    struct mapped_file *records = &own->group->found.records;
    TRY((own->count + 1) * own->record_bytes <= records->size || grow(records, error));
    struct record *record = record_at(own, own->count++);
    record->frame = spike->place;
    record->unit = spike->match.unit;
    record->probability = spike->match.probability;
    record->extreme = spike->extreme;
    memcpy(record->waveform, spike->waveform, own->waveform_bytes);
    for (int unit = 0; own->expected && unit < own->group->result->model.unit_count; unit++)
        own->expected[unit] += spike->shares[unit];
    return true;
}

static bool open_group(struct extraction *extraction, int index, struct pipeline_group *group,
                       sieve_error *error)
{
    struct group_extraction *own = &extraction->groups[index];
    struct group_scanner *scanner = &extraction->scanner.groups[index];
    const struct model *model = &group->result->model;
    found_spikes_free(&group->found);
    own->group = group;
    own->waveform_bytes =
        sizeof(float) * model->detection.group.count * detection_samples(&model->detection);
    own->record_bytes = sizeof(struct record) + (own->waveform_bytes + 7) / 8 * 8;
    if (group->skipped)
        return true;
    scanner->sink = (struct spike_sink){keep_spike, own};
    if (model->unit_count == 0)
        return true;
    own->expected = TAKE(&group->found.pool, double, model->unit_count);
    matcher_keep_shares(&scanner->matcher, model->unit_count, &extraction->pool);
    return pool_check(&group->found.pool, error) && pool_check(&extraction->pool, error) &&
           templates_open(model, &group->settings->compute, &scanner->matcher, &own->templates,
                          error);
}

static bool extraction_open(const struct recording *recording, struct pipeline_group *groups,
                            struct extraction *extraction, sieve_error *error)
{
    const int count = recording->group_count;
    const struct detection_parameters **detections =
        TAKE(&extraction->pool, const struct detection_parameters *, count);
    extraction->groups = TAKE(&extraction->pool, struct group_extraction, count);
    extraction->count = count;
    TRY(pool_check(&extraction->pool, error));
    for (int i = 0; i < count; i++)
        detections[i] = &groups[i].result->model.detection;
    TRY(scanner_open(recording, detections, count, &groups->settings->compute, &extraction->scanner,
                     error));
    for (int i = 0; i < count; i++)
        TRY(open_group(extraction, i, &groups[i], error));
    return true;
}

static bool scan_until(struct extraction *extraction, int64_t end, const sieve_observer *observer,
                       sieve_error *error)
{
    struct scanner *scanner = &extraction->scanner;
    const struct preprocessor *preprocessor = &scanner->preprocessor;
    while (scanner->frames < end) {
        const int count = (int)smaller(preprocessor->most_frames, end - scanner->frames);
        TRY(scanner_push(scanner, NULL, count, error) && observer_allows(observer, error));
        for (int i = 0; i < extraction->count; i++)
            TRY(!scanner->groups[i].sink.take ||
                loss_log_add(&extraction->groups[i].losses, preprocessor, i, error));
        observer_progress(observer, "finding spikes",
                          (double)scanner->frames / (double)preprocessor->recording->frames);
    }
    return true;
}

static bool scan(const struct recording *recording, struct extraction *extraction,
                 const sieve_observer *observer, sieve_error *error)
{
    const int64_t edge = samples_in(EXCLUSION_EDGE, recording->sample_rate);
    for (int64_t i = 0; i < recording->exclusion_count; i++) {
        const struct exclusion *exclusion = &recording->exclusions[i];
        if (exclusion->count <= 2 * edge)
            continue;
        TRY(scan_until(extraction, exclusion->first + edge, observer, error));
        scanner_skip(&extraction->scanner, exclusion->count - 2 * edge);
    }
    return scan_until(extraction, recording->frames, observer, error) &&
           scanner_flush(&extraction->scanner, error);
}

/* Where both signs occur, a model that is being tested keeps the one that it is aligned to. */
static void settle_polarity(const struct pipeline_group *group, const struct detector *detector)
{
    struct model *model = &group->result->model;
    if (group->settings->detect.polarity != POLARITY_AUTO ||
        model->detection.polarity != POLARITY_BOTH)
        return;
    model->detection.polarity = detector_polarity(detector);
    if (model->detection.polarity == POLARITY_BOTH && model->alignment.polarity != POLARITY_AUTO)
        model->detection.polarity = model->alignment.polarity;
}

/* Drops the crossings that a model should not learn from. */
static void choose_crossings(struct group_extraction *own)
{
    const struct detection_parameters *detection = &own->group->result->model.detection;
    const int64_t settling = detection_settling(detection);
    const int64_t lead = samples_in(NOISE_LEAD, detection->sample_rate);
    const struct loss_log *log = &own->losses;
    int64_t kept = 0;
    for (int64_t i = 0, next = 0; i < own->count; i++) {
        const struct record *record = record_at(own, i);
        while (next < log->count &&
               (log->losses[next].fault != FAULT_NOISE || log->losses[next].end <= record->frame))
            next++;
        const bool near_noise = next < log->count && log->losses[next].first - lead < record->frame;
        if (!near_noise && record->frame >= settling &&
            detection_seeks(detection->polarity, record->extreme))
            memmove(record_at(own, kept++), record, own->record_bytes);
    }
    own->count = kept;
}

static bool describe(const struct recording *recording, const struct group_extraction *own,
                     sieve_error *error)
{
    const struct detection_parameters *detection = &own->group->result->model.detection;
    const struct channel_group *channels = &detection->group;
    struct found_spikes *found = &own->group->found;
    struct pool *pool = &found->pool;
    double *microvolts = TAKE(pool, double, channels->count);
    int32_t *labels = own->expected ? TAKE(pool, int32_t, own->count) : NULL;
    float *probabilities = own->expected ? TAKE(pool, float, own->count) : NULL;
    found->times = TAKE(pool, double, own->count);
    found->frames = TAKE(pool, int64_t, own->count);
    TRY(pool_check(pool, error));
    for (int64_t i = 0; i < own->count; i++) {
        const struct record *record = record_at(own, i);
        found->frames[i] = record->frame;
        found->times[i] = (double)record->frame / recording->sample_rate;
        if (labels && probabilities) {
            labels[i] = record->unit;
            probabilities[i] = record->probability;
        }
    }
    const bool scaled = recording_gains(recording, channels->channels, channels->count, microvolts);
    found->spikes = (struct spikes){
        .name = recording->name,
        .rows = rows_packed(own->count > 0 ? record_at(own, 0)->waveform : NULL, DTYPE_FLOAT32,
                            own->count, channels->count, detection_samples(detection)),
        .times = found->times,
        .microvolts = scaled ? microvolts : NULL,
        .sample_rate = recording->sample_rate,
        .duration = (double)recording->frames / recording->sample_rate,
        .labels = labels,
        .probabilities = probabilities,
        .expected = own->expected};
    found->spikes.rows.row_stride = (int64_t)own->record_bytes;
    return loss_log_intervals(&own->losses, recording, detection, pool, &found->spikes.excluded,
                              error);
}

bool extract_spikes(const struct recording *recording, struct pipeline_group *groups,
                    const sieve_observer *observer, enum extraction_kind kind, sieve_error *error)
{
    const double began = clock_seconds();
    AUTO(extraction) extraction = {0};
    TRY(extraction_open(recording, groups, &extraction, error) &&
        scan(recording, &extraction, observer, error));
    const double seconds =
        (clock_seconds() - began) / group_threads_count(groups, extraction.count);
    for (int i = 0; i < extraction.count; i++) {
        struct group_extraction *own = &extraction.groups[i];
        if (kind == EXTRACT_CROSSINGS) {
            settle_polarity(&groups[i], &extraction.scanner.groups[i].detector);
            choose_crossings(own);
        }
        TRY(templates_check(&own->templates, error) && describe(recording, own, error));
        groups[i].result->seconds[STAGE_DETECT] += seconds;
    }
    if (kind == EXTRACT_FINAL)
        faults_report(&extraction.scanner.preprocessor, observer);
    return true;
}
