#include "rigs/address.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const int USUAL_PORTS[] = {
    [SOURCE_OPEN_EPHYS] = 5556, [SOURCE_INTAN] = 5000, [SOURCE_SPIKEGLX] = 4142};

bool address_resolve(const struct stream_settings *settings, struct address *address,
                     sieve_error *error)
{
    const char *text = settings->address ? settings->address : "";
    if (strncmp(text, "tcp://", strlen("tcp://")) == 0)
        text += strlen("tcp://");
    const size_t length = text[strspn(text, DIGITS)] ? strspn(text, LETTERS DIGITS ".-_") : 0;
    const char *port = text + length + (text[length] == ':');
    const long number = *port ? strtol(port, NULL, 10) : USUAL_PORTS[settings->source];
    if (length >= sizeof address->host || port[strspn(port, DIGITS)] || number > UINT16_MAX)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "stream.address: '%.300s' is not HOST, PORT or HOST:PORT, as in 127.0.0.1:%d",
                    settings->address, USUAL_PORTS[settings->source]);
    *address = (struct address){LOOPBACK, (int)number};
    if (length > 0)
        snprintf(address->host, sizeof address->host, "%.*s", (int)length, text);
    return true;
}
