/* The preprocessor must settle before each cut. Where hum is removed that takes far longer than the
 * cut, so it starts only at the points of a grid, and serves all the cuts up to the next point. A
 * group is filtered alone, unless a common reference needs the other groups' channels. */
#include "pipeline/recording/wide_cuts.h"

#include "base/parallel.h"
#include "pipeline/recording/scanner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A batch has one preprocessor, and releases the recording's frames once. */
enum { CUTS_A_BATCH = 32 };

struct cutter {
    const struct pipeline *pipeline;
    const struct device *device;
    const struct detection_parameters **detections;
    bool together; /* whether all the groups are filtered for each cut */
    const struct wide_cut *cuts;
    int samples;
    int64_t *batches; /* the first cut of each, and then the count of the cuts */
};

static int by_place(const void *left, const void *right, void *together)
{
    const struct wide_cut *a = left, *b = right;
    if (a->group != b->group && !*(const bool *)together)
        return a->group - b->group;
    return (a->first > b->first) - (a->first < b->first);
}

/* The traces lag the frames, so this is the frame whose push gives the cut's first sample. */
static int64_t first_push(const struct preprocessor *preprocessor, const struct wide_cut *cut)
{
    return cut->first + preprocessor->filter.delay;
}

static int64_t start_for(const struct preprocessor *preprocessor, const struct wide_cut *cut)
{
    const int64_t settling = preprocessor_settling(preprocessor);
    const int64_t step = larger(settling - preprocessor->filter.length, 1);
    return larger(first_push(preprocessor, cut) / step * step - settling, 0);
}

/* Copies what the last block holds of a cut. */
static void take_block(const struct cutter *cutter, const struct preprocessor *preprocessor,
                       const struct wide_cut *cut)
{
    const struct traces block =
        preprocessor_part(preprocessor, &preprocessor->filtered, cutter->together ? cut->group : 0);
    const int64_t offset = first_push(preprocessor, cut) - preprocessor->first;
    const int64_t from = larger(offset, 0), end = smaller(offset + cutter->samples, block.samples);
    for (int64_t channel = 0; from < end && channel < block.channels; channel++)
        memcpy(cut->values + channel * cutter->samples + (from - offset),
               traces_channel(&block, (int)channel) + from, sizeof(float) * (end - from));
}

/* The cuts from `first` up to `end` have the same start. */
static bool fill_run(const struct cutter *cutter, struct preprocessor *preprocessor,
                     const struct wide_cut *first, const struct wide_cut *end, sieve_error *error)
{
    const struct recording *recording = preprocessor->recording;
    const int64_t start = start_for(preprocessor, first);
    const int64_t stop =
        smaller(first_push(preprocessor, end - 1) + cutter->samples, recording->frames);
    TRY(preprocessor_seek(preprocessor, start, error));
    for (int64_t frame = start; frame < stop; frame += preprocessor->most_frames) {
        const int count = (int)smaller(preprocessor->most_frames, stop - frame);
        const void *frames = NULL;
        TRY(recording_view(recording, frame, count, preprocessor->stored, &frames, error));
        preprocessor_push(preprocessor, frames, frame, count);
        for (const struct wide_cut *cut = first; cut < end; cut++)
            take_block(cutter, preprocessor, cut);
    }
    for (const struct wide_cut *cut = first; cut < end; cut++)
        if (first_push(preprocessor, cut) < preprocessor->filter.length ||
            first_push(preprocessor, cut) + cutter->samples > stop)
            *cut->values = NAN;
    return true;
}

static bool fill_batch(void *context, int64_t batch, sieve_error *error)
{
    const struct cutter *cutter = context;
    const struct recording *recording = cutter->pipeline->recording;
    const struct wide_cut *first = cutter->cuts + cutter->batches[batch];
    const struct wide_cut *end = cutter->cuts + cutter->batches[batch + 1];
    AUTO(preprocessor) preprocessor = {0};
    TRY(observer_allows(cutter->pipeline->observer, error) &&
        preprocessor_open(
            cutter->device, recording, cutter->detections + (cutter->together ? 0 : first->group),
            cutter->together ? recording->group_count : 1, false, &preprocessor, error));
    for (const struct wide_cut *run = first, *next = first; run < end; run = next) {
        while (next < end && start_for(&preprocessor, next) == start_for(&preprocessor, run))
            next++;
        TRY(fill_run(cutter, &preprocessor, run, next, error));
    }
    const int64_t start = start_for(&preprocessor, first);
    recording_release(recording, start, preprocessor.first + preprocessor.filtered.samples - start);
    return true;
}

/* Returns how many there are. */
static int64_t plan_batches(const struct cutter *cutter, int64_t count)
{
    const struct wide_cut *cuts = cutter->cuts;
    int64_t batches = 0;
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || i - cutter->batches[batches - 1] == CUTS_A_BATCH ||
            (!cutter->together && cuts[i].group != cuts[i - 1].group))
            cutter->batches[batches++] = i;
    cutter->batches[batches] = count;
    return batches;
}

bool wide_cuts_fill(const struct pipeline *pipeline, struct wide_cut *cuts, int64_t count,
                    int samples, sieve_error *error)
{
    const int groups = pipeline->recording->group_count;
    struct compute_settings compute = pipeline->groups->settings->compute;
    const int threads = compute_threads(&compute);
    compute.threads = 1;
    AUTO(open_device) opened = {0};
    TRY(scanner_open_device(&compute, &opened, error));
    AUTO(pool) pool = {0};
    struct cutter cutter = {pipeline,
                            opened.device,
                            TAKE(&pool, const struct detection_parameters *, groups),
                            pipeline->groups->result->model.detection.filter.reference !=
                                REFERENCE_NONE,
                            cuts,
                            samples,
                            TAKE(&pool, int64_t, count + 1)};
    TRY(pool_check(&pool, error));
    for (int i = 0; i < groups; i++)
        cutter.detections[i] = &pipeline->groups[i].result->model.detection;
    qsort_r(cuts, (size_t)count, sizeof *cuts, by_place, &cutter.together);
    return parallel_for(plan_batches(&cutter, count), threads, fill_batch, &cutter, error);
}
