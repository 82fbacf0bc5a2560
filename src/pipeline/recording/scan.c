#include "pipeline/recording/scan.h"

#include "base/observer.h"
#include "base/parallel.h"
#include "pipeline/recording/gpu_scanner.h"

#include <inttypes.h>
#include <omp.h>

/* A round has only this many stretches for each thread, as joining holds their spikes twice. */
enum { STRETCHES_A_THREAD = 4 };

struct scan {
    const struct scan_job *job;
    int threads;
    int workers;                      /* that take a stretch each, and divide the threads */
    struct stretch_scanner *scanners; /* one for each worker, opened when it is first needed */
    struct gpu_scanner gpu;

    int64_t round_size;
    struct stretches round;
    struct findings *parts; /* one for each of its stretches */

    int64_t reached;               /* the end of the last stretch that was mended */
    struct noise_tracker *carried; /* each channel's, at that frame */
    struct pool pool;
};

static void scan_free(struct scan *scan)
{
    gpu_scanner_free(&scan->gpu);
    for (int i = 0; scan->scanners && i < scan->workers; i++)
        stretch_scanner_free(&scan->scanners[i]);
    for (int64_t i = 0; scan->parts && i < scan->round_size; i++)
        findings_free(&scan->parts[i]);
    pool_free(&scan->pool);
}

static bool open_worker(struct scan *scan, int worker, sieve_error *error)
{
    struct stretch_scanner *scanner = &scan->scanners[worker];
    if (scanner->job ||
        stretch_scanner_open(scan->job, scan->workers > 1 ? 1 : scan->threads, scanner, error))
        return true;
    stretch_scanner_free(scanner);
    *scanner = (struct stretch_scanner){0};
    return false;
}

/* A short recording of many groups is better divided by group. */
static bool scan_open(const struct scan_job *job, struct stretches stretches, struct scan *scan,
                      sieve_error *error)
{
    scan->job = job;
    scan->threads = compute_threads(job->compute);
    const bool by_group = 2 * stretches.count <= smaller(scan->threads, job->group_count);
    scan->workers = by_group ? 1 : (int)smaller(scan->threads, stretches.count);
    scan->reached = -1;
    scan->scanners = TAKE(&scan->pool, struct stretch_scanner, scan->workers);
    scan->carried = TAKE(&scan->pool, struct noise_tracker, job->channel_count);
    TRY(pool_check(&scan->pool, error) && open_worker(scan, 0, error) &&
        gpu_scanner_open(scan->scanners, stretches, &scan->gpu, error));
    const int64_t on_gpu = (int64_t)scan->gpu.streams * scan->gpu.slots;
    scan->round_size =
        smaller(on_gpu > 0 ? on_gpu : (int64_t)STRETCHES_A_THREAD * scan->workers, stretches.count);
    scan->parts = TAKE(&scan->pool, struct findings, scan->round_size);
    TRY(pool_check(&scan->pool, error));
    for (int64_t i = 0; i < scan->round_size; i++)
        TRY(findings_open(job, &scan->parts[i], error));
    return true;
}

static bool scan_on_cpu(struct scan *scan, int worker, int64_t index,
                        const struct noise_tracker *trackers, sieve_error *error)
{
    return open_worker(scan, worker, error) &&
           stretch_scanner_scan(&scan->scanners[worker], &scan->round.list[index], trackers,
                                &scan->parts[index], error);
}

static bool scan_if_left(void *context, int64_t index, sieve_error *error)
{
    struct scan *scan = context;
    return scan->parts[index].from_gpu ||
           scan_on_cpu(scan, scan->workers > 1 ? omp_get_thread_num() : 0, index, NULL, error);
}

static bool scan_on_gpu(struct scan *scan, sieve_error *error)
{
    for (int64_t i = 0; i < scan->round.count; i++)
        findings_clear(&scan->parts[i]);
    if (scan->gpu.streams == 0 || gpu_scanner_scan(&scan->gpu, scan->round, scan->parts, error))
        return true;
    TRY(device_may_fall_back(scan->job->compute, scan->gpu.devices.each->device,
                             scan->job->observer, error));
    gpu_scanner_free(&scan->gpu);
    for (int64_t i = 0; i < scan->round.count; i++)
        findings_clear(&scan->parts[i]);
    return true;
}

/* One worker's threads go to its groups, which they could not from within a team. */
static bool scan_round(struct scan *scan, sieve_error *error)
{
    TRY(scan_on_gpu(scan, error));
    if (scan->workers > 1)
        return parallel_for(scan->round.count, scan->workers, scan_if_left, scan, error);
    for (int64_t i = 0; i < scan->round.count; i++)
        TRY(scan_if_left(scan, i, error));
    return true;
}

static bool is_lost_throughout(const struct fault_counts *counts, const struct stretch *stretch)
{
    int64_t lost = 0;
    for (int fault = 0; fault < FAULT_COUNT; fault++)
        lost += counts->samples[fault];
    return lost == stretch->end - stretch->first;
}

/* A noise tracker can remember more than a lead-in shows. A channel that was very noisy stays out
 * while it is somewhat so, and it keeps its slow level while it is out. Where that makes a
 * difference, the stretch is scanned again with the trackers that the one before it ended with. */
static bool mend_border(struct scan *scan, int64_t index, sieve_error *error)
{
    const struct stretch *stretch = &scan->round.list[index];
    const struct findings *part = &scan->parts[index];
    struct noise_tracker *carried = scan->carried;
    const int channels = scan->job->channel_count;
    bool again = false;
    for (int i = 0; stretch->first == scan->reached && i < channels; i++) {
        const bool differs = !is_lost_throughout(&part->counts[i], stretch) &&
                             !noise_tracker_agrees(&carried[i], &part->at_first[i]);
        if (differs)
            part->at_first[i] = carried[i];
        again |= differs;
    }
    TRY(!again || scan_on_cpu(scan, 0, index, part->at_first, error));
    for (int i = 0; i < channels; i++) {
        const float slow = carried[i].slow;
        carried[i] = part->at_end[i];
        if (stretch->first == scan->reached && is_lost_throughout(&part->counts[i], stretch))
            carried[i].slow = slow;
    }
    scan->reached = stretch->end;
    return true;
}

bool scan_stretches(const struct scan_job *job, struct stretches stretches, struct findings *whole,
                    sieve_error *error)
{
    if (stretches.count == 0)
        return true;
    AUTO(scan) scan = {0};
    TRY(scan_open(job, stretches, &scan, error));
    if (scan.gpu.streams > 0)
        whole->card = pool_print(&whole->pool, "%s", scan.gpu.devices.each->device->name);
    TRY(pool_check(&whole->pool, error));
    int64_t on_cpu = 0;
    for (int64_t done = 0; done < stretches.count; done += scan.round.count) {
        scan.round = (struct stretches){stretches.list + done,
                                        smaller(scan.round_size, stretches.count - done)};
        TRY(scan_round(&scan, error));
        for (int64_t i = 0; i < scan.round.count; i++) {
            TRY(mend_border(&scan, i, error));
            on_cpu += !scan.parts[i].from_gpu;
        }
        const double rounds = (double)stretches.count / (double)scan.round.count;
        TRY(done > 0 || findings_reserve(whole, scan.parts, scan.round.count, rounds, error));
        TRY(findings_join(whole, scan.parts, scan.round.count, scan.threads, error));
        observer_progress(job->observer, "finding spikes",
                          (double)(done + scan.round.count) / (double)stretches.count);
    }
    if (scan.gpu.streams > 0 && on_cpu > 0)
        observer_note(job->device_observer,
                      "the GPU left %" PRId64 " of %" PRId64 " stretches to the CPU, as they have "
                      "samples that are left out, or very many spikes",
                      on_cpu, stretches.count);
    return true;
}
