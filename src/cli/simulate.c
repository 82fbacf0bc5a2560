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
    .summary = "make spikes, blobs or a recording whose true units are known",
    .details = "Writes simulated data into DIR: waveforms.npy or recording.bin, with the truth\n"
               "in truth.npy, times.npy and templates.npy. `spikesieve settings simulate` lists\n"
               "the keys. With -o - it plays the data to stdout instead, as `stream` reads it.\n"
               "With stream.source and no -o, it stands in for that rig on this machine.\n\n"
               "  spikesieve simulate -s simulate.units=8 -s simulate.spikes=50000 -o simulated",
    .options = OPTIONS_OF_A_RUN,
    .run = run,
};
