/* The operations on rows of any stored type: from waveforms to features, and their sums by unit.
 * backend.h has the rules that all operations follow. */
#pragma once

#include "types/alignment.h"
#include "types/device_array.h"

/* The rows Y that the passes of PCA see. Each is aligned, and then loses the centre. The centre is
 * subtracted in double, so that an offset costs single precision no digits. */
struct centred_rows {
    const struct device_array *array;
    const struct alignment *alignment; /* or NULL */
    const double *centre;              /* one value a column */
};

struct label_sums {
    int count;             /* of labels. They run from 1, and rows with label 0 are left out */
    const double *centres; /* count x columns: y = row - centre. NULL for zeros */
    double *sums;          /* count x columns: of y */
    double *scatters;      /* count x columns x columns: of y y'. NULL if they are not wanted */
};

struct feature_operations {
    /* The sum of y (columns), and of y y' (columns x columns, both triangles), in double. */
    bool (*gram)(const struct centred_rows *rows, double *sums, double *gram, sieve_error *error);

    /* The upper triangular R of Y = Q R by Householder TSQR, in double: columns x columns, and zero
     * below the diagonal. The rows' signs are arbitrary. Y may have fewer rows than columns. */
    bool (*householder)(const struct centred_rows *rows, double *r, sieve_error *error);

    /* scores = Y basis', in the working precision. The basis is scores->columns x columns, and
     * NULL gives Y itself. Unless `kept` is NULL, the scores also stay on the device. */
    bool (*project)(const struct centred_rows *rows, const double *basis,
                    const struct matrix *scores, struct device_array *kept, sieve_error *error);

    /* Sums the rows that share a label, in double. */
    bool (*sum_by_label)(const struct device_array *rows, const int32_t *labels,
                         const struct label_sums *sums, sieve_error *error);
};
