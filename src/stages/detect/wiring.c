/* A spike belongs to the channel on which it is highest, in units of the noise. Over channel a's
 * spikes, the regression of channel b on a at the trough is the share of them that b sees. */
#include "stages/detect/wiring.h"

#include "base/memory.h"

#include <math.h>

enum { SAMPLED_SPIKES = 4000, FEWEST_SPIKES = 20 };

/* The wires of a tetrode see a third or more of one another's spikes, and separate wires none. */
static const double SHARED = 0.1;

/* In thresholds. Lower crossings may be noise, which says nothing of where the wires lie. */
static const double CLEAR = 1.25;

struct sharing {
    int spikes;
    double products[GROUP_MOST_CHANNELS];
};

static void add_spike(const double *waveform, const struct detection_parameters *detection,
                      struct sharing *channels)
{
    double heights[GROUP_MOST_CHANNELS] = {0};
    int highest = 0;
    for (int i = 0; i < detection->group.count; i++) {
        const double noise = detection->noise[i];
        const double trough = waveform[i * detection_samples(detection) + detection->before];
        heights[i] = noise > 0 ? trough / noise : 0;
        highest = fabs(heights[i]) > fabs(heights[highest]) ? i : highest;
    }
    if (fabs(heights[highest]) < CLEAR * detection->threshold)
        return;
    channels[highest].spikes++;
    for (int i = 0; i < detection->group.count; i++)
        channels[highest].products[i] += heights[highest] * heights[i];
}

static void join(int *leaders, int count, int one, int other)
{
    leaders[one] = leaders[one] == WIRING_QUIET ? one : leaders[one];
    leaders[other] = leaders[other] == WIRING_QUIET ? other : leaders[other];
    const int kept = (int)smaller(leaders[one], leaders[other]);
    const int dropped = (int)larger(leaders[one], leaders[other]);
    for (int i = 0; i < count; i++)
        leaders[i] = leaders[i] == dropped ? kept : leaders[i];
}

bool wiring_find(const struct source *crossings, const struct detection_parameters *detection,
                 int leaders[GROUP_MOST_CHANNELS], sieve_error *error)
{
    const int count = detection->group.count;
    struct sharing channels[GROUP_MOST_CHANNELS] = {0};
    AUTO(pool) pool = {0};
    const struct matrix waveform = matrix_take(&pool, 1, crossings->columns, PRECISION_DOUBLE);
    TRY(pool_check(&pool, error));
    const int64_t sampled = smaller(SAMPLED_SPIKES, crossings->rows);
    for (int64_t i = 0; i < sampled; i++) {
        crossings->read(crossings, i * crossings->rows / sampled, NULL, &waveform);
        add_spike(waveform.values, detection, channels);
    }
    for (int i = 0; i < count; i++)
        leaders[i] = WIRING_QUIET;
    for (int a = 0; a < count; a++)
        for (int b = 0; channels[a].spikes >= FEWEST_SPIKES && b < count; b++)
            if (fabs(channels[a].products[b]) >= SHARED * channels[a].products[a])
                join(leaders, count, a, b);
    return true;
}
