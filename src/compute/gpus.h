/* Which cards a job gets. */
#pragma once

#include "base/module.h"
#include "base/task.h"
#include "compute/device.h"

extern const struct module GPU_MODULE;

/* Opens them as one device. */
enum gpu_status gpus_open(const struct compute_settings *settings, const struct job_cost *cost,
                          struct open_device *opened, sieve_error *error);

/* Opens the one card whose turn it is by the settings' group_index, with a stream of its own. This
 * is the module's device itself, as the tables that work on traces need it. */
enum gpu_status gpus_open_one(const struct compute_settings *settings, struct open_device *opened,
                              sieve_error *error);

/* A GPU takes half a second to start. Where the job will take one, this starts it beside the
 * work that comes first. A failure is left for device_open to report. */
struct gpu_start {
    struct compute_settings settings;
    struct task task;
};
void gpus_start_early(const struct compute_settings *settings, const struct job_cost *cost,
                      struct gpu_start *start);
void gpu_start_free(struct gpu_start *start);
