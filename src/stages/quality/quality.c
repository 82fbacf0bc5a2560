#include "compute/device.h"
#include "stages/quality/measures.h"

#include <math.h>
#include <string.h>

static bool rows_are_identical(const struct matrix *features, const struct members *members)
{
    const size_t bytes = (size_t)features->columns * precision_size(features->precision);
    for (int64_t i = 1; i < members->sampled; i++)
        if (memcmp(matrix_slice(features, members->rows[0], 1).values,
                   matrix_slice(features, members->rows[i], 1).values, bytes) != 0)
            return false;
    return true;
}

/* If the probabilities are right, their sum over a unit's spikes counts those that truly are its
 * neuron's, and their sum over all the spikes counts that neuron's in all. */
static void estimate_overlap(const struct members *members, double expected, sieve_unit *unit)
{
    const double right = members->probability;
    unit->false_positives = members->count > 0 ? 1 - right / (double)members->count : NAN;
    unit->misses = expected > 0 ? fmax(1 - right / expected, 0) : NAN;
}

static struct unit_templates gather_templates(const struct sorting *sorting, struct pool *pool)
{
    const struct probe_units *probe = sorting->probe;
    const struct waveforms *waveforms = sorting->waveforms;
    if (probe)
        return (struct unit_templates){probe->width, probe->samples, probe->templates,
                                       probe->unit_channels};
    if (!waveforms)
        return (struct unit_templates){0};
    const int64_t count = (int64_t)sorting->unit_count * waveforms->rows.columns;
    float *values = TAKE(pool, float, count);
    for (int64_t i = 0; values && i < count; i++)
        values[i] = (float)(waveforms->templates[i] -
                            waveforms->baselines[i / waveforms->samples % waveforms->channels]);
    return (struct unit_templates){waveforms->channels, waveforms->samples, values, NULL};
}

/* All that needs the units' lists of spikes, which take 8 bytes a spike until this returns. */
static bool judge_units(struct assessment assessment, sieve_error *error)
{
    const struct sorting *sorting = assessment.sorting;
    const struct labelled_spikes spikes = {sorting->features.rows, sorting->unit_count,
                                           sorting->labels, sorting->times, sorting->probabilities};
    AUTO(pool) pool = {0};
    struct members *members = TAKE(&pool, struct members, sorting->unit_count + 1);
    assessment.members = members;
    assessment.templates = gather_templates(sorting, &pool);
    TRY(pool_check(&pool, error));
    for (int label = 1; label <= sorting->unit_count; label++)
        members[label].sampled = UNIT_SAMPLE;
    TRY(members_gather(&spikes, assessment.threads, &pool, members) || pool_check(&pool, error));

    for (int index = 0; index < sorting->unit_count; index++) {
        assessment.findings[index].identical =
            !sorting->probe && rows_are_identical(&sorting->features, &members[index + 1]);
        estimate_overlap(&members[index + 1], sorting->expected[index], &assessment.units[index]);
    }
    if (sorting->times) {
        const struct period recorded = {sorting->start, sorting->start + sorting->duration};
        TRY(measure_trains(&assessment,
                           sorting->duration > 0 ? recorded : members_period(&spikes, members),
                           &pool, error));
    }
    if (sorting->waveforms)
        TRY(measure_waveforms(&assessment, error));
    if (sorting->probe)
        measure_probe_units(&assessment);
    find_split_neurons(&assessment);
    if (sorting->probe)
        TRY(measure_shifts(&assessment, error));
    for (int index = 0; index < sorting->unit_count; index++)
        verdict_decide(&assessment.findings[index], assessment.reasons, &assessment.units[index]);
    return mark_duplicates(&assessment, error);
}

bool quality_assess(const struct sorting *sorting, const struct compute_settings *compute,
                    struct pool *reasons, sieve_unit *units, sieve_error *error)
{
    for (sieve_unit *unit = units; unit < units + sorting->unit_count; unit++) {
        unit->rate = unit->snr = unit->isolation_distance = unit->l_ratio = NAN;
        unit->isi_violation_ratio = unit->presence_ratio = NAN;
        unit->nn_hit_rate = unit->nn_miss_rate = unit->contamination = NAN;
        unit->noise_source = "none";
        if (unit->spikes == 0)
            unit->amplitude = NAN;
    }
    AUTO(pool) pool = {0};
    const struct assessment assessment = {.sorting = sorting,
                                          .compute = compute,
                                          .threads = compute_threads(compute),
                                          .findings =
                                              TAKE(&pool, struct findings, sorting->unit_count),
                                          .units = units,
                                          .reasons = reasons};
    TRY(pool_check(&pool, error));
    if (!sorting->probe)
        TRY(measure_isolation(&assessment, error) && measure_hit_rates(&assessment, error));
    return judge_units(assessment, error);
}
