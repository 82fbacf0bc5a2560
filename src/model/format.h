/* What the writer and the reader of model.json agree on. docs/reference/models.md describes the
 * fields. */
#pragma once

#include "base/json_fields.h"
#include "model/model.h"

#define MODEL_FORMAT "spikesieve model"
enum { MODEL_FORMAT_VERSION = 2 };

static const json_words KINDS = {[KIND_WAVEFORMS] = "waveforms", [KIND_FEATURES] = "features"};
static const json_words PRECISIONS = {[PRECISION_SINGLE] = "single", [PRECISION_DOUBLE] = "double"};
static const json_words CLOCKS = {[CLOCK_SECONDS] = "seconds", [CLOCK_ROWS] = "rows"};
static const json_words POLARITIES = {
    [POLARITY_NEGATIVE] = "negative", [POLARITY_POSITIVE] = "positive", [POLARITY_BOTH] = "both"};
static const json_words COVARIANCES = {[COVARIANCE_FULL] = "full",
                                       [COVARIANCE_DIAGONAL] = "diagonal",
                                       [COVARIANCE_TIED] = "tied",
                                       [COVARIANCE_SPHERICAL] = "spherical"};
static const json_words METRICS = {[METRIC_EUCLIDEAN] = "euclidean",
                                   [METRIC_MANHATTAN] = "manhattan",
                                   [METRIC_MINKOWSKI] = "minkowski",
                                   [METRIC_COSINE] = "cosine"};

/* How many of a covariance's first values are stored. A spherical one's are all the same. */
static inline int64_t stored_covariance_size(const struct mixture *mixture)
{
    return mixture->covariance == COVARIANCE_SPHERICAL ? 1 : mixture_matrix_size(mixture);
}

/* The field "recording", which is null for a model of ready-cut spikes. It is read last. */
json_t *detection_pack(const struct model *model);
bool detection_read(const struct json_reader *in, struct model *model);

/* The part of it that says which channels are filtered, and how. */
bool detection_read_channels(const struct json_reader *in, int count,
                             struct detection_parameters *detection);

/* The field "probe". A model that has it is read by probe_json_read, and has no mixture. */
bool probe_json_write(const struct probe_model *probe, FILE *file);
bool probe_json_read(const struct json_reader *in, struct model *model);

/* Its field "curation". The reader's document is the field "probe". */
json_t *probe_curation_json_pack(const struct probe_model *probe);
bool probe_curation_json_read(const struct json_reader *in, int units, struct probe_model *probe);

/* The field "unit_table". It is read once the counts are known. */
json_t *units_pack(const struct model *model);
bool units_read(const struct json_reader *in, struct model *model);

bool format_read_counts(const struct json_reader *in, int *components, int *units);

/* Rewrites the reader's document, which has this format version, as one of the present version. */
bool format_migrate(const struct json_reader *in, int version);
