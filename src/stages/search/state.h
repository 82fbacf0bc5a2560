/* What the steps of the search share. */
#pragma once

#include "base/random.h"
#include "math/em.h"
#include "stages/search/assignments.h"
#include "stages/search/parameters.h"
#include "stages/search/search.h"

struct search {
    struct matrix rows;  /* a sample of the input, in time order */
    const double *times; /* or NULL */
    bool timed;          /* the times are seconds, so refractory periods are evidence */
    double dead_time;    /* the shortest interval that the detector reports */
    int64_t epoch_starts[MOST_EPOCHS + 1];

    const struct waveform_prior *waveform_prior;
    const float *heights; /* of the rows' peaks, or NULL */
    double lowest_height; /* the detector's threshold, if there was one */

    const struct device_array *points; /* the rows, on the device */

    const struct compute_settings *compute;

    double split_bias; /* multiplies every separation */
    double variance;   /* of a typical column */
    struct prior prior;
    struct random random;

    struct mixture mixture;
    struct assignments assignments; /* of the mixture, if search_assign has run since it changed */
    struct outcome outcome;         /* of all the iterations */
};

/* ---- search.c ---- */
bool search_iterate(struct search *search, int iterations, sieve_error *error);
bool search_assign(struct search *search, sieve_error *error);

/* The steps below need the assignments. */

/* ---- prune.c ---- */
bool prune_components(struct search *search, bool *changed, sieve_error *error);

/* ---- merge.c ---- */
/* Two components stay apart if they are two neurons or, with `keep_shapes`, if the density needs
 * both. */
bool merge_components(struct search *search, bool keep_shapes, bool *changed, sieve_error *error);

/* ---- components_to_units.c ---- */
/* Numbers the units from 1, giving one number to components that belong together. */
bool unite_components(const struct search *search, int32_t *units, int *count, sieve_error *error);

/* ---- split.c ---- */
/* Also gives the strength of the strongest split, or 0 if there was none. */
bool split_components(struct search *search, double *strongest, sieve_error *error);

/* ---- rare_search.c ---- */
/* Adds components for tight groups among the rows that the mixture explains worst. */
bool add_rare_components(struct search *search, sieve_error *error);
