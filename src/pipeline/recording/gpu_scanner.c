#include "pipeline/recording/gpu_scanner.h"

#include "base/algebra.h"
#include "base/observer.h"
#include "base/parallel.h"
#include "pipeline/recording/stretch_cache.h"

#include <string.h>

/* A block of frames fits a stage of the pinned ring. */
enum { BLOCK_BYTES = 1 << 22 };

/* A warp works through one group's stretch alone, so a batch takes about as long with this many as
 * with one. */
enum { WARPS_A_BATCH = 128 };

/* The rest of a card's memory, or of the cap on it, is left to the driver. */
static const double USABLE_SHARE = 0.8;

/* Measured on 16 tetrodes with 16 cores and an H100. A core takes as long over a sample, with all
 * the stages, as over this many multiply-adds. However small the job, a GPU needs these seconds. */
static const double SAMPLE_MULTIPLY_ADDS = 150, GPU_LATENCY = 0.35;

struct job_cost gpu_scanner_cost(const struct recording *recording)
{
    const double valid = (double)recording_valid_frames(recording);
    const double frames = valid * (1 + stretches_sample_share(valid / recording->sample_rate));
    return (struct job_cost){.multiply_adds[PRECISION_SINGLE] =
                                 frames * recording->channels * SAMPLE_MULTIPLY_ADDS,
                             .bytes = frames * (double)recording_frame_bytes(recording),
                             .gpu_latency = GPU_LATENCY};
}

static struct stretch_group_terms group_terms(const struct stretch_scanner *cpu, int index)
{
    const struct scanned_group *given = &cpu->job->groups[index];
    const struct group_state *state = &cpu->scanner.preprocessor.groups[index];
    const struct templates *templates = &cpu->groups[index].templates;
    return (struct stretch_group_terms){*given->detection,
                                        state->first,
                                        state->shortest_packet,
                                        given->wanted,
                                        given->model,
                                        templates->bank,
                                        templates->source.least_height,
                                        given->model ? session_time(given->model, 0) : 0};
}

static bool make_terms(struct stretch_scanner *cpu, struct stretches stretches,
                       struct gpu_scanner *scanner, sieve_error *error)
{
    const struct scan_job *job = cpu->job;
    const struct recording *recording = job->recording;
    struct preprocessor *preprocessor = &cpu->scanner.preprocessor;
    struct stretch_group_terms *groups =
        TAKE(&scanner->pool, struct stretch_group_terms, job->group_count);
    TRY(pool_check(&scanner->pool, error) && preprocessor_seek(preprocessor, 0, error));
    int64_t history = larger(preprocessor->filter.length, preprocessor->signs.stuck_steps);
    int64_t longest = 0;
    for (int i = 0; i < job->group_count; i++) {
        groups[i] = group_terms(cpu, i);
        history = larger(history, groups[i].shortest_packet);
    }
    for (int64_t i = 0; i < stretches.count; i++)
        longest = larger(longest, stretches.list[i].stop - stretches.list[i].start);
    history = (history + 3) / 4 * 4;
    const int64_t block = larger(BLOCK_BYTES / recording_frame_bytes(recording) - history, history);
    scanner->terms = (struct stretch_terms){recording->dtype,      recording->channels,
                                            recording->frames,     preprocessor->filter,
                                            preprocessor->signs,   job->group_count,
                                            job->channel_count,    groups,
                                            preprocessor->sources, preprocessor->channel_signs,
                                            (int)longest,          (int)smaller(block, longest),
                                            (int)history};
    return true;
}

/* Where stretches are large, a few streams take the memory of all. Whether a card is used thus does
 * not depend on the threads. */
static void divide_memory(int64_t stretches, struct gpu_scanner *scanner)
{
    const struct device *device = scanner->devices.each->device;
    const struct compute_settings *compute = scanner->job->compute;
    const int64_t open = scanner->devices.count;
    const int64_t cards =
        smaller(compute->gpus.count > 0 ? compute->gpus.count : device->visible_gpus, open);
    const int64_t a_card = (int64_t)(USABLE_SHARE * (double)device->capacity) * (open / cards);
    const int64_t one = device->stretches->bytes(&scanner->terms, 1);
    const int64_t each = device->stretches->bytes(&scanner->terms, 2) - one;
    scanner->streams = (int)smaller(smaller(open, a_card / one * cards), stretches);
    if (scanner->streams == 0)
        return;
    const int64_t share = a_card / ((scanner->streams + cards - 1) / cards);
    const int64_t useful = smaller((WARPS_A_BATCH - 1) / scanner->job->group_count,
                                   (stretches - 1) / scanner->streams);
    scanner->slots = 1 + (int)smaller((share - one) / each, useful);
}

bool gpu_scanner_open(struct stretch_scanner *cpu, struct stretches stretches,
                      struct gpu_scanner *scanner, sieve_error *error)
{
    const struct scan_job *job = scanner->job = cpu->job;
    const struct job_cost cost = gpu_scanner_cost(job->recording);
    if (!device_would_start_gpu(job->compute, &cost))
        return true;
    TRY(trace_devices_open(job->compute, &cost, job->device_observer, &scanner->devices, error));
    if (!scanner->devices.each->device->stretches)
        return true;
    scanner->batches = TAKE(&scanner->pool, struct stretch_batch *, scanner->devices.count);
    TRY(make_terms(cpu, stretches, scanner, error));
    divide_memory(stretches.count, scanner);
    if (scanner->streams == 0)
        observer_note(job->device_observer,
                      "the CPU finds the spikes, because a stretch of the recording does not fit "
                      "in the GPU's memory or in compute.gpu_memory");
    return true;
}

void gpu_scanner_free(struct gpu_scanner *scanner)
{
    for (int i = 0; i < scanner->streams; i++)
        if (scanner->batches[i])
            scanner->batches[i]->device->stretches->close(scanner->batches[i]);
    trace_devices_free(&scanner->devices);
    pool_free(&scanner->pool);
    *scanner = (struct gpu_scanner){0};
}

struct gpu_round {
    const struct gpu_scanner *scanner;
    struct stretches stretches;
    struct findings *parts;
};

/* The filter carries an exclusion on for its own length. */
static bool meets_exclusion(const struct gpu_scanner *scanner, const struct stretch *stretch)
{
    const struct recording *recording = scanner->job->recording;
    const int64_t next =
        recording_next_exclusion(recording, stretch->start - scanner->terms.filter.length);
    return next < recording->exclusion_count && recording->exclusions[next].first < stretch->stop;
}

static struct artefact_log *artefacts_of(const struct gpu_scanner *scanner,
                                         const struct stretch *stretch)
{
    return &scanner->job->cache->list[stretch->number].artefacts;
}

static bool load_stretch(const struct gpu_scanner *scanner, struct stretch_batch *batch, int slot,
                         const struct stretch *stretch, void *room, sieve_error *error)
{
    const struct stretch_terms *terms = &scanner->terms;
    const struct recording *recording = scanner->job->recording;
    for (int64_t first = stretch->start; first < stretch->stop; first += terms->block_frames) {
        const int count = (int)smaller(terms->block_frames, stretch->stop - first);
        const int64_t end = smaller(first + count, recording->frames);
        const int64_t from = smaller(larger(first - terms->history, 0), end - 1);
        struct stretch_block block = {slot, (int)(first - stretch->start), first, count,
                                      .held = {from, end - from}};
        TRY(observer_allows(scanner->job->observer, error) &&
            recording_view(recording, from, end - from, room, &block.frames, error) &&
            batch->device->stretches->load(batch, &block, error));
        recording_release(recording, from, end - from);
    }
    return true;
}

static bool take_findings(struct stretch_batch *batch, int slot,
                          const struct stretch_outcome *outcome, struct findings *findings,
                          sieve_error *error)
{
    const struct scan_job *job = findings->job;
    const double *expected = outcome->expected;
    findings_clear(findings);
    findings->from_gpu = true;
    memcpy(findings->at_first, outcome->at_first, sizeof *outcome->at_first * job->channel_count);
    memcpy(findings->at_end, outcome->at_end, sizeof *outcome->at_end * job->channel_count);
    for (int i = 0; i < job->group_count; i++) {
        const struct scanned_group *group = &job->groups[i];
        struct group_findings *found = &findings->groups[i];
        TRY(dynamic_array_extend(&found->records,
                                 outcome->spikes[i] * spike_record_bytes(group->detection),
                                 error) &&
            batch->device->stretches->take(batch, slot, i, found->records.items, error));
        if (group->model) {
            copy(found->expected, expected, group->model->unit_count);
            expected += group->model->unit_count;
        }
    }
    return true;
}

/* The streams take the round's stretches in turn. */
static bool scan_batch(void *context, int64_t stream, sieve_error *error)
{
    const struct gpu_round *round = context;
    const struct gpu_scanner *scanner = round->scanner;
    const struct stretch_terms *terms = &scanner->terms;
    const struct recording *recording = scanner->job->recording;
    struct device *device = scanner->devices.each[stream].device;
    struct stretch_batch **batch = &scanner->batches[stream];
    AUTO(pool) pool = {0};
    struct stretch *list = TAKE(&pool, struct stretch, scanner->slots);
    int64_t *places = TAKE(&pool, int64_t, scanner->slots);
    struct stretch_outcome *outcomes = TAKE(&pool, struct stretch_outcome, scanner->slots);
    void *room = pool_take(&pool, recording->direct ? 0 : terms->block_frames + terms->history,
                           recording_frame_bytes(recording));
    TRY(pool_check(&pool, error) &&
        (*batch || device->stretches->open(device, terms, scanner->slots, batch, error)));
    int count = 0;
    for (int64_t i = stream; i < round->stretches.count; i += scanner->streams) {
        list[count] = round->stretches.list[i];
        if (meets_exclusion(scanner, &list[count]) ||
            artefacts_of(scanner, &list[count])->frames.bytes > 0)
            continue;
        TRY(load_stretch(scanner, *batch, count, &list[count], room, error));
        places[count++] = i;
    }
    TRY(count == 0 || device->stretches->scan(*batch, list, count, outcomes, error));
    for (int slot = 0; slot < count; slot++) {
        if (outcomes[slot].declined)
            continue;
        artefacts_of(scanner, &list[slot])->complete = true;
        TRY(take_findings(*batch, slot, &outcomes[slot], &round->parts[places[slot]], error));
    }
    return true;
}

bool gpu_scanner_scan(struct gpu_scanner *scanner, struct stretches round, struct findings *parts,
                      sieve_error *error)
{
    const int streams = (int)smaller(scanner->streams, round.count);
    return parallel_for(streams, streams, scan_batch, &(struct gpu_round){scanner, round, parts},
                        error);
}
