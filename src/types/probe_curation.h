/* The units of a dense probe after manual curation. The templates are unchanged, so the same spikes
 * are found. Each template's spikes are then divided among the units. */
#pragma once

#include "types/probe_spikes.h"

/* A spike goes to the part of its template with the highest score, weights . (features, 1). */
struct template_part {
    int32_t template_id;
    int32_t unit; /* from 1, or 0 for none */
    float weights[PROBE_FEATURES + 1];
};

struct probe_curation {
    int unit_count;
    int32_t *unit_templates; /* for each unit, the one that gives it its place and its channels */
    int part_count;
    struct template_part *parts; /* by rising template. A template's largest comes first */
};

/* Labels that take the place of the model's, for the spikes that it finds. */
struct given_labels {
    int64_t count;
    const int32_t *labels;
    struct matched_spike *spikes; /* gets each one as it was matched */
};

/* The spikes of a stored result, in order of time. A pass that is given them finds just these. */
struct stored_probe_spikes {
    int64_t count;
    const int64_t *frames;
    const int32_t *labels;
    const float *features; /* count x PROBE_FEATURES */
    const double *amplitudes;
    int64_t differing; /* the pass adds the spikes that only it or only the result has */
};

/* These also serve a model that was never curated, in which template k is unit k + 1. */

int probe_unit_count(const struct probe_model *model);
int probe_unit_template(const struct probe_model *model, int64_t index);

/* The parts of a template, and their count, which is 0 if its spikes are all of unit k + 1. */
const struct template_part *probe_template_parts(const struct probe_model *model, int template_id,
                                                 int *count);

/* The unit that has most of a template's spikes, and the unit of one spike. */
int32_t probe_template_unit(const struct probe_model *model, int template_id);
int32_t probe_spike_unit(const struct probe_model *model, const struct matched_spike *spike);

/* The spike with its amplitude and its features in the terms of a unit's own template. */
struct matched_spike probe_spike_of_unit(const struct probe_model *model,
                                         const struct matched_spike *spike, int32_t unit);

/* Gives the next free unit numbers to the templates that were last added to the bank. */
bool probe_curation_add_units(struct probe_model *model, int added, struct pool *pool,
                              sieve_error *error);
