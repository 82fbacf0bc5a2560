/* A cluster's template, at every shift of the tissue.
 *
 * A neuron carries its field of potential with it. A spike at shift s shows that field at each
 * contact's position less s, so the spikes of a moving neuron sample it more finely than the probe
 * does. The field is taken as a Gaussian process, and each knot's footprint is its posterior mean.
 * Where there are many spikes that is their average, and elsewhere it is kriged. */
#pragma once

#include "types/snippet_set.h"

/* What is known of a template besides what the bank holds. */
struct template_support {
    float counts[MOST_KNOTS]; /* the spikes at each knot */
    float centring;           /* the delay, in samples, that put its peak in place */
};

/* Fills one template of the bank. */
bool template_interpolation_fit(const struct snippet_set *set,
                                const struct snippet_cluster *cluster,
                                const struct template_bank *bank, int template_id,
                                struct template_support *support, sieve_error *error);
