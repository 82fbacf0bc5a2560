#include "pipeline/recording/extract.h"

#include "base/parallel.h"
#include "pipeline/group_threads.h"
#include "pipeline/recording/artefact_pass.h"
#include "pipeline/recording/recording.h"
#include "pipeline/recording/scan.h"
#include "stages/detect/detector.h"

#include <string.h>

/* Noise is recognised only once it has lasted, so the crossings of these seconds before a noisy
 * stretch are kept out of the fit too. */
static const double NOISE_LEAD = 0.1;

struct extraction {
    const struct recording *recording;
    struct pipeline_group *groups;
    enum extraction_kind kind;
    sieve_ranks *ranks; /* that have divided the groups, or NULL */
    struct scan_job job;
    struct findings findings;
    int *places; /* of each group among the job's, or -1 */
    struct pool pool;
};

static void extraction_free(struct extraction *extraction)
{
    findings_free(&extraction->findings);
    pool_free(&extraction->pool);
}

/* A skipped group is filtered only if the others' traces depend on it. */
static bool choose_groups(struct extraction *extraction, bool joined, sieve_error *error)
{
    const int count = extraction->recording->group_count;
    struct scan_job *job = &extraction->job;
    struct scanned_group *scanned = TAKE(&extraction->pool, struct scanned_group, count);
    extraction->places = TAKE(&extraction->pool, int, count);
    TRY(pool_check(&extraction->pool, error));
    job->groups = scanned;
    for (int i = 0; i < count; i++) {
        const struct model *model = &extraction->groups[i].result->model;
        const bool wanted = !extraction->groups[i].skipped;
        extraction->places[i] = wanted || joined ? job->group_count : -1;
        if (extraction->places[i] < 0)
            continue;
        scanned[job->group_count++] = (struct scanned_group){
            &model->detection, wanted && model->unit_count > 0 ? model : NULL, wanted};
        job->channel_count += model->detection.group.count;
    }
    return true;
}

static bool scan(struct extraction *extraction, sieve_error *error)
{
    const struct recording *recording = extraction->recording;
    const int count = recording->group_count;
    const int own = group_threads_count(extraction->groups, count);
    const struct detection_parameters **detections =
        TAKE(&extraction->pool, const struct detection_parameters *, count);
    TRY(pool_check(&extraction->pool, error));
    for (int i = 0; i < count; i++) {
        found_spikes_free(&extraction->groups[i].found);
        detections[i] = &extraction->groups[i].result->model.detection;
    }
    struct stretches stretches = stretches_plan(recording, detections, &extraction->pool);
    TRY(pool_check(&extraction->pool, error) &&
        stretch_cache_open(extraction->job.cache, stretches.count, error));
    if (extraction->kind == EXTRACT_CROSSINGS)
        stretches_sample(&stretches, recording->sample_rate);

    /* The median needs every group's traces. So does the search for artefacts, unless the ranks
     * have made it beforehand. */
    const bool referenced = detections[0]->filter.reference == REFERENCE_MEDIAN;
    const bool divided = extraction->ranks && !referenced;
    const bool joined = referenced || (!divided && preprocessor_seeks_artefacts(detections, count));
    TRY(!divided ||
        artefact_pass(extraction->job, detections, stretches, extraction->ranks, error));
    TRY(choose_groups(extraction, joined, error) &&
        findings_open(&extraction->job, &extraction->findings, error));
    return own == 0 || scan_stretches(&extraction->job, stretches, &extraction->findings, error);
}

static int64_t count_records(const struct group_findings *own,
                             const struct detection_parameters *detection)
{
    return (int64_t)(own->records.bytes / spike_record_bytes(detection));
}

static enum polarity polarity_shown(const struct group_findings *own,
                                    const struct detection_parameters *detection)
{
    struct detector signs = {0};
    for (int64_t i = 0; i < count_records(own, detection); i++) {
        const struct spike_record *record = spike_record_at(own->records.items, detection, i);
        *(record->extreme > 0 ? &signs.rising : &signs.falling) += record->clear;
    }
    return detector_polarity(&signs);
}

/* Where both signs occur, a model that is being tested keeps the one that it is aligned to. */
static void settle_polarity(const struct pipeline_group *group, const struct group_findings *own)
{
    struct model *model = &group->result->model;
    if (group->settings->detect.polarity != POLARITY_AUTO ||
        model->detection.polarity != POLARITY_BOTH)
        return;
    model->detection.polarity = polarity_shown(own, &model->detection);
    if (model->detection.polarity == POLARITY_BOTH && model->alignment.polarity != POLARITY_AUTO)
        model->detection.polarity = model->alignment.polarity;
}

/* Drops the crossings that a model should not learn from. */
static void choose_crossings(struct group_findings *own,
                             const struct detection_parameters *detection)
{
    const int64_t settling = detection_settling(detection), count = count_records(own, detection);
    const int64_t lead = samples_in(NOISE_LEAD, detection->sample_rate);
    const struct loss_log *log = &own->losses;
    int64_t kept = 0;
    for (int64_t i = 0, next = 0; i < count; i++) {
        const struct spike_record *record = spike_record_at(own->records.items, detection, i);
        while (next < log->count &&
               (log->losses[next].fault != FAULT_NOISE || log->losses[next].end <= record->frame))
            next++;
        const bool near_noise = next < log->count && log->losses[next].first - lead < record->frame;
        if (!near_noise && record->frame >= settling &&
            detection_seeks(detection->polarity, record->extreme))
            memmove(spike_record_at(own->records.items, detection, kept++), record,
                    spike_record_bytes(detection));
    }
    own->records.bytes = kept * spike_record_bytes(detection);
}

/* The group's spikes take over the records. */
static bool describe(const struct recording *recording, struct pipeline_group *group,
                     struct group_findings *own, sieve_error *error)
{
    const struct model *model = &group->result->model;
    const struct detection_parameters *detection = &model->detection;
    const struct channel_group *channels = &detection->group;
    const int64_t count = count_records(own, detection);
    struct found_spikes *found = &group->found;
    struct pool *pool = &found->pool;
    struct spike_record *records = dynamic_array_release(&own->records, pool);
    const double *expected = pool_copy(pool, own->expected, model->unit_count, sizeof *expected);
    double *microvolts = TAKE(pool, double, channels->count);
    int32_t *labels = expected ? TAKE(pool, int32_t, count) : NULL;
    float *probabilities = expected ? TAKE(pool, float, count) : NULL;
    found->times = TAKE(pool, double, count);
    found->frames = TAKE(pool, int64_t, count);
    TRY(pool_check(pool, error));
    for (int64_t i = 0; i < count; i++) {
        const struct spike_record *record = spike_record_at(records, detection, i);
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
        .rows = rows_packed(count > 0 ? spike_record_waveform(records) : NULL, DTYPE_FLOAT32, count,
                            channels->count, detection_samples(detection)),
        .times = found->times,
        .microvolts = scaled ? microvolts : NULL,
        .sample_rate = recording->sample_rate,
        .duration = (double)recording->frames / recording->sample_rate,
        .labels = labels,
        .probabilities = probabilities,
        .expected = expected};
    found->spikes.rows.row_stride = (int64_t)spike_record_bytes(detection);
    return loss_log_intervals(&own->losses, recording, detection, pool, &found->spikes.excluded,
                              error);
}

static bool finish_group(void *context, int64_t index, sieve_error *error)
{
    const struct extraction *extraction = context;
    struct pipeline_group *group = &extraction->groups[index];
    const int place = extraction->places[index];
    struct group_findings nothing = {0};
    struct group_findings *own = place < 0 ? &nothing : &extraction->findings.groups[place];
    if (extraction->kind == EXTRACT_CROSSINGS) {
        settle_polarity(group, own);
        choose_crossings(own, &group->result->model.detection);
    }
    return describe(extraction->recording, group, own, error);
}

static bool record_stage(const struct findings *findings, double seconds, sieve_result *result,
                         sieve_error *error)
{
    result->seconds[STAGE_DETECT] += seconds;
    result->stage_on_gpu[STAGE_DETECT] = findings->from_gpu;
    if (!findings->from_gpu)
        return true;
    result->on_gpu = true;
    result->processor = pool_print(&result->pool, "%s", findings->card);
    return pool_check(&result->pool, error);
}

bool extract_spikes(const struct pipeline *pipeline, enum extraction_kind kind,
                    struct stretch_cache *cache, sieve_error *error)
{
    const struct recording *recording = pipeline->recording;
    struct pipeline_group *groups = pipeline->groups;
    const sieve_observer *observer = recording_observer(pipeline);
    const double began = clock_seconds();
    const int count = recording->group_count;
    struct compute_settings compute = groups->settings->compute;
    if (kind == EXTRACT_AGAIN) /* perhaps on a machine without the card */
        compute.device = compute.m_step = DEVICE_CPU;
    AUTO(extraction) extraction = {
        recording, groups, kind, kind == EXTRACT_AGAIN ? NULL : recording_ranks(pipeline),
        .job = {recording, .cache = cache, .compute = &compute, .observer = observer,
                .device_observer = kind == EXTRACT_FINAL ? observer : NULL}};
    TRY(scan(&extraction, error) &&
        parallel_for(count, (int)smaller(compute_threads(&compute), count), finish_group,
                     &extraction, error));
    const double seconds = (clock_seconds() - began) / group_threads_count(groups, count);
    for (int i = 0; i < count; i++)
        TRY(record_stage(&extraction.findings, seconds, groups[i].result, error));
    return kind != EXTRACT_FINAL ||
           findings_report_faults(&extraction.findings, extraction.ranks, error);
}
