/* A block is as long as a spike, so a spike that begins in one block ends in the next. */
#include "commands/simulate/trace.h"

#include <math.h>
#include <string.h>

static const double SPIKE_SECONDS = 4.5e-3;

/* In this time the noise forgets its past, to far below the last bit of a double. */
static const double FORGETTING_SECONDS = 0.01;

/* The field potential, and the largest offset, over simulate.amplitude. */
static const struct wave {
    double hertz, size;
} WAVES[] = {{1.3, 1}, {7.7, 1}, {43, 0.1}};
static const double OFFSET_REACH = 2;

struct electrode {
    struct generator generator;
    struct random random;
    struct event next;
    double *present, *following; /* two blocks of spikes, each channel after channel */
    double *offsets, *last_noise;
    double phase;
};

static bool electrode_create(const struct simulate_settings *settings, int64_t seed,
                             struct electrode *electrode, sieve_error *error)
{
    struct generator *generator = &electrode->generator;
    TRY(generator_create(settings, seed, generator, error));
    electrode->present = TAKE(&generator->pool, double, generator->columns);
    electrode->following = TAKE(&generator->pool, double, generator->columns);
    electrode->offsets = TAKE(&generator->pool, double, settings->channels);
    electrode->last_noise = TAKE(&generator->pool, double, settings->channels);
    TRY(pool_check(&generator->pool, error));
    electrode->random = generator_random(generator, 0);
    electrode->next = train_next(&generator->train);
    electrode->phase = random_between(&electrode->random, 0, 2 * M_PI);
    for (int channel = 0; channel < settings->channels; channel++)
        electrode->offsets[channel] =
            settings->amplitude * random_between(&electrode->random, -OFFSET_REACH, OFFSET_REACH);
    generator->settings.spikes = 0;
    return true;
}

/* Moves on to the block that begins at `first`, adding the spikes that begin in it. */
static void add_spikes(struct electrode *electrode, int64_t first, int64_t frames, double *values)
{
    struct generator *generator = &electrode->generator;
    struct simulate_settings *settings = &generator->settings;
    const size_t bytes = sizeof *values * generator->columns;
    const int length = settings->samples, trough = length / 3;
    memcpy(electrode->present, electrode->following, bytes);
    memset(electrode->following, 0, bytes);
    for (;; electrode->next = train_next(&generator->train), settings->spikes++) {
        const double place = electrode->next.time * settings->sample_rate;
        const int64_t sample = llrint(place), start = sample - trough - first;
        if (start >= length || sample >= frames)
            return;
        const struct spike spike = {generator_scale(generator, &electrode->random),
                                    place - (double)sample, place / (double)frames};
        memset(values, 0, bytes);
        neuron_add_spike(settings, &generator->neurons[electrode->next.unit], spike, values);
        for (int i = 0; i < generator->columns; i++)
            if (i % length + start < length)
                electrode->present[i + start] += values[i];
            else
                electrode->following[i + start - length] += values[i];
    }
}

static void add_background(struct electrode *electrode, int64_t first, double *noise)
{
    const struct simulate_settings *settings = &electrode->generator.settings;
    generator_noise(settings, &electrode->random, electrode->last_noise, noise);
    for (int t = 0; t < settings->samples; t++) {
        const double angle = 2 * M_PI * (double)(first + t) / settings->sample_rate;
        double field = 0;
        for (const struct wave *wave = WAVES; wave < WAVES + LENGTH(WAVES); wave++)
            field += settings->amplitude * wave->size * sin(wave->hertz * angle + electrode->phase);
        for (int channel = 0, i = t; channel < settings->channels;
             channel++, i += settings->samples)
            electrode->present[i] += electrode->offsets[channel] + field + noise[i];
    }
}

bool trace_create(const struct sieve_settings *settings, struct trace *trace, sieve_error *error)
{
    struct simulate_settings simulate = settings->simulate;
    simulate.samples =
        (int)smaller(llrint(SPIKE_SECONDS * simulate.sample_rate), SIMULATE_MOST_SAMPLES);
    const int64_t columns = (int64_t)simulate.channels * simulate.samples;
    trace->frames = larger(llrint(simulate.duration * simulate.sample_rate), 1);
    trace->electrodes = TAKE(&trace->pool, struct electrode, simulate.groups);
    trace->values = TAKE(&trace->pool, double, columns);
    trace->stored = pool_take(&trace->pool, columns, sizeof(double));
    trace->block = pool_take(&trace->pool, columns * simulate.groups, sizeof(double));
    TRY(pool_check(&trace->pool, error));
    trace->group_count = simulate.groups;
    for (int group = 0; group < simulate.groups; group++) {
        struct electrode *electrode = &trace->electrodes[group];
        TRY(electrode_create(&simulate, settings->seed + group, electrode, error));
        add_spikes(electrode, -simulate.samples, trace->frames, trace->values);
        trace->frame_bytes += simulate.channels * dtype_size(electrode->generator.settings.dtype);
    }
    return true;
}

void trace_free(struct trace *trace)
{
    for (int group = 0; group < trace->group_count; group++)
        generator_free(&trace->electrodes[group].generator);
    pool_free(&trace->pool);
}

int64_t trace_advance(struct trace *trace)
{
    const struct simulate_settings *settings = &trace->electrodes->generator.settings;
    const int64_t count = smaller(settings->samples, trace->frames - trace->made);
    const size_t size = dtype_size(settings->dtype);
    char *column = trace->block;
    for (int group = 0; count > 0 && group < trace->group_count; group++) {
        struct electrode *electrode = &trace->electrodes[group];
        add_spikes(electrode, trace->made, trace->frames, trace->values);
        add_background(electrode, trace->made, trace->values);
        trace->clipped +=
            generator_narrow(&electrode->generator, electrode->present, trace->stored, 0);
        for (int64_t channel = 0; channel < settings->channels; channel++, column += size)
            for (int64_t t = 0; t < count; t++)
                memcpy(column + t * trace->frame_bytes,
                       trace->stored + (channel * settings->samples + t) * size, size);
    }
    trace->made += count;
    return count;
}

void trace_seek(struct trace *trace, int64_t frame)
{
    const struct simulate_settings *settings = &trace->electrodes->generator.settings;
    const int64_t lead = settings->samples + llrint(FORGETTING_SECONDS * settings->sample_rate);
    for (; trace->made + lead < frame; trace->made += settings->samples)
        for (int group = 0; group < trace->group_count; group++) {
            struct electrode *electrode = &trace->electrodes[group];
            add_spikes(electrode, trace->made, trace->frames, trace->values);
            generator_skip_noise(settings, &electrode->random);
        }
    const int64_t clipped = trace->clipped;
    while (trace->made < frame)
        trace_advance(trace);
    trace->clipped = clipped;
}

struct generator *trace_generator(const struct trace *trace, int group)
{
    return &trace->electrodes[group].generator;
}
