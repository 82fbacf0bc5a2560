#include "rigs/connection.h"

#include "base/observer.h"

#include <errno.h>
#include <math.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool descriptor_await(int descriptor, short events, double deadline)
{
    for (;;) {
        const double seconds = fmin(fmax(deadline - clock_seconds(), 0), 1e6);
        const struct timespec limit = {(time_t)seconds, (long)(1e9 * fmod(seconds, 1))};
        const int ready = ppoll(&(struct pollfd){descriptor, events, 0}, 1, &limit, NULL);
        if (ready >= 0 || errno != EINTR)
            return ready > 0;
    }
}

static bool fail(int cause, sieve_error *error)
{
    return FAIL(error, SIEVE_SYSTEM, "%s",
                cause == ECONNREFUSED ? "nothing is listening there"
                : cause == ETIMEDOUT  ? "it does not answer"
                                      : strerror(cause));
}

/* Returns the socket, or -1 with errno set. */
static int connect_to(const struct addrinfo *place, double deadline)
{
    const int own = socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (own < 0)
        return -1;
    int cause = connect(own, place->ai_addr, place->ai_addrlen) == 0 ? 0 : errno;
    if (cause == EINPROGRESS && !descriptor_await(own, POLLOUT, deadline))
        cause = ETIMEDOUT;
    else if (cause == EINPROGRESS)
        getsockopt(own, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){sizeof cause});
    if (cause == 0)
        return own;
    close(own);
    errno = cause;
    return -1;
}

bool connection_open(const struct address *address, size_t room, double deadline,
                     struct connection *connection, sieve_error *error)
{
    char port[12];
    snprintf(port, sizeof port, "%d", address->port);
    struct addrinfo *places = NULL;
    const int status =
        getaddrinfo(address->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &places);
    if (status != 0)
        return FAIL(error, SIEVE_SYSTEM, "its name is not found (%s)", gai_strerror(status));
    int own = -1;
    for (const struct addrinfo *place = places; place && own < 0; place = place->ai_next)
        own = connect_to(place, deadline);
    const int cause = errno;
    freeaddrinfo(places);
    return own < 0 ? fail(cause, error) : connection_adopt(own, room, connection, error);
}

bool connection_adopt(int socket, size_t room, struct connection *connection, sieve_error *error)
{
    *connection = (struct connection){true, socket, malloc(room), .room = room};
    /* An unplugged computer does not close its connections, so a silent one is probed after this
     * many seconds. */
    const int on = 1, seconds = 2;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
    return connection->bytes || FAIL(error, SIEVE_NO_MEMORY, "out of memory for a connection");
}

void connection_free(struct connection *connection)
{
    if (connection->open)
        close(connection->socket);
    free(connection->bytes);
    *connection = (struct connection){0};
}

bool connection_receive(struct connection *connection, double deadline, sieve_error *error)
{
    memmove(connection->bytes, connection_bytes(connection), connection_size(connection));
    connection->end -= connection->start;
    connection->start = 0;
    if (connection->end == connection->room)
        return FAIL(error, SIEVE_SYSTEM, "it has sent a message that is too long");
    if (!descriptor_await(connection->socket, POLLIN, deadline))
        return true;
    const ssize_t size = recv(connection->socket, connection->bytes + connection->end,
                              connection->room - connection->end, MSG_DONTWAIT);
    if (size == 0)
        return FAIL(error, SIEVE_SYSTEM, "it has closed the connection");
    connection->end += size > 0 ? (size_t)size : 0;
    return size > 0 || errno == EAGAIN || errno == EINTR || fail(errno, error);
}

bool connection_await(struct connection *connection, size_t size, double deadline,
                      sieve_error *error)
{
    while (connection_size(connection) < size) {
        const size_t before = connection_size(connection);
        TRY(connection_receive(connection, deadline, error));
        if (connection_size(connection) == before && clock_seconds() >= deadline)
            return fail(ETIMEDOUT, error);
    }
    return true;
}

bool connection_line(struct connection *connection, double deadline, const char **line,
                     sieve_error *error)
{
    char *end = NULL;
    while (
        !(end = memchr(connection->bytes + connection->start, '\n', connection_size(connection))))
        TRY(connection_await(connection, connection_size(connection) + 1, deadline, error));
    *line = connection_bytes(connection);
    connection->start = (size_t)(end + 1 - connection->bytes);
    end[end > *line && end[-1] == '\r' ? -1 : 0] = '\0';
    return true;
}

bool connection_send(const struct connection *connection, const void *bytes, size_t size,
                     double deadline, sieve_error *error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t sent = send(connection->socket, (const char *)bytes + done, size - done,
                                  MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN && errno != EINTR)
            return fail(errno, error);
        if (sent < 0 && !descriptor_await(connection->socket, POLLOUT, deadline))
            return fail(ETIMEDOUT, error);
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}
