/* Learning the map from a group's rows to the features that are clustered. */
#pragma once

#include "math/pca/pca.h"

/* features = basis (aligned row - centre). Without a basis, the centred row is its own features. */
struct projection {
    struct alignment alignment; /* of waveforms */
    int dimensions;
    double *centre; /* channels x samples */
    double *basis;  /* dimensions x (channels x samples), or NULL */
    double *shapes; /* like the basis, and leading back: row = centre + shapes' features, nearly */
};

/* The settings must be resolved, and `times` may be NULL. The projection's arrays belong to `pool`
 * or to `pca`. */
bool features_fit(const struct device_array *rows, const double *times,
                  const struct sieve_settings *settings, struct projection *projection,
                  struct pca *pca, struct pool *pool, sieve_error *error);

/* Refuses features whose squares would overflow. The fit, which takes a sample, may have missed a
 * single such row. */
bool features_check(const struct matrix *features, int threads, sieve_error *error);
