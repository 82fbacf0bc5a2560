/* A model as the detector's matcher: it names a waveform's unit, and draws that unit's template. */
#pragma once

#include "model/model.h"
#include "stages/detect/detector.h"

struct templates {
    const struct model *model;
    const struct detector *detector;
    struct matcher matcher;
    struct projector *projector;
    struct classifier classifier;
    struct matrix features;

    double *origin; /* the features of a flat trace */
    double *row, *offset, *drawn;

    /* Per component, drawn when first needed. */
    double *shapes;
    double *heights; /* in deviations of the noise */
    int *epochs;     /* that each was drawn for, or -1 */

    struct pool pool;
};

/* Gives the detector its matcher. The model must have a front end, and all three stay in place. */
bool templates_open(const struct model *model, const struct compute_settings *compute,
                    struct detector *detector, struct templates *templates, sieve_error *error);
void templates_free(struct templates *templates);

/* Call when the model's parameters have changed, but not its count of components. */
void templates_forget(struct templates *templates);
