/* The ZMQ Interface of Open Ephys. Each message is one channel's part of a block: the word DATA, a
 * header in JSON, and the samples in microvolts.
 *
 * No message lists the channels, so they are known once two blocks in a row have had the same ones.
 * A block that lacks one is dropped, and leaves a gap. ZeroMQ connects again by itself. */
#include "base/observer.h"
#include "rigs/rig.h"
#include "rigs/zmq.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

enum { HEADER_BYTES = 4096, MOST_FRAMES = 1 << 14, MOST_WAITING_MESSAGES = 1 << 17 };

/* So many blocks in a row that lack a channel mean that it is no longer sent. */
enum { MOST_PARTIAL_BLOCKS = 200 };

struct message {
    int channel, count;
    int64_t first;
    double sample_rate;
    float samples[MOST_FRAMES];
};

struct open_ephys {
    struct zmq zmq;
    struct message message;
    char stream[128]; /* the name of the first stream that arrived; others are ignored */

    /* The block that is being gathered. */
    int64_t first;
    int count, gathered, partial_blocks;
    bool present[RECORDING_MOST_CHANNELS];

    bool expected[RECORDING_MOST_CHANNELS];
    int columns[RECORDING_MOST_CHANNELS]; /* of each channel that is expected */
    float *frames;
};

static bool connect_open_ephys(struct rig *rig, sieve_error *error)
{
    struct open_ephys *own = rig->state;
    const struct zmq *zmq = &own->zmq;
    const char *endpoint =
        pool_print(&rig->connection_pool, "tcp://%s:%d", rig->address.host, rig->address.port);
    TRY(pool_check(&rig->connection_pool, error) && zmq_open(ZMQ_SUB, &own->zmq, error));
    zmq_set(zmq, ZMQ_RCVHWM, MOST_WAITING_MESSAGES);
    zmq->setsockopt(zmq->socket, ZMQ_SUBSCRIBE, "DATA", strlen("DATA"));
    return zmq->connect(zmq->socket, endpoint) == 0 ||
           FAIL(error, SIEVE_BAD_SETTING, "ZeroMQ refuses stream.address: %s", strerror(errno));
}

/* Returns the whole size of the message's next part, or -1 if there is none. */
static int next_part(const struct zmq *zmq, void *bytes, size_t room)
{
    int more = 0;
    zmq->getsockopt(zmq->socket, ZMQ_RCVMORE, &more, &(size_t){sizeof more});
    return more ? (int)TEMP_FAILURE_RETRY(zmq->recv(zmq->socket, bytes, room, 0)) : -1;
}

static bool read_header(struct open_ephys *own, const char *text, int size, int sample_bytes)
{
    json_auto_t *header = json_loadb(text, (size_t)size, JSON_DISABLE_EOF_CHECK, NULL);
    const char *type = NULL, *stream = "";
    double channel = 0, count = 0, first = 0, rate = 0;
    TRY(json_unpack(header, "{s:s, s:{s?s, s:F, s:F, s:F, s:F}}", "type", &type, "content",
                    "stream", &stream, "channel_num", &channel, "num_samples", &count, "sample_num",
                    &first, "sample_rate", &rate) == 0);
    TRY(strcmp(type, "data") == 0 && channel >= 0 && channel < RECORDING_MOST_CHANNELS &&
        count >= 1 && count <= MOST_FRAMES && count * sizeof(float) <= sample_bytes &&
        fabs(first) < (double)RIG_HIGHEST_SAMPLE);
    if (!own->stream[0])
        snprintf(own->stream, sizeof own->stream, "%s", stream);
    own->message.channel = (int)channel;
    own->message.count = (int)count;
    own->message.first = (int64_t)first;
    own->message.sample_rate = rate;
    return strncmp(own->stream, stream, sizeof own->stream - 1) == 0;
}

/* False if none has come by the deadline, or it is not a channel's samples. */
static bool receive_message(struct open_ephys *own, double deadline)
{
    const struct zmq *zmq = &own->zmq;
    char header[HEADER_BYTES];
    if (zmq->recv(zmq->socket, header, 0, ZMQ_DONTWAIT) < 0) {
        zmq_set(zmq, ZMQ_RCVTIMEO, (int)ceil(1e3 * fmin(fmax(deadline - clock_seconds(), 0), 1)));
        TRY(zmq->recv(zmq->socket, header, 0, 0) >= 0);
    }
    const int size = next_part(zmq, header, sizeof header);
    const int sample_bytes = next_part(zmq, own->message.samples, sizeof own->message.samples);
    while (next_part(zmq, header, 0) >= 0)
        continue;
    return size > 0 && size <= HEADER_BYTES && read_header(own, header, size, sample_bytes);
}

static bool settle_channels(struct rig *rig, sieve_error *error)
{
    struct open_ephys *own = rig->state;
    if (own->gathered == 0 || memcmp(own->present, own->expected, sizeof own->present) != 0) {
        memcpy(own->expected, own->present, sizeof own->present);
        return true;
    }
    for (int channel = 0, column = 0; channel < RECORDING_MOST_CHANNELS; channel++) {
        own->columns[channel] = column;
        column += own->expected[channel];
    }
    own->frames = TAKE(&rig->connection_pool, float, (int64_t)MOST_FRAMES * own->gathered);
    return rig_offer(rig, own->gathered, own->message.sample_rate, DTYPE_FLOAT32, 1, error);
}

static bool begin_block(struct rig *rig, sieve_error *error)
{
    struct open_ephys *own = rig->state;
    TRY(own->frames || settle_channels(rig, error));
    own->partial_blocks = own->gathered < rig->offered.channels ? own->partial_blocks + 1 : 0;
    own->first = own->message.first;
    own->count = own->message.count;
    own->gathered = 0;
    memset(own->present, 0, sizeof own->present);
    return true;
}

static bool gather(struct rig *rig, struct rig_block *block, sieve_error *error)
{
    struct open_ephys *own = rig->state;
    const struct message *message = &own->message;
    if (message->first != own->first || message->count != own->count ||
        own->present[message->channel])
        TRY(begin_block(rig, error));
    own->present[message->channel] = true;
    own->gathered++;
    if (!own->frames)
        return true;
    if (!own->expected[message->channel] || own->partial_blocks > MOST_PARTIAL_BLOCKS ||
        message->sample_rate != rig->offered.sample_rate)
        return FAIL(error, SIEVE_SYSTEM, "its channels have changed");
    const int64_t channels = rig->offered.channels;
    for (int i = 0; i < message->count; i++)
        own->frames[i * channels + own->columns[message->channel]] = message->samples[i];
    if (own->gathered == channels)
        *block = (struct rig_block){(const char *)own->frames, own->count, .first = own->first};
    return true;
}

static bool read_open_ephys(struct rig *rig, double deadline, struct rig_block *block,
                            sieve_error *error)
{
    do
        TRY(!receive_message(rig->state, deadline) || gather(rig, block, error));
    while (block->count == 0 && clock_seconds() < deadline);
    return true;
}

static void close_open_ephys(struct rig *rig)
{
    zmq_free(&((struct open_ephys *)rig->state)->zmq);
}

const struct rig_protocol open_ephys_protocol = {
    "Open Ephys",
    "Put a ZMQ Interface in its signal chain, check that its data port is this one, and press Play",
    sizeof(struct open_ephys),
    connect_open_ephys,
    read_open_ephys,
    close_open_ephys};
