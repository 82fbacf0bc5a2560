/* Sorting one channel group: fit a model to its spikes, and apply a model to them. Every command
 * sorts through these two calls.
 *
 *     AUTO(pipeline) pipeline = {.spikes = spikes, .settings = &settings, .result = &result};
 *     TRY(pipeline_fit(&pipeline, error) && pipeline_apply(&pipeline, error));
 *
 * The device is chosen once, from the size of the whole job. The spikes go to it once, and they and
 * their features stay there from the fit to the labelling. */
#pragma once

#include "compute/device.h"
#include "pipeline/result.h"

/* The large arrays of a result, which are final well before the sort ends. */
enum pipeline_output { PIPELINE_FEATURES, PIPELINE_LABELS };

struct pipeline {
    /* The caller sets these. All but the first three may be NULL. */
    struct spikes spikes;
    struct sieve_settings *settings; /* with input.kind settled */
    sieve_result *result;
    const sieve_observer *observer;
    struct feature_cache *cache;
    /* Hears that an array can be written. If a GPU fails and the CPU takes over, the array is
     * filled again in the same memory, and this is called again. */
    void (*ready)(void *context, enum pipeline_output output);
    void *context;

    struct compute_settings compute; /* as it was before the device was chosen */
    struct open_device opened;
    struct device_array rows, features;
    bool fitted;
};

/* Fills the result's model. Settings that were left to the data are resolved in place, so that they
 * repeat the run. */
bool pipeline_fit(struct pipeline *pipeline, sieve_error *error);

/* Labels the spikes with the result's model, and measures the units. If this pipeline fitted the
 * model, its units are numbered by falling amplitude. */
bool pipeline_apply(struct pipeline *pipeline, sieve_error *error);

void pipeline_free(struct pipeline *pipeline);
