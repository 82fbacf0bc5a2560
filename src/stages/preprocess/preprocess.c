#include "stages/preprocess/preprocess.h"

#include "base/observer.h"
#include "base/select.h"
#include "compute/device.h"
#include "types/rows.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A block of this many values stays in the second-level cache. */
enum { BLOCK_VALUES = 1 << 17, FEWEST_FRAMES = 1024, VALUES_A_THREAD = 1 << 15 };

/* An input that holds one value for this long, in seconds, is saturated or has dropped out. A
 * clipped spike is shorter. */
static const double STUCK = 0.001;

/* No spike moves by this many deviations of the noise from one sample to the next. An input that
 * does has jumped to a rail or back, however briefly. */
static const double STEEPEST = 1000;

/* A neuron is seen in one group. What passes this many deviations at once on this share of the
 * channels of several groups is an artefact, and so are the seconds after it. */
static const float ARTEFACT_DEVIATIONS = 4, ARTEFACT_SHARE = 0.8F;
static const double ARTEFACT_WAKE = 0.002;
enum { FEWEST_ARTEFACT_CHANNELS = 8, FEWEST_ARTEFACT_GROUPS = 4 };

/* With fewer groups than that, a neuron in each often fires at once, and those spikes must stay.
 * An artefact must then also be large and alike on all channels, or larger than any spike. */
static const double ALIKE_DEVIATIONS = 10, ALIKE_SPREAD = 0.12, HUGE_DEVIATIONS = 40;

static void add_trace(struct preprocessor *preprocessor, int column, double noise)
{
    const int room = preprocessor->most_frames + CORRELATOR_SLACK;
    struct channel_trace *trace = &preprocessor->traces[preprocessor->trace_count++];
    *trace = (struct channel_trace){
        .column = column,
        .noise = noise,
        .raw = TAKE(&preprocessor->pool, float, preprocessor->filter.length + room),
        .filtered = TAKE(&preprocessor->pool, float, room)};
    preprocessor->by_column[column] = trace->filtered;
}

static bool check_filters(const struct detection_parameters *const *groups, int count,
                          sieve_error *error)
{
    const struct filter_settings *first = &groups[0]->filter;
    for (int i = 1; i < count; i++) {
        const struct filter_settings *other = &groups[i]->filter;
        if (other->low != first->low || other->high != first->high ||
            other->reference != first->reference)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "the groups have different filters, but a recording is filtered once; use "
                        "models that were fitted with the same filter settings");
    }
    return true;
}

bool preprocessor_open(const struct recording *recording,
                       const struct detection_parameters *const *groups, int count, bool surveying,
                       const struct compute_settings *compute, struct preprocessor *preprocessor,
                       sieve_error *error)
{
    const struct detection_parameters *first = groups[0];
    struct pool *pool = &preprocessor->pool;
    TRY(check_filters(groups, count, error));
    TRY(band_pass_design(&first->filter, first->sample_rate, &preprocessor->filter, pool, error));
    preprocessor->correlate = correlator_choose(compute);
    preprocessor->referenced = first->filter.reference == REFERENCE_MEDIAN;
    preprocessor->sample_rate = first->sample_rate;
    preprocessor->threads = compute_threads(compute);
    preprocessor->most_frames = (int)larger(BLOCK_VALUES / first->columns, FEWEST_FRAMES);
    preprocessor->frames =
        matrix_take(pool, preprocessor->most_frames, first->columns, PRECISION_SINGLE);
    preprocessor->recording = recording;
    preprocessor->stored =
        TAKE(pool, char, preprocessor->most_frames *recording_frame_bytes(recording));
    preprocessor->origin = TAKE(pool, double, first->columns);
    const int64_t most_traces = (int64_t)count * GROUP_MOST_CHANNELS;
    preprocessor->traces = TAKE(pool, struct channel_trace, most_traces);
    preprocessor->by_column = TAKE(pool, const float *, first->columns);
    preprocessor->scratch = TAKE(pool, float, larger(preprocessor->most_frames, most_traces));
    const float *zeros = TAKE(pool, float, preprocessor->most_frames);
    TRY(pool_check(pool, error));

    for (int column = 0; column < first->columns; column++)
        preprocessor->by_column[column] = zeros;
    int live_groups = 0;
    for (int group = 0; group < count; group++) {
        const int before = preprocessor->trace_count;
        for (int i = 0; i < groups[group]->group.count; i++) {
            const double noise = groups[group]->noise[i];
            if (surveying ? noise >= 0 : noise > 0)
                add_trace(preprocessor, groups[group]->group.channels[i], noise);
        }
        live_groups += preprocessor->trace_count > before;
    }
    preprocessor->has_few_groups = live_groups < FEWEST_ARTEFACT_GROUPS;
    preprocessor->seeks_artefacts =
        !surveying && (!preprocessor->has_few_groups ||
                       (live_groups > 1 && preprocessor->trace_count >= FEWEST_ARTEFACT_CHANNELS));
    return pool_check(pool, error);
}

void preprocessor_free(struct preprocessor *preprocessor)
{
    pool_free(&preprocessor->pool);
}

void preprocessor_restart(struct preprocessor *preprocessor)
{
    preprocessor->started = false;
    preprocessor->artefact_for = 0;
    for (struct channel_trace *trace = preprocessor->traces;
         trace < preprocessor->traces + preprocessor->trace_count; trace++) {
        memset(trace->raw, 0, sizeof(float) * preprocessor->filter.length);
        trace->still = trace->blank_for = 0;
    }
}

/* True of NaN too. */
static bool is_wild(float value)
{
    return !(fabsf(value) <= LARGEST_SAMPLE);
}

static float steepest_step(const struct channel_trace *trace)
{
    return trace->noise > 0 ? (float)(STEEPEST * trace->noise) : INFINITY;
}

/* Few blocks have a wild value, a jump or five equal values in a row, and the rest need no closer
 * look. */
static bool may_be_stuck(const struct channel_trace *trace, const float *block, int count)
{
    const float steepest = steepest_step(trace);
    int suspect = trace->blank_for > 0;
#pragma omp simd reduction(| : suspect)
    for (int i = 0; i < count; i++)
        suspect |= is_wild(block[i]) | (fabsf(block[i] - block[i - 1]) > steepest) |
                   ((block[i] == block[i - 1]) & (block[i] == block[i - 2]) &
                    (block[i] == block[i - 3]) & (block[i] == block[i - 4]));
    return suspect;
}

/* Blanks every output that a wild value or a jump reaches, or a stuck stretch once it is known to
 * be one. */
static void blank_stuck(const struct preprocessor *preprocessor, struct channel_trace *trace,
                        int count)
{
    const float *block = trace->raw + preprocessor->filter.length - 1;
    const int shortest = (int)larger(samples_in(STUCK, preprocessor->sample_rate), 8);
    const int first = may_be_stuck(trace, block, count) ? 0 : (int)larger(count - 4, 0);
    if (first > 0)
        trace->still = 0;
    for (int i = first; i < count; i++) {
        trace->still = block[i] == block[i - 1] ? (int)smaller(trace->still + 1, shortest) : 0;
        if (trace->still == shortest || is_wild(block[i]) ||
            fabsf(block[i] - block[i - 1]) > steepest_step(trace))
            trace->blank_for = preprocessor->filter.length;
        if (trace->blank_for == 0)
            continue;
        trace->filtered[i] = NAN;
        trace->blank_for--;
        trace->stuck++;
    }
}

static void filter_trace(const struct preprocessor *preprocessor, struct channel_trace *trace,
                         int count, bool coasting)
{
    const int history = preprocessor->filter.length - 1, columns = preprocessor->frames.columns;
    const float *values = (const float *)preprocessor->frames.values + trace->column;
    const float sign = (float)recording_sign(preprocessor->recording, trace->column);
    for (int64_t i = 0; i < count; i++)
        trace->raw[history + i] = coasting ? trace->raw[history - 1] : sign * values[i * columns];
    preprocessor->correlate(preprocessor->filter.taps, history + 1, trace->raw, trace->filtered,
                            count);
    if (!coasting)
        blank_stuck(preprocessor, trace, count);
    memmove(trace->raw, trace->raw + count, sizeof(float) * history);
}

static void subtract_median(const struct preprocessor *preprocessor, int count)
{
    float *values = preprocessor->scratch;
    for (int i = 0; i < count; i++) {
        int sound = 0;
        for (int trace = 0; trace < preprocessor->trace_count; trace++) {
            values[sound] = preprocessor->traces[trace].filtered[i];
            sound += !isnan(values[sound]);
        }
        if (sound == 0)
            continue;
        const float upper = select_rank(values, sound, sound / 2);
        const float lower = sound % 2 ? upper : select_rank(values, sound / 2, sound / 2 - 1);
        for (int trace = 0; trace < preprocessor->trace_count; trace++)
            preprocessor->traces[trace].filtered[i] -= (lower + upper) / 2;
    }
}

static bool is_unlike_spikes(const struct preprocessor *preprocessor, int sample)
{
    const double count = preprocessor->trace_count;
    double mean = 0, square = 0, noise = 0, huge = 0;
    for (int i = 0; i < preprocessor->trace_count; i++) {
        const struct channel_trace *trace = &preprocessor->traces[i];
        const double value = trace->filtered[sample];
        mean += value / count;
        square += value * value / count;
        noise += trace->noise / count;
        huge += fabs(value) > HUGE_DEVIATIONS * trace->noise;
    }
    return huge >= ARTEFACT_SHARE * count ||
           (fabs(mean) > ALIKE_DEVIATIONS * noise &&
            square < (1 + ALIKE_SPREAD * ALIKE_SPREAD) * mean * mean);
}

static void blank_artefacts(struct preprocessor *preprocessor, int count)
{
    float *loud = preprocessor->scratch;
    memset(loud, 0, sizeof *loud * count);
    for (int trace = 0; trace < preprocessor->trace_count; trace++) {
        const float *values = preprocessor->traces[trace].filtered;
        const float limit = ARTEFACT_DEVIATIONS * (float)preprocessor->traces[trace].noise;
#pragma omp simd
        for (int i = 0; i < count; i++)
            loud[i] += (float)(fabsf(values[i]) > limit);
    }
    for (int i = 0; i < count; i++) {
        if (loud[i] >= ARTEFACT_SHARE * (float)preprocessor->trace_count &&
            (!preprocessor->has_few_groups || is_unlike_spikes(preprocessor, i))) {
            preprocessor->artefacts += preprocessor->artefact_for == 0;
            preprocessor->artefact_for = samples_in(ARTEFACT_WAKE, preprocessor->sample_rate);
        }
        if (preprocessor->artefact_for == 0)
            continue;
        preprocessor->artefact_for--;
        for (int trace = 0; trace < preprocessor->trace_count; trace++)
            preprocessor->traces[trace].filtered[i] = NAN;
    }
}

static void condition(struct preprocessor *preprocessor, int count, bool coasting)
{
    const int64_t values = (int64_t)count * preprocessor->trace_count;
    const int threads = (int)smaller(preprocessor->threads, values / VALUES_A_THREAD + 1);
#pragma omp parallel for num_threads(threads) if (threads > 1)
    for (int trace = 0; trace < preprocessor->trace_count; trace++)
        filter_trace(preprocessor, &preprocessor->traces[trace], count, coasting);
    if (preprocessor->referenced)
        subtract_median(preprocessor, count);
    if (preprocessor->seeks_artefacts)
        blank_artefacts(preprocessor, count);
}

static void take_origin(struct preprocessor *preprocessor, const struct source *frames)
{
    double *origin = preprocessor->origin;
    frames->read(frames, 0, NULL, &(struct matrix){origin, 1, frames->columns, PRECISION_DOUBLE});
    for (int column = 0; column < frames->columns; column++)
        origin[column] = is_wild((float)origin[column]) ? 0 : origin[column];
    preprocessor->started = true;
}

static void blank_exclusions(const struct recording *recording, int64_t first,
                             const struct matrix *block)
{
    float *values = block->values;
    for (int64_t i = recording_next_exclusion(recording, first);
         i < recording->exclusion_count && recording->exclusions[i].first < first + block->rows;
         i++) {
        const int64_t start = recording->exclusions[i].first - first;
        const int64_t end = smaller(start + recording->exclusions[i].count, block->rows);
        for (int64_t j = larger(start, 0) * block->columns; j < end * block->columns; j++)
            values[j] = NAN;
    }
}

void preprocessor_push(struct preprocessor *preprocessor, const void *frames, int64_t first,
                       int count)
{
    const struct recording *recording = preprocessor->recording;
    const struct rows rows = rows_packed(frames, recording->dtype, count, 1, recording->channels);
    const struct source source = rows_source(&rows);
    if (!preprocessor->started)
        take_origin(preprocessor, &source);
    const struct matrix block = matrix_slice(&preprocessor->frames, 0, count);
    source.read(&source, 0, preprocessor->origin, &block);
    blank_exclusions(recording, first, &block);
    condition(preprocessor, count, false);
}

bool preprocessor_read(struct preprocessor *preprocessor, int64_t first, int count,
                       sieve_error *error)
{
    const void *frames = NULL;
    TRY(recording_view(preprocessor->recording, first, count, preprocessor->stored, &frames,
                       error));
    preprocessor_push(preprocessor, frames, first, count);
    recording_release(preprocessor->recording, first, count);
    return true;
}

void preprocessor_flush(struct preprocessor *preprocessor, int count)
{
    condition(preprocessor, count, true);
}

const struct channel_trace *preprocessor_worst(const struct preprocessor *preprocessor)
{
    const struct channel_trace *worst = preprocessor->traces;
    for (int i = 1; i < preprocessor->trace_count; i++)
        worst = preprocessor->traces[i].stuck > worst->stuck ? &preprocessor->traces[i] : worst;
    return worst;
}

void preprocessor_report(const struct preprocessor *preprocessor, const sieve_observer *observer)
{
    const struct channel_trace *worst = preprocessor_worst(preprocessor);
    if (worst->stuck > 0)
        observer_note(observer,
                      "saturated, frozen or NaN stretches are left out: %.3g s on channel %d, "
                      "which has the most",
                      (double)worst->stuck / preprocessor->sample_rate, worst->column);
    if (preprocessor->artefacts > 0)
        observer_note(observer, "artefacts common to all groups are left out: %" PRId64,
                      preprocessor->artefacts);
}
