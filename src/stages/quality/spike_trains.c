/* What a unit's spike times say about it. All the constants are in seconds. */
#include "base/select.h"
#include "stages/quality/measures.h"

#include <math.h>
#include <stdlib.h>

/* As in SpikeInterface. */
static const double VIOLATION_PERIOD = 0.0015, PRESENCE_BIN = 60;

/* A second spike within a waveform's window distorts it, so both may be lost to their unit. The
 * window is taken to reach this far beyond the peak if that is not known, and at the most. */
static const double USUAL_OVERLAP = 0.001, LONGEST_OVERLAP = 0.0015;

/* No detector is dead for longer. */
static const double LONGEST_DEAD_TIME = 0.01;

/* A machine repeats an interval to within a sample or two. The best-timed neurons do not. */
static const float CLOCK_TOLERANCE = 0.000105F, CLOCK_SURROUNDINGS = 0.001F;

/* Most neurons have some intervals under this length, and most stimuli have none. */
static const double BRIEF = 0.02;

enum { MERGED_SPIKES = 10000, INTERVAL_SAMPLE = 1000, FEWEST_INTERVALS = 19 };

static int by_length(const void *left, const void *right)
{
    const float a = *(const float *)left, b = *(const float *)right;
    return (a > b) - (a < b);
}

/* The share of the intervals that have one of a few exact lengths: several, since pulses may be
 * missed or come in pairs. Those that lie around such a length are dropped uncounted, so that a
 * neuron's jitter cannot fill several. The intervals are overwritten. */
static double repeated_share(float *intervals, int64_t count)
{
    enum { LENGTHS = 8, FEWEST_REPEATS = 3 };
    qsort(intervals, count, sizeof *intervals, by_length);
    int64_t repeated = 0, left = count;
    for (int round = 0; round < LENGTHS; round++) {
        int64_t most = 0;
        float length = 0;
        for (int64_t first = 0, last = 0; last < left; last++) {
            while (intervals[last] - intervals[first] > 2 * CLOCK_TOLERANCE)
                first++;
            if (last - first + 1 > most) {
                most = last - first + 1;
                length = intervals[(first + last) / 2];
            }
        }
        repeated += most >= FEWEST_REPEATS ? most : 0;
        int64_t kept = 0;
        for (int64_t i = 0; i < left; i++)
            if (fabsf(intervals[i] - length) > CLOCK_SURROUNDINGS)
                intervals[kept++] = intervals[i];
        left = kept;
    }
    return count >= FEWEST_INTERVALS ? (double)repeated / (double)count : 0;
}

/* Whether the intervals leave a gap after the blind time, and are frequent soon after it. This is a
 * ratio of Poisson likelihoods, with chance taken from the intervals between the gap and BRIEF. */
static bool has_refractory_gap(const float *intervals, int64_t count, double blind_time, double gap)
{
    static const double GAP_SHARE = 0.1, LEAST_LOG_ODDS = 5;
    double in_gap = 0, after = 0;
    for (int64_t i = 0; i < count; i++) {
        in_gap += intervals[i] >= blind_time && intervals[i] < gap;
        after += intervals[i] >= gap && intervals[i] < BRIEF;
    }
    const double by_chance = after * (gap - blind_time) / (BRIEF - gap);
    return in_gap * log(GAP_SHARE) + by_chance * (1 - GAP_SHARE) > LEAST_LOG_ODDS;
}

/* Spaced times have nearly no brief intervals, and their shortest are several times as long as
 * those of random times, of which a share q lies under q / rate. */
static enum firing judge_firing(float *intervals, int64_t count, double rate, double blind_time)
{
    static const double GAPS[] = {0.002, 0.003, 0.005}, SHORTEST = 0.05, TIMES_AS_LONG = 3;
    for (int i = 0; i < LENGTH(GAPS); i++)
        if (has_refractory_gap(intervals, count, blind_time, GAPS[i]))
            return FIRING_REFRACTORY;
    const double shortest = select_quantile(intervals, count, SHORTEST);
    return shortest > fmax(BRIEF, TIMES_AS_LONG * SHORTEST / rate) ? FIRING_SPACED : FIRING_UNCLEAR;
}

static void judge_intervals(const struct assessment *assessment, int index)
{
    static const double CLOCK_SHARE = 0.75;
    const struct members *unit = &assessment->members[index + 1];
    struct findings *findings = &assessment->findings[index];
    float intervals[INTERVAL_SAMPLE];
    const int64_t count = smaller(unit->count - 1, INTERVAL_SAMPLE);
    for (int64_t i = 0; i < count; i++) {
        const double *pair = unit->times + i * (unit->count - 1) / count;
        intervals[i] = (float)(pair[1] - pair[0]);
    }
    if (!assessment->fine_clock || count < FEWEST_INTERVALS)
        return;
    findings->firing =
        judge_firing(intervals, count, assessment->units[index].rate, assessment->blind_time);
    findings->clock_like = repeated_share(intervals, count) >= CLOCK_SHARE;
}

struct merged_spike {
    double time;
    int label;
};

static int by_time(const void *left, const void *right)
{
    const struct merged_spike *a = left, *b = right;
    return a->time != b->time ? (a->time > b->time ? 1 : -1) : a->label - b->label;
}

/* The intervals between neighbouring spikes that have different labels, in a stretch of about
 * MERGED_SPIKES. They owe nothing to a refractory period, so they show the detector and the clock.
 * Both arrays have room for twice that many. Returns the count. */
static int64_t intervals_across_units(const struct assessment *assessment,
                                      struct merged_spike *merged, float *intervals)
{
    const struct members *members = assessment->members, *largest = members;
    const int labels = assessment->sorting->unit_count + 1;
    for (int label = 1; label < labels; label++)
        largest = members[label].count > largest->count ? &members[label] : largest;
    const int64_t all = larger(assessment->sorting->features.rows, MERGED_SPIKES);
    const int64_t left_out = (largest->count - largest->count * MERGED_SPIKES / all - 1) / 2;
    const double from = largest->times[left_out],
                 to = largest->times[largest->count - 1 - left_out];

    int64_t count = 0, found = 0;
    for (int label = 0; label < labels; label++) {
        const struct members *own = &members[label];
        for (int64_t i = times_find(own->times, own->count, from);
             i < own->count && own->times[i] <= to && count < 2L * MERGED_SPIKES; i++)
            merged[count++] = (struct merged_spike){own->times[i], label};
    }
    qsort(merged, count, sizeof *merged, by_time);
    for (int64_t i = 1; i < count; i++)
        if (merged[i].label != merged[i - 1].label)
            intervals[found++] = (float)(merged[i].time - merged[i - 1].time);
    return found;
}

/* Short intervals are spread about evenly from the dead time on. So it lies before the k-th
 * shortest by k of their spacings. With k above 1, a few repeated timestamps do not hide it. */
static double find_dead_time(float *intervals, int64_t count)
{
    enum { INTERVALS_A_REPEAT = 100 };
    int64_t brief = 0;
    for (int64_t i = 0; i < count; i++)
        brief += intervals[i] < LONGEST_DEAD_TIME;
    if (brief < FEWEST_INTERVALS)
        return 0;
    const int64_t k = 1 + brief / INTERVALS_A_REPEAT;
    const double shortest = select_rank(intervals, count, k - 1);
    return shortest - (double)k * (LONGEST_DEAD_TIME - shortest) / (double)brief;
}

/* Where spikes are very many, their shortest intervals are all alike on any clock. */
static bool has_fine_clock(float *intervals, int64_t count)
{
    static const double COARSE_CLOCK_SHARE = 0.9;
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++)
        if (intervals[i] > CLOCK_SURROUNDINGS)
            intervals[kept++] = intervals[i];
    return repeated_share(intervals, kept) < COARSE_CLOCK_SHARE;
}

static double overlap_time(const struct sorting *sorting)
{
    const struct waveforms *waveforms = sorting->waveforms;
    if (!waveforms && !sorting->probe)
        return 0;
    if (!waveforms || !(waveforms->sample_rate > 0))
        return USUAL_OVERLAP;
    return fmin((waveforms->samples - waveforms->peak) / waveforms->sample_rate, LONGEST_OVERLAP);
}

static int64_t count_violations(const struct members *unit)
{
    int64_t violations = 0;
    for (int64_t i = 1; i < unit->count; i++)
        violations += unit->times[i] - unit->times[i - 1] < VIOLATION_PERIOD;
    return violations;
}

static double presence_bin(const struct valid_time *valid, double time)
{
    return valid_time_before(valid, time) / PRESENCE_BIN;
}

/* The bins are of valid time. Only whole ones count, and the last of them includes its end. */
static double presence(const struct members *unit, const struct valid_time *valid)
{
    const double bins = floor(valid->seconds / PRESENCE_BIN);
    const int64_t count = times_find(unit->times, unit->count, nextafter(valid->stop, INFINITY));
    int64_t spike = times_find(unit->times, count, valid->start);
    double filled = 0, next = 0;
    while (spike < count && next < bins && presence_bin(valid, unit->times[spike]) <= bins) {
        filled++;
        next = floor(presence_bin(valid, unit->times[spike++])) + 1;
        for (int64_t end = count; spike < end;) { /* bisects for the next bin's first spike */
            const int64_t middle = spike + (end - spike) / 2;
            if (presence_bin(valid, unit->times[middle]) < next)
                spike = middle + 1;
            else
                end = middle;
        }
    }
    return bins > 0 ? filled / bins : NAN;
}

static void measure_train(const struct assessment *assessment, int index)
{
    const struct members *members = &assessment->members[index + 1];
    struct findings *findings = &assessment->findings[index];
    sieve_unit *unit = &assessment->units[index];
    const double count = (double)members->count;
    unit->rate = count / assessment->valid.seconds;
    if (members->count == 0)
        return;
    unit->isi_violation_ratio =
        (double)count_violations(members) / (2 * count * VIOLATION_PERIOD * unit->rate);
    unit->presence_ratio = presence(members, &assessment->valid);
    judge_intervals(assessment, index);
    findings->contamination = contamination_estimate(members, unit->rate, assessment->blind_time);
    unit->contamination = (float)findings->contamination.likely;
}

bool measure_trains(struct assessment *assessment, struct period period, struct pool *pool,
                    sieve_error *error)
{
    const struct sorting *sorting = assessment->sorting;
    struct merged_spike *merged = TAKE(pool, struct merged_spike, 2L * MERGED_SPIKES);
    float *intervals = TAKE(pool, float, 2L * MERGED_SPIKES);
    valid_time_make(period.start, period.stop, sorting->excluded, pool, &assessment->valid);
    TRY(pool_check(pool, error));
    if (!(assessment->valid.seconds > 0 && isfinite(assessment->valid.seconds))) {
        assessment->valid.seconds = 0;
        return true;
    }
    const int64_t count =
        sorting->features.rows > 0 ? intervals_across_units(assessment, merged, intervals) : 0;
    assessment->blind_time = fmax(find_dead_time(intervals, count), overlap_time(sorting));
    assessment->fine_clock = has_fine_clock(intervals, count);
#pragma omp parallel for schedule(dynamic) num_threads(assessment->threads)
    for (int index = 0; index < sorting->unit_count; index++)
        measure_train(assessment, index);
    return true;
}
