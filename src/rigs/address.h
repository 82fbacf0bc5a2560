/* Where a rig's program is reached. */
#pragma once

#include "settings/settings.h"

#define LOOPBACK "127.0.0.1"

struct address {
    char host[256];
    int port;
};

/* From stream.address, which is HOST, PORT or HOST:PORT. What it leaves out is this machine, and
 * the port that the program of stream.source comes with. */
bool address_resolve(const struct stream_settings *settings, struct address *address,
                     sieve_error *error);
