#include "types/detection_parameters.h"

#include <math.h>
#include <string.h>

/* Clocks that are nominally the same differ by less. */
static const double SAME_RATE = 1e-3;

bool front_end_check(const struct front_end *front_end, int columns, double sample_rate,
                     sieve_error *error)
{
    if (front_end->columns == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "the model was fitted to cut waveforms, so it has no filter or threshold for a "
                    "recording; fit one to a recording");
    if (front_end->columns == columns && fabs(sample_rate / front_end->sample_rate - 1) < SAME_RATE)
        return true;
    return FAIL(error, SIEVE_BAD_INPUT,
                "the recording has %d channels at %g Hz, but the model takes %d at %g Hz", columns,
                sample_rate, front_end->columns, front_end->sample_rate);
}

bool front_end_has_channels(const struct front_end *front_end, const struct channel_group *group)
{
    return front_end->group.count == group->count &&
           !memcmp(front_end->group.channels, group->channels, sizeof(int) * group->count);
}
