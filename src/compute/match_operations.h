/* Explaining a waveform by a model's templates. A bank serves one thread at a time, and several
 * banks may use one device at once. */
#pragma once

#include "compute/cluster_operations.h"
#include "settings/settings.h"
#include "types/alignment.h"
#include "types/traces.h"

/* The parts of a model that matching needs. The arrays must outlive the bank. A component's
 * template is the waveform that its mean stands for, so it follows any drift. */
struct template_terms {
    struct compute_settings compute; /* with the model's precision */
    const struct alignment *alignment;
    const double *centre, *basis; /* features = basis (waveform - centre); the basis may be NULL */
    struct classifier_terms classifier;
    const double *weights; /* of the components */

    /* template = wide_centre + wide_shapes' features, with `margin` more samples on either side of
     * each channel. Without a basis there are no shapes, and the features are simply added. */
    int margin;
    const double *wide_centre, *wide_shapes;

    const double *noise;     /* of each channel; 0 for one that does not count */
    const double *whitening; /* d x d: makes the features' noise white; NULL if it is already */
};

/* A spike is seldom smaller than the first share of its neuron's template, or larger than the
 * second. A template is drawn within those bounds. */
#define MATCH_SMALLEST 0.55
#define MATCH_LARGEST 1.4

/* What a model makes of a waveform. */
struct match {
    int32_t unit; /* or 0 for an outlier */
    float probability;
    double weight; /* the likeliest component's share of all the spikes, or 0 for an outlier */
    double height; /* of that component's template, in deviations of the noise */
    double size;   /* of the waveform, as a share of that template's */
    double misfit; /* the squared distance from that component, for each dimension */
};

struct template_bank;

struct match_operations {
    /* The bank lives in the pool, and is usable once that has been checked. */
    struct template_bank *(*load)(const struct device *device, const struct template_terms *terms,
                                  struct pool *pool);

    /* Says that the values in the terms' arrays have changed. */
    void (*refresh)(struct template_bank *bank);

    /* The height of a component's template in an epoch, in deviations of the noise. */
    double (*height)(struct template_bank *bank, int component, int epoch);

    /* Also draws the wide template, at the waveform's size and timing. The time chooses the
     * epoch. `shares` takes each unit's probability, unless it is NULL. */
    struct match (*match)(struct template_bank *bank, const float *waveform, double time,
                          float *drawn, float *shares);

    /* fit += factor drawn, for a template that has the shape of `fit`. */
    void (*add)(const struct device *device, const float *drawn, float factor,
                const struct traces *fit);
};
