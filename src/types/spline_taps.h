/* A filter whose older taps lie on straight lines between evenly spaced knots. That part is a sum
 * of triangles, so a trace that has been smoothed by one triangle needs only a tap for each knot.
 */
#pragma once

enum { SPLINE_STEP = 4, SPLINE_TRIANGLE = 2 * SPLINE_STEP - 1, SPLINE_MOST_TAPS = 2048 };

/* Of the filter's `length` weights, the first `older` are the heights of the triangles that begin
 * there, and are 0 between the multiples of the step. The others are taps, and add to the last
 * triangle where they overlap it. */
struct spline_taps {
    float *weights;
    int older, length; /* `older` is a multiple of the step, up to SPLINE_MOST_TAPS */
};

/* The triangle of height 1, at `place` taps from its beginning. */
static inline float spline_triangle(int place)
{
    return (float)(place < SPLINE_STEP ? place + 1 : SPLINE_TRIANGLE - place) / SPLINE_STEP;
}
