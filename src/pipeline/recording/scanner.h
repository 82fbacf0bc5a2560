/* From a recording's frames to every group's spikes, offline and live: one preprocessor, and then
 * for each group the detector or, once it has a model, the matcher. */
#pragma once

#include "compute/device.h"
#include "pipeline/recording/kept_traces.h"
#include "stages/detect/detector.h"
#include "stages/match/matcher.h"
#include "stages/preprocess/preprocess.h"

struct detected_spike {
    int64_t place;         /* of the peak */
    int64_t decided;       /* the last sample that it waited for */
    const float *waveform; /* with its neighbours' templates taken away */
    uint32_t missing;      /* a bit for each channel that was blank */

    float extreme;       /* without a model: at the peak, in deviations, with its sign */
    bool clear;          /* and whether noise could not have given it that sign */
    struct match match;  /* with one; otherwise all zero */
    const float *shares; /* each unit's probability, or NULL */
};

/* Spikes come in time order. */
struct spike_sink {
    bool (*take)(void *context, const struct detected_spike *spike, sieve_error *error);
    void *context;
};

struct group_scanner {
    struct spike_sink sink; /* a group that is given none is skipped */
    struct residual residual;
    struct detector detector;
    struct matcher matcher; /* its templates may be set between pushes, or by the sink */
    int64_t decided;
};

struct scanner {
    struct open_device opened;
    struct preprocessor preprocessor;
    struct group_scanner *groups;
    int count;
    int64_t frames;           /* so far */
    int64_t limit;            /* the end of the recording, once that is known */
    struct kept_traces *kept; /* takes all that is searched, unless it is NULL */
    struct pool pool;
};

/* Opens the device for the stages that take a trace a block at a time, which is the CPU. */
bool scanner_open_device(const struct compute_settings *compute, struct open_device *opened,
                         sieve_error *error);

/* Measures the parameters of the groups that they name; see stages/preprocess/calibrate.h. */
bool scanner_calibrate(const struct recording *recording, const struct sieve_settings *settings,
                       const sieve_observer *observer,
                       struct detection_parameters *const *detections, int count,
                       sieve_error *error);

/* The recording and the parameters must outlive it, and it must not move. */
bool scanner_open(const struct recording *recording,
                  const struct detection_parameters *const *detections, int count,
                  const struct compute_settings *compute, struct scanner *scanner,
                  sieve_error *error);
void scanner_free(struct scanner *scanner);

/* Takes the next frames, up to preprocessor.most_frames of them. */
bool scanner_push(struct scanner *scanner, const void *frames, int count, sieve_error *error);

/* Reads and takes all the frames that are left in the recording. */
bool scanner_read_all(struct scanner *scanner, sieve_error *error);

/* Begins the search anew, at a frame that is the next to be pushed. It leaves the preprocessor as
 * it is. */
void scanner_restart(struct scanner *scanner, int64_t first);

/* After the last frame: settles the spikes that are still waiting for what follows them. */
bool scanner_flush(struct scanner *scanner, sieve_error *error);

/* Searches traces that were kept, in place of a restart, its pushes and any flush. The recording
 * has so many frames. */
bool scanner_replay(struct scanner *scanner, const struct kept_traces *kept, int64_t frames,
                    sieve_error *error);

/* The most spikes that a push of so many frames, or the flush, can report. */
int64_t scanner_most_spikes(const struct scanner *scanner, int frames);
