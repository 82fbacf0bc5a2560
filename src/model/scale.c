#include "model/scale.h"

#include "base/algebra.h"
#include "base/select.h"
#include "types/subsample.h"

#include <math.h>

/* With few columns, the spacing also depends on how many clusters the rows fall into. */
static const double MOST_NOISE_RATIO = 3, MOST_FEATURE_RATIO = 30;

bool scale_measure_spacing(const struct rows *rows, double *spacing, sieve_error *error)
{
    const struct source source = rows_source(rows);
    AUTO(subsample) subsample = {0};
    TRY(subsample_take(&source, SPACING_ROWS, &subsample, error));
    float logarithms[SPACING_ROWS];
    int count = 0;
    for (int row = 0; row < subsample.rows; row++) {
        double least = INFINITY;
        for (int other = 0; other < subsample.rows; other++)
            if (other != row)
                least = fmin(least,
                             squared_distance(subsample_row(&subsample, row),
                                              subsample_row(&subsample, other), subsample.columns));
        if (least > 0 && isfinite(least))
            logarithms[count++] = (float)log(least) / 2;
    }
    const bool enough = 4 * count >= 3 * SPACING_ROWS;
    *spacing = enough ? exp((double)select_quantile(logarithms, count, 0.25)) : 0;
    return true;
}

/* A ratio of 0 is not known. */
/* A ratio of 0 is one that could not be measured. */
static bool may_be_within(double ratio, double most)
{
    return ratio == 0 || scale_is_within(ratio, most);
}

bool scale_is_plausible(const struct model *model, double ratio)
{
    return may_be_within(ratio,
                         model->kind == KIND_WAVEFORMS ? MOST_NOISE_RATIO : MOST_FEATURE_RATIO);
}

static bool refuse(double ratio, sieve_error *error)
{
    return FAIL(error, SIEVE_BAD_INPUT,
                "the values are on about %.2g times the scale of those that the model was fitted "
                "to; convert them to the same units and gain, or sort them without -m",
                ratio);
}

/* One wire may go bad, so it is the channel that has changed least that counts. */
bool scale_check_noise(const struct detection_parameters *models,
                       const struct detection_parameters *found, sieve_error *error)
{
    double nearest = 0;
    for (int i = 0; i < models->group.count; i++) {
        const double ratio = models->noise[i] > 0 ? found->noise[i] / models->noise[i] : 0;
        nearest = fabs(log(ratio)) < fabs(log(nearest)) ? ratio : nearest;
    }
    return may_be_within(nearest, MOST_NOISE_RATIO) || refuse(nearest, error);
}
