/* How far the tissue has moved along a probe between two sessions. */
#pragma once

#include "stages/track/waveform.h"

enum { SHIFT_MOST_KNOTS = 64 };

/* In micrometres, at evenly spaced depths of the earlier session. */
struct shift {
    int knots;
    double lowest, highest;
    double values[SHIFT_MOST_KNOTS];
};

double shift_at(const struct shift *shift, double depth);

/* A first estimate, which is linear in depth, from the units that look alike wherever they lie. */
bool shift_estimate(const struct track_units *earlier_units, const struct waveform *earlier,
                    const struct waveform *later, int later_count, struct shift *shift,
                    sieve_error *error);

/* Adds what is left between the linked units, once both were moved by half of the shift. */
void shift_refine(const struct track_pairs *pairs, const struct waveform *earlier,
                  const struct waveform *later, struct shift *shift);
