#include "commands/compare/score.h"

#include "math/assignment.h"

/* The agreement that a pair needs to be related at all, to be paired, and to be well detected. */
static const double RELATED = 0.2, PAIRED = 0.5, WELL_DETECTED = 0.8;

struct tables {
    const struct compared *truth, *found;
    struct overlap overlap;
};

static int64_t shared(const struct tables *tables, int real, int unit)
{
    return tables->overlap.shared[(int64_t)real * tables->found->unit_count + unit];
}

static double agreement(const struct tables *tables, int real, int unit)
{
    const int64_t both = shared(tables, real, unit);
    return (double)both /
           (double)(tables->overlap.true_spikes[real] + tables->overlap.found_spikes[unit] - both);
}

static bool pair_units(const struct tables *tables, int *partners, sieve_error *error)
{
    const int rows = tables->truth->unit_count, columns = tables->found->unit_count;
    AUTO(pool) pool = {0};
    double *weights = TAKE(&pool, double, ((int64_t)rows * columns));
    TRY(pool_check(&pool, error));
    for (int real = 0; real < rows; real++)
        for (int unit = 0; unit < columns; unit++)
            if (agreement(tables, real, unit) >= PAIRED)
                weights[(int64_t)real * columns + unit] = agreement(tables, real, unit);
    return assignment_solve(weights, rows, columns, partners, error);
}

static sieve_true_unit score_true_unit(const struct tables *tables, int real, int partner)
{
    const int64_t spikes = tables->overlap.true_spikes[real];
    sieve_true_unit scored = {
        .number = tables->truth->numbers[real], .spikes = spikes, .missed = spikes};
    if (partner < 0)
        return scored;
    const int64_t hits = shared(tables, real, partner);
    const int64_t claimed = tables->overlap.found_spikes[partner];
    scored.partner = tables->found->numbers[partner];
    scored.missed = spikes - hits;
    scored.extra = claimed - hits;
    scored.score = (sieve_score){agreement(tables, real, partner), (double)hits / (double)spikes,
                                 (double)hits / (double)claimed};
    return scored;
}

/* Of equals, the first is the best. */
static bool is_best_match(const struct tables *tables, int real, int unit)
{
    int best = 0;
    for (int other = 1; other < tables->found->unit_count; other++)
        best = agreement(tables, real, other) > agreement(tables, real, best) ? other : best;
    return best == unit;
}

static sieve_found_unit judge_found_unit(const struct tables *tables, const int *partners, int unit)
{
    int nearest = 0, partner = -1, related = 0;
    for (int real = 0; real < tables->truth->unit_count; real++) {
        const double value = agreement(tables, real, unit);
        nearest = value > agreement(tables, nearest, unit) ? real : nearest;
        partner = partners[real] == unit ? real : partner;
        related += value > RELATED;
    }
    nearest = partner < 0 ? nearest : partner;
    const double value = agreement(tables, nearest, unit);
    sieve_found_unit judged = {.number = tables->found->numbers[unit],
                               .spikes = tables->overlap.found_spikes[unit],
                               .nearest = value > 0 ? tables->truth->numbers[nearest] : 0,
                               .agreement = value,
                               .overmerged = related > 1};
    if (partner >= 0)
        judged.match = value >= WELL_DETECTED ? SIEVE_WELL_DETECTED : SIEVE_DETECTED;
    else if (value < RELATED)
        judged.match = SIEVE_FALSE_POSITIVE;
    else
        judged.match = is_best_match(tables, nearest, unit) ? SIEVE_PARTIAL : SIEVE_REDUNDANT;
    return judged;
}

static void tables_free(struct tables *tables)
{
    overlap_free(&tables->overlap);
}

bool compare_sortings(const struct compared *truth, const struct compared *found,
                      const struct compare_settings *settings, sieve_comparison *comparison,
                      struct pool *pool, sieve_error *error)
{
    AUTO(tables) tables = {.truth = truth, .found = found};
    int *partners = TAKE(pool, int, truth->unit_count);
    sieve_true_unit *true_units = TAKE(pool, sieve_true_unit, truth->unit_count);
    sieve_found_unit *found_units = TAKE(pool, sieve_found_unit, found->unit_count);
    TRY(pool_check(pool, error) && overlap_count(truth, found, settings, &tables.overlap, error) &&
        pair_units(&tables, partners, error));

    sieve_score mean = {0};
    for (int real = 0; real < truth->unit_count; real++) {
        true_units[real] = score_true_unit(&tables, real, partners[real]);
        mean.accuracy += true_units[real].score.accuracy / truth->unit_count;
        mean.recall += true_units[real].score.recall / truth->unit_count;
        mean.precision += true_units[real].score.precision / truth->unit_count;
    }
    for (int unit = 0; unit < found->unit_count; unit++)
        found_units[unit] = judge_found_unit(&tables, partners, unit);
    *comparison = (sieve_comparison){.by_rows = settings->by == COMPARE_ROWS,
                                     .mean = mean,
                                     .true_count = truth->unit_count,
                                     .found_count = found->unit_count,
                                     .true_units = true_units,
                                     .found_units = found_units};
    return true;
}
