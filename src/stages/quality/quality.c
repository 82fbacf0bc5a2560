#include "stages/quality/measures.h"

#include <math.h>
#include <string.h>

static bool list_members(const struct assessment *assessment, struct pool *pool, sieve_error *error)
{
    const struct sorting *sorting = assessment->sorting;
    int64_t *rows = TAKE(pool, int64_t, sorting->features.rows);
    TRY(pool_check(pool, error));
    for (int index = 0; index < sorting->unit_count; index++) {
        assessment->evidence[index] =
            (struct evidence){.rows = rows, .violations = NAN, .clearance = NAN};
        rows += assessment->units[index].spikes;
    }
    for (int64_t row = 0; row < sorting->features.rows; row++)
        if (sorting->labels[row] > 0) {
            struct evidence *unit = &assessment->evidence[sorting->labels[row] - 1];
            unit->rows[unit->count++] = row;
        }
    return true;
}

static bool rows_vary(const struct matrix *features, const struct evidence *unit)
{
    const size_t bytes = (size_t)features->columns * precision_size(features->precision);
    for (int64_t i = 1; i < unit->count; i++)
        if (memcmp(matrix_slice(features, unit->rows[0], 1).values,
                   matrix_slice(features, unit->rows[i], 1).values, bytes) != 0)
            return true;
    return false;
}

/* If the probabilities are right, their sum over a unit's spikes counts those that truly are its
 * neuron's, and their sum over all the spikes counts that neuron's in all. */
static void estimate_errors(const struct assessment *assessment, int index)
{
    const struct evidence *members = &assessment->evidence[index];
    const double expected = assessment->sorting->expected[index];
    double right = 0;
    for (int64_t i = 0; i < members->count; i++)
        right += assessment->sorting->probabilities[members->rows[i]];
    sieve_unit *unit = &assessment->units[index];
    unit->false_positives = members->count > 0 ? 1 - right / (double)members->count : NAN;
    unit->misses = expected > 0 ? fmax(1 - right / expected, 0) : NAN;
}

/* The measures that take one unit's spikes at a time. */
static bool measure_units(const struct assessment *assessment, sieve_error *error)
{
    const struct sorting *sorting = assessment->sorting;
    AUTO(pool) members = {0};
    TRY(list_members(assessment, &members, error));
    for (int index = 0; index < sorting->unit_count; index++) {
        struct evidence *evidence = &assessment->evidence[index];
        evidence->varies = rows_vary(&sorting->features, evidence);
        estimate_errors(assessment, index);
    }
    if (sorting->times)
        TRY(measure_trains(assessment, error));
    if (sorting->waveforms)
        TRY(measure_waveforms(assessment, error));
    return true;
}

bool quality_assess(const struct sorting *sorting, const struct compute_settings *compute,
                    sieve_unit *units, sieve_error *error)
{
    AUTO(pool) pool = {0};
    const struct assessment assessment = {sorting, compute,
                                          TAKE(&pool, struct evidence, sorting->unit_count), units};
    TRY(pool_check(&pool, error));
    for (sieve_unit *unit = units; unit < units + sorting->unit_count; unit++) {
        unit->rate = unit->snr = unit->isolation_distance = unit->l_ratio = NAN;
        unit->isi_violation_ratio = unit->presence_ratio = unit->nn_hit_rate = unit->nn_miss_rate =
            NAN;
        unit->noise_source = "none";
    }

    /* Each of these two steps holds about 8 bytes a spike, and frees them. */

    TRY(measure_units(&assessment, error));
    TRY(measure_isolation(&assessment, error));
    TRY(measure_hit_rates(&assessment, error));

    for (int index = 0; index < sorting->unit_count; index++)
        pass_verdict(&assessment.evidence[index], &units[index]);
    return true;
}
