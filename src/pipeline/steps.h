/* What the fit and the application of a model have in common. */
#pragma once

#include "pipeline/pipeline.h"
#include "stages/search/search.h"

typedef bool pipeline_step(struct pipeline *pipeline, sieve_error *error);

/* Opens the device and uploads the spikes, unless that has been done, and takes the step. If a GPU
 * that compute.device = auto chose fails, the step is taken again on the CPU, so it must start
 * afresh each time. */
bool pipeline_run(struct pipeline *pipeline, const struct job_cost *work, pipeline_step *step,
                  sieve_error *error);

/* Aligns and projects every spike by the model, into the result's features and the device's. */
bool pipeline_project(struct pipeline *pipeline, int dimensions, sieve_error *error);

/* The search for units among the features of these rows. `times` are on the model's clock. */
bool pipeline_search(const struct model *model, const struct rows *rows,
                     const struct device_array *points, const double *times,
                     const struct sieve_settings *settings, const sieve_observer *observer,
                     struct found_units *found, struct cluster_report *report, sieve_error *error);

/* Sets a search to give components of the model's kind and precision, so that they can join it. */
void pipeline_take_model_kind(const struct model *model, struct sieve_settings *settings);

/* Records the seconds that a stage has taken since `began`, and the device that it ran on. */
void pipeline_end_stage(const struct pipeline *pipeline, enum stage stage, double began);

/* Tells the user of the model's last units, which were added to a given one. */
void pipeline_note_new_units(const sieve_observer *observer, const char *name,
                             const struct model *model, int added);

void pipeline_announce(const struct pipeline *pipeline, enum pipeline_output output);

/* The first half of pipeline_apply, which leaves the units unmeasured. */
bool pipeline_label(struct pipeline *pipeline, sieve_error *error);
