/* The devices on which passes over a recording run. Each is driven by a thread of its own, which
 * reads some blocks, has them worked on, and waits for the results. So one thread's reading and
 * uploading overlap with the others' kernels, and several cards share the recording by time. */
#pragma once

#include "compute/device.h"

struct trace_devices {
    int count;
    struct open_device *each; /* all the CPU, or all streams on cards */

    /* If those are cards: one more stream for each of the host's threads, for its searches. */
    int search_count;
    struct open_device *searches;
    struct pool pool;
};

/* Takes the GPU or the CPU as device_open would for this cost. */
bool trace_devices_open(const struct compute_settings *settings, const struct job_cost *cost,
                        const sieve_observer *observer, struct trace_devices *devices,
                        sieve_error *error);

/* Closes whatever is open, and opens the CPU. */
bool trace_devices_open_cpu(const struct compute_settings *settings, struct trace_devices *devices,
                            sieve_error *error);

/* The card on which this thread is to search, or NULL where the passes run on the CPU. Searches
 * that run at the same time share their launches. */
bool trace_devices_for_search(const struct trace_devices *devices,
                              const struct compute_settings *settings, int thread,
                              struct device **device, sieve_error *error);

void trace_devices_free(struct trace_devices *devices);
