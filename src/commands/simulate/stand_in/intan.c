/* Stands in for Intan RHX. Its channels are all on port A, and it always sends them all. */
#include "rigs/intan.h"

#include "base/observer.h"
#include "commands/simulate/stand_in/stand_in.h"

#include <math.h>
#include <string.h>

/* In seconds: how long the commands are attended to before the waveform port is looked at again. */
static const double TURN = 0.01;

struct server {
    struct listener command_port, waveform_port;
    struct connection commands, waveforms;
    char *block;
};

static void server_free(struct server *server)
{
    connection_free(&server->commands);
    connection_free(&server->waveforms);
    listener_free(&server->command_port);
    listener_free(&server->waveform_port);
}

static bool answer(const struct stand_in *rig, const struct server *server, const char *command,
                   sieve_error *error)
{
    const struct {
        const char *question, *name;
        double value;
    } known[] = {
        {"get sampleratehertz", "SampleRateHertz", rig->settings->simulate.sample_rate},
        {"get a.numberamplifierchannels", "NumberAmplifierChannels", rig->channels},
        {"get tcpnumberdatablocksperwrite", "TCPNumberDataBlocksPerWrite", 1},
        {"get tcpwaveformdataoutputport", "TCPWaveformDataOutputPort", server->waveform_port.port}};
    char text[128] = "Unrecognized parameter";
    for (int i = 0; i < LENGTH(known); i++)
        if (strcasecmp(command, known[i].question) == 0)
            snprintf(text, sizeof text, "Return: %s %.17g", known[i].name, known[i].value);
    return strncasecmp(command, "get", strlen("get")) != 0 ||
           connection_send(&server->commands, text, strlen(text), INFINITY, error);
}

static bool answer_commands(const struct stand_in *rig, struct server *server, double deadline,
                            sieve_error *error)
{
    struct connection *commands = &server->commands;
    TRY(connection_receive(commands, deadline, error));
    for (char *end;
         (end = memchr(commands->bytes + commands->start, ';', connection_size(commands)));
         commands->start = (size_t)(end + 1 - commands->bytes)) {
        *end = '\0';
        TRY(answer(rig, server, connection_bytes(commands), error));
    }
    return true;
}

/* A client that fails is dropped, and may call again. */
static bool attend(const struct stand_in *rig, struct server *server, double deadline,
                   sieve_error *error)
{
    do {
        TRY(listener_accept(&server->command_port, deadline, &server->commands, error));
        if (server->commands.open && !answer_commands(rig, server, deadline, error))
            connection_free(&server->commands);
    } while (clock_seconds() < deadline);
    return listener_accept(&server->waveform_port, 0, &server->waveforms, error);
}

static char *put(char *to, const void *value, size_t size)
{
    return (char *)memcpy(to, value, size) + size;
}

static void make_block(struct stand_in *rig, char *block)
{
    uint32_t timestamp = (uint32_t)rig->position;
    const int16_t *value = stand_in_take(rig, INTAN_BLOCK_FRAMES);
    block = put(block, &(uint32_t){INTAN_MAGIC}, sizeof(uint32_t));
    for (int frame = 0; frame < INTAN_BLOCK_FRAMES; frame++, timestamp++) {
        block = put(block, &timestamp, sizeof timestamp);
        for (int channel = 0; channel < rig->channels; channel++)
            block = put(block, &(uint16_t){(uint16_t)(*value++ + INTAN_ZERO)}, sizeof(uint16_t));
    }
}

bool stand_in_intan(struct stand_in *rig, sieve_error *error)
{
    const size_t size = intan_block_bytes(rig->channels);
    AUTO(server) server = {.block = pool_take(&rig->pool, 1, size)};
    TRY(pool_check(&rig->pool, error) && listener_open(rig->port, &server.command_port, error) &&
        listener_open(rig->port > 0 ? rig->port + 1 : 0, &server.waveform_port, error));
    stand_in_announce(rig, "intan", server.command_port.port);
    while (!server.waveforms.open)
        TRY(attend(rig, &server, clock_seconds() + TURN, error));
    while (rig->position + INTAN_BLOCK_FRAMES <= rig->trace.frames) {
        make_block(rig, server.block);
        TRY(attend(rig, &server, stand_in_moment(rig, rig->position), error));
        if (server.waveforms.open &&
            !connection_send(&server.waveforms, server.block, size, INFINITY, error))
            connection_free(&server.waveforms);
    }
    return true;
}
