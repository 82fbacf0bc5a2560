/* A server that plays a simulated recording as a rig's program would, to rehearse with. It listens
 * only on loopback. The recording begins when the first client is ready for it. */
#pragma once

#include "commands/simulate/trace.h"
#include "rigs/connection.h"
#include "types/channel_group.h"

/* The rig's gain, and the most frames that are taken at once. */
static const double STAND_IN_MICROVOLTS = 0.195;
enum { STAND_IN_MOST_FRAMES = 1024 };

struct stand_in {
    const struct sieve_settings *settings;
    const sieve_observer *observer;
    int port; /* 0 for any that is free */
    int channels;

    struct trace trace;
    int64_t block_frames, unread; /* of its last block */
    int64_t position;             /* of the next frame to take */
    int16_t *frames;
    double began; /* on the clock, or 0 */
    struct pool pool;
};

/* Serves the protocol of stream.source, until the recording is over. */
bool stand_in_serve(const struct sieve_settings *settings, const sieve_observer *observer,
                    sieve_error *error);

/* ---- For the protocols ---- */

bool stand_in_open_ephys(struct stand_in *rig, sieve_error *error);
bool stand_in_intan(struct stand_in *rig, sieve_error *error);
bool stand_in_spikeglx(struct stand_in *rig, sieve_error *error);

/* Says how to connect to this port. */
void stand_in_announce(const struct stand_in *rig, const char *source, int port);

/* When the frames up to this one have been acquired, on the clock. It starts the recording. */
double stand_in_moment(struct stand_in *rig, int64_t frame);

/* The next frames, which hold until the next call. At least `count` frames must remain. */
const int16_t *stand_in_take(struct stand_in *rig, int count);

struct listener {
    bool open;
    int socket, port;
};

bool listener_open(int port, struct listener *listener, sieve_error *error);
void listener_free(struct listener *listener);

/* Takes a client that calls by the deadline, unless the connection is open already. */
bool listener_accept(const struct listener *listener, double deadline,
                     struct connection *connection, sieve_error *error);
