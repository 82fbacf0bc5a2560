#include "types/sinc.h"

#include "types/matrix.h"

#include <math.h>
#include <string.h>

/* The window is nearly Kaiser's. It errs by under 0.3% up to a quarter of the sample rate. */
double sinc_weight(double distance)
{
    const double angle = M_PI * distance, share = distance / SINC_REACH;
    if (fabs(share) >= 1)
        return 0;
    return (angle == 0 ? 1 : sin(angle) / angle) * exp(5.3 * (sqrt(1 - share * share) - 1));
}

void sinc_delay(const float *from, int count, double delay, float *to)
{
    memset(to, 0, (size_t)count * sizeof *to);
    for (int tap = 1 - SINC_REACH; tap <= SINC_REACH; tap++) {
        const int lag = (int)floor(delay) + tap;
        const float weight = (float)sinc_weight(lag - delay);
        for (int64_t i = larger(lag, 0); i < smaller(count, count + lag); i++)
            to[i] += weight * from[i - lag];
    }
}
