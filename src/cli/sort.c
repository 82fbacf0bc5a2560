#include "cli/cli.h"

#include <inttypes.h>

static void print_units(const sieve_result *result)
{
    int count = 0;
    int64_t spikes = 0, assigned = 0;
    const sieve_unit *units = sieve_result_units(result, &count);
    sieve_result_labels(result, &spikes);
    printf("%4s %12s %7s %11s\n", "unit", "spikes", "share", "amplitude");
    for (const sieve_unit *unit = units; unit < units + count; unit++) {
        printf("%4" PRId32 " %12" PRId64 " %6.1f%% %11.5g\n", unit->number, unit->spikes,
               spikes > 0 ? 100.0 * unit->spikes / spikes : 0, unit->amplitude);
        assigned += unit->spikes;
    }
    if (assigned < spikes)
        printf("%4s %12" PRId64 " %6.1f%%\n", "none", spikes - assigned,
               100.0 * (spikes - assigned) / spikes);
}

static bool run(const struct request *request, sieve_error *error)
{
    if (request->operand &&
        !sieve_settings_set(request->settings, "input.path", request->operand, error))
        return false;
    sieve_result *result =
        sieve_sort(request->settings, request->given & OPTION_FORCE, request->observer, error);
    if (!result)
        return false;
    console_clear_bar();
    print_units(result);
    sieve_result_free(result);
    return true;
}

const struct command SORT_COMMAND = {
    .name = "sort",
    .summary = "sort a file of spikes into units",
    .operand = "INPUT",
    .details =
        "Sorts the spikes in INPUT (.npy, delimited text or headerless binary; - is stdin),\n"
        "writes the result into DIR and prints a table of the units. A .prm file may name\n"
        "INPUT and DIR itself. `spikesieve settings` lists the keys.\n\n"
        "  spikesieve sort waveforms.npy -s cluster.k=5 -o out",
    .options = OPTIONS_OF_A_RUN,
    .run = run,
};
