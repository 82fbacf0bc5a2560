#include "pipeline/recording/extract.h"

#include "pipeline/group_threads.h"
#include "pipeline/recording/scanner.h"
#include "pipeline/recording/templates.h"

#include <string.h>
#include <sys/mman.h>

enum { FIRST_BYTES = 1 << 20 };

/* What one group's detector has found. A record is a sample number and then a waveform. */
struct group_spikes {
    struct templates templates;
    struct mapped_file *records;
    size_t record_bytes;
    int64_t count;
};

struct extraction {
    struct scanner scanner;
    struct group_spikes *groups_spikes;
    int count;
    struct pool pool;
};

static void extraction_free(struct extraction *extraction)
{
    for (int i = 0; extraction->groups_spikes && i < extraction->count; i++)
        templates_free(&extraction->groups_spikes[i].templates);
    scanner_free(&extraction->scanner);
    pool_free(&extraction->pool);
}

/* A mapping grows without being copied, and its untouched end costs nothing. */
static bool grow(struct mapped_file *contents, sieve_error *error)
{
    const size_t size = contents->size ? 2 * contents->size : FIRST_BYTES;
    void *bytes = contents->size ? mremap(contents->bytes, contents->size, size, MREMAP_MAYMOVE)
                                 : mmap(NULL, size, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return FAIL(error, SIEVE_NO_MEMORY,
                    "out of memory for the spikes; sort fewer groups at a time, or raise "
                    "detect.threshold");
    contents->bytes = bytes;
    contents->size = size;
    return true;
}

static bool keep_spike(void *context, const struct detected_spike *spike, sieve_error *error)
{
    struct group_spikes *group_spikes = context;
    const size_t used = group_spikes->count * group_spikes->record_bytes;
    if (used + group_spikes->record_bytes > group_spikes->records->size)
        TRY(grow(group_spikes->records, error));
    char *record = (char *)group_spikes->records->bytes + used;
    memcpy(record, &spike->place, sizeof spike->place);
    memcpy(record + sizeof spike->place, spike->waveform,
           group_spikes->record_bytes - sizeof spike->place);
    group_spikes->count++;
    return true;
}

static bool open_group_spikes(struct pipeline_group *group, struct detector *detector,
                              struct group_spikes *group_spikes, sieve_error *error)
{
    const struct model *model = &group->result->model;
    const struct detection_parameters *detection = &model->detection;
    found_spikes_free(&group->found);
    group_spikes->records = &group->found.records;
    group_spikes->record_bytes =
        sizeof(int64_t) + sizeof(float) * detection->group.count * detection_samples(detection);
    if (group->elsewhere)
        return true;
    detector->sink = (struct spike_sink){keep_spike, group_spikes};
    return model->unit_count == 0 || templates_open(model, &group->settings->compute, detector,
                                                    &group_spikes->templates, error);
}

static bool extraction_open(const struct recording *recording, struct pipeline_group *groups,
                            struct extraction *extraction, sieve_error *error)
{
    const int count = recording->group_count;
    const struct detection_parameters **detections =
        TAKE(&extraction->pool, const struct detection_parameters *, count);
    extraction->groups_spikes = TAKE(&extraction->pool, struct group_spikes, count);
    extraction->count = count;
    TRY(pool_check(&extraction->pool, error));
    for (int i = 0; i < count; i++)
        detections[i] = &groups[i].result->model.detection;
    TRY(scanner_open(recording, detections, count, &groups->settings->compute, &extraction->scanner,
                     error));
    for (int i = 0; i < count; i++)
        TRY(open_group_spikes(&groups[i], &extraction->scanner.detectors[i],
                              &extraction->groups_spikes[i], error));
    return true;
}

static bool describe(const struct recording *recording, const struct detector *detector,
                     const struct group_spikes *group_spikes, struct found_spikes *found,
                     sieve_error *error)
{
    const struct detection_parameters *detection = detector->detection;
    const struct channel_group *group = &detection->group;
    const char *records = found->records.bytes;
    double *microvolts = TAKE(&found->pool, double, group->count);
    found->times = TAKE(&found->pool, double, group_spikes->count);
    found->frames = TAKE(&found->pool, int64_t, group_spikes->count);
    TRY(pool_check(&found->pool, error));
    found->spikes = (struct spikes){
        recording->name,
        rows_packed(records ? records + sizeof(int64_t) : NULL, DTYPE_FLOAT32, group_spikes->count,
                    group->count, detection_samples(detection)),
        found->times,
        recording_gains(recording, group->channels, group->count, microvolts) ? microvolts : NULL,
        recording->sample_rate,
        .duration = (double)recording->frames / recording->sample_rate};
    found->spikes.rows.row_stride = (int64_t)group_spikes->record_bytes;
    for (int64_t i = 0; i < group_spikes->count; i++) {
        memcpy(&found->frames[i], records + i * group_spikes->record_bytes, sizeof(int64_t));
        found->times[i] = (double)found->frames[i] / recording->sample_rate;
    }
    return true;
}

bool extract_spikes(const struct recording *recording, struct pipeline_group *groups,
                    const sieve_observer *observer, enum extraction_kind kind, sieve_error *error)
{
    const double began = clock_seconds();
    const int64_t frames = recording->frames;
    AUTO(extraction) extraction = {0};
    TRY(extraction_open(recording, groups, &extraction, error));
    const int block = extraction.scanner.preprocessor.most_frames;
    for (int64_t first = 0; first < frames; first += block) {
        const int count = (int)smaller(block, frames - first);
        TRY(scanner_push(&extraction.scanner, NULL, count, error) &&
            observer_allows(observer, error));
        observer_progress(observer, "finding spikes", (double)first / (double)frames);
    }
    TRY(scanner_finish(&extraction.scanner, error));
    const double seconds =
        (clock_seconds() - began) / group_threads_count(groups, extraction.count);
    for (int i = 0; i < extraction.count; i++) {
        TRY(describe(recording, &extraction.scanner.detectors[i], &extraction.groups_spikes[i],
                     &groups[i].found, error));
        groups[i].result->seconds[STAGE_DETECT] += seconds;
    }
    if (kind == EXTRACT_FINAL)
        preprocessor_report(&extraction.scanner.preprocessor, observer);
    return true;
}
