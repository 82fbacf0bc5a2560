#include "cli/cli.h"

static bool run(const struct request *request, sieve_error *error)
{
    return sieve_sweep(request->settings, request->given & OPTION_FORCE, stdout, request->observer,
                       error);
}

const struct command SWEEP_COMMAND = {
    .name = "sweep",
    .summary = "sort with many combinations of settings, and plot the scores",
    .operands = {"FILE.prm"},
    .details = "Sorts with every combination of the values in the file's `sweep` group, such as\n"
               "sweep = { cluster.k = 2..9; seed = (1, 2, 3); };\n"
               "and writes sweep.csv and sweep.html into DIR. Without input.path, the data are\n"
               "simulated. Runs that an earlier sweep into DIR finished are not repeated,\n"
               "unless you give --force.\n\n"
               "  spikesieve sweep prm/sweep-k.prm -o out/sweep-k",
    .options = OPTIONS_OF_A_RUN,
    .takes_prm = true,
    .shares_ranks = true,
    .run = run,
};
