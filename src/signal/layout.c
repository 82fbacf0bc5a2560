#include "signal/layout.h"

#include "signal/survey.h"

#include <math.h>

enum { SURVEYED_ROWS = 1000, FEWEST_SAMPLES = 8 };

bool rows_are_waveforms(const struct rows *rows, bool *waveforms, sieve_error *error)
{
    *waveforms = rows->channels > 1;
    if (*waveforms || rows->samples < FEWEST_SAMPLES)
        return true;
    const struct source source = rows_source(rows);
    AUTO(survey) survey = {0};
    TRY(survey_take(&source, SURVEYED_ROWS, &survey, error));
    int *peaks = TAKE(&survey.pool, int, survey.columns);
    TRY(pool_check(&survey.pool, error));

    double energy = 0, steps = 0;
    for (int row = 0; row < survey.rows; row++) {
        const double *values = survey_row(&survey, row);
        double level = 0;
        for (int j = 0; j < survey.columns; j++)
            level += values[j] / survey.columns;
        int peak = 0;
        for (int j = 1; j < survey.columns; j++) {
            energy += (values[j] - level) * (values[j] - level);
            steps += (values[j] - values[j - 1]) * (values[j] - values[j - 1]);
            peak = fabs(values[j] - level) > fabs(values[peak] - level) ? j : peak;
        }
        peaks[peak]++;
    }
    int shared = 0;
    for (int j = 2; j < survey.columns; j++)
        shared = (int)larger(shared, peaks[j - 2] + peaks[j - 1] + peaks[j]);
    *waveforms = steps < energy && 5 * shared > survey.rows;
    return true;
}
