#include "commands/simulate/play.h"

#include "base/observer.h"
#include "base/plain_locale.h"
#include "base/print_number.h"
#include "commands/simulate/trace.h"
#include "input/reader.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <time.h>

struct player {
    const struct sieve_settings *settings;
    int groups;
    struct voice {
        struct generator generator;
        struct event next;
        int64_t row;
    } * voices; /* one for each group */
    double *values;
    void *stored;
    struct pool pool;
};

static void player_free(struct player *player)
{
    for (int group = 0; player->voices && group < player->groups; group++)
        generator_free(&player->voices[group].generator);
    pool_free(&player->pool);
}

/* Group g plays the simulation whose seed is g more. */
static bool player_create(const sieve_settings *settings, struct player *player, sieve_error *error)
{
    struct simulate_settings simulate = settings->simulate;
    if (simulate.groups > 1 && settings->stream.groups != TOGGLE_ON)
        return FAIL(error, SIEVE_BAD_SETTING, "simulate.groups needs stream.groups=true");
    player->settings = settings;
    player->groups = simulate.groups;
    player->voices = TAKE(&player->pool, struct voice, player->groups);
    TRY(pool_check(&player->pool, error) && table_read(&simulate.means, &player->pool, error));
    for (int group = 0; group < player->groups; group++) {
        struct voice *voice = &player->voices[group];
        TRY(generator_create(&simulate, settings->seed + group, &voice->generator, error));
        generator_rewind(&voice->generator);
        voice->next = train_next(&voice->generator.train);
    }
    player->values = TAKE(&player->pool, double, player->voices->generator.columns);
    player->stored = TAKE(&player->pool, double, player->voices->generator.columns);
    return pool_check(&player->pool, error);
}

static int32_t earliest_group(const struct player *player)
{
    int32_t earliest = 0;
    for (int32_t group = 1; group < player->groups; group++)
        if (player->voices[group].next.time < player->voices[earliest].next.time)
            earliest = group;
    return earliest;
}

static void write_record(const struct player *player, int32_t group, FILE *file)
{
    const struct voice *voice = &player->voices[group];
    const struct simulate_settings *settings = &voice->generator.settings;
    const int64_t sample = llrint(voice->next.time * settings->sample_rate);
    if (player->settings->stream.timestamps == TOGGLE_ON)
        fwrite(&sample, sizeof sample, 1, file);
    if (player->settings->stream.groups == TOGGLE_ON)
        fwrite(&group, sizeof group, 1, file);
    fwrite(player->stored, dtype_size(settings->dtype), (size_t)voice->generator.columns, file);
}

static void write_line(const struct player *player, int32_t group, FILE *file)
{
    const struct voice *voice = &player->voices[group];
    const enum dtype dtype = voice->generator.settings.dtype;
    if (player->settings->stream.timestamps == TOGGLE_ON)
        fprintf(file, "%.6f,", voice->next.time);
    if (player->settings->stream.groups == TOGGLE_ON)
        fprintf(file, "%d,", group);
    for (int i = 0; i < voice->generator.columns; i++) {
        char text[PRINT_MOST_BYTES];
        if (dtype == DTYPE_INT16)
            fwrite(text, 1, print_integer(text, ((int16_t *)player->stored)[i]) - text, file);
        else
            fprintf(file, "%.17g",
                    dtype == DTYPE_FLOAT32 ? ((float *)player->stored)[i] : player->values[i]);
        fputc(i + 1 < voice->generator.columns ? ',' : '\n', file);
    }
}

static void wait_until(double moment, FILE *file)
{
    if (moment <= clock_seconds() || fflush(file) != 0)
        return;
    const double seconds = fmax(moment - clock_seconds(), 0);
    nanosleep(&(struct timespec){(time_t)seconds, (long)(1e9 * fmod(seconds, 1))}, NULL);
}

static bool play_spikes(const struct sieve_settings *settings, FILE *file, sieve_error *error)
{
    USE_PLAIN_LOCALE;
    AUTO(player) player = {0};
    TRY(player_create(settings, &player, error));
    const double began = clock_seconds(), pace = settings->simulate.pace;
    for (int64_t spike = 0; spike < settings->simulate.spikes && !ferror(file); spike++) {
        const int32_t group = earliest_group(&player);
        struct voice *voice = &player.voices[group];
        struct generator *generator = &voice->generator;
        generator_row(generator, voice->row++, voice->next.unit, player.values);
        generator_narrow(generator, player.values, player.stored, 0);
        if (pace > 0)
            wait_until(began + voice->next.time / pace, file);
        (settings->simulate.format == RECORDS_TEXT ? write_line : write_record)(&player, group,
                                                                                file);
        voice->next = train_next(&generator->train);
    }
    return true;
}

static bool play_recording(const struct sieve_settings *settings, FILE *file, sieve_error *error)
{
    AUTO(trace) trace = {0};
    TRY(trace_create(settings, &trace, error));
    const double began = clock_seconds(),
                 rate = settings->simulate.pace * settings->simulate.sample_rate;
    for (int64_t count; !ferror(file) && (count = trace_advance(&trace)) > 0;) {
        if (rate > 0)
            wait_until(began + (double)trace.made / rate, file);
        fwrite(trace.block, trace.frame_bytes, (size_t)count, file);
    }
    return true;
}

bool simulate_play(const struct sieve_settings *settings, FILE *file, sieve_error *error)
{
    const bool recording = settings->simulate.kind == SIMULATE_RECORDING;
    TRY((recording ? play_recording : play_spikes)(settings, file, error));
    /* A reader that has had enough is no failure. */
    if ((ferror(file) || fflush(file) != 0) && errno != EPIPE)
        return FAIL(error, SIEVE_SYSTEM, "cannot write the spikes: %s", strerror(errno));
    clearerr(file);
    return true;
}
