/* One pass over a recording, which cuts every group's spikes from one shared read. */
#pragma once

#include "pipeline/pipeline.h"
#include "pipeline/recording/stretch_cache.h"

enum extraction_kind {
    EXTRACT_CROSSINGS, /* to fit a model to. Of a long recording, only a sample is read */
    EXTRACT_FINAL,     /* by the model's templates; the observer is told what was left out */
    EXTRACT_AGAIN,     /* the same spikes, for a result that is stored */
};

/* Replaces what each group has found. Its result's model must have detection parameters. Where
 * ranks have divided the groups, they all call this together. */
bool extract_spikes(const struct pipeline *pipeline, enum extraction_kind kind,
                    struct stretch_cache *cache, sieve_error *error);
