#include "commands/simulate/generator.h"

#include <float.h>
#include <math.h>

enum { USUAL_UNITS = 5, USUAL_DIMENSIONS = 2, MOST_TEMPLATE_VALUES = 1 << 26 };

/* Random streams, far from those of a sort with the same seed. Row i has STREAM_OF_ROWS + i. */
enum { STREAM_OF_UNITS = 1 << 30, STREAM_OF_TRAIN, STREAM_OF_ROWS };

static const double NOISE_MEMORY = 80e-6; /* seconds in which its correlation falls to 1/e */
static const double NOISE_SHARED = 0.3;   /* its correlation between channels */
static const double CUBE_REACH = 10;

static bool resolve_count(const char *key, int *count, int in_means, int usual, sieve_error *error)
{
    if (*count != AUTOMATIC && in_means > 0 && *count != in_means)
        return FAIL(error, SIEVE_BAD_SETTING, "%s is %d, but simulate.means has %d; leave it out",
                    key, *count, in_means);
    if (*count == AUTOMATIC)
        *count = in_means > 0 ? in_means : usual;
    return true;
}

static bool resolve(struct simulate_settings *settings, sieve_error *error)
{
    const bool blobs = settings->kind == SIMULATE_BLOBS;
    if (!blobs && (settings->means.rows > 0 || settings->dimensions != AUTOMATIC))
        return FAIL(error, SIEVE_BAD_SETTING,
                    "simulate.means and simulate.dimensions describe blobs: set simulate.kind to "
                    "blobs, or leave them out");
    TRY(resolve_count("simulate.units", &settings->units, settings->means.rows, USUAL_UNITS,
                      error));
    if (blobs)
        TRY(resolve_count("simulate.dimensions", &settings->dimensions, settings->means.columns,
                          USUAL_DIMENSIONS, error));
    if (settings->dtype == DTYPE_UNKNOWN)
        settings->dtype = blobs ? DTYPE_FLOAT32 : DTYPE_INT16;
    if (!blobs && settings->dtype == DTYPE_INT16 && fmax(settings->amplitude, settings->noise) < 1)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "simulate.amplitude is %g, which int16 would round away; set simulate.dtype to "
                    "float32",
                    settings->amplitude);
    if (settings->firing_rate * settings->refractory > 0.5)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "a unit with simulate.refractory = %g cannot keep up simulate.firing_rate = "
                    "%g; their product may be 0.5 at most",
                    settings->refractory, settings->firing_rate);
    return true;
}

static void make_blobs(struct generator *generator, struct random *random)
{
    const struct table_setting *means = &generator->settings.means;
    for (int i = 0; i < generator->settings.units * generator->columns; i++)
        generator->templates[i] =
            means->rows > 0 ? means->values[i] : random_between(random, -CUBE_REACH, CUBE_REACH);
}

static bool make_neurons(struct generator *generator, struct random *random, sieve_error *error)
{
    const struct simulate_settings *settings = &generator->settings;
    generator->neurons = TAKE(&generator->pool, struct neuron, settings->units);
    struct channel_view *views =
        TAKE(&generator->pool, struct channel_view, settings->units * settings->channels);
    TRY(pool_check(&generator->pool, error));
    for (int64_t unit = 0; unit < settings->units; unit++) {
        struct neuron *neuron = &generator->neurons[unit];
        neuron->views = views + unit * settings->channels;
        neuron_draw(settings, (int)unit, random, neuron);
        neuron_add_spike(settings, neuron, (struct spike){.scale = 1, .elapsed = 0.5},
                         generator->templates + unit * generator->columns);
    }
    return true;
}

static bool make_train(struct generator *generator, struct random *random, sieve_error *error)
{
    const struct simulate_settings *settings = &generator->settings;
    struct train *train = &generator->train;
    *train = (struct train){.units = settings->units, .refractory = settings->refractory};
    train->hazards = TAKE(&generator->pool, double, train->units);
    train->ready = TAKE(&generator->pool, double, train->units);
    TRY(pool_check(&generator->pool, error));
    for (int unit = 0; unit < train->units; unit++) {
        const double share = generator->neurons ? random_between(random, 0.5, 1.5) : 1;
        train->hazards[unit] = train_hazard(share * settings->firing_rate, train->refractory);
    }
    generator_rewind(generator);
    return true;
}

bool generator_create(const struct simulate_settings *settings, int64_t seed,
                      struct generator *generator, sieve_error *error)
{
    generator->settings = *settings;
    generator->seed = seed;
    TRY(resolve(&generator->settings, error));
    const bool blobs = settings->kind == SIMULATE_BLOBS;
    const int64_t units = generator->settings.units;
    generator->columns =
        blobs ? generator->settings.dimensions : settings->channels * settings->samples;
    if (units * generator->columns > MOST_TEMPLATE_VALUES)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "simulate.units times the %d values of a row may be %d at most; lower either",
                    generator->columns, MOST_TEMPLATE_VALUES);
    generator->templates = TAKE(&generator->pool, double, units * generator->columns);
    TRY(pool_check(&generator->pool, error));

    struct random random = random_start(seed, STREAM_OF_UNITS);
    if (blobs)
        make_blobs(generator, &random);
    else
        TRY(make_neurons(generator, &random, error));
    return make_train(generator, &random, error);
}

void generator_free(struct generator *generator)
{
    pool_free(&generator->pool);
}

void generator_rewind(struct generator *generator)
{
    train_start(&generator->train, random_start(generator->seed, STREAM_OF_TRAIN));
}

/* Marsaglia's polar method, which gives two values for each logarithm. Most time goes here. */
static void fill_normal(struct random *random, int count, double *values)
{
    for (int i = 0; i < count;) {
        const double x = random_between(random, -1, 1), y = random_between(random, -1, 1);
        const double square = x * x + y * y;
        if (square >= 1 || square == 0)
            continue;
        const double scale = sqrt(-2 * log(square) / square);
        values[i++] = x * scale;
        if (i < count)
            values[i++] = y * scale;
    }
}

/* Makes the draws that fill_normal would, at a fraction of its cost. */
static void skip_normal(struct random *random, int count)
{
    for (int pairs = (count + 1) / 2; pairs > 0;) {
        const double x = 2 * random_uniform(random) - 1, y = 2 * random_uniform(random) - 1;
        const double square = x * x + y * y;
        pairs -= (square < 1) & (square != 0);
    }
}

/* White noise, partly shared by the channels, through x[t] = a x[t-1] + sqrt(1 - a^2) white[t],
 * which keeps its variance. */
void generator_noise(const struct simulate_settings *settings, struct random *random, double *last,
                     double *values)
{
    const double kept = exp(-1 / (settings->sample_rate * NOISE_MEMORY));
    const double fresh = sqrt(1 - kept * kept);
    const double own_size = settings->noise * sqrt(1 - NOISE_SHARED);
    const double shared_size = settings->noise * sqrt(NOISE_SHARED);
    const int samples = settings->samples;
    double shared[SIMULATE_MOST_SAMPLES];
    fill_normal(random, samples, shared);
    for (int channel = 0; channel < settings->channels; channel++, values += samples) {
        fill_normal(random, samples, values);
        for (int t = 0; t < samples; t++) {
            const double white = own_size * values[t] + shared_size * shared[t];
            const double *before = t > 0 ? &values[t - 1] : last;
            values[t] = before ? kept * *before + fresh * white : white;
        }
        if (last)
            *last++ = values[samples - 1];
    }
}

void generator_skip_noise(const struct simulate_settings *settings, struct random *random)
{
    for (int source = 0; source <= settings->channels; source++)
        skip_normal(random, settings->samples);
}

struct random generator_random(const struct generator *generator, int64_t row)
{
    return random_start(generator->seed, STREAM_OF_ROWS + row);
}

/* Log-normal, with a mean of 1. */
double generator_scale(const struct generator *generator, struct random *random)
{
    const double variation = generator->settings.variation;
    return exp(variation * (random_normal(random) - variation / 2));
}

void generator_row(const struct generator *generator, int64_t row, int unit, double *values)
{
    const struct simulate_settings *settings = &generator->settings;
    struct random random = generator_random(generator, row);
    if (settings->kind == SIMULATE_BLOBS) {
        const double *mean = generator->templates + (int64_t)unit * generator->columns;
        fill_normal(&random, generator->columns, values);
        for (int column = 0; column < generator->columns; column++)
            values[column] = mean[column] + settings->spread * values[column];
        return;
    }
    const double scale = generator_scale(generator, &random);
    const double shift = random_between(&random, -settings->jitter, settings->jitter);
    const double elapsed = (double)row / (double)settings->spikes;
    generator_noise(settings, &random, NULL, values);
    neuron_add_spike(settings, &generator->neurons[unit], (struct spike){scale, shift, elapsed},
                     values);
}

int64_t generator_narrow(const struct generator *generator, const double *values, void *stored,
                         int64_t first)
{
    const enum dtype dtype = generator->settings.dtype;
    const double most = dtype == DTYPE_INT16     ? INT16_MAX
                        : dtype == DTYPE_FLOAT32 ? FLT_MAX
                                                 : DBL_MAX;
    int64_t clipped = 0;
    for (int i = 0; i < generator->columns; i++) {
        const bool fits = fabs(values[i]) <= most;
        const double value = fits ? values[i] : copysign(most, values[i]);
        clipped += !fits;
        if (dtype == DTYPE_INT16)
            ((int16_t *)stored)[first + i] = (int16_t)lrint(value);
        else if (dtype == DTYPE_FLOAT32)
            ((float *)stored)[first + i] = (float)value;
        else
            ((double *)stored)[first + i] = value;
    }
    return clipped;
}
