/* A socket of ZeroMQ, whose library is loaded when one is first opened. The few functions and
 * constants that are needed have not changed since its release 4, so building needs no header. */
#pragma once

#include "base/error.h"

enum { ZMQ_SUB = 2, ZMQ_XPUB = 9 };
enum { ZMQ_DONTWAIT = 1, ZMQ_SNDMORE = 2 };
enum {
    ZMQ_SUBSCRIBE = 6,
    ZMQ_RCVMORE = 13,
    ZMQ_LINGER = 17,
    ZMQ_SNDHWM = 23,
    ZMQ_RCVHWM = 24,
    ZMQ_RCVTIMEO = 27,
    ZMQ_LAST_ENDPOINT = 32,
    ZMQ_XPUB_NODROP = 69
};

struct zmq {
    void *context, *socket;

    /* Each is the library's function of that name, after "zmq_". */
    void *(*ctx_new)(void);
    int (*ctx_term)(void *context);
    void *(*open)(void *context, int type); /* zmq_socket */
    int (*close)(void *socket);
    int (*setsockopt)(void *socket, int option, const void *value, size_t size);
    int (*getsockopt)(void *socket, int option, void *value, size_t *size);
    int (*connect)(void *socket, const char *endpoint);
    int (*bind)(void *socket, const char *endpoint);
    int (*send)(void *socket, const void *bytes, size_t size, int flags);
    int (*recv)(void *socket, void *bytes, size_t size, int flags);
};

bool zmq_open(int type, struct zmq *zmq, sieve_error *error);
void zmq_free(struct zmq *zmq);

static inline void zmq_set(const struct zmq *zmq, int option, int value)
{
    zmq->setsockopt(zmq->socket, option, &value, sizeof value);
}
