/* What a unit's spike times say about it. */
#include "compute/device.h"
#include "stages/quality/measures.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static const double REFRACTORY_PERIOD = 0.0015, PRESENCE_BIN = 60;

struct period {
    double start, duration;
};

static int by_time(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Where a time can lie and not be a damaged one: within reach of nearly all the others. */
static struct period find_plausible(const struct sorting *sorting)
{
    enum { SAMPLED = 100, REACH = 10 };
    const struct period any = {-DBL_MAX / 2, DBL_MAX};
    double times[SAMPLED];
    if (sorting->features.rows < SAMPLED)
        return any;
    for (int i = 0; i < SAMPLED; i++)
        times[i] = sorting->times[i * sorting->features.rows / SAMPLED];
    qsort(times, SAMPLED, sizeof *times, by_time);
    const double span = times[SAMPLED - 2] - times[1];
    return span > 0 ? (struct period){times[1] - REACH * span, (2 * REACH + 1) * span} : any;
}

/* Without a recording, from the first spike to the last, of any unit or none. */
static struct period find_period(const struct sorting *sorting)
{
    if (sorting->duration > 0)
        return (struct period){sorting->start, sorting->duration};
    const struct period plausible = find_plausible(sorting);
    double first = INFINITY, last = -INFINITY;
    for (int64_t row = 0; row < sorting->features.rows; row++) {
        const double place = sorting->times[row] - plausible.start;
        if (place < 0 || place > plausible.duration)
            continue;
        first = sorting->times[row] < first ? sorting->times[row] : first;
        last = sorting->times[row] > last ? sorting->times[row] : last;
    }
    return (struct period){first, last - first};
}

static void gather_train(const double *times, const struct evidence *unit, double *train)
{
    bool rising = true;
    for (int64_t i = 0; i < unit->count; i++) {
        train[i] = times[unit->rows[i]];
        rising &= i == 0 || train[i] >= train[i - 1];
    }
    if (!rising)
        qsort(train, unit->count, sizeof *train, by_time);
}

static int64_t count_violations(const double *train, int64_t count)
{
    int64_t violations = 0;
    for (int64_t i = 1; i < count; i++)
        violations += train[i] - train[i - 1] < REFRACTORY_PERIOD;
    return violations;
}

/* Only whole bins count, and the last of them includes its end. */
static double presence(const double *train, int64_t count, struct period period)
{
    const double bins = floor(period.duration / PRESENCE_BIN);
    double filled = 0, next = 0;
    for (int64_t i = 0; i < count && next < bins; i++) {
        const double place = (train[i] - period.start) / PRESENCE_BIN;
        if (place >= next && place <= bins) {
            filled++;
            next = floor(place) + 1;
        }
    }
    return bins > 0 ? filled / bins : NAN;
}

static bool measure_train(const struct assessment *assessment, int index, struct period period)
{
    struct evidence *evidence = &assessment->evidence[index];
    sieve_unit *unit = &assessment->units[index];
    const double count = (double)evidence->count;
    unit->rate = count / period.duration;
    if (evidence->count == 0)
        return true;
    AUTO(pool) pool = {0};
    double *train = TAKE(&pool, double, evidence->count);
    if (!train)
        return false;
    gather_train(assessment->sorting->times, evidence, train);
    evidence->violations = (double)count_violations(train, evidence->count);
    unit->isi_violation_ratio = evidence->violations / (2 * count * REFRACTORY_PERIOD * unit->rate);
    unit->presence_ratio = presence(train, evidence->count, period);
    return true;
}

bool measure_trains(const struct assessment *assessment, sieve_error *error)
{
    const struct period period = find_period(assessment->sorting);
    if (!(period.duration > 0 && isfinite(period.duration)))
        return true;
    bool measured = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : measured)                                \
    num_threads(compute_threads(assessment->compute))
    for (int index = 0; index < assessment->sorting->unit_count; index++)
        measured = measure_train(assessment, index, period) && measured;
    return measured || FAIL(error, SIEVE_NO_MEMORY, "out of memory for the units' spike times");
}
