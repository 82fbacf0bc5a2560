#include "rigs/zmq.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

static bool find(void *library, const char *name, void *function)
{
    const void *address = library ? dlsym(library, name) : NULL;
    memcpy(function, (const void *)&address, sizeof address);
    return address;
}

/* The library is never closed, as its threads may outlast a socket. */
bool zmq_open(int type, struct zmq *zmq, sieve_error *error)
{
    void *library = dlopen("libzmq.so.5", RTLD_NOW | RTLD_LOCAL);
    if (!(find(library, "zmq_ctx_new", (void *)&zmq->ctx_new) &&
          find(library, "zmq_ctx_term", (void *)&zmq->ctx_term) &&
          find(library, "zmq_socket", (void *)&zmq->open) &&
          find(library, "zmq_close", (void *)&zmq->close) &&
          find(library, "zmq_setsockopt", (void *)&zmq->setsockopt) &&
          find(library, "zmq_getsockopt", (void *)&zmq->getsockopt) &&
          find(library, "zmq_connect", (void *)&zmq->connect) &&
          find(library, "zmq_bind", (void *)&zmq->bind) &&
          find(library, "zmq_send", (void *)&zmq->send) &&
          find(library, "zmq_recv", (void *)&zmq->recv)))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "needs the ZeroMQ library, libzmq.so.5, which cannot be loaded; install it "
                    "(libzmq5 on Debian and Ubuntu)");
    zmq->context = zmq->ctx_new();
    zmq->socket = zmq->context ? zmq->open(zmq->context, type) : NULL;
    if (!zmq->socket)
        return FAIL(error, SIEVE_SYSTEM, "ZeroMQ cannot open a socket: %s", strerror(errno));
    zmq_set(zmq, ZMQ_LINGER, 0);
    return true;
}

void zmq_free(struct zmq *zmq)
{
    if (zmq->socket)
        zmq->close(zmq->socket);
    while (zmq->context && zmq->ctx_term(zmq->context) != 0 && errno == EINTR)
        continue;
    *zmq = (struct zmq){0};
}
