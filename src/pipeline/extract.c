#include "pipeline/extract.h"

#include "input/frame_callback.h"
#include "pipeline/templates.h"
#include "pipeline/scanner.h"

#include <string.h>
#include <sys/mman.h>

enum { FIRST_BYTES = 1 << 20 };

/* What one group's detector has found. A record is a sample number and then a waveform. */
struct reaper {
    struct templates templates;
    struct contents *records;
    size_t record_bytes;
    int64_t count;
};

struct harvest {
    struct scanner scanner;
    struct reaper *reapers;
    int count;
    struct pool pool;
};

static void harvest_free(struct harvest *harvest)
{
    for (int i = 0; harvest->reapers && i < harvest->count; i++)
        templates_free(&harvest->reapers[i].templates);
    scanner_free(&harvest->scanner);
    pool_free(&harvest->pool);
}

/* A mapping grows without being copied, and its untouched end costs nothing. */
static bool grow(struct contents *contents, sieve_error *error)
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
    struct reaper *reaper = context;
    const size_t used = reaper->count * reaper->record_bytes;
    if (used + reaper->record_bytes > reaper->records->size)
        TRY(grow(reaper->records, error));
    char *record = (char *)reaper->records->bytes + used;
    memcpy(record, &spike->place, sizeof spike->place);
    memcpy(record + sizeof spike->place, spike->waveform,
           reaper->record_bytes - sizeof spike->place);
    reaper->count++;
    return true;
}

static bool open_reaper(struct group *group, struct detector *detector, struct reaper *reaper,
                        sieve_error *error)
{
    const struct model *model = &group->result.model;
    const struct front_end *front_end = &model->front_end;
    dataset_free(&group->dataset);
    group->dataset = (struct dataset){0};
    reaper->records = &group->dataset.contents;
    reaper->record_bytes =
        sizeof(int64_t) + sizeof(float) * front_end->group.count * front_end_samples(front_end);
    if (group->elsewhere)
        return true;
    detector->sink = (struct spike_sink){keep_spike, reaper};
    return model->unit_count == 0 ||
           templates_open(model, &group->settings.compute, detector, &reaper->templates, error);
}

static bool harvest_open(int count, struct group *groups, struct harvest *harvest,
                         sieve_error *error)
{
    const struct front_end **front_ends = TAKE(&harvest->pool, const struct front_end *, count);
    harvest->reapers = TAKE(&harvest->pool, struct reaper, count);
    harvest->count = count;
    TRY(pool_check(&harvest->pool, error));
    for (int i = 0; i < count; i++)
        front_ends[i] = &groups[i].result.model.front_end;
    TRY(scanner_open(front_ends, count, &groups->settings.compute, &harvest->scanner, error));
    for (int i = 0; i < count; i++)
        TRY(open_reaper(&groups[i], &harvest->scanner.detectors[i], &harvest->reapers[i], error));
    return true;
}

static bool describe(const struct recording *recording, const struct detector *detector,
                     const struct reaper *reaper, struct dataset *dataset, sieve_error *error)
{
    const struct front_end *front_end = detector->front_end;
    const char *records = dataset->contents.bytes;
    dataset->name = recording->name;
    dataset->rows =
        rows_packed(records ? records + sizeof(int64_t) : NULL, DTYPE_FLOAT32, reaper->count,
                    front_end->group.count, front_end_samples(front_end));
    dataset->rows.row_stride = (int64_t)reaper->record_bytes;
    dataset->layout_known = true;
    dataset->sample_rate = dataset->timestamp_rate = recording->sample_rate;
    dataset->duration = (double)recording->frames.rows / recording->sample_rate;
    dataset->fingerprint = detector->fingerprint;
    dataset->times = TAKE(&dataset->pool, double, reaper->count);
    dataset->timestamps = TAKE(&dataset->pool, int64_t, reaper->count);
    TRY(pool_check(&dataset->pool, error));
    for (int64_t i = 0; i < reaper->count; i++) {
        dataset->timestamps[i] = harvest_frame(dataset, i);
        dataset->times[i] = (double)dataset->timestamps[i] / recording->sample_rate;
    }
    return true;
}

int64_t harvest_frame(const struct dataset *dataset, int64_t row)
{
    int64_t frame = 0;
    memcpy(&frame, (const char *)dataset->contents.bytes + row * dataset->rows.row_stride,
           sizeof frame);
    return frame;
}

bool harvest_spikes(const struct recording *recording, struct group *groups,
                    const sieve_observer *observer, bool report, sieve_error *error)
{
    const int64_t frames = recording->frames.rows;
    AUTO(harvest) harvest = {0};
    TRY(harvest_open(recording->group_count, groups, &harvest, error));
    const int block = harvest.scanner.conditioner.most_frames;
    for (int64_t first = 0; first < frames; first += block) {
        const int count = (int)smaller(block, frames - first);
        TRY(scanner_push(&harvest.scanner, &recording->frames, first, count, error));
        TRY(feed_check(recording->leader->feed, error) && observer_allows(observer, error));
        recording_release(recording, first, count);
        observer_progress(observer, "finding spikes", (double)first / (double)frames);
    }
    TRY(scanner_finish(&harvest.scanner, error));
    for (int i = 0; i < harvest.count; i++)
        TRY(describe(recording, &harvest.scanner.detectors[i], &harvest.reapers[i],
                     &groups[i].dataset, error) &&
            recording_give_gains(recording, &recording->groups[i], &groups[i].dataset, error));
    if (report)
        conditioner_report(&harvest.scanner.conditioner, observer);
    return true;
}
