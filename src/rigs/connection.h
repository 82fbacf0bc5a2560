/* A TCP connection whose bytes may come late, and cut anywhere. No call waits beyond its deadline,
 * which is a time of clock_seconds. Every failure of the connection is SIEVE_SYSTEM. */
#pragma once

#include "rigs/address.h"

struct connection {
    bool open;
    int socket;
    char *bytes; /* those from `start` up to `end` have come and are not yet taken */
    size_t start, end, room;
};

/* `room` bounds the bytes that may wait. */
bool connection_open(const struct address *address, size_t room, double deadline,
                     struct connection *connection, sieve_error *error);

/* The same for a socket that is connected already, which it takes over. */
bool connection_adopt(int socket, size_t room, struct connection *connection, sieve_error *error);
void connection_free(struct connection *connection);

static inline const char *connection_bytes(const struct connection *connection)
{
    return connection->bytes + connection->start;
}

static inline size_t connection_size(const struct connection *connection)
{
    return connection->end - connection->start;
}

/* Adds what has come, after waiting for something if need be. It is no failure if nothing does. */
bool connection_receive(struct connection *connection, double deadline, sieve_error *error);

/* Waits until so many bytes have come. */
bool connection_await(struct connection *connection, size_t size, double deadline,
                      sieve_error *error);

/* Takes the next line, without its ending. It holds until more is received. */
bool connection_line(struct connection *connection, double deadline, const char **line,
                     sieve_error *error);

bool connection_send(const struct connection *connection, const void *bytes, size_t size,
                     double deadline, sieve_error *error);

/* Whether the descriptor has one of these events of poll by the deadline. With -1 it only waits. */
bool descriptor_await(int descriptor, short events, double deadline);
