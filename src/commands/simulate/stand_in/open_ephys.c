/* Stands in for the ZMQ Interface of Open Ephys. */
#include "base/observer.h"
#include "commands/simulate/stand_in/stand_in.h"
#include "rigs/zmq.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_FRAMES = 256, LINGER_MILLISECONDS = 5000 };

static void publish(const struct stand_in *rig, const struct zmq *zmq, int64_t first, int count,
                    int channel)
{
    float samples[BLOCK_FRAMES];
    for (int64_t i = 0; i < count; i++)
        samples[i] = (float)(STAND_IN_MICROVOLTS * rig->frames[i * rig->channels + channel]);
    char header[512];
    const int length = snprintf(
        header, sizeof header,
        "{\"message_num\": %" PRId64
        ", \"type\": \"data\", \"content\": {\"stream\": \"simulated\", "
        "\"channel_num\": %d, \"channel_name\": \"CH%d\", \"num_samples\": %d, \"sample_num\": "
        "%" PRId64 ", \"sample_rate\": %.17g}, \"data_size\": %zu, \"timestamp\": %.0f}",
        first / BLOCK_FRAMES * rig->channels + channel, channel, channel + 1, count, first,
        rig->settings->simulate.sample_rate, sizeof *samples * count, 1e3 * clock_seconds());
    zmq->send(zmq->socket, "DATA", sizeof "DATA", ZMQ_SNDMORE);
    zmq->send(zmq->socket, header, (size_t)length, ZMQ_SNDMORE);
    zmq->send(zmq->socket, samples, sizeof *samples * count, 0);
}

/* This kind of publisher hears of its subscribers. Without a pace, it waits for a slow one. */
bool stand_in_open_ephys(struct stand_in *rig, sieve_error *error)
{
    AUTO(zmq) zmq = {0};
    TRY(zmq_open(ZMQ_XPUB, &zmq, error));
    zmq_set(&zmq, ZMQ_LINGER, LINGER_MILLISECONDS);
    zmq_set(&zmq, ZMQ_SNDHWM, 100 * rig->channels);
    zmq_set(&zmq, ZMQ_XPUB_NODROP, rig->settings->simulate.pace == 0);
    char endpoint[64];
    snprintf(endpoint, sizeof endpoint, "tcp://" LOOPBACK ":%d", rig->port);
    if (zmq.bind(zmq.socket, endpoint) != 0)
        return FAIL(error, SIEVE_SYSTEM,
                    "cannot listen on port %d: %s; set stream.address=0 for any free port",
                    rig->port, strerror(errno));
    zmq.getsockopt(zmq.socket, ZMQ_LAST_ENDPOINT, endpoint, &(size_t){sizeof endpoint});
    stand_in_announce(rig, "open_ephys", (int)strtol(strrchr(endpoint, ':') + 1, NULL, 10));
    zmq.recv(zmq.socket, endpoint, 0, 0);

    while (rig->position < rig->trace.frames) {
        const int64_t first = rig->position;
        const int count = (int)smaller(BLOCK_FRAMES, rig->trace.frames - first);
        stand_in_take(rig, count);
        descriptor_await(-1, 0, stand_in_moment(rig, rig->position));
        for (int channel = 0; channel < rig->channels; channel++)
            publish(rig, &zmq, first, count, channel);
    }
    return true;
}
