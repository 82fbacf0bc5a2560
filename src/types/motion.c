#include "types/motion.h"

#include "types/matrix.h"

#include <math.h>

float motion_place(const struct motion *motion, float depth)
{
    if (motion->depths < 2)
        return 0;
    const float share = (depth - motion->lowest) / (motion->highest - motion->lowest);
    return (share < 0 ? 0 : share > 1 ? 1 : share) * (float)(motion->depths - 1);
}

static float shift_in_bin(const struct motion *motion, int64_t bin, float place)
{
    const float *shifts = motion->shifts + smaller(bin, motion->bins - 1) * motion->depths;
    const int below = (int)place, above = (int)smaller(below + 1, motion->depths - 1);
    return shifts[below] + (place - (float)below) * (shifts[above] - shifts[below]);
}

float motion_shift(const struct motion *motion, double seconds, float depth)
{
    if (motion->bins == 0)
        return 0;
    const double bins = fmax(seconds / MOTION_BIN_SECONDS - 0.5, 0);
    const int64_t bin = (int64_t)bins;
    const float place = motion_place(motion, depth), early = shift_in_bin(motion, bin, place);
    return early + (float)(bins - (double)bin) * (shift_in_bin(motion, bin + 1, place) - early);
}

void motion_range(const struct motion *motion, float *least, float *most)
{
    *least = *most = motion->bins ? motion->shifts[0] : 0;
    for (int64_t i = 0; i < (int64_t)motion->bins * motion->depths; i++) {
        *least = fminf(*least, motion->shifts[i]);
        *most = fmaxf(*most, motion->shifts[i]);
    }
}
