/* Sorting a trace of wires and tetrodes.
 *
 * The frames are converted to suit the models, scanned at once, and also kept for one second. The
 * first second gives the noise of the groups that have no model. Later seconds are measured again
 * in the background, as excerpts. Any change that results takes effect at a tick, which is a fixed
 * quarter of a second of signal, so the answers do not depend on the size of the reads. */
#include "commands/stream/trace/review.h"
#include "commands/stream/trace/slip_watch.h"
#include "pipeline/online/pace.h"

#include <stdlib.h>
#include <string.h>

enum { TICKS_A_SECOND = 4 };

/* Every eighth second is measured, and so is each of the first eight after a calibration. */
enum { ROUTINE_EXCERPT = 8 };

/* Lost signal is reported when it reaches this many seconds, and at every tenfold of that. */
static const double FIRST_LOSS_TOLD = 1;

/* Repeated frames at the start are skipped if they fill one part in this many of a second. */
enum { DEAD_START_PARTS = 100 };

struct wires {
    struct live_trace *trace;
    int count;
    struct live_detector *detectors;
    struct review *reviews;
    struct detection_parameters **detections;

    struct rewiring rewiring;
    struct slip_watch slip_watch;
    struct recording recording; /* of the frames as they are scanned */

    /* The present second, which begins at the frame `first`, and the one that is measured. */
    char *second, *measured;
    int64_t first, filled, tick;

    bool calibrated, scanning;
    struct scanner scanner;
    struct live_spikes pending;
    double next_loss_told;

    struct excerpt excerpt;
    struct task measuring;
    int64_t excerpt_first, seconds;
    bool stale; /* whether the excerpt is of frames that were converted otherwise */
    struct pace pace;
};

static void plan_conversion(struct wires *wires)
{
    rewiring_plan(&wires->rewiring);
    wires->recording.dtype = rewiring_dtype(&wires->rewiring);
}

/* ---- Scanning ---- */

/* From the first frame of the present second on. */
static bool start_scanning(struct wires *wires, sieve_error *error)
{
    struct compute_settings compute = wires->trace->groups->settings->compute;
    compute.threads = 1;
    scanner_free(&wires->scanner);
    wires->scanner = (struct scanner){0};
    TRY(scanner_open(&wires->recording,
                     (const struct detection_parameters *const *)wires->detections, wires->count,
                     &compute, &wires->scanner, error));
    scanner_restart(&wires->scanner, wires->first);
    for (int i = 0; i < wires->count; i++) {
        wires->detectors[i].scanner = &wires->scanner.groups[i];
        wires->detectors[i].channels = &wires->scanner.preprocessor.groups[i];
        TRY(live_detector_open(&wires->detectors[i], error));
    }
    if (!wires->scanning)
        wires->pending.spikes = TAKE(&wires->trace->pool, struct live_spike,
                                     scanner_most_spikes(&wires->scanner, LIVE_BLOCK_FRAMES));
    wires->scanning = true;
    wires->next_loss_told = FIRST_LOSS_TOLD;
    return pool_check(&wires->trace->pool, error);
}

/* Spikes are ordered by the last sample that each waited for, which does not depend on the size of
 * the reads. */
static int by_decision(const void *left, const void *right)
{
    const struct live_spike *a = left, *b = right;
    if (a->decided != b->decided)
        return a->decided < b->decided ? -1 : 1;
    return a->order - b->order;
}

static bool answer_pending(struct wires *wires, sieve_error *error)
{
    struct live_spikes *pending = &wires->pending;
    qsort(pending->spikes, pending->count, sizeof *pending->spikes, by_decision);
    for (const struct live_spike *spike = pending->spikes; spike < pending->spikes + pending->count;
         spike++)
        TRY(live_trace_answer(wires->trace, spike->answer, error));
    pending->count = 0;
    return true;
}

/* The user must not wait for the end of the day to be told that a channel has died. */
static void report_losses(struct wires *wires)
{
    if (faults_worst_loss(&wires->scanner.preprocessor) < wires->next_loss_told)
        return;
    faults_report(&wires->scanner.preprocessor, wires->trace->groups->observer);
    wires->next_loss_told *= 10;
}

/* Scans the frames of the present second that have not been scanned yet. */
static bool scan(struct wires *wires, sieve_error *error)
{
    trace_clock_exclude(&wires->trace->clock, &wires->recording);
    for (int64_t done; (done = wires->scanner.frames - wires->first) < wires->filled;) {
        TRY(scanner_push(&wires->scanner,
                         wires->second + done * recording_frame_bytes(&wires->recording),
                         (int)smaller(LIVE_BLOCK_FRAMES, wires->filled - done), error) &&
            answer_pending(wires, error));
        report_losses(wires);
    }
    return true;
}

/* ---- The first second ---- */

static struct recording view_second(const struct wires *wires)
{
    return (struct recording){wires->recording.name,     wires->filled,
                              wires->recording.channels, wires->recording.sample_rate,
                              wires->recording.dtype,    .direct = wires->second};
}

/* In a run that is resumed, the groups that have a model keep its filter and thresholds. */
static bool calibrate(struct wires *wires, const sieve_observer *observer, sieve_error *error)
{
    const struct recording second = view_second(wires);
    TRY(scanner_calibrate(&second, wires->trace->groups->settings, observer, wires->detections,
                          wires->count, error));
    for (int i = 0; i < wires->count; i++)
        if (online_model_to_keep(wires->detectors[i].group->sorter.online))
            live_detector_take_models(&wires->detectors[i]);
    return true;
}

/* A rig may send one frame over and over until its amplifier is on. */
static void skip_dead_start(struct wires *wires)
{
    const size_t size = (size_t)recording_frame_bytes(&wires->recording);
    int64_t dead = 0;
    while (dead + 1 < wires->filled &&
           !memcmp(wires->second + dead * size, wires->second + (dead + 1) * size, size))
        dead++;
    if (dead < wires->filled / DEAD_START_PARTS)
        return;
    wires->filled -= dead;
    wires->first += dead;
    memmove(wires->second, wires->second + dead * size, wires->filled * size);
}

static bool begin(struct wires *wires, sieve_error *error)
{
    wires->calibrated = true;
    return calibrate(wires, wires->trace->groups->observer, error) &&
           start_scanning(wires, error) && scan(wires, error);
}

/* ---- Excerpts ---- */

static void begin_second(struct wires *wires)
{
    wires->first += wires->filled;
    wires->filled = 0;
    for (int i = 0; i < wires->count; i++)
        review_begin_second(&wires->reviews[i]);
}

static bool start_excerpt(struct wires *wires, bool waits, sieve_error *error)
{
    bool wanted = (wires->calibrated && wires->seconds < ROUTINE_EXCERPT) ||
                  wires->seconds % ROUTINE_EXCERPT == 0;
    wires->seconds++;
    for (int i = 0; i < wires->count; i++)
        wanted |= review_is_urgent(&wires->reviews[i]);
    if (!wanted || wires->measuring.started)
        return true;
    excerpt_clear(&wires->excerpt);
    for (int i = 0; i < wires->count; i++)
        review_ask(&wires->reviews[i], &wires->excerpt.groups[i]);
    wires->excerpt.recording = view_second(wires);
    wires->excerpt_first = wires->first;
    wires->stale = false;
    char *spare = wires->measured;
    wires->measured = wires->second;
    wires->second = spare;
    return task_start(&wires->measuring, excerpt_measure, &wires->excerpt,
                      waits ? TASK_INLINE : TASK_BACKGROUND, error);
}

static bool end_excerpt(struct wires *wires, sieve_error *error)
{
    TRY(task_finish(&wires->measuring, error));
    for (int i = 0; wires->excerpt.measured && !wires->stale && i < wires->count; i++)
        TRY(review_take(&wires->reviews[i], &wires->excerpt.groups[i], wires->excerpt_first,
                        error));
    return true;
}

/* The few spikes that were waiting for their last samples are lost. */
static bool restart(struct wires *wires, sieve_error *error)
{
    faults_report(&wires->scanner.preprocessor, wires->trace->groups->observer);
    for (int i = 0; i < wires->count; i++)
        review_renew_detection(&wires->reviews[i]);
    plan_conversion(wires);
    wires->stale = true;
    begin_second(wires);
    return start_scanning(wires, error);
}

static bool tick(struct wires *wires, sieve_error *error)
{
    const bool waits =
        pace_waits(&wires->pace, &wires->trace->groups->settings->stream, 0.5 / TICKS_A_SECOND);
    const bool ends_second = wires->filled == TICKS_A_SECOND * wires->tick;
    TRY(!ends_second || start_excerpt(wires, waits, error));
    if (wires->measuring.started && (waits || task_is_done(&wires->measuring)))
        TRY(end_excerpt(wires, error));
    bool changed = false;
    for (int i = 0; i < wires->count; i++)
        TRY(online_test_fit(wires->detectors[i].group->sorter.online, waits, error));
    TRY(slip_watch_tick(&wires->slip_watch, waits, error));
    for (int i = 0; i < wires->count; i++)
        changed |= review_needs_restart(&wires->reviews[i]);
    if (ends_second && !changed)
        begin_second(wires);
    return !changed || restart(wires, error);
}

/* ---- The sorter ---- */

static bool take_memory(struct wires *wires, sieve_error *error)
{
    struct pool *pool = &wires->trace->pool;
    const int channels = wires->recording.channels;
    const size_t size = (size_t)larger((int64_t)dtype_size(wires->recording.dtype), sizeof(float));
    wires->tick = samples_in(1.0 / TICKS_A_SECOND, wires->recording.sample_rate);
    wires->second = pool_take(pool, TICKS_A_SECOND * wires->tick * channels, size);
    wires->measured = pool_take(pool, TICKS_A_SECOND * wires->tick * channels, size);
    wires->rewiring = rewiring_take(wires->trace, LIVE_BLOCK_FRAMES, pool);
    wires->slip_watch.rewiring = &wires->rewiring;
    return pool_check(pool, error);
}

static bool add_groups(struct wires *wires, sieve_error *error)
{
    struct live_trace *trace = wires->trace;
    const int count = trace->recording.group_count;
    wires->detectors = TAKE(&trace->pool, struct live_detector, count);
    wires->reviews = TAKE(&trace->pool, struct review, count);
    wires->detections = TAKE(&trace->pool, struct detection_parameters *, count);
    wires->excerpt.groups = TAKE(&trace->pool, struct excerpt_group, count);
    TRY(pool_check(&trace->pool, error));
    wires->count = wires->excerpt.count = count;
    for (int i = 0; i < count; i++) {
        struct live_detector *detector = &wires->detectors[i];
        *detector = (struct live_detector){.detection.group = trace->recording.groups[i],
                                           .group = live_trace_group(trace, i),
                                           .pending = &wires->pending,
                                           .trace = trace};
        wires->detections[i] = &detector->detection;
        wires->reviews[i] = (struct review){.detector = detector};
    }
    return true;
}

static bool open_wires(struct live_trace *trace, sieve_error *error)
{
    struct wires *wires = trace->state = TAKE(&trace->pool, struct wires, 1);
    TRY(pool_check(&trace->pool, error));
    wires->trace = trace;
    wires->recording = trace->recording;
    wires->recording.microvolts = NULL;
    wires->excerpt.settings = trace->groups->settings;
    TRY(add_groups(wires, error));
    bool modelled = true;
    for (int i = 0; i < wires->count; i++)
        modelled &= online_model_to_keep(wires->detectors[i].group->sorter.online) != NULL;
    for (int i = 0; modelled && i < wires->count; i++)
        live_detector_take_models(&wires->detectors[i]);
    /* A calibration on no frames, so that bad settings are refused before any input is taken. */
    TRY((modelled || calibrate(wires, NULL, error)) && take_memory(wires, error));
    plan_conversion(wires);
    begin_second(wires);
    return !modelled || start_scanning(wires, error);
}

static bool push_wires(struct live_trace *trace, const char *frames, int64_t count,
                       sieve_error *error)
{
    struct wires *wires = trace->state;
    const int64_t second = TICKS_A_SECOND * wires->tick;
    while (count > 0) {
        const int64_t taken =
            smaller(smaller(count, LIVE_BLOCK_FRAMES), wires->tick - wires->filled % wires->tick);
        rewiring_convert(&wires->rewiring, frames, taken,
                         wires->second + wires->filled * recording_frame_bytes(&wires->recording));
        slip_watch_push(&wires->slip_watch, frames, taken);
        wires->filled += taken;
        frames += taken * recording_frame_bytes(&trace->recording);
        count -= taken;
        if (!wires->scanning && wires->filled == second)
            skip_dead_start(wires);
        TRY(wires->scanning ? scan(wires, error) : wires->filled < second || begin(wires, error));
        TRY(!wires->scanning || wires->filled % wires->tick > 0 || tick(wires, error));
    }
    return true;
}

static bool end_wires(struct live_trace *trace, sieve_error *error)
{
    struct wires *wires = trace->state;
    if (!wires->scanning && wires->filled == 0)
        return true;
    TRY((wires->scanning || begin(wires, error)) && scan(wires, error) &&
        scanner_flush(&wires->scanner, error) && answer_pending(wires, error));
    faults_report(&wires->scanner.preprocessor, trace->groups->observer);
    return true;
}

static void close_wires(struct live_trace *trace)
{
    struct wires *wires = trace->state;
    task_discard(&wires->measuring);
    excerpt_clear(&wires->excerpt);
    slip_watch_free(&wires->slip_watch);
    for (int i = 0; i < wires->count; i++)
        live_detector_free(&wires->detectors[i]);
    scanner_free(&wires->scanner);
}

const struct trace_sorter wire_sorter = {open_wires, push_wires, end_wires, close_wires};
