/* cluster.k = auto: finding the units. docs/method/clustering.md describes the method.
 *
 * First a t-mixture is fitted to the rows' density. Its components are split and merged until it
 * has as many as that needs. Then the components that cannot be told apart are united into units.
 */
#pragma once

#include "math/cluster.h"
#include "settings/settings.h"

/* The search holds full covariances, and a few vectors on the stack. */
enum { SEARCH_MOST_DIMENSIONS = 128 };

/* What is known of rows that are the features of waveforms. */
struct waveform_prior {
    /* Adds to a d x d covariance how one neuron's spikes may vary about `mean`, besides by noise.
     */
    void (*add_variation)(const void *context, const double *mean, double *covariance);
    /* The height of a row's peak, as a detector's threshold would see it. May be NULL. */
    double (*height)(const void *context, int64_t row);
    /* How much two means differ in their peaks on the channels, as a share of those peaks. */
    double (*contrast)(const void *context, const double *first, const double *second);
    const void *context;

    /* The features of a spike at `first` with one at `second` added, at each of so many lags. May
     * be NULL. */
    void (*collide)(const void *context, const double *first, const double *second, int lags,
                    double *features);
};

struct search_input {
    const struct device_array *points;
    const double *times;                         /* one a row, in any order, or NULL */
    bool times_are_seconds;                      /* else they only put the rows in order */
    const struct waveform_prior *waveform_prior; /* or NULL, for bare features */

    const int64_t *fitted_rows; /* the rows that the sample is taken from, or NULL for all */
    int64_t fitted_count;

    int most_first_components; /* where fewer neurons are expected than on a tetrode, or 0 */
    bool thin_start; /* whether the first, many components are fitted to a part of the sample */
};

struct found_units {
    struct mixture mixture;
    int count;
    int32_t *units;          /* the unit of each component, from 1 */
    double outlier_distance; /* the squared distance from every component that makes a row an
                                outlier */
    struct pool pool;
};

void found_units_free(struct found_units *found);

/* Every pass over the rows runs on the points' device. There must be at least one row. */
bool search_units(const struct search_input *input, const struct sieve_settings *settings,
                  const sieve_observer *observer, struct found_units *found,
                  struct cluster_report *report, sieve_error *error);
