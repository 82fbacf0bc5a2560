#include "reference.h"

struct mixture_terms reference_terms(struct trial *trial, const struct mixture_case *shape,
                                     const struct blobs *blobs)
{
    const int k = shape->components, d = shape->dimensions, width = shape->diagonal ? 1 : d;
    double *factors = trial_doubles(trial, k * d * width), *offsets = trial_doubles(trial, k);
    for (int c = 0; c < k; c++) {
        const double offset = 3 * random_uniform(&trial->random) - 40;
        offsets[c] = shape->switch_off && c % 3 == 0 ? -INFINITY : offset;
        for (int i = 0; i < d; i++) {
            double *row = factors + (c * d + i) * width;
            const int diagonal = shape->diagonal ? 0 : i;
            for (int j = 0; j < diagonal; j++)
                row[j] = (random_uniform(&trial->random) - 0.5) / sqrt(d);
            row[diagonal] = 0.8 + 0.4 * random_uniform(&trial->random);
        }
    }
    return (struct mixture_terms){k,       d,      shape->diagonal, shape->freedom, blobs->centres,
                                  factors, offsets};
}

static double mahalanobis(const struct mixture_terms *terms, int c, const double *row)
{
    const int d = terms->dimensions;
    const double *mean = terms->means + c * d;
    double sum = 0;
    for (int i = 0; i < d; i++) {
        double whitened = 0;
        if (terms->diagonal)
            whitened = terms->factors[c * d + i] * (row[i] - mean[i]);
        else
            for (int j = 0; j <= i; j++)
                whitened += terms->factors[(c * d + i) * d + j] * (row[j] - mean[j]);
        sum += whitened * whitened;
    }
    return sum;
}

double reference_expect(const struct mixture_terms *terms, const double *row, double *distances,
                        double *responsibilities)
{
    const double freedom = terms->freedom, power = freedom + terms->dimensions;
    double *logarithms = responsibilities, top = -INFINITY, total = 0;
    for (int c = 0; c < terms->count; c++) {
        const double m = distances[c] = mahalanobis(terms, c, row);
        logarithms[c] = terms->offsets[c] - (freedom > 0 ? power * log1p(m / freedom) : m) / 2;
        top = fmax(top, logarithms[c]);
    }
    for (int c = 0; c < terms->count; c++)
        total += responsibilities[c] = exp(logarithms[c] - top);
    for (int c = 0; c < terms->count; c++)
        responsibilities[c] /= total;
    return top + log(total);
}

double reference_tolerance(const struct trial *trial, const struct mixture_case *shape)
{
    return 8 * trial_epsilon(trial) * (shape->dimensions + 40) * (1 + shape->spread);
}
