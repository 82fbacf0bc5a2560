/* What only a pair of units shows: that they are two parts of one neuron, or that one is a copy of
 * the other. The model's probabilities know nothing of either. */
#include "stages/quality/coincidence.h"
#include "stages/quality/measures.h"

#include <math.h>
#include <stdlib.h>

/* An electrode with more units than this holds no single neurons to speak of. */
enum { MOST_UNITS_AT_A_SITE = 200 };

/* In micrometres, on a probe: how far apart a neuron's parts may seem to lie, and its copies. */
static const float PART_DISTANCE = 40, COPY_DISTANCE = 150;

/* The templates of a neuron's parts have at least this cosine. Below the two differences, which
 * are shares of a template's length, the templates alone show that they are one neuron's. */
static const double LEAST_COSINE = 0.85, SAME_TEMPLATE = 0.15, SAME_IF_SHIFTED = 0.4;

/* In seconds. The lags up to the gap are compared with those of the shoulder. */
static const double GAP = 0.0025, SHOULDER = 0.02;

/* The share of the chance pairs that two parts of a neuron leave in the gap, and the log of how
 * much likelier that must make the count than chance does. */
static const double GAP_SHARE = 0.1, LEAST_LOG_ODDS = 7;

/* The share of its spikes by which one unit leads another, if the two take turns. */
static const double LEAST_LEAD = 0.5;

/* In seconds: a large spike's late phase may be detected this long after its peak. */
static const double COPY_REACH = 0.003;

static bool is_candidate(const struct assessment *assessment, int index)
{
    return assessment->members[index + 1].count >= FEWEST_OF_A_NEURON;
}

static bool can_pair(const struct assessment *assessment)
{
    const struct sorting *sorting = assessment->sorting;
    return assessment->valid.seconds > 0 &&
           (sorting->probe || (sorting->waveforms && sorting->unit_count <= MOST_UNITS_AT_A_SITE));
}

static bool are_within(const struct sorting *sorting, int64_t a, int64_t b, float distance)
{
    const float *places = sorting->probe ? sorting->probe->places : NULL;
    if (!places)
        return true;
    const float across = places[2 * a] - places[2 * b],
                along = places[2 * a + 1] - places[2 * b + 1];
    return across * across + along * along <= distance * distance;
}

/* Two templates on the channels that both have, at the shift in time where they agree best. */
struct comparison {
    double cosine;
    double difference; /* its length, as a share of the larger template's */
    int shift;
};

/* The place of unit a's i-th channel among unit b's, or -1. */
static int64_t matching_channel(const struct unit_templates *templates, int64_t a, int64_t b,
                                int64_t i)
{
    if (!templates->channels)
        return i;
    const int32_t channel = templates->channels[a * templates->width + i];
    for (int j = 0; channel != PROBE_NO_CHANNEL && j < templates->width; j++)
        if (templates->channels[b * templates->width + j] == channel)
            return j;
    return -1;
}

static float product(const float *x, const float *y, int count)
{
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int i = 0; i < count; i++)
        sum += x[i] * y[i];
    return sum;
}

static struct comparison compare_templates(const struct unit_templates *templates, int64_t a,
                                           int64_t b)
{
    enum { MOST_SHIFT = 16 };
    const int samples = templates->samples, reach = (int)smaller(samples / 4, MOST_SHIFT);
    double aa = 0, bb = 0, ab[2 * MOST_SHIFT + 1] = {0};
    for (int64_t i = 0; i < templates->width; i++) {
        const int64_t j = matching_channel(templates, a, b, i);
        if (j < 0)
            continue;
        const float *x = templates->values + (a * templates->width + i) * samples;
        const float *y = templates->values + (b * templates->width + j) * samples;
        aa += product(x, x, samples);
        bb += product(y, y, samples);
        for (int shift = -reach; shift <= reach; shift++)
            ab[reach + shift] +=
                product(x + larger(shift, 0), y + larger(-shift, 0), samples - abs(shift));
    }
    int best = reach;
    for (int i = 0; i <= 2 * reach; i++)
        best = ab[i] > ab[best] ? i : best;
    return (struct comparison){ab[best] / sqrt(aa * bb),
                               sqrt(fmax(aa + bb - 2 * ab[best], 0) / fmax(aa, bb)),
                               abs(best - reach)};
}

/* Chance is taken from the shoulders, since cells that are never active together have no close
 * pairs either. */
static bool share_a_refractory_period(const struct members *a, const struct members *b,
                                      double blind_time)
{
    enum { MOST_SPIKES = 4000, MOST_PARTNERS = 64 };
    const struct members *few = a->count < b->count ? a : b, *many = few == a ? b : a;
    const int64_t sampled = smaller(few->count, MOST_SPIKES);
    double in_gap = 0, in_shoulder = 0;
    for (int64_t i = 0; i < sampled && blind_time < GAP; i++) {
        const double time = few->times[i * few->count / sampled];
        for (int64_t j = times_find(many->times, many->count, time - SHOULDER),
                     end = smaller(j + MOST_PARTNERS, many->count);
             j < end && many->times[j] < time + SHOULDER; j++) {
            const double lag = fabs(many->times[j] - time);
            in_gap += lag >= blind_time && lag < GAP;
            in_shoulder += lag >= GAP;
        }
    }
    const double by_chance = in_shoulder * (GAP - blind_time) / (SHOULDER - GAP);
    return in_gap * log(GAP_SHARE) + by_chance * (1 - GAP_SHARE) > LEAST_LOG_ODDS;
}

static double spikes_before(const struct members *unit, double time)
{
    return (double)times_find(unit->times, unit->count, time);
}

/* Two units take turns if at some time one has fired most of its spikes and the other few, and if
 * together they fire more steadily than apart. The second condition excludes a neuron that merely
 * falls silent. */
static bool take_turns(const struct members *a, const struct members *b,
                       const struct valid_time *valid)
{
    enum { STEPS = 64 };
    const double in_a = (double)a->count, in_b = (double)b->count;
    double widest = 0, change_time = 0;
    for (int64_t step = 0; step < STEPS; step++) {
        const struct members *unit = step % 2 ? a : b;
        const double time = unit->times[step * unit->count / STEPS];
        const double lead = fabs(spikes_before(a, time) / in_a - spikes_before(b, time) / in_b);
        if (lead > widest) {
            widest = lead;
            change_time = time;
        }
    }
    const double passed = valid_time_before(valid, change_time) / valid->seconds;
    const double a_early = spikes_before(a, change_time) - passed * in_a,
                 b_early = spikes_before(b, change_time) - passed * in_b;
    const double by_chance = 2 * sqrt(in_a + in_b); /* four standard deviations at the most */
    return widest > LEAST_LEAD &&
           fabs(a_early + b_early) < fmax(fmax(fabs(a_early), fabs(b_early)) / 2, by_chance);
}

/* At one site the model has weighed two like templates against each other, unless the spikes of
 * one are aligned on another of the waveform's peaks. */
static bool are_one_neuron(const struct assessment *assessment, int a, int b)
{
    const struct members *of_a = &assessment->members[a + 1], *of_b = &assessment->members[b + 1];
    const struct comparison templates = compare_templates(&assessment->templates, a, b);
    if (!(templates.cosine >= LEAST_COSINE))
        return false;
    if (assessment->sorting->probe ? templates.difference < SAME_TEMPLATE
                                   : templates.shift > 1 && templates.difference < SAME_IF_SHIFTED)
        return true;
    return take_turns(of_a, of_b, &assessment->valid) ||
           share_a_refractory_period(of_a, of_b, assessment->blind_time);
}

static void find_other_parts(const struct assessment *assessment, int index)
{
    struct findings *findings = &assessment->findings[index];
    for (int other = 0; other < assessment->sorting->unit_count; other++) {
        const struct members *part = &assessment->members[other + 1];
        if (other == index || !is_candidate(assessment, other) ||
            !are_within(assessment->sorting, index, other, PART_DISTANCE) ||
            !are_one_neuron(assessment, index, other))
            continue;
        if (!findings->other_part || part->count > assessment->members[findings->other_part].count)
            findings->other_part = other + 1;
        findings->other_spikes += (double)part->count;
    }
}

void find_split_neurons(const struct assessment *assessment)
{
    if (!can_pair(assessment))
        return;
#pragma omp parallel for schedule(dynamic) num_threads(assessment->threads)
    for (int index = 0; index < assessment->sorting->unit_count; index++)
        if (is_candidate(assessment, index))
            find_other_parts(assessment, index);
}

static struct train train_of(const struct assessment *assessment, int index)
{
    return (struct train){assessment->members[index + 1].times,
                          assessment->members[index + 1].count};
}

static bool is_better(const sieve_unit *a, const sieve_unit *b)
{
    const int order = coincidence_compare_units(a, b);
    return order != 0 ? order < 0 : a->number < b->number;
}

/* The best of the better units that hold most of this one's spikes, or NULL. */
static const sieve_unit *find_original(const struct assessment *assessment, int index)
{
    const sieve_unit *unit = &assessment->units[index], *best = unit;
    for (int other = 0; other < assessment->sorting->unit_count; other++) {
        if (!are_within(assessment->sorting, index, other, COPY_DISTANCE) ||
            !is_better(&assessment->units[other], best))
            continue;
        struct coincidences found;
        coincidences_find(train_of(assessment, index), train_of(assessment, other), COPY_REACH,
                          &found);
        if (found.count > COINCIDENCE_OF_A_COPY * found.tried)
            best = &assessment->units[other];
    }
    return best == unit ? NULL : best;
}

bool mark_duplicates(const struct assessment *assessment, sieve_error *error)
{
    const int count =
        can_pair(assessment) && assessment->fine_clock ? assessment->sorting->unit_count : 0;
    AUTO(pool) pool = {0};
    const sieve_unit **originals = TAKE(&pool, const sieve_unit *, count);
    TRY(pool_check(&pool, error));
#pragma omp parallel for schedule(dynamic) num_threads(assessment->threads)
    for (int index = 0; index < count; index++)
        if (assessment->units[index].verdict != SIEVE_NOISE)
            originals[index] = find_original(assessment, index);
    for (int index = 0; index < count; index++)
        if (originals[index]) {
            assessment->units[index].verdict = SIEVE_NOISE;
            assessment->units[index].reason =
                pool_print(assessment->reasons, "duplicate of unit %d", originals[index]->number);
        }
    return pool_check(assessment->reasons, error);
}
