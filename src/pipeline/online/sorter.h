/* What the two halves of the live sorter share: online.c answers spikes with a model, and
 * learning.c learns one. */
#pragma once

#include "pipeline/online/adaptation.h"
#include "pipeline/online/online.h"
#include "pipeline/online/pace.h"

/* Whatever changes the answers happens after a whole number of steps. */
enum { STEP = ONLINE_EM_STEP };

struct online_sorter {
    struct sieve_settings settings;
    const char *name;
    const sieve_observer *observer;
    bool adapts, of_trace;
    int numbers_used; /* by an earlier run */

    struct model model;               /* with no units, until one is learnt */
    bool interleaved;                 /* how a flat row holds the model's channels */
    struct session_test session_test; /* of a fixed model that drifts */
    int64_t sorted;                   /* with the model */
    double time;                      /* of the last, on the clock of the model's epochs */
    struct online_revision revision;

    /* Made anew whenever the model's components change. The matrices hold a step. */
    struct projector *projector;
    struct classifier classifier;
    struct matrix features, converted;
    struct pool tools;

    struct fit_watch watch;
    struct pace pace;
    struct adaptation adaptation;

    bool relearning;
    struct detection_parameters next_detection; /* of the model that is learnt again */
    struct fit_task task;
    struct initial_fit initial_fit;
};

static inline struct rows slice_rows(const struct rows *rows, int64_t first, int64_t count)
{
    struct rows slice = *rows;
    slice.data = (const char *)rows->data + first * rows->row_stride;
    slice.count = count;
    return slice;
}

/* Takes ownership of the model, and replaces any earlier one. */
bool online_take_model(struct online_sorter *online, struct model *model, sieve_error *error);

/* Of the block that was scored last, each row's squared distance from the nearest component. */
void online_find_nearest(const struct online_sorter *online, int64_t count, float *distances);

/* Collects spikes until there are enough to learn a model from, and skips all of them while that
 * model is being fitted. `taken` gets the number that it has collected or skipped. */
bool online_collect(struct online_sorter *online, const struct rows *spikes, const double *times,
                    int64_t *taken, sieve_error *error);
