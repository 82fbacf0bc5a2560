#include "stages/preprocess/noise_tracker.h"

#include "compute/preprocess_operations.h"

#include <math.h>

/* A window lasts about this many seconds, and is a whole number of vectors. */
static const double WINDOW_SECONDS = 0.0012;
enum { WINDOW_VECTOR = 16 };

/* For band-passed Gaussian noise of deviation 1: the median of the windows' mean magnitudes, and
 * the third lowest of the recent ones as a share of that. */
static const float TYPICAL_WINDOW = 0.78F, LOW_QUANTILE = 0.8F;
enum { LOW_RANK = 2 };

/* The slow level moves by this factor with each window, and so doubles in 0.4 s. */
static const float SLOW_STEP = 1.002F;

/* Steady noise, with spikes in it, keeps each level under these multiples of the usual one. */
static const float SLOW_SCATTER = 1.25F, FAST_SCATTER = 1.5F;

/* A channel is noisy once its level has been over NOISY for the onset, which outlasts a burst of
 * spikes. It stays so until it has been under CALM for the hold, which bridges the pauses of
 * chewing. It is flat while it stays under FAINT. The times are in seconds. */
static const float CALM = 2;
static const double ONSET = 0.03, HOLD = 0.2;

/* Slow levels within this ratio of each other give the same threshold, for all that it matters. */
static const float ALIKE = 1.03F;

int noise_tracker_window(double sample_rate)
{
    const int64_t steps = lround(WINDOW_SECONDS * sample_rate / WINDOW_VECTOR);
    return (int)smaller(larger(steps, 1) * WINDOW_VECTOR, NOISE_LONGEST_WINDOW);
}

struct noise_tracker noise_tracker_start(double sample_rate)
{
    const double windows_a_second = sample_rate / noise_tracker_window(sample_rate);
    const struct noise_tracker tracker = {.quiet = (1U << NOISE_RECENT_WINDOWS) - 1,
                                          .slow = 1,
                                          .usual = 1,
                                          .onset = (int)ceil(ONSET * windows_a_second),
                                          .hold = (int)ceil(HOLD * windows_a_second),
                                          .level = 1};
    return tracker;
}

/* A window is quiet if it is within the scatter of the usual level. */
static inline HOST_OR_DEVICE uint32_t is_quiet(const struct noise_tracker *tracker, float window)
{
    return window <= FAST_SCATTER * LOW_QUANTILE * tracker->usual;
}

static HOST_OR_DEVICE void mark_quiet(struct noise_tracker *tracker, int place)
{
    tracker->quiet &= ~(1U << place);
    tracker->quiet |= is_quiet(tracker, tracker->recent[place]) << place;
}

/* 0 while enough windows are quiet, as they nearly always are. */
static HOST_OR_DEVICE float fast_level(const struct noise_tracker *tracker)
{
    uint32_t quiet = tracker->quiet;
    for (int rank = 0; rank < LOW_RANK; rank++)
        quiet &= quiet - 1;
    if (quiet)
        return 0;
    float lowest[LOW_RANK + 1];
    for (int rank = 0; rank <= LOW_RANK; rank++)
        lowest[rank] = INFINITY;
    for (int i = 0; i < NOISE_RECENT_WINDOWS; i++) {
        float window = tracker->recent[i];
        for (int rank = 0; rank <= LOW_RANK; rank++) {
            const float held = lowest[rank];
            lowest[rank] = window < held ? window : held;
            window = window < held ? held : window;
        }
    }
    return lowest[LOW_RANK] / LOW_QUANTILE;
}

static HOST_OR_DEVICE enum fault find_fault(struct noise_tracker *tracker, float window, float fast)
{
    const float usual = tracker->usual;
    tracker->loud_for =
        fast > FAULT_NOISY * usual ? (int)smaller(tracker->loud_for + 1, tracker->onset) : 0;
    tracker->faint_for =
        window < FAULT_FAINT * usual ? (int)smaller(tracker->faint_for + 1, tracker->onset) : 0;
    if (tracker->loud_for == tracker->onset || (tracker->held_for > 0 && fast > CALM * usual))
        tracker->held_for = tracker->hold;
    else if (tracker->held_for > 0)
        tracker->held_for--;
    if (tracker->held_for > 0)
        return FAULT_NOISE;
    return tracker->faint_for == tracker->onset ? FAULT_FLAT : FAULT_NONE;
}

static HOST_OR_DEVICE float base_level(const struct noise_tracker *tracker)
{
    return tracker->slow > SLOW_SCATTER * tracker->usual ? tracker->slow : tracker->usual;
}

HOST_OR_DEVICE void noise_tracker_update(struct noise_tracker *tracker, float magnitude,
                                         bool learning)
{
    const float window = magnitude / TYPICAL_WINDOW;
    const float steps[] = {1 / SLOW_STEP, SLOW_STEP}; /* no branch could be foreseen */
    const int place = (int)(tracker->windows++ % NOISE_RECENT_WINDOWS);
    tracker->recent[place] = window;
    mark_quiet(tracker, place);
    if (magnitude > 0 && (learning || tracker->fault == FAULT_NONE))
        tracker->slow *= steps[window > tracker->slow];
    if (learning)
        tracker->usual = tracker->slow;
    for (int i = 0; learning && i < NOISE_RECENT_WINDOWS; i++)
        mark_quiet(tracker, i);

    const float fast = fast_level(tracker);
    const float base = base_level(tracker);
    tracker->level = fast > FAST_SCATTER * base ? fast : base;
    tracker->fault = find_fault(tracker, window, fast);
}

bool noise_tracker_agrees(const struct noise_tracker *one, const struct noise_tracker *other)
{
    const float low = fminf(one->slow, other->slow), high = fmaxf(one->slow, other->slow);
    return one->fault == other->fault && one->held_for == other->held_for &&
           (high <= ALIKE * low || base_level(one) == base_level(other));
}
