/* What the steps of the search share. */
#pragma once

#include "base/random.h"
#include "cluster/em.h"
#include "cluster/search/census.h"
#include "cluster/search/search.h"

/* A component with fewer rows is not believed. */
enum { FEWEST_MEMBERS = 15 };

struct search {
    struct matrix rows;  /* a sample of the input, in time order */
    const double *times; /* or NULL */
    bool timed;          /* the times are seconds, so refractory periods are evidence */
    double dead_time;    /* the shortest interval that the detector reports */
    int64_t epoch_starts[MOST_EPOCHS + 1];

    struct points *points; /* the rows, on the device */
    struct device *cpu;    /* for small jobs */
    const struct compute_settings *compute;

    struct variation variation;
    double leaning; /* multiplies all evidence for two units */
    struct prior prior;
    struct random random;

    struct mixture mixture;
    struct census census; /* of the mixture, if search_count has run since it changed */
    int iterations;
};

/* ---- search.c ---- */
bool search_iterate(struct search *search, int iterations, sieve_error *error);
bool search_count(struct search *search, sieve_error *error);

/* Each of the following needs the census, and says whether it changed the mixture. */

/* ---- join.c ---- */
bool drop_components(struct search *search, bool *changed, sieve_error *error);
bool merge_components(struct search *search, bool *changed, sieve_error *error);
/* Numbers the units from 1, giving one number to components that are one neuron's. */
bool unite_components(const struct search *search, int32_t *units, int *count, sieve_error *error);

/* ---- split.c ---- */
bool split_components(struct search *search, bool *changed, sieve_error *error);

/* ---- rare.c ---- */
/* Adds components for tight groups among the rows that the mixture explains worst. */
bool add_rare_components(struct search *search, bool *changed, sieve_error *error);
