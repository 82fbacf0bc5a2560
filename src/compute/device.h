/* Choosing and opening a device, and giving it rows. */
#pragma once

#include "compute/backend.h"
#include "settings/settings.h"

/* The owner of a device, for AUTO. */
struct open_device {
    struct device *device;
};

/* The size of a whole job, from which compute.device = auto tells where it will finish first. */
struct job_cost {
    double multiply_adds[2]; /* by precision */
    double bytes;            /* that would go to a GPU, or come back */
    double gpu_latency;      /* the seconds that a GPU needs for it, however small it is */
};

/* `cost` and `observer` may be NULL. The observer is told if a card cannot be used. Repeatable sums
 * need a blas_hold around whatever the device then does. */
bool device_open(const struct compute_settings *settings, const struct job_cost *cost,
                 const sieve_observer *observer, struct open_device *opened, sieve_error *error);

/* Whether device_open would start a card for this job, if there is one. */
bool device_would_start_gpu(const struct compute_settings *settings, const struct job_cost *cost);

/* Opens the CPU, whatever compute.device says. */
bool device_open_cpu(const struct compute_settings *settings, struct open_device *opened,
                     sieve_error *error);
void open_device_free(struct open_device *opened);

/* After a failure: whether it was a GPU's that compute.device = auto chose. If so the observer is
 * told, and the caller is to do the work again on the CPU. */
bool device_may_fall_back(const struct compute_settings *settings, const struct device *device,
                          const sieve_observer *observer, const sieve_error *failure);

bool device_upload(struct device *device, const struct rows *rows, struct device_array *array,
                   sieve_error *error);
bool device_upload_matrix(struct device *device, const struct matrix *rows,
                          struct device_array *array, sieve_error *error);
void device_array_free(struct device_array *array);

/* compute.threads, or the cores that this process may use; fewer if memory is limited. */
int compute_threads(const struct compute_settings *settings);
