#include "stages/preprocess/channel_filters.h"

#include "stages/preprocess/band_pass.h"
#include "types/sinc.h"

/* A channel that is sampled late is read that much earlier, so its taps move towards the past. */
bool channel_filters_design(const struct probe_preprocessing *preprocessing,
                            const double *microvolts, struct channel_filters *filters,
                            struct pool *pool, sieve_error *error)
{
    const int channels = preprocessing->sites.count;
    AUTO(pool) scratch = {0};
    struct band_pass band;
    TRY(band_pass_design(&preprocessing->filter, preprocessing->sample_rate, &band, &scratch,
                         error));
    int room = 0;
    for (int channel = 0; channel < channels; channel++)
        room = preprocessing->delays[channel] != 0 ? SINC_REACH : room;
    const int length = band.length + 2 * room;
    float *padded = TAKE(&scratch, float, length);
    float *taps = TAKE(pool, float, (int64_t)channels *length);
    TRY(pool_check(&scratch, error) && pool_check(pool, error));
    for (int channel = 0; channel < channels; channel++) {
        const bool inverted = microvolts && microvolts[preprocessing->site_columns[channel]] < 0;
        for (int tap = 0; tap < band.length; tap++)
            padded[room + tap] = inverted ? -band.taps[tap] : band.taps[tap];
        sinc_delay(padded, length, -preprocessing->delays[channel],
                   taps + (int64_t)channel * length);
    }
    *filters = (struct channel_filters){length, band.delay + room, taps};
    return true;
}
