#include "model/convert.h"

#include <math.h>
#include <string.h>

struct conversion conversion_none(void)
{
    struct conversion none = {.gain = 1};
    for (int channel = 0; channel < CONVERSION_MOST_CHANNELS; channel++)
        none.sources[channel] = channel;
    return none;
}

bool conversion_keeps_order(const struct conversion *conversion)
{
    const struct conversion none = conversion_none();
    return memcmp(conversion->sources, none.sources, sizeof none.sources) == 0;
}

/* `values` is rows x channels x samples, or NULL. */
static void rewire(double *values, int rows, int channels, int samples, const int *sources,
                   double factor)
{
    for (int64_t row = 0; values && row < rows; row++)
        for (int sample = 0; sample < samples; sample++) {
            double *first = values + row * channels * samples + sample;
            double before[CONVERSION_MOST_CHANNELS];
            for (int64_t channel = 0; channel < channels; channel++)
                before[channel] = first[channel * samples];
            for (int64_t channel = 0; channel < channels; channel++)
                first[channel * samples] = factor * before[sources[channel]];
        }
}

static enum polarity converted_polarity(enum polarity polarity, double gain)
{
    if (gain > 0 || polarity == POLARITY_BOTH)
        return polarity;
    return polarity == POLARITY_NEGATIVE ? POLARITY_POSITIVE : POLARITY_NEGATIVE;
}

void model_convert(struct model *model, const struct conversion *conversion)
{
    const int channels = model->channels, dimensions = model->mixture.dimensions;
    const int *sources = conversion->sources;
    const double gain = conversion->gain;
    rewire(model->centre, 1, channels, model->samples, sources, gain);
    rewire(model->basis, dimensions, channels, model->samples, sources, 1 / gain);
    rewire(model->shapes, dimensions, channels, model->samples, sources, gain);
    rewire(model->alignment.baselines, 1, channels, 1, sources, gain);
    rewire(model->alignment.weights, 1, channels, 1, sources, 1);
    model->alignment.polarity = converted_polarity(model->alignment.polarity, gain);
    model->spacing *= fabs(gain);
    if (model->detection.columns == 0)
        return;
    rewire(model->wide_centre, 1, channels, model_wide_samples(model), sources, gain);
    rewire(model->wide_shapes, dimensions, channels, model_wide_samples(model), sources, gain);
    rewire(model->detection.noise, 1, channels, 1, sources, fabs(gain));
    model->detection.polarity = converted_polarity(model->detection.polarity, gain);
}
