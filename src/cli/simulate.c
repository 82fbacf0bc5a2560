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
    .summary = "make spikes or blobs whose true units are known",
    .details = "Writes simulated data into DIR: waveforms.npy, with the truth about it in\n"
               "truth.npy, times.npy and templates.npy. `spikesieve settings simulate` lists the\n"
               "keys. With -o - it plays the spikes to stdout instead, as `stream` reads them.\n\n"
               "  spikesieve simulate -s simulate.units=8 -s simulate.spikes=50000 -o simulated",
    .options = OPTIONS_OF_A_RUN,
    .run = run,
};
