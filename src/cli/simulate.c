#include "cli/cli.h"

#include <signal.h>

static bool run(const struct request *request, sieve_error *error)
{
    signal(SIGPIPE, SIG_IGN);
    return sieve_simulate(request->settings, request->given & OPTION_FORCE, request->observer,
                          error);
}

const struct command SIMULATE_COMMAND = {
    .name = "simulate",
    .summary = "make data whose true units are known",
    .details = "Writes simulated spikes or a simulated recording into DIR, with the true units\n"
               "in truth.npy. With -o -, it plays the data to standard output for `stream` to\n"
               "read. With stream.source and no -o, it plays the part of that rig's program.\n"
               "`spikesieve settings simulate` lists the settings.\n\n"
               "  spikesieve simulate -s simulate.units=8 -s simulate.spikes=50000 -o simulated",
    .options = OPTIONS_OF_A_RUN,
    .run = run,
};
