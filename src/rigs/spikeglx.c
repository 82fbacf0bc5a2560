/* SpikeGLX's command server, which is polled. A command is a line. Its answer is any lines and then
 * OK, or else a line that begins with ERROR. */
#include "base/observer.h"
#include "rigs/connection.h"
#include "rigs/rig.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { PROBE_STREAM = 2, MOST_FRAMES = 1024, LONGEST_COMMAND = 100 + 5 * RECORDING_MOST_CHANNELS };

/* In seconds: the pause after a fetch that brought nothing, and how long those may go on before
 * the rig is asked whether it has started again. */
static const double PAUSE = 0.0003, STALL = 0.05;

struct spikeglx {
    struct connection connection;
    char *channels; /* the list of those to fetch */
    char *frames;
    int64_t next;
    double last_frames; /* on the clock */
};

__attribute__((format(printf, 3, 4))) static bool
command(const struct spikeglx *own, sieve_error *error, const char *format, ...)
{
    char line[LONGEST_COMMAND];
    va_list values;
    va_start(values, format);
    const int length = vsnprintf(line, sizeof line, format, values);
    va_end(values);
    return connection_send(&own->connection, line, (size_t)length, clock_seconds() + RIG_PATIENCE,
                           error);
}

static bool next_line(struct spikeglx *own, const char **line, sieve_error *error)
{
    return connection_line(&own->connection, clock_seconds() + RIG_PATIENCE, line, error);
}

static bool is_refusal(const char *line)
{
    return strncmp(line, "ERROR", strlen("ERROR")) == 0;
}

static bool unexpected(const char *line, sieve_error *error)
{
    int length = 0;
    while (length < 120 && line[length] >= ' ' && line[length] <= '~')
        length++;
    return FAIL(error, SIEVE_SYSTEM, "it answers '%.*s'", length, line);
}

static bool take_ok(struct spikeglx *own, sieve_error *error)
{
    const char *line = NULL;
    TRY(next_line(own, &line, error));
    return strcmp(line, "OK") == 0 || unexpected(line, error);
}

/* An answer that begins with a number. */
static bool take_number(struct spikeglx *own, double *number, sieve_error *error)
{
    const char *line = NULL;
    char *end = NULL;
    TRY(next_line(own, &line, error));
    *number = strtod(line, &end);
    return end > line && isfinite(*number) ? take_ok(own, error) : unexpected(line, error);
}

static bool ask(struct rig *rig, const char *question, double *number, sieve_error *error)
{
    return command(rig->state, error, "%s %d %d\n", question, PROBE_STREAM, rig->settings->probe) &&
           take_number(rig->state, number, error);
}

static bool ask_count(struct rig *rig, int64_t *count, sieve_error *error)
{
    double running = 0, number = 0;
    TRY(command(rig->state, error, "ISRUNNING\n") && take_number(rig->state, &running, error));
    if (running == 0)
        return FAIL(error, SIEVE_SYSTEM, "it is not acquiring");
    TRY(ask(rig, "GETSTREAMSAMPLECOUNT", &number, error));
    *count = (int64_t)fmin(fmax(number, 0), (double)RIG_HIGHEST_SAMPLE);
    return true;
}

static bool ask_gains(struct rig *rig, sieve_error *error)
{
    for (int channel = 0; channel < rig->offered.channels; channel++) {
        double volts = 0;
        TRY(command(rig->state, error, "GETSTREAMI16TOVOLTS %d %d %d\n", PROBE_STREAM,
                    rig->settings->probe, channel) &&
            take_number(rig->state, &volts, error));
        rig->offered.microvolts[channel] = 1e6 * volts;
    }
    return true;
}

/* A line such as ch12_x=27. */
static void note_contact(const char *line, struct contact *contacts, bool *unused, int channels)
{
    char *end = NULL;
    const long channel = strncmp(line, "ch", 2) == 0 ? strtol(line + 2, &end, 10) : -1;
    if (channel < 0 || channel >= channels || end[0] != '_' || !end[1] || end[2] != '=')
        return;
    const double value = fmin(fmax(strtod(end + 3, NULL), -1e6), 1e6);
    if (end[1] == 's')
        contacts[channel].shank = (int)fabs(value);
    else if (end[1] == 'x')
        contacts[channel].x = (float)value;
    else if (end[1] == 'z')
        contacts[channel].y = (float)value;
    else if (end[1] == 'u')
        unused[channel] = value == 0;
}

/* Releases before 2023 have no such command. */
static bool ask_geometry(struct rig *rig, sieve_error *error)
{
    static const char PITCH[] = "head_shankPitch=";
    const int channels = rig->offered.channels;
    struct contact *contacts = TAKE(&rig->connection_pool, struct contact, channels);
    bool *unused = TAKE(&rig->connection_pool, bool, channels);
    TRY(pool_check(&rig->connection_pool, error) &&
        command(rig->state, error, "GETGEOMMAP %d\n", rig->settings->probe));
    for (int i = 0; i < channels; i++)
        contacts[i].shank = NO_SHANK;
    double pitch = 0;
    for (const char *line = ""; strcmp(line, "OK") != 0;) {
        TRY(next_line(rig->state, &line, error));
        if (is_refusal(line))
            return true;
        if (strncmp(line, PITCH, strlen(PITCH)) == 0)
            pitch = fmin(fabs(strtod(line + strlen(PITCH), NULL)), 1e6);
        note_contact(line, contacts, unused, channels);
    }
    for (int i = 0; i < channels; i++) {
        contacts[i].x += (float)(pitch * contacts[i].shank);
        contacts[i].shank = unused[i] ? NO_SHANK : contacts[i].shank;
        if (contacts[i].shank != NO_SHANK)
            rig->offered.contacts = contacts;
    }
    return true;
}

/* The first of the channels that it acquires are the electrodes' spike band. After a dropped
 * connection, the rig may still hold the samples that were missed. */
static bool connect_spikeglx(struct rig *rig, sieve_error *error)
{
    struct spikeglx *own = rig->state;
    double rate = 0, channels = 0;
    int64_t count = 0;
    TRY(connection_open(&rig->address, sizeof(int16_t) * MOST_FRAMES * RECORDING_MOST_CHANNELS,
                        clock_seconds() + RIG_PATIENCE, &own->connection, error) &&
        ask_count(rig, &count, error) && ask(rig, "GETSTREAMSAMPLERATE", &rate, error) &&
        ask(rig, "GETSTREAMACQCHANS", &channels, error) &&
        rig_offer(rig, channels, rate, DTYPE_INT16, 0, error) && ask_gains(rig, error) &&
        ask_geometry(rig, error));
    char *list = own->channels = TAKE(&rig->connection_pool, char, LONGEST_COMMAND);
    own->frames =
        pool_take(&rig->connection_pool, MOST_FRAMES, sizeof(int16_t) * rig->offered.channels);
    TRY(pool_check(&rig->connection_pool, error));
    for (int channel = 0; channel < rig->offered.channels; channel++)
        list += snprintf(list, sizeof "4095#", "%d#", channel % RECORDING_MOST_CHANNELS);
    own->next = rig->layout.channels > 0 ? smaller(rig->next, count) : count;
    own->last_frames = clock_seconds();
    return true;
}

/* The line is BINARY_DATA CHANNELS FRAMES uint64(FIRST). */
static bool take_frames(struct rig *rig, const char *line, struct rig_block *block,
                        sieve_error *error)
{
    static const char HEAD[] = "BINARY_DATA ", FIRST[] = " uint64(";
    struct spikeglx *own = rig->state;
    char *end = NULL;
    if (strncmp(line, HEAD, strlen(HEAD)) != 0)
        return unexpected(line, error);
    const long channels = strtol(line + strlen(HEAD), &end, 10), count = strtol(end, &end, 10);
    const int64_t first =
        strncmp(end, FIRST, strlen(FIRST)) == 0 ? strtoll(end + strlen(FIRST), NULL, 10) : -1;
    if (count < 0 || count > MOST_FRAMES || (count > 0 && channels != rig->offered.channels) ||
        first < 0 || first > RIG_HIGHEST_SAMPLE)
        return unexpected(line, error);
    const size_t size = sizeof(int16_t) * rig->offered.channels * count;
    TRY(connection_await(&own->connection, size, clock_seconds() + RIG_PATIENCE, error));
    memcpy(own->frames, connection_bytes(&own->connection), size);
    own->connection.start += size;
    *block = (struct rig_block){own->frames, count, .first = first};
    return take_ok(own, error);
}

static bool fetch(struct rig *rig, struct rig_block *block, sieve_error *error)
{
    struct spikeglx *own = rig->state;
    const char *line = NULL;
    TRY(command(own, error, "FETCH %d %d %" PRId64 " %d %s 1\n", PROBE_STREAM, rig->settings->probe,
                own->next, MOST_FRAMES, own->channels) &&
        next_line(own, &line, error));
    if (is_refusal(line) && strstr(line, "Too late"))
        return ask_count(rig, &own->next, error);
    TRY(is_refusal(line) || take_frames(rig, line, block, error));
    if (block->count > 0) {
        own->next = block->first + block->count;
        own->last_frames = clock_seconds();
    } else if (clock_seconds() > own->last_frames + STALL) {
        int64_t count = 0;
        TRY(ask_count(rig, &count, error));
        if (count < own->next)
            return FAIL(error, SIEVE_SYSTEM, "it has begun another run");
        own->last_frames = clock_seconds();
    }
    return true;
}

static bool read_spikeglx(struct rig *rig, double deadline, struct rig_block *block,
                          sieve_error *error)
{
    for (;;) {
        TRY(fetch(rig, block, error));
        if (block->count > 0 || clock_seconds() >= deadline)
            return true;
        descriptor_await(-1, 0, clock_seconds() + PAUSE);
    }
}

static void close_spikeglx(struct rig *rig)
{
    connection_free(&((struct spikeglx *)rig->state)->connection);
}

const struct rig_protocol spikeglx_protocol = {
    "SpikeGLX",
    "Enable its command server in Options > Command Server Settings, and start a run",
    sizeof(struct spikeglx),
    connect_spikeglx,
    read_spikeglx,
    close_spikeglx};
