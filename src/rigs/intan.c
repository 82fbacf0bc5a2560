/* Intan RHX's command port and waveform port. The commands only choose what the waveform port
 * sends: the wide band of every amplifier channel, a block at a time. */
#include "rigs/intan.h"

#include "base/observer.h"
#include "rigs/connection.h"
#include "rigs/rig.h"

#include <stdlib.h>
#include <string.h>

enum { PORTS = 8, MOST_BLOCKS = 8, ANSWER_BYTES = 1 << 16, MOST_DOUBTFUL_BLOCKS = 64 };

struct intan {
    struct connection commands, waveforms;
    int16_t *frames;
    size_t skipped; /* bytes since the last block */
};

/* The number after a name in what has come, in any letter case. NaN if the name is not there. */
static double find_value(const struct connection *connection, const char *name)
{
    const char *bytes = connection_bytes(connection);
    const size_t length = strlen(name), size = connection_size(connection);
    for (size_t i = 0; i + length <= size; i++)
        if (strncasecmp(bytes + i, name, length) == 0) {
            char text[32] = "", *end = NULL;
            memcpy(text, bytes + i + length,
                   (size_t)smaller((int64_t)(size - i - length), sizeof text - 1));
            const double value = strtod(text, &end);
            return end > text ? value : 0;
        }
    return NAN;
}

/* RHX does not mark the end of an answer, and does not answer a command that succeeds. So each
 * command is followed by a request for the sample rate. Once that is answered, everything before it
 * is complete. */
static bool exchange(struct connection *connection, const char *command, sieve_error *error)
{
    static const char RATE[] = "SampleRateHertz";
    const double deadline = clock_seconds() + RIG_PATIENCE;
    char text[128];
    const int length = snprintf(text, sizeof text, "%s;get sampleratehertz;", command);
    connection->start = connection->end;
    TRY(connection_send(connection, text, (size_t)length, deadline, error));
    for (int wanted = 1 + (strcasestr(command, RATE) != NULL), found = 0; found < wanted;) {
        TRY(connection_await(connection, connection_size(connection) + 1, deadline, error));
        found = 0;
        for (size_t i = 0; i + strlen(RATE) <= connection_size(connection); i++)
            found += strncasecmp(connection_bytes(connection) + i, RATE, strlen(RATE)) == 0;
    }
    return true;
}

/* The answer names the parameter without its port. It is NaN if the program does not know it. */
static bool ask(struct intan *own, const char *port, const char *name, double *value,
                sieve_error *error)
{
    char command[64], answer[64];
    snprintf(command, sizeof command, "get %s%s", port, name);
    snprintf(answer, sizeof answer, "%s ", name);
    TRY(exchange(&own->commands, command, error));
    *value = find_value(&own->commands, answer);
    return true;
}

static bool count_channels(struct rig *rig, int *counts, int *total, sieve_error *error)
{
    for (int port = 0; port < PORTS; port++) {
        double count = 0;
        TRY(ask(rig->state, (char[]){(char)('a' + port), '.', '\0'}, "numberamplifierchannels",
                &count, error));
        *total += counts[port] = count > 0 ? (int)fmin(count, RECORDING_MOST_CHANNELS) : 0;
    }
    if (*total == 0)
        *total = counts[0] = rig->channels_expected;
    return *total > 0 || FAIL(error, SIEVE_BAD_SETTING,
                              "names no amplifier channels; connect a headstage, or set "
                              "input.channels to those on port A");
}

static bool choose_outputs(struct rig *rig, const int *counts, sieve_error *error)
{
    struct intan *own = rig->state;
    TRY(exchange(&own->commands, "execute clearalldataoutputs", error));
    for (int port = 0; port < PORTS; port++)
        for (int channel = 0; channel < counts[port]; channel++) {
            char command[64];
            snprintf(command, sizeof command, "set %c-%03d.tcpdataoutputenabled true", 'a' + port,
                     channel);
            TRY(exchange(&own->commands, command, error));
        }
    return exchange(&own->commands, "set tcpnumberdatablocksperwrite 1", error);
}

/* RHX accepts a new number of blocks for each write only while it is stopped. */
static bool report_delay(struct rig *rig, sieve_error *error)
{
    double blocks = 0;
    TRY(ask(rig->state, "", "tcpnumberdatablocksperwrite", &blocks, error));
    if (blocks > 1)
        observer_note(rig->observer,
                      "%s: sends its samples only every %.0f ms; for prompt answers, start the "
                      "stream before you press Run",
                      rig->name, 1e3 * blocks * INTAN_BLOCK_FRAMES / rig->offered.sample_rate);
    return true;
}

/* RHX stops listening on a port that a client has left, so the commands stay connected while the
 * waveform port is waited for. */
static bool connect_intan(struct rig *rig, sieve_error *error)
{
    struct intan *own = rig->state;
    int counts[PORTS], channels = 0;
    double rate = 0;
    TRY(connection_open(&rig->address, ANSWER_BYTES, clock_seconds() + RIG_PATIENCE, &own->commands,
                        error) &&
        ask(own, "", "sampleratehertz", &rate, error) &&
        count_channels(rig, counts, &channels, error) &&
        rig_offer(rig, channels, rate, DTYPE_INT16, INTAN_MICROVOLTS, error) &&
        choose_outputs(rig, counts, error) && report_delay(rig, error));
    own->frames =
        TAKE(&rig->connection_pool, int16_t, (int64_t)MOST_BLOCKS * INTAN_BLOCK_FRAMES * channels);
    return pool_check(&rig->connection_pool, error);
}

static bool connect_waveforms(struct rig *rig, double deadline, sieve_error *error)
{
    struct intan *own = rig->state;
    struct address address = rig->address;
    double port = 0;
    TRY(ask(own, "", "tcpwaveformdataoutputport", &port, error));
    address.port = port >= 1 && port <= UINT16_MAX ? (int)port : address.port + 1;
    if (connection_open(&address, MOST_BLOCKS * intan_block_bytes(rig->offered.channels),
                        clock_seconds() + RIG_PATIENCE, &own->waveforms, error))
        return true;
    descriptor_await(-1, 0, deadline);
    return error->status == SIEVE_SYSTEM;
}

static uint32_t word_at(const char *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* RHX does not send a frame's width. The timestamps confirm it, since with any other width they
 * would be misplaced. */
static bool is_block(const char *bytes, int channels)
{
    const char *frames = bytes + sizeof(uint32_t);
    TRY(word_at(bytes) == INTAN_MAGIC);
    for (uint32_t i = 1; i < INTAN_BLOCK_FRAMES; i++)
        TRY(word_at(frames + i * intan_frame_bytes(channels)) == word_at(frames) + i);
    return true;
}

/* Timestamps overflow after about twenty hours. One that has gone back belongs to a new run. */
static int64_t unwrap(uint32_t timestamp, int64_t expected, bool known)
{
    const uint32_t ahead = timestamp - (uint32_t)expected;
    const bool follows = known && ahead < (timestamp < (uint32_t)expected ? 1U << 24 : 1U << 31);
    return follows ? expected + ahead : (int32_t)timestamp;
}

static void copy_block(const char *bytes, int channels, int16_t *frames)
{
    for (size_t i = 0; i < INTAN_BLOCK_FRAMES; i++, frames += channels) {
        memcpy(frames, bytes + 2 * sizeof(uint32_t) + i * intan_frame_bytes(channels),
               sizeof *frames * channels);
        for (int channel = 0; channel < channels; channel++)
            frames[channel] = (int16_t)((uint16_t)frames[channel] - INTAN_ZERO);
    }
}

/* Takes the whole blocks that have come, as far as they follow each other. */
static void take_blocks(struct rig *rig, struct rig_block *block)
{
    struct intan *own = rig->state;
    struct connection *connection = &own->waveforms;
    const int channels = rig->offered.channels;
    while (connection_size(connection) >= intan_block_bytes(channels)) {
        const char *bytes = connection_bytes(connection);
        if (!is_block(bytes, channels)) {
            connection->start++;
            own->skipped++;
            continue;
        }
        const uint32_t timestamp = word_at(bytes + sizeof(uint32_t));
        if (block->count == 0)
            *block =
                (struct rig_block){(const char *)own->frames,
                                   .first = unwrap(timestamp, rig->next, rig->layout.channels > 0)};
        if (timestamp != (uint32_t)(block->first + block->count))
            return;
        copy_block(bytes, channels, own->frames + block->count * channels);
        block->count += INTAN_BLOCK_FRAMES;
        connection->start += intan_block_bytes(channels);
        own->skipped = 0;
    }
}

static bool read_intan(struct rig *rig, double deadline, struct rig_block *block,
                       sieve_error *error)
{
    struct intan *own = rig->state;
    TRY(own->waveforms.open || connect_waveforms(rig, deadline, error));
    for (bool late = false; own->waveforms.open; late = clock_seconds() >= deadline) {
        take_blocks(rig, block);
        if (own->skipped > MOST_DOUBTFUL_BLOCKS * intan_block_bytes(rig->offered.channels))
            return FAIL(error, SIEVE_SYSTEM,
                        "its waveform port does not send the wide band of %d channels",
                        rig->offered.channels);
        if (block->count > 0 || late)
            break;
        TRY(connection_receive(&own->waveforms, deadline, error));
    }
    return true;
}

static void close_intan(struct rig *rig)
{
    struct intan *own = rig->state;
    connection_free(&own->commands);
    connection_free(&own->waveforms);
}

const struct rig_protocol intan_protocol = {
    "Intan RHX",
    "In Network > Remote TCP Control, connect the commands and the waveform output, and press Run",
    sizeof(struct intan),
    connect_intan,
    read_intan,
    close_intan};
