/* Sorting one channel group: fit a model to its spikes, and apply a model to them. Every command
 * sorts through these two calls.
 *
 *     AUTO(pipeline) pipeline = {.spikes = spikes, .settings = &settings, .result = &result};
 *     TRY(pipeline_fit(&pipeline, error) && pipeline_apply(&pipeline, error));
 *
 * A recording takes the place of the spikes. All its groups go through the two calls together,
 * since they share each reading of it:
 *
 *     AUTO(pipeline) pipeline = {.recording = &recording, .groups = groups};
 *
 * The device is chosen once, from the size of the whole job. The spikes go to it once, and they and
 * their features stay there from the fit to the labelling. */
#pragma once

#include "compute/trace_devices.h"
#include "pipeline/recording/stretch_cache.h"
#include "pipeline/result.h"
#include "types/recording.h"

/* The large arrays of a result, which are final well before the sort ends. */
enum pipeline_output { PIPELINE_FEATURES, PIPELINE_LABELS };

/* The spikes that were found in a recording, and the memory that they lie in. */
struct found_spikes {
    struct spikes spikes;
    int64_t *frames;
    double *times; /* in seconds from the first frame */
    struct pool pool;
};

void found_spikes_free(struct found_spikes *found);

/* One of several channel groups. */
struct pipeline_group {
    int number;
    bool skipped; /* whether another rank sorts it, or an earlier job did */
    struct sieve_settings *settings;
    sieve_result *result;
    struct found_spikes found; /* in a recording. The pipeline frees what the caller leaves here */
    const struct given_labels *given;   /* a person's labels for a dense probe's spikes, or NULL */
    struct stored_probe_spikes *stored; /* that such a probe is to give again, or NULL */
};

struct pipeline {
    /* The caller sets these. For cut spikes, all but the first three may be NULL. */
    struct spikes spikes;
    struct sieve_settings *settings; /* with input.kind settled */
    sieve_result *result;
    const sieve_observer *observer;
    struct feature_cache *cache;
    const int32_t *given_labels; /* a person's, which take the place of the model's */
    /* Hears that an array can be written. If a GPU fails and the CPU takes over, the array is
     * filled again in the same memory, and this is called again. */
    void (*ready)(void *context, enum pipeline_output output);
    void *context;
    const struct recording *recording;
    struct pipeline_group *groups;    /* one for each of the recording's */
    struct crossing_cache *crossings; /* of a sweep, or NULL */

    struct compute_settings compute; /* as it was before the device was chosen */
    struct open_device opened;
    struct trace_devices trace_devices; /* for the passes over a recording */
    struct stretch_cache stretches;     /* likewise, for wires and tetrodes */
    struct device_array rows, features;
    bool fitted;
    bool many_sites; /* whether a recording is sorted as a dense probe */
};

/* Fills the result's model. Settings that were left to the data are resolved in place, so that they
 * repeat the run. */
bool pipeline_fit(struct pipeline *pipeline, sieve_error *error);

/* Takes the place of pipeline_fit where the result has a given model. It tests that the model
 * fits the spikes, converts it where that is certain, finds which of its sessions they are of, and
 * adds units for new neurons. Among several groups, one that does not fit gets only new units. */
bool pipeline_adopt(struct pipeline *pipeline, sieve_error *error);

/* Fails, with why a given model does not fit and what to do about it. */
bool pipeline_refuse_model(const char *cause, sieve_error *error);

/* Labels the spikes with the result's model, and measures the units. If this pipeline fitted the
 * model, its units are numbered by falling amplitude. */
bool pipeline_apply(struct pipeline *pipeline, sieve_error *error);

void pipeline_free(struct pipeline *pipeline);
