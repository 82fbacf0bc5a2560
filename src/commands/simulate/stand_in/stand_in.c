#include "commands/simulate/stand_in/stand_in.h"

#include "base/observer.h"
#include "base/plain_locale.h"
#include "input/reader.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { COMMAND_BYTES = 1 << 16 };

static void stand_in_free(struct stand_in *rig)
{
    trace_free(&rig->trace);
    pool_free(&rig->pool);
}

void stand_in_announce(const struct stand_in *rig, const char *source, int port)
{
    observer_note(
        rig->observer,
        "a stand-in rig with %d channels waits for: spikesieve stream -s stream.source=%s "
        "-s stream.address=" LOOPBACK ":%d",
        rig->channels, source, port);
}

double stand_in_moment(struct stand_in *rig, int64_t frame)
{
    const struct simulate_settings *simulate = &rig->settings->simulate;
    rig->began = rig->began > 0 ? rig->began : clock_seconds();
    return rig->began +
           (simulate->pace > 0 ? (double)frame / (simulate->pace * simulate->sample_rate) : 0);
}

const int16_t *stand_in_take(struct stand_in *rig, int count)
{
    struct trace *trace = &rig->trace;
    for (int64_t done = 0, part = 0; done < count; done += part, rig->unread -= part) {
        if (rig->unread == 0)
            rig->unread = rig->block_frames = trace_advance(trace);
        part = smaller(count - done, rig->unread);
        memcpy(rig->frames + done * rig->channels,
               trace->block + (rig->block_frames - rig->unread) * trace->frame_bytes,
               part * trace->frame_bytes);
    }
    rig->position += count;
    return rig->frames;
}

bool listener_open(int port, struct listener *listener, sieve_error *error)
{
    struct sockaddr_in place = {.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int own = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), on = 1;
    *listener = (struct listener){own >= 0, own, port};
    if (own < 0 || setsockopt(own, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(own, (struct sockaddr *)&place, sizeof place) != 0 || listen(own, 1) != 0 ||
        getsockname(own, (struct sockaddr *)&place, &(socklen_t){sizeof place}) != 0)
        return FAIL(error, SIEVE_SYSTEM,
                    "cannot listen on port %d: %s; set stream.address=0 for any free port", port,
                    strerror(errno));
    listener->port = ntohs(place.sin_port);
    return true;
}

void listener_free(struct listener *listener)
{
    if (listener->open)
        close(listener->socket);
}

bool listener_accept(const struct listener *listener, double deadline,
                     struct connection *connection, sieve_error *error)
{
    if (connection->open || !descriptor_await(listener->socket, POLLIN, deadline))
        return true;
    const int client = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC);
    return client < 0 || connection_adopt(client, COMMAND_BYTES, connection, error);
}

bool stand_in_serve(const struct sieve_settings *settings, const sieve_observer *observer,
                    sieve_error *error)
{
    static bool (*const protocols[])(struct stand_in * rig, sieve_error * error) = {
        [SOURCE_OPEN_EPHYS] = stand_in_open_ephys,
        [SOURCE_INTAN] = stand_in_intan,
        [SOURCE_SPIKEGLX] = stand_in_spikeglx};
    USE_PLAIN_LOCALE;
    struct address address;
    TRY(address_resolve(&settings->stream, &address, error));
    if (strcmp(address.host, LOOPBACK) != 0 && strcmp(address.host, "localhost") != 0)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "a stand-in rig listens only on " LOOPBACK "; give stream.address just a port");
    struct sieve_settings own = *settings;
    own.simulate.kind = SIMULATE_RECORDING;
    own.simulate.dtype = DTYPE_INT16;
    const int channels = own.simulate.channels * own.simulate.groups;
    AUTO(stand_in) rig = {&own, observer, address.port, .channels = channels};
    if (rig.channels > RECORDING_MOST_CHANNELS)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "a rig has up to %d channels; lower simulate.channels or simulate.groups",
                    RECORDING_MOST_CHANNELS);
    rig.frames = TAKE(&rig.pool, int16_t, (int64_t)STAND_IN_MOST_FRAMES * rig.channels);
    return pool_check(&rig.pool, error) && table_read(&own.simulate.means, &rig.pool, error) &&
           trace_create(&own, &rig.trace, error) && protocols[settings->stream.source](&rig, error);
}
