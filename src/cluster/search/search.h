/* cluster.k = auto: finding the units. docs/method.md tells the whole story.
 *
 * A t-mixture starts with too many components. One test (evidence.h) then decides both ways:
 * neighbours that it cannot tell apart are merged, and a component is split where it can tell the
 * halves apart. What is left is, nearly always, one component a neuron. */
#pragma once

#include "base/settings.h"
#include "cluster/cluster.h"

/* The search holds full covariances, and a few vectors on the stack. */
enum { SEARCH_MOST_DIMENSIONS = 128 };

/* Adds to a d x d covariance how one neuron's spikes may vary about `mean`, besides by noise. */
struct variation {
    void (*add)(const void *context, const double *mean, double *covariance);
    const void *context;
};

struct search_input {
    struct matrix rows;
    const double *times;        /* one a row, in any order, or NULL */
    bool times_are_seconds;     /* else they only put the rows in order */
    struct variation variation; /* its function is NULL if nothing is known of the rows */
};

struct found_units {
    struct mixture mixture;
    int count;
    int32_t *units;  /* the unit of each component, from 1. The mixture's pool owns it */
    double far_away; /* the squared distance from every component that makes a row an outlier */
};

/* The large passes run on `device`. There must be at least one row. */
bool search_units(struct device *device, const struct search_input *input,
                  const struct sieve_settings *settings, const sieve_observer *observer,
                  struct found_units *found, struct cluster_report *report, sieve_error *error);
