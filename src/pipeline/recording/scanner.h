/* From a recording's frames to every group's spikes: one conditioner, and a detector for each
 * group. Offline and live sorting both go through it. */
#pragma once

#include "stages/detect/detector.h"
#include "stages/preprocess/preprocess.h"

struct scanner {
    struct preprocessor preprocessor;
    struct detector *detectors; /* one that is given no sink is skipped */
    int count;
    int64_t frames; /* so far */
    struct pool pool;
};

/* The front ends must outlive it. */
bool scanner_open(const struct recording *recording,
                  const struct detection_parameters *const *detections, int count,
                  const struct compute_settings *compute, struct scanner *scanner,
                  sieve_error *error);
void scanner_free(struct scanner *scanner);

/* Takes the next frames, up to preprocessor.most_frames of them. If `frames` is NULL, it reads
 * them from the recording. */
bool scanner_push(struct scanner *scanner, const void *frames, int count, sieve_error *error);

/* After the last frame: settles the spikes that are still waiting for what follows them. */
bool scanner_finish(struct scanner *scanner, sieve_error *error);

/* The most spikes that a push of so many frames, or the finish, can report. */
int64_t scanner_most_spikes(const struct scanner *scanner, int frames);
