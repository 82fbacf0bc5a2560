#include "pipeline/recording/scanner.h"

bool scanner_open(const struct recording *recording,
                  const struct detection_parameters *const *detections, int count,
                  const struct compute_settings *compute, struct scanner *scanner,
                  sieve_error *error)
{
    scanner->detectors = TAKE(&scanner->pool, struct detector, count);
    TRY(pool_check(&scanner->pool, error));
    scanner->count = count;
    TRY(preprocessor_open(recording, detections, count, false, compute, &scanner->preprocessor,
                          error));
    for (int i = 0; i < count; i++)
        TRY(detector_open(detections[i], scanner->preprocessor.filter.delay, &scanner->detectors[i],
                          error));
    return true;
}

void scanner_free(struct scanner *scanner)
{
    for (int i = 0; i < scanner->count; i++)
        detector_free(&scanner->detectors[i]);
    preprocessor_free(&scanner->preprocessor);
    pool_free(&scanner->pool);
}

static bool detect(struct scanner *scanner, int count, sieve_error *error)
{
    const int threads = (int)smaller(scanner->preprocessor.threads, scanner->count);
    bool detected = true;
#pragma omp parallel for schedule(dynamic) num_threads(threads) if (threads > 1)
    for (int i = 0; i < scanner->count; i++) {
        sieve_error own;
        if (!scanner->detectors[i].sink.take ||
            detector_push(&scanner->detectors[i], scanner->preprocessor.by_column, count, &own))
            continue;
#pragma omp critical
        {
            detected = false;
            *error = own;
        }
    }
    return detected;
}

bool scanner_push(struct scanner *scanner, const void *frames, int count, sieve_error *error)
{
    if (frames)
        preprocessor_push(&scanner->preprocessor, frames, scanner->frames, count);
    else
        TRY(preprocessor_read(&scanner->preprocessor, scanner->frames, count, error));
    scanner->frames += count;
    return detect(scanner, count, error);
}

/* The frames that must follow a trough before it is sure to have been reported. */
static int longest_delay(const struct scanner *scanner)
{
    int64_t wait = 0;
    for (int i = 0; i < scanner->count; i++)
        wait = larger(wait, detector_longest_wait(&scanner->detectors[i]));
    return scanner->preprocessor.filter.delay + (int)wait + 1;
}

bool scanner_finish(struct scanner *scanner, sieve_error *error)
{
    struct preprocessor *preprocessor = &scanner->preprocessor;
    for (int i = 0; i < scanner->count; i++)
        scanner->detectors[i].limit = scanner->frames;
    for (int left = longest_delay(scanner); left > 0; left -= preprocessor->most_frames) {
        const int count = (int)smaller(left, preprocessor->most_frames);
        preprocessor_flush(preprocessor, count);
        TRY(detect(scanner, count, error));
    }
    return true;
}

/* A push lets a detector past as many samples, and past a chain that had been waiting. */
int64_t scanner_most_spikes(const struct scanner *scanner, int frames)
{
    const int64_t samples = larger(frames, longest_delay(scanner)) + longest_delay(scanner);
    int64_t chains = 0;
    for (int i = 0; i < scanner->count; i++)
        chains += samples / (scanner->detectors[i].slack + 1) + 1;
    return chains * MOST_EVENTS;
}
