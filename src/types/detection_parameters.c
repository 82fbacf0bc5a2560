#include "types/detection_parameters.h"

#include <math.h>
#include <string.h>

/* Clocks that are nominally the same differ by less. */
static const double SAME_RATE = 1e-3;

bool detection_check(const struct detection_parameters *detection, int columns, double sample_rate,
                     sieve_error *error)
{
    if (detection->columns == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "the model was fitted to cut waveforms, so it has no filter or threshold for a "
                    "recording; fit one to a recording");
    if (detection->columns == columns && fabs(sample_rate / detection->sample_rate - 1) < SAME_RATE)
        return true;
    return FAIL(error, SIEVE_BAD_INPUT,
                "the recording has %d channels at %g Hz, but the model takes %d at %g Hz", columns,
                sample_rate, detection->columns, detection->sample_rate);
}

bool detection_has_channels(const struct detection_parameters *detection,
                            const struct channel_group *group)
{
    return detection->group.count == group->count &&
           !memcmp(detection->group.channels, group->channels, sizeof(int) * group->count);
}
