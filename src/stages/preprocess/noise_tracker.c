#include "stages/preprocess/noise_tracker.h"

#include "base/select.h"
#include "compute/preprocess_operations.h"

#include <math.h>
#include <string.h>

/* A window lasts about this many seconds, and is a whole number of vectors. */
static const double WINDOW_SECONDS = 0.0012;
enum { WINDOW_STEP = 16 };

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

int noise_tracker_window(double sample_rate)
{
    const int64_t steps = lround(WINDOW_SECONDS * sample_rate / WINDOW_STEP);
    return (int)smaller(larger(steps, 1) * WINDOW_STEP, NOISE_LONGEST_WINDOW);
}

struct noise_tracker noise_tracker_start(double sample_rate)
{
    const double windows_a_second = sample_rate / noise_tracker_window(sample_rate);
    return (struct noise_tracker){.slow = 1,
                                  .usual = 1,
                                  .onset = (int)ceil(ONSET * windows_a_second),
                                  .hold = (int)ceil(HOLD * windows_a_second),
                                  .level = 1};
}

/* 0 while it is within the scatter of the usual level, as it nearly always is. */
static float fast_level(const struct noise_tracker *tracker)
{
    const float limit = FAST_SCATTER * LOW_QUANTILE * tracker->usual;
    int quiet = 0;
#pragma omp simd reduction(+ : quiet)
    for (int i = 0; i < NOISE_RECENT_WINDOWS; i++)
        quiet += tracker->recent[i] <= limit;
    if (quiet > LOW_RANK)
        return 0;
    float levels[NOISE_RECENT_WINDOWS];
    memcpy(levels, tracker->recent, sizeof levels);
    return select_rank(levels, NOISE_RECENT_WINDOWS, LOW_RANK) / LOW_QUANTILE;
}

static enum fault find_fault(struct noise_tracker *tracker, float window, float fast)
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

void noise_tracker_update(struct noise_tracker *tracker, float magnitude, bool learning)
{
    const float window = magnitude / TYPICAL_WINDOW;
    tracker->recent[tracker->windows++ % NOISE_RECENT_WINDOWS] = window;
    if (magnitude > 0 && (learning || tracker->fault == FAULT_NONE))
        tracker->slow *= window > tracker->slow ? SLOW_STEP : 1 / SLOW_STEP;
    if (learning)
        tracker->usual = tracker->slow;

    const float fast = fast_level(tracker);
    const float base =
        tracker->slow > SLOW_SCATTER * tracker->usual ? tracker->slow : tracker->usual;
    tracker->level = fast > FAST_SCATTER * base ? fast : base;
    tracker->fault = find_fault(tracker, window, fast);
}
