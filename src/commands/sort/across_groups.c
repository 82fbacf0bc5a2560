#include "commands/sort/across_groups.h"

#include "base/select.h"
#include "compute/device.h"
#include "stages/quality/coincidence.h"
#include "stages/quality/members.h"

#include <math.h>
#include <string.h>

/* In seconds: how far apart two groups may time one event. */
static const double REACH = 0.0006;

/* A neuron fades within a few channels, and an artefact does not. An event is an artefact if at
 * least three groups see it, and either those in which it has a third of its largest size hold more
 * channels than a neuron fills, or it is nearly the same size in all. */
enum { FEWEST_GROUPS = 3, MOST_CHANNELS_OF_A_NEURON = 8 };
static const double FAIR_SHARE = 1 / 3.0, EVEN_SHARE = 0.7;

/* One unit of one group. */
struct unit_place {
    const struct group *group;
    const sieve_unit *unit;
};

struct unit_outcome {
    bool artefact;
    struct unit_place original; /* the unit itself, unless it is a duplicate */
};

/* A group's spikes in time order, and what is found of its units. */
struct timeline {
    const struct group *group;
    struct train train; /* empty without times */
    const int32_t *labels;
    struct members *members;       /* by label, with a sample of each */
    struct unit_outcome *outcomes; /* by unit */
    struct pool pool;
};

/* How large an event is in one group. */
struct event_size {
    double amplitude;
    int channels;
};

static bool put_in_time_order(struct timeline *timeline)
{
    const struct train given = timeline->train;
    int64_t rising = 1;
    while (rising < given.count && given.times[rising - 1] <= given.times[rising])
        rising++;
    if (rising >= given.count)
        return true;
    int64_t *order = TAKE(&timeline->pool, int64_t, given.count);
    double *times = TAKE(&timeline->pool, double, given.count);
    int32_t *labels = TAKE(&timeline->pool, int32_t, given.count);
    TRY(order && times && labels);
    for (int64_t i = 0; i < given.count; i++)
        order[i] = i;
    sort_rows_by(order, given.count, given.times);
    for (int64_t i = 0; i < given.count; i++) {
        times[i] = given.times[order[i]];
        labels[i] = timeline->labels[order[i]];
    }
    timeline->train.times = times;
    timeline->labels = labels;
    return true;
}

/* Fails only for want of memory, which its pool then reports. */
static bool timeline_make(const struct group *group, struct timeline *timeline)
{
    const sieve_result *result = &group->result;
    const int units = result->model.unit_count;
    timeline->group = group;
    timeline->train =
        (struct train){group->dataset.times, group->dataset.times ? result->features.rows : 0};
    timeline->labels = result->labels;
    timeline->members = TAKE(&timeline->pool, struct members, units + 1);
    timeline->outcomes = TAKE(&timeline->pool, struct unit_outcome, units);
    TRY(timeline->members && timeline->outcomes && put_in_time_order(timeline));
    for (int label = 1; label <= units; label++)
        timeline->members[label].sampled = COINCIDENCE_SAMPLE;
    const struct labelled_spikes spikes = {timeline->train.count, units,
                                           .labels = timeline->labels};
    return members_gather(&spikes, 1, &timeline->pool, timeline->members);
}

/* The unit that holds the most of the partners, or NULL if that is no unit. */
static const sieve_unit *commonest_unit(const struct timeline *timeline,
                                        const struct coincidences *found, int *most)
{
    int32_t commonest = 0;
    *most = 0;
    for (int i = 0; i < found->count; i++) {
        const int32_t label = timeline->labels[found->partners[i]];
        int count = 0;
        for (int j = i; j < found->count; j++)
            count += timeline->labels[found->partners[j]] == label;
        if (count > *most) {
            *most = count;
            commonest = label;
        }
    }
    return commonest > 0 ? &timeline->group->result.units[commonest - 1] : NULL;
}

static bool is_better(struct unit_place a, struct unit_place b)
{
    const int order = coincidence_compare_units(a.unit, b.unit);
    return order != 0 ? order < 0 : a.group < b.group;
}

/* Two electrodes never have all their times in common. These are copies, or their times are
 * placeholders. */
static bool have_the_same_times(struct train a, struct train b)
{
    return a.count == b.count && memcmp(a.times, b.times, a.count * sizeof *a.times) == 0;
}

static bool is_artefact(const struct event_size *sizes, int count)
{
    double largest = 0;
    for (int i = 0; i < count; i++)
        largest = fmax(largest, sizes[i].amplitude);
    int fair = 0, channels = 0, even = 0;
    for (int i = 0; i < count; i++) {
        const bool large = sizes[i].amplitude >= FAIR_SHARE * largest;
        fair += large;
        channels += large ? sizes[i].channels : 0;
        even += sizes[i].amplitude >= EVEN_SHARE * largest;
    }
    return (fair >= FEWEST_GROUPS && channels > MOST_CHANNELS_OF_A_NEURON) ||
           (count >= FEWEST_GROUPS && even == count);
}

/* `sizes` has room for one for each group. */
static struct unit_outcome compare_unit(const struct timeline *timelines, int count,
                                        const struct timeline *own, int index,
                                        struct event_size *sizes)
{
    const struct unit_place self = {own->group, &own->group->result.units[index]};
    const struct members *members = &own->members[index + 1];
    double times[COINCIDENCE_SAMPLE];
    for (int64_t i = 0; i < members->sampled; i++)
        times[i] = own->train.times[members->rows[i]];

    struct unit_place original = self;
    int seen = 0;
    sizes[seen++] = (struct event_size){self.unit->amplitude, own->group->result.model.channels};
    for (const struct timeline *other = timelines; other < timelines + count; other++) {
        struct coincidences found = {0};
        if (other != own)
            coincidences_find((struct train){times, members->sampled}, other->train, REACH, &found);
        if (!(found.count > COINCIDENCE_OF_A_COPY * found.tried))
            continue;
        int shared = 0;
        const struct unit_place partner = {other->group, commonest_unit(other, &found, &shared)};
        if (!have_the_same_times(own->train, other->train))
            sizes[seen++] = (struct event_size){(partner.unit ? partner : self).unit->amplitude,
                                                other->group->result.model.channels};
        if (partner.unit && shared > COINCIDENCE_OF_A_COPY * found.tried &&
            is_better(partner, original))
            original = partner;
    }
    return (struct unit_outcome){is_artefact(sizes, seen), original};
}

static void compare_group(const struct timeline *timelines, int count, struct timeline *own)
{
    const sieve_result *result = &own->group->result;
    struct event_size *sizes = TAKE(&own->pool, struct event_size, count);
    for (int index = 0; sizes && index < result->model.unit_count; index++)
        if (result->units[index].verdict != SIEVE_NOISE)
            own->outcomes[index] = compare_unit(timelines, count, own, index, sizes);
}

static bool set_verdicts(const struct unit_outcome *outcomes, sieve_result *result,
                         sieve_error *error)
{
    for (int index = 0; index < result->model.unit_count; index++) {
        const struct unit_outcome *outcome = &outcomes[index];
        sieve_unit *unit = &result->units[index];
        if (outcome->artefact)
            unit->reason = "at the same instant on many groups";
        else if (outcome->original.unit && outcome->original.unit != unit)
            unit->reason =
                pool_print(&result->pool, "duplicate of unit %d of group %d",
                           outcome->original.unit->number, outcome->original.group->number);
        else
            continue;
        unit->verdict = SIEVE_NOISE;
    }
    model_apply_verdicts(&result->model, result->units);
    return pool_check(&result->pool, error);
}

static bool compare_all(struct group *groups, struct timeline *timelines, int count,
                        sieve_error *error)
{
#pragma omp parallel for schedule(dynamic) num_threads(compute_threads(&groups->settings.compute))
    for (int i = 0; i < count; i++)
        timeline_make(&groups[i], &timelines[i]);
    for (int i = 0; i < count; i++)
        TRY(pool_check(&timelines[i].pool, error));
#pragma omp parallel for schedule(dynamic) num_threads(compute_threads(&groups->settings.compute))
    for (int i = 0; i < count; i++)
        compare_group(timelines, count, &timelines[i]);
    for (int i = 0; i < count; i++)
        TRY(pool_check(&timelines[i].pool, error) &&
            set_verdicts(timelines[i].outcomes, &groups[i].result, error));
    return true;
}

bool across_groups_compare(struct group *groups, int count, sieve_error *error)
{
    if (count < 2)
        return true;
    AUTO(pool) pool = {0};
    struct timeline *timelines = TAKE(&pool, struct timeline, count);
    TRY(pool_check(&pool, error));
    const bool compared = compare_all(groups, timelines, count, error);
    for (int i = 0; i < count; i++)
        pool_free(&timelines[i].pool);
    return compared;
}
