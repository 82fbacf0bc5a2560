/* Choosing and opening a device. */
#pragma once

#include "compute/backend.h"
#include "settings/settings.h"

/* Owners, for AUTO. */
struct open_device {
    struct device *device;
};
struct resident {
    struct points *points;
};

/* `multiply_adds` estimates the job's arithmetic: compute.device = auto takes the GPU only where
 * that outweighs its start-up. Repeatable sums need a blas_hold around the work. */
bool device_open(const struct compute_settings *settings, double multiply_adds,
                 struct open_device *opened, sieve_error *error);
/* For the small jobs around a large one, whatever compute.device says. */
bool device_open_cpu(const struct compute_settings *settings, struct open_device *opened,
                     sieve_error *error);
void open_device_free(struct open_device *opened);

/* The table's `hold`, on any device. */
static inline bool device_hold(struct device *device, const struct source *source,
                               sieve_error *error)
{
    return !device->operations->hold || device->operations->hold(device, source, error);
}

bool resident_load(struct device *device, const struct matrix *rows, struct resident *resident,
                   sieve_error *error);
void resident_free(struct resident *resident);

struct device_job {
    double multiply_adds;
    bool (*run)(struct device *device, void *context, sieve_error *error);
    void *context;
};

/* Opens a device for the job and runs it. Under compute.device = auto, a job that the GPU fails is
 * run again on the CPU, so it must start afresh each time. */
bool device_run(const struct compute_settings *settings, const struct device_job *job,
                const sieve_observer *observer, sieve_error *error);

/* compute.threads, or the cores that this process may use; fewer if memory is limited. */
int compute_threads(const struct compute_settings *settings);
