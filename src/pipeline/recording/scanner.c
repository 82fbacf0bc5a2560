#include "pipeline/recording/scanner.h"

#include "base/parallel.h"
#include "stages/preprocess/calibrate.h"

bool scanner_open_device(const struct compute_settings *compute, struct open_device *opened,
                         sieve_error *error)
{
    struct compute_settings single = *compute;
    single.precision = PRECISION_SINGLE;
    return device_open_cpu(&single, opened, error);
}

bool scanner_calibrate(const struct recording *recording, const struct sieve_settings *settings,
                       const sieve_observer *observer,
                       struct detection_parameters *const *detections, int count,
                       sieve_error *error)
{
    AUTO(open_device) opened = {0};
    return scanner_open_device(&settings->compute, &opened, error) &&
           calibrate_detection(opened.device, recording, settings, observer, detections, count,
                               error);
}

bool scanner_open(const struct recording *recording,
                  const struct detection_parameters *const *detections, int count,
                  const struct compute_settings *compute, struct scanner *scanner,
                  sieve_error *error)
{
    struct pool *pool = &scanner->pool;
    scanner->groups = TAKE(pool, struct group_scanner, count);
    scanner->count = count;
    TRY(pool_check(pool, error) && scanner_open_device(compute, &scanner->opened, error));
    TRY(preprocessor_open(scanner->opened.device, recording, detections, count, false,
                          &scanner->preprocessor, error));
    for (int i = 0; i < count; i++) {
        struct group_scanner *group = &scanner->groups[i];
        group->residual = residual_take(detections[i], matcher_longest_wait(detections[i]), pool);
        group->detector = detector_take(&group->residual, pool);
        group->matcher = matcher_take(&group->residual, pool);
    }
    TRY(pool_check(pool, error));
    scanner_restart(scanner, 0);
    return true;
}

void scanner_free(struct scanner *scanner)
{
    preprocessor_free(&scanner->preprocessor);
    open_device_free(&scanner->opened);
    pool_free(&scanner->pool);
}

static bool report(const struct scanner *scanner, struct group_scanner *group,
                   struct detected_spike spike, sieve_error *error)
{
    spike.decided = group->decided = larger(group->decided, spike.decided);
    return spike.place >= scanner->limit || group->sink.take(group->sink.context, &spike, error);
}

static bool report_crossing(const struct scanner *scanner, struct group_scanner *group,
                            sieve_error *error)
{
    const struct detector *detector = &group->detector;
    const struct residual *residual = &group->residual;
    group->matcher.floor = residual->cursor;
    return report(scanner, group,
                  (struct detected_spike){detector->place,
                                          detector->place + detection_wait(residual->detection),
                                          detector->waveform, detector->missing,
                                          .extreme = detector->extreme, .clear = detector->clear},
                  error);
}

static bool report_matches(const struct scanner *scanner, struct group_scanner *group,
                           sieve_error *error)
{
    const struct matcher *matcher = &group->matcher;
    for (const struct matched_spike *spike = matcher->spikes;
         spike < matcher->spikes + matcher->count; spike++)
        TRY(report(scanner, group,
                   (struct detected_spike){spike->place, matcher->decided, spike->waveform,
                                           spike->missing, .match = spike->match,
                                           .shares = spike->shares},
                   error));
    return true;
}

/* Of all the groups' channels. */
struct block {
    const struct scanner *scanner;
    const struct traces *filtered, *scales;
};

static bool scan_group(void *context, int64_t index, sieve_error *error)
{
    const struct block *block = context;
    const struct scanner *scanner = block->scanner;
    const struct preprocessor *preprocessor = &scanner->preprocessor;
    struct group_scanner *group = &scanner->groups[index];
    const struct traces traces = preprocessor_part(preprocessor, block->filtered, (int)index);
    const struct traces scales = preprocessor_part(preprocessor, block->scales, (int)index);
    for (int done = 0; group->sink.take && done < traces.samples; done += RESIDUAL_PIECE) {
        const int count = (int)smaller(traces.samples - done, RESIDUAL_PIECE);
        const struct traces piece = traces_of_samples(&traces, done, count);
        const struct traces piece_scales = traces_of_samples(&scales, done, count);
        residual_append(&group->residual, &piece, &piece_scales);
        while (!group->matcher.templates && detector_next(&group->detector))
            TRY(report_crossing(scanner, group, error));
        while (group->matcher.templates && matcher_next(&group->matcher))
            TRY(report_matches(scanner, group, error));
    }
    return true;
}

static bool scan_groups(struct block block, sieve_error *error)
{
    const struct scanner *scanner = block.scanner;
    const int threads = (int)smaller(scanner->opened.device->threads, scanner->count);
    if (threads > 1)
        return parallel_for(scanner->count, threads, scan_group, &block, error);
    for (int i = 0; i < scanner->count; i++)
        TRY(scan_group(&block, i, error));
    return true;
}

static bool scan_last_block(const struct scanner *scanner, sieve_error *error)
{
    const struct preprocessor *preprocessor = &scanner->preprocessor;
    if (scanner->kept)
        kept_traces_add(scanner->kept, preprocessor);
    return scan_groups((struct block){scanner, &preprocessor->filtered, &preprocessor->scales},
                       error);
}

bool scanner_push(struct scanner *scanner, const void *frames, int count, sieve_error *error)
{
    preprocessor_push(&scanner->preprocessor, frames, scanner->frames, count);
    scanner->frames += count;
    return scan_last_block(scanner, error);
}

bool scanner_read_all(struct scanner *scanner, sieve_error *error)
{
    struct preprocessor *preprocessor = &scanner->preprocessor;
    const int64_t end = preprocessor->recording->frames;
    while (scanner->frames < end) {
        const int count = (int)smaller(preprocessor->most_frames, end - scanner->frames);
        TRY(preprocessor_read(preprocessor, scanner->frames, count, error));
        scanner->frames += count;
        TRY(scan_last_block(scanner, error));
    }
    return true;
}

void scanner_restart(struct scanner *scanner, int64_t first)
{
    scanner->frames = first;
    scanner->limit = INT64_MAX;
    for (struct group_scanner *group = scanner->groups; group < scanner->groups + scanner->count;
         group++) {
        residual_restart(&group->residual, first - scanner->preprocessor.filter.delay, first);
        detector_restart(&group->detector);
        matcher_restart(&group->matcher);
        group->decided = 0;
    }
}

/* The frames that must follow a peak before it is sure to have been reported. */
static int longest_delay(const struct scanner *scanner)
{
    int64_t wait = 0;
    for (int i = 0; i < scanner->count; i++)
        wait = larger(wait, matcher_longest_wait(scanner->groups[i].residual.detection));
    return scanner->preprocessor.filter.delay + (int)wait + 1;
}

bool scanner_flush(struct scanner *scanner, sieve_error *error)
{
    struct preprocessor *preprocessor = &scanner->preprocessor;
    scanner->limit = scanner->frames;
    for (int left = longest_delay(scanner); left > 0; left -= preprocessor->most_frames) {
        preprocessor_flush(preprocessor, (int)smaller(left, preprocessor->most_frames));
        TRY(scan_last_block(scanner, error));
    }
    return true;
}

bool scanner_replay(struct scanner *scanner, const struct kept_traces *kept, int64_t frames,
                    sieve_error *error)
{
    const struct preprocessor *preprocessor = &scanner->preprocessor;
    scanner_restart(scanner, kept->first);
    scanner->limit = frames;
    for (int done = 0; done < kept->filtered.samples; done += preprocessor->most_frames) {
        const int count = (int)smaller(preprocessor->most_frames, kept->filtered.samples - done);
        const struct traces filtered = traces_of_samples(&kept->filtered, done, count);
        const struct traces scales = traces_of_samples(&preprocessor->scales, 0, count);
        kept_traces_scales(kept, done, &scales);
        TRY(scan_groups((struct block){scanner, &filtered, &scales}, error));
    }
    return true;
}

/* A push lets a group past as many samples, and past a chain that had been waiting. */
int64_t scanner_most_spikes(const struct scanner *scanner, int frames)
{
    const int64_t samples = larger(frames, longest_delay(scanner)) + longest_delay(scanner);
    int64_t chains = 0;
    for (int i = 0; i < scanner->count; i++)
        chains += samples / (detection_slack(scanner->groups[i].residual.detection) + 1) + 1;
    return chains * MATCHER_MOST_SPIKES;
}
