/* A neuron has one number in all sessions, but phy may have been opened on a single session, and
 * numbers new clusters separately in each. So a merge or a split made in one session is carried to
 * the others. */
#include "base/algebra.h"
#include "commands/curate/curation.h"

struct correction {
    struct curated_group *group;
    int64_t first, end;    /* the session's rows */
    const int32_t *before; /* every row's label before this session's corrections */
    int64_t *tally;        /* by number */
    double *features;      /* of one spike */
};

/* Counts by their `counted` labels the session's spikes that have the `chosen` label `number`. */
static int64_t tally_spikes(const struct correction *correction, const int32_t *chosen,
                            int32_t number, const int32_t *counted)
{
    int64_t total = 0;
    memset(correction->tally, 0, (HIGHEST_CURATED_UNIT + 1) * sizeof *correction->tally);
    for (int64_t row = correction->first; row < correction->end; row++) {
        correction->tally[counted[row]] += chosen[row] == number;
        total += chosen[row] == number;
    }
    return total;
}

/* The unit from another session's corrections that a new one repeats, or 0. They must share most of
 * the spikes of each. */
static int32_t find_repeated(const struct correction *correction, int32_t number, int known)
{
    const struct curated_group *group = correction->group;
    const int64_t own = tally_spikes(correction, group->labels, number, correction->before);
    for (int32_t other = curation_stored_highest(group->stored) + 1; other <= known; other++) {
        const int64_t shared = correction->tally[other];
        if (2 * shared > own)
            return 2 * shared > tally_spikes(correction, correction->before, other, group->labels)
                       ? other
                       : 0;
    }
    return 0;
}

/* A spike that was not touched in this session keeps what other sessions have made of it. */
static void renumber(const struct correction *correction, int known, int32_t *numbers)
{
    struct curated_group *group = correction->group;
    int highest = known;
    for (int32_t number = 0; number <= group->highest; number++) {
        const int32_t repeated = number > known ? find_repeated(correction, number, known) : 0;
        numbers[number] = number <= known ? number : repeated ? repeated : ++highest;
    }
    group->highest = highest;
    for (int64_t row = correction->first; row < correction->end; row++)
        group->labels[row] = group->labels[row] == group->stored->labels.values[row]
                                 ? correction->before[row]
                                 : numbers[group->labels[row]];
}

/* If the unit has no spikes left in this session, each of its spikes in the other sessions goes to
 * the nearest of the parts into which it was divided here. */
static bool carry_unit(const struct correction *correction, int32_t unit, sieve_error *error)
{
    const struct curated_group *group = correction->group;
    const struct matrix *features = &group->pipeline.result->features;
    const int64_t dimensions = features->columns, *tally = correction->tally;
    if (tally_spikes(correction, correction->before, unit, group->labels) == 0 || tally[unit] > 0)
        return true;
    AUTO(pool) pool = {0};
    double *means = TAKE(&pool, double, ((group->highest + 1) * dimensions));
    TRY(pool_check(&pool, error));
    for (int64_t row = correction->first; row < correction->end; row++)
        if (correction->before[row] == unit) {
            const int32_t part = group->labels[row];
            matrix_get_row(features, row, correction->features);
            add_scaled(means + part * dimensions, 1 / (double)tally[part], correction->features,
                       dimensions);
        }
    for (int64_t row = 0; row < group->stored->count; row++) {
        if (group->labels[row] != unit)
            continue;
        matrix_get_row(features, row, correction->features);
        double least = INFINITY;
        for (int32_t part = 0; part <= group->highest; part++) {
            const double square =
                tally[part] > 0
                    ? squared_distance(correction->features, means + part * dimensions, dimensions)
                    : INFINITY;
            group->labels[row] = square < least ? part : group->labels[row];
            least = fmin(least, square);
        }
    }
    return true;
}

bool curation_carry_session(struct curated_group *group, const struct session_span *span,
                            const struct earlier_labels *earlier, int32_t *numbers,
                            sieve_error *error)
{
    AUTO(pool) pool = {0};
    const struct correction correction = {
        group,
        span->first,
        span->first + span->count,
        earlier->labels,
        TAKE(&pool, int64_t, HIGHEST_CURATED_UNIT + 1),
        TAKE(&pool, double, group->pipeline.result->features.columns)};
    TRY(pool_check(&pool, error));
    renumber(&correction, earlier->highest, numbers);
    for (int32_t unit = 1; unit <= earlier->highest; unit++)
        TRY(carry_unit(&correction, unit, error));
    return true;
}
