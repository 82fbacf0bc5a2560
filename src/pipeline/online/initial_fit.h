/* A stream's first model: the offline fit, on the first spikes. */
#pragma once

#include "model/model.h"

/* Settles input.kind and the layout of bare rows from their values, and arranges them to match. */
typedef bool row_arranger(struct rows *rows, struct input_settings *input, sieve_error *error);

struct initial_fit {
    struct sieve_settings settings;
    row_arranger *arrange;
    struct matrix values; /* room for stream.learn_spikes */
    double *times;
    struct spikes spikes; /* those that have come */
    struct pool pool;

    /* What initial_fit_run finds. */
    struct model model;
    struct rows arranged; /* the spikes, in its shape */
    int32_t *labels;
    bool interleaved; /* the channels of a flat row */
};

/* Keeps as many of the spikes as there is room for, and says how many. */
bool initial_fit_add(struct initial_fit *initial_fit, const struct rows *spikes,
                     const double *times, int64_t *added, sieve_error *error);

static inline bool initial_fit_is_full(const struct initial_fit *initial_fit)
{
    return initial_fit->spikes.rows.count == initial_fit->settings.stream.learn_spikes;
}

/* A task's work, whose context is the struct initial_fit. */
bool initial_fit_run(void *context, sieve_error *error);

/* Numbers the units that were found, from above `numbers_used`. If there is an `earlier` model, a
 * unit that has much the same spikes as one of its units takes that one's number. */
bool initial_fit_number(struct initial_fit *initial_fit, const struct model *earlier,
                        int numbers_used, sieve_error *error);

/* Leaves the settings, so that the fit can begin again. */
void initial_fit_free(struct initial_fit *initial_fit);
