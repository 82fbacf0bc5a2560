#include "cli/cli.h"

#include <inttypes.h>
#include <math.h>

static void print_measure(const char *format, double value)
{
    char text[32] = "-";
    if (!isnan(value))
        snprintf(text, sizeof text, format, value);
    printf(" %9s", text);
}

static void print_units(const sieve_result *result)
{
    int count = 0;
    int64_t spikes = 0, assigned = 0;
    const sieve_unit *units = sieve_result_units(result, &count);
    sieve_result_labels(result, &spikes);
    printf("%4s %9s %9s %9s %9s %9s %9s %9s  %s\n", "unit", "spikes", "rate", "amplitude", "SNR",
           "ISI ratio", "false", "missed", "verdict");
    for (const sieve_unit *unit = units; unit < units + count; unit++) {
        printf("%4" PRId32 " %9" PRId64, unit->number, unit->spikes);
        print_measure("%.2f", unit->rate);
        print_measure("%.4g", unit->amplitude);
        print_measure("%.1f", unit->snr);
        print_measure("%.2f", unit->isi_violation_ratio);
        print_measure("%.1f%%", 100 * unit->false_positives);
        print_measure("%.1f%%", 100 * unit->misses);
        printf("  %s%s%s\n", sieve_verdict_name(unit->verdict), unit->reason ? ": " : "",
               unit->reason ? unit->reason : "");
        assigned += unit->spikes;
    }
    if (assigned < spikes)
        printf("%4s %9" PRId64 "\n", "none", spikes - assigned);
}

static bool run(const struct request *request, sieve_error *error)
{
    if (request->operands[0] &&
        !sieve_settings_set(request->settings, "input.path", request->operands[0], error))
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
    .operands = {"INPUT"},
    .details =
        "Sorts the spikes in INPUT (.npy, delimited text or headerless binary; - is stdin),\n"
        "writes the result into DIR and prints a table of the units. A .prm file may name\n"
        "INPUT and DIR itself. `spikesieve settings` lists the keys.\n\n"
        "  spikesieve sort waveforms.npy -o out",
    .options = OPTIONS_OF_A_RUN | OPTION_MODEL,
    .run = run,
};
