/* A random mixture, and its E-step written plainly in double. */
#pragma once

#include "trial.h"

struct mixture_case {
    int64_t rows;
    int dimensions, components;
    bool diagonal;
    double freedom;
    double spread;   /* of the means, in deviations of the noise */
    bool switch_off; /* every third component, the first among them */
};

/* Terms with the blobs' centres as means. */
struct mixture_terms reference_terms(struct trial *trial, const struct mixture_case *shape,
                                     const struct blobs *blobs);

/* Fills a row's k squared distances and responsibilities, and returns its log-density. */
double reference_expect(const struct mixture_terms *terms, const double *row, double *distances,
                        double *responsibilities);

/* How far rounding may move a logarithm of a term. */
double reference_tolerance(const struct trial *trial, const struct mixture_case *shape);
