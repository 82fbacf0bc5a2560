/* Finding the samples that cannot be trusted. A fault of the input spoils every output that the
 * filter carries it to. */
#include "base/lanes.h"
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

/* This many seconds after an artefact are left out with it. The signs in fault_signs.h need this
 * many channels, and in fewer than this many groups they are stricter. */
static const double ARTEFACT_WAKE = 0.002;
enum { FEWEST_ARTEFACT_CHANNELS = 8, FEWEST_ARTEFACT_GROUPS = 4 };

static double rate_of(const struct preprocessor *preprocessor)
{
    return preprocessor->groups->detection->sample_rate;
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

static struct channel_signs signs_of(const struct preprocessor *preprocessor, int channel)
{
    const struct trace_source *source = &preprocessor->sources[channel];
    const double noise = preprocessor->channels[channel].noise;
    const double middle = preprocessor->recording->dtype == DTYPE_UINT16 ? 32768 : 0;
    return (struct channel_signs){noise, noise > 0 ? (float)(STEEPEST * noise) : INFINITY,
                                  source->sign * (float)-source->origin,
                                  source->sign * (float)(middle - source->origin)};
}

bool faults_tell_artefacts(int live_groups, int live_channels)
{
    return live_groups >= FEWEST_ARTEFACT_GROUPS ||
           (live_groups >= 2 && live_channels >= FEWEST_ARTEFACT_CHANNELS);
}

void faults_find_signs(struct preprocessor *preprocessor)
{
    int live_groups = 0, live_channels = 0;
    for (int g = 0; g < preprocessor->group_count; g++) {
        struct group_state *group = &preprocessor->groups[g];
        const int live_before = live_channels;
        for (int i = 0; i < group->detection->group.count; i++) {
            preprocessor->channel_signs[group->first + i] =
                signs_of(preprocessor, group->first + i);
            live_channels += group->channels[i].used;
        }
        live_groups += live_channels > live_before;
        group->shortest_packet = shortest_packet(preprocessor, group);
    }
    preprocessor->signs =
        (struct fault_signs){(int)larger(samples_in(STUCK, rate_of(preprocessor)), 8),
                             faults_tell_artefacts(live_groups, live_channels),
                             live_groups < FEWEST_ARTEFACT_GROUPS, live_channels};
}

void faults_blank(struct channel_state *channel, int first, int end, enum fault fault)
{
    for (int i = first; channel->used && i < end; i++) {
        channel->filtered[i] = NAN;
        channel->faulty = channel->disturbed = true;
        if (channel->faults[i] == FAULT_NONE) {
            channel->faults[i] = (uint8_t)fault;
            channel->counts->samples[fault]++;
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

/* Few blocks have an absurdly large value, a jump or five equal values in a row, and the rest need
 * no closer look. */
static VECTORISED bool may_be_stuck(const float *block, int count, float steepest)
{
    int suspect = 0;
#pragma omp simd reduction(| : suspect)
    for (int i = 0; i < count; i++)
        suspect |= fault_is_break(block[i], block[i - 1], steepest) |
                   ((block[i] == block[i - 1]) & (block[i] == block[i - 2]) &
                    (block[i] == block[i - 3]) & (block[i] == block[i - 4]));
    return suspect;
}

void faults_find_stuck(const struct preprocessor *preprocessor, int index)
{
    struct channel_state *channel = &preprocessor->channels[index];
    const float *block = channel->raw, steepest = preprocessor->channel_signs[index].steepest;
    const int count = preprocessor->filtered.samples, shortest = preprocessor->signs.stuck_steps;
    const bool suspect = channel->stuck_for > 0 || may_be_stuck(block, count, steepest);
    const int first = suspect ? 0 : (int)larger(count - 4, 0);
    if (first > 0)
        channel->still = 0;
    for (int i = first; i < count; i++) {
        channel->still = block[i] == block[i - 1] ? (int)smaller(channel->still + 1, shortest) : 0;
        if (channel->still == shortest || fault_is_break(block[i], block[i - 1], steepest))
            channel->stuck_for = preprocessor->filter.length;
        if (channel->stuck_for > 0) {
            faults_blank(channel, i, i + 1, FAULT_STUCK);
            channel->stuck_for--;
        }
    }
}

/* ---- Lost packets ---- */

static bool is_filled(const struct preprocessor *preprocessor, const struct group_state *group,
                      int sample)
{
    const struct channel_signs *signs = preprocessor->channel_signs + group->first;
    for (int i = 0; i < group->detection->group.count; i++)
        if (group->channels[i].used && !fault_is_filling(&signs[i], group->channels[i].raw[sample]))
            return false;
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

/* The first sample from `first` on at which this channel holds the filling, or else `count`. */
static VECTORISED int next_filling(const float *raw, struct channel_signs signs, int first,
                                   int count)
{
    enum { RUN = 32 };
    for (int found = 0; first + RUN <= count; first += RUN) {
#pragma omp simd reduction(| : found)
        for (int i = first; i < first + RUN; i++)
            found |= fault_is_filling(&signs, raw[i]);
        if (found)
            break;
    }
    while (first < count && !fault_is_filling(&signs, raw[first]))
        first++;
    return first;
}

void faults_find_lost_packets(const struct preprocessor *preprocessor, struct group_state *group)
{
    const int count = preprocessor->filtered.samples, channels = group->detection->group.count;
    int lead = 0;
    while (lead < channels - 1 && !group->channels[lead].used)
        lead++;
    const struct channel_signs signs = preprocessor->channel_signs[group->first + lead];
    const int shortest = group->shortest_packet;
    for (int i = 0; i < count; i++) {
        if (group->filled_run == 0 && group->packet_for == 0 &&
            (i = next_filling(group->channels[lead].raw, signs, i, count)) == count)
            return;
        if (!is_filled(preprocessor, group, i)) {
            group->filled_run = 0;
        } else {
            group->stepped_in = group->filled_run > 0 ? group->stepped_in : steps_at(group, i);
            group->filled_run = (int)smaller(group->filled_run + 1, shortest);
            if (group->stepped_in && group->filled_run == shortest) {
                group->channels->counts->packets += group->packet_for == 0;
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

static VECTORISED void count_loud(const struct preprocessor *preprocessor)
{
    const int count = preprocessor->filtered.samples;
    int32_t *loud = preprocessor->loud_counts;
    memset(loud, 0, sizeof *loud * count);
    for (int channel = 0; channel < preprocessor->channel_count; channel++) {
        const float *values = traces_channel(&preprocessor->filtered, channel);
        const float *scales = traces_channel(&preprocessor->scales, channel);
#pragma omp simd
        for (int i = 0; i < count; i++)
            loud[i] += fault_is_loud(values[i], scales[i]);
    }
}

static bool find_artefact(const struct preprocessor *preprocessor, int sample)
{
    const struct traces *filtered = &preprocessor->filtered;
    if (!fault_is_artefact(&preprocessor->signs, preprocessor->channel_signs, filtered->channels,
                           filtered->values + sample, filtered->stride,
                           preprocessor->loud_counts[sample]))
        return false;
    struct artefact_log *log = preprocessor->artefacts;
    const int64_t frame = preprocessor->first + sample;
    if (log && !dynamic_array_append(&log->frames, &frame, sizeof frame, &(sieve_error){0}))
        log->failed = true;
    return true;
}

static bool recall_artefact(struct preprocessor *preprocessor, int sample)
{
    const struct dynamic_array *log = &preprocessor->artefacts->frames;
    const int64_t *frames = log->items;
    const bool logged = preprocessor->next_artefact < log->bytes / sizeof *frames &&
                        frames[preprocessor->next_artefact] == preprocessor->first + sample;
    preprocessor->next_artefact += logged;
    return logged;
}

void faults_find_artefacts(struct preprocessor *preprocessor)
{
    const struct artefact_log *log = preprocessor->artefacts;
    const bool known = log && log->complete;
    if (known ? log->frames.bytes == 0 : !preprocessor->signs.artefacts)
        return;
    if (!known)
        count_loud(preprocessor);
    for (int i = 0; i < preprocessor->filtered.samples; i++) {
        if (known ? recall_artefact(preprocessor, i) : find_artefact(preprocessor, i)) {
            preprocessor->counts->artefacts += preprocessor->artefact_for == 0;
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

static int worst_channel(const struct fault_counts *counts, int count, enum fault fault)
{
    int worst = 0;
    for (int i = 1; i < count; i++)
        if (counts[i].samples[fault] > counts[worst].samples[fault])
            worst = i;
    return worst;
}

double faults_worst_loss(const struct preprocessor *preprocessor)
{
    int64_t worst = 0;
    for (int i = 0; i < preprocessor->channel_count; i++)
        for (int fault = FAULT_FLAT; fault < LENGTH(CHANNEL_FAULTS); fault++)
            worst = larger(worst, preprocessor->counts[i].samples[fault]);
    return (double)worst / rate_of(preprocessor);
}

void faults_report_counts(const struct fault_counts *counts, const int *columns, int count,
                          double sample_rate, const sieve_observer *observer)
{
    for (int fault = FAULT_FLAT; fault < LENGTH(CHANNEL_FAULTS); fault++) {
        const int worst = worst_channel(counts, count, fault);
        const double seconds = (double)counts[worst].samples[fault] / sample_rate;
        if (seconds > 0)
            observer_note(observer,
                          "%s stretches are left out: %.3g s on channel %d, which has the most",
                          CHANNEL_FAULTS[fault], seconds, columns ? columns[worst] : worst);
    }
    int64_t packets = 0, artefacts = 0;
    for (int i = 0; i < count; i++) {
        packets = larger(packets, counts[i].packets);
        artefacts = larger(artefacts, counts[i].artefacts);
    }
    if (packets > 0)
        observer_note(observer, "runs of zeros, as from lost packets, are left out: %" PRId64,
                      packets);
    if (artefacts > 0)
        observer_note(observer, "artefacts common to all groups are left out: %" PRId64, artefacts);
}

void faults_report(const struct preprocessor *preprocessor, const sieve_observer *observer)
{
    faults_report_counts(preprocessor->counts, preprocessor->columns, preprocessor->channel_count,
                         rate_of(preprocessor), observer);
}
