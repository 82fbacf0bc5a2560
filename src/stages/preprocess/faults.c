/* Finding the samples that cannot be trusted. A fault of the input spoils every output that the
 * filter carries it to. */
#include "base/observer.h"
#include "stages/preprocess/preprocess.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* An input that holds one value for this long, in seconds, is saturated or has dropped out. A
 * clipped spike is shorter. */
static const double STUCK = 0.001;

/* No spike moves by this many deviations of the noise from one sample to the next. An input that
 * does has jumped to a rail or back, however briefly. */
static const double STEEPEST = 1000;

/* A rig fills a lost packet with zeros. A run of them is taken for one if the signal steps into it
 * by this many deviations, and if noise would give such a run with a chance under e^-PACKET_ODDS.
 * Floats may be scaled counts, so their noise is taken to span only that many values. */
static const double PACKET_STEP = 3, PACKET_ODDS = 20, FLOAT_NOISE_COUNTS = 5;

/* A neuron is seen in one group. What passes this many deviations at once on this share of the
 * channels of several groups is an artefact, and so are the seconds after it. */
static const float ARTEFACT_DEVIATIONS = 4, ARTEFACT_SHARE = 0.8F;
static const double ARTEFACT_WAKE = 0.002;
enum { FEWEST_ARTEFACT_CHANNELS = 8, FEWEST_ARTEFACT_GROUPS = 4 };

/* With fewer groups than that, a neuron in each often fires at once, and those spikes must stay.
 * An artefact must then also be large and alike on all channels, or larger than any spike. */
static const double ALIKE_DEVIATIONS = 10, ALIKE_SPREAD = 0.12, HUGE_DEVIATIONS = 40;

static double rate_of(const struct preprocessor *preprocessor)
{
    return preprocessor->groups->detection->sample_rate;
}

void faults_blank(struct channel_state *channel, int first, int end, enum fault fault)
{
    for (int i = first; channel->used && i < end; i++) {
        channel->filtered[i] = NAN;
        channel->faulty = true;
        if (channel->faults[i] == FAULT_NONE) {
            channel->faults[i] = (uint8_t)fault;
            channel->lost[fault]++;
        }
    }
}

void faults_find_exclusions(const struct preprocessor *preprocessor)
{
    const int64_t first = preprocessor->first;
    const struct recording *recording = preprocessor->recording;
    const int count = preprocessor->filtered.samples;
    /* The step out of an exclusion, as at a gap, lies one frame after it. */
    const int reach = preprocessor->filter.length;
    for (int64_t i = recording_next_exclusion(recording, first - reach);
         i < recording->exclusion_count && recording->exclusions[i].first < first + count; i++) {
        const int64_t start = recording->exclusions[i].first - first;
        const int64_t end = start + recording->exclusions[i].count + reach;
        for (int channel = 0; channel < preprocessor->channel_count; channel++)
            faults_blank(&preprocessor->channels[channel], (int)larger(start, 0),
                         (int)smaller(end, count), FAULT_EXCLUDED);
    }
}

/* ---- Saturated and frozen inputs ---- */

/* True of NaN too. */
static bool is_wild(float value)
{
    return !(fabsf(value) <= LARGEST_SAMPLE);
}

/* Few blocks have a wild value, a jump or five equal values in a row, and the rest need no closer
 * look. */
static bool may_be_stuck(const float *block, int count, float steepest)
{
    int suspect = 0;
#pragma omp simd reduction(| : suspect)
    for (int i = 0; i < count; i++)
        suspect |= is_wild(block[i]) | (fabsf(block[i] - block[i - 1]) > steepest) |
                   ((block[i] == block[i - 1]) & (block[i] == block[i - 2]) &
                    (block[i] == block[i - 3]) & (block[i] == block[i - 4]));
    return suspect;
}

void faults_find_stuck(const struct preprocessor *preprocessor, struct channel_state *channel)
{
    const float *block = channel->raw;
    const int count = preprocessor->filtered.samples;
    const int shortest = (int)larger(samples_in(STUCK, rate_of(preprocessor)), 8);
    const float steepest = channel->noise > 0 ? (float)(STEEPEST * channel->noise) : INFINITY;
    const bool suspect = channel->stuck_for > 0 || may_be_stuck(block, count, steepest);
    const int first = suspect ? 0 : (int)larger(count - 4, 0);
    if (first > 0)
        channel->still = 0;
    for (int i = first; i < count; i++) {
        channel->still = block[i] == block[i - 1] ? (int)smaller(channel->still + 1, shortest) : 0;
        if (channel->still == shortest || is_wild(block[i]) ||
            fabsf(block[i] - block[i - 1]) > steepest)
            channel->stuck_for = preprocessor->filter.length;
        if (channel->stuck_for > 0) {
            faults_blank(channel, i, i + 1, FAULT_STUCK);
            channel->stuck_for--;
        }
    }
}

/* ---- Lost packets ---- */

/* What a stored zero has become. Unsigned counts may have their zero in the middle of the range. */
struct filling {
    float zero, middle;
};

static struct filling filling_of(const struct preprocessor *preprocessor, int channel)
{
    const struct trace_source *source = &preprocessor->sources[channel];
    const double middle = preprocessor->recording->dtype == DTYPE_UINT16 ? 32768 : 0;
    return (struct filling){source->sign * (float)-source->origin,
                            source->sign * (float)(middle - source->origin)};
}

static bool is_filled(const struct preprocessor *preprocessor, const struct group_state *group,
                      int sample)
{
    for (int i = 0; i < group->detection->group.count; i++) {
        const struct filling filling = filling_of(preprocessor, group->first + i);
        const float value = group->channels[i].raw[sample];
        if (group->channels[i].used && value != filling.zero && value != filling.middle)
            return false;
    }
    return true;
}

static bool steps_at(const struct group_state *group, int sample)
{
    bool steps = false;
    for (int i = 0; i < group->detection->group.count; i++) {
        const struct channel_state *channel = &group->channels[i];
        steps |= channel->noise > 0 && fabsf(channel->raw[sample] - channel->raw[sample - 1]) >
                                           PACKET_STEP * channel->noise;
    }
    return steps;
}

/* Noise of s counts takes any one value with a chance of at most 0.4 / s. */
static int shortest_packet(const struct preprocessor *preprocessor, const struct group_state *group)
{
    const bool counts = preprocessor->recording->dtype < DTYPE_FLOAT16;
    double odds = 0.1;
    for (int i = 0; i < group->detection->group.count; i++)
        if (group->channels[i].noise > 0)
            odds += log(fmax((counts ? group->channels[i].noise : FLOAT_NOISE_COUNTS) / 0.4, 1));
    return (int)ceil(PACKET_ODDS / odds);
}

/* The first sample from `first` on at which this channel holds the filling, or else `count`. */
static int next_filling(const float *raw, struct filling filling, int first, int count)
{
    enum { RUN = 32 };
    for (int found = 0; first + RUN <= count; first += RUN) {
#pragma omp simd reduction(| : found)
        for (int i = first; i < first + RUN; i++)
            found |= (raw[i] == filling.zero) | (raw[i] == filling.middle);
        if (found)
            break;
    }
    while (first < count && raw[first] != filling.zero && raw[first] != filling.middle)
        first++;
    return first;
}

void faults_find_lost_packets(const struct preprocessor *preprocessor, struct group_state *group)
{
    const int count = preprocessor->filtered.samples, channels = group->detection->group.count;
    int lead = 0;
    while (lead < channels - 1 && !group->channels[lead].used)
        lead++;
    const struct filling filling = filling_of(preprocessor, group->first + lead);
    for (int i = 0, shortest = 0; i < count; i++) {
        if (group->filled_run == 0 && group->packet_for == 0 &&
            (i = next_filling(group->channels[lead].raw, filling, i, count)) == count)
            return;
        if (!is_filled(preprocessor, group, i)) {
            group->filled_run = 0;
        } else {
            shortest = shortest ? shortest : shortest_packet(preprocessor, group);
            group->stepped_in = group->filled_run > 0 ? group->stepped_in : steps_at(group, i);
            group->filled_run = (int)smaller(group->filled_run + 1, shortest);
            if (group->stepped_in && group->filled_run == shortest) {
                group->packets += group->packet_for == 0;
                group->packet_for = preprocessor->filter.length;
            }
        }
        if (group->packet_for == 0)
            continue;
        group->packet_for--;
        for (int channel = 0; channel < channels; channel++)
            faults_blank(&group->channels[channel], i, i + 1, FAULT_LOST_PACKET);
    }
}

/* ---- Artefacts ---- */

static bool is_unlike_spikes(const struct preprocessor *preprocessor, int sample)
{
    const double count = preprocessor->live_channels;
    double mean = 0, square = 0, noise = 0, huge = 0;
    for (int i = 0; i < preprocessor->channel_count; i++) {
        const struct channel_state *channel = &preprocessor->channels[i];
        const double value = channel->filtered[sample];
        mean += value / count;
        square += value * value / count;
        noise += channel->noise / count;
        huge += fabs(value) > HUGE_DEVIATIONS * channel->noise;
    }
    return huge >= ARTEFACT_SHARE * count ||
           (fabs(mean) > ALIKE_DEVIATIONS * noise &&
            square < (1 + ALIKE_SPREAD * ALIKE_SPREAD) * mean * mean);
}

void faults_find_artefacts(struct preprocessor *preprocessor)
{
    const bool few_groups = preprocessor->live_groups < FEWEST_ARTEFACT_GROUPS;
    if (few_groups &&
        (preprocessor->live_groups < 2 || preprocessor->live_channels < FEWEST_ARTEFACT_CHANNELS))
        return;
    const int count = preprocessor->filtered.samples;
    float *loud = preprocessor->loud_counts;
    memset(loud, 0, sizeof *loud * count);
    for (int channel = 0; channel < preprocessor->channel_count; channel++) {
        const float *values = traces_channel(&preprocessor->filtered, channel);
        const float *scales = traces_channel(&preprocessor->scales, channel);
#pragma omp simd
        for (int i = 0; i < count; i++)
            loud[i] += (float)(scales[i] * fabsf(values[i]) > ARTEFACT_DEVIATIONS);
    }
    for (int i = 0; i < count; i++) {
        if (loud[i] >= ARTEFACT_SHARE * (float)preprocessor->live_channels &&
            (!few_groups || is_unlike_spikes(preprocessor, i))) {
            preprocessor->artefacts += preprocessor->artefact_for == 0;
            preprocessor->artefact_for = samples_in(ARTEFACT_WAKE, rate_of(preprocessor));
        }
        if (preprocessor->artefact_for == 0)
            continue;
        preprocessor->artefact_for--;
        for (int channel = 0; channel < preprocessor->channel_count; channel++)
            faults_blank(&preprocessor->channels[channel], i, i + 1, FAULT_ARTEFACT);
    }
}

/* ---- Telling the user ---- */

const char *faults_name(enum fault fault)
{
    static const char *const NAMES[FAULT_COUNT] = {
        [FAULT_FLAT] = "flat",         [FAULT_STUCK] = "saturated or frozen",
        [FAULT_NOISE] = "noise",       [FAULT_LOST_PACKET] = "lost packet",
        [FAULT_ARTEFACT] = "artefact", [FAULT_EXCLUDED] = "excluded"};
    return NAMES[fault];
}

static const char *const CHANNEL_FAULTS[] = {
    [FAULT_FLAT] = "flat", [FAULT_STUCK] = "saturated, frozen or NaN", [FAULT_NOISE] = "noisy"};

static int worst_channel(const struct preprocessor *preprocessor, enum fault fault)
{
    int worst = 0;
    for (int i = 1; i < preprocessor->channel_count; i++)
        if (preprocessor->channels[i].lost[fault] > preprocessor->channels[worst].lost[fault])
            worst = i;
    return worst;
}

static double seconds_lost(const struct preprocessor *preprocessor, int channel, enum fault fault)
{
    return (double)preprocessor->channels[channel].lost[fault] / rate_of(preprocessor);
}

double faults_worst_loss(const struct preprocessor *preprocessor)
{
    double worst = 0;
    for (int fault = FAULT_FLAT; fault < LENGTH(CHANNEL_FAULTS); fault++)
        worst = fmax(worst, seconds_lost(preprocessor, worst_channel(preprocessor, fault), fault));
    return worst;
}

void faults_report(const struct preprocessor *preprocessor, const sieve_observer *observer)
{
    for (int fault = FAULT_FLAT; fault < LENGTH(CHANNEL_FAULTS); fault++) {
        const int worst = worst_channel(preprocessor, fault);
        const double seconds = seconds_lost(preprocessor, worst, fault);
        if (seconds > 0)
            observer_note(observer,
                          "%s stretches are left out: %.3g s on channel %d, which has the most",
                          CHANNEL_FAULTS[fault], seconds, preprocessor->sources[worst].column);
    }
    int64_t packets = 0;
    for (int i = 0; i < preprocessor->group_count; i++)
        packets = larger(packets, preprocessor->groups[i].packets);
    if (packets > 0)
        observer_note(observer, "runs of zeros, as from lost packets, are left out: %" PRId64,
                      packets);
    if (preprocessor->artefacts > 0)
        observer_note(observer, "artefacts common to all groups are left out: %" PRId64,
                      preprocessor->artefacts);
}
