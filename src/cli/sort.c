#include "cli/cli.h"

#include <inttypes.h>
#include <malloc.h>
#include <math.h>

/* Through a float, so that a measure read back from units.csv is rounded as the original is. */
static void print_measure(const char *format, double value)
{
    char text[32] = "-";
    if (!isnan(value))
        snprintf(text, sizeof text, format, (double)(float)value);
    printf(" %9s", text);
}

/* `lead` starts each line. */
static void print_units(sieve_group group, const char *lead)
{
    int64_t assigned = 0;
    for (const sieve_unit *unit = group.units; unit < group.units + group.unit_count; unit++) {
        printf("%s%4" PRId32 " %9" PRId64, lead, unit->number, unit->spikes);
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
    if (assigned < group.spikes || (*lead && group.spikes == 0))
        printf("%s%4s %9" PRId64 "\n", lead, "none", group.spikes - assigned);
}

static void print_groups(const sieve_result *result)
{
    const int count = sieve_result_group_count(result);
    printf("%s%4s %9s %9s %9s %9s %9s %9s %9s  %s\n", count > 1 ? "group " : "", "unit", "spikes",
           "rate", "amplitude", "SNR", "ISI ratio", "false", "missed", "verdict");
    for (int i = 0; i < count; i++) {
        const sieve_group group = sieve_result_group(result, i);
        char lead[16] = "";
        if (count > 1)
            snprintf(lead, sizeof lead, "%5d ", group.number);
        print_units(group, lead);
    }
}

bool sort_print_result(sieve_result *result)
{
    if (!result)
        return false;
    console_clear_bar();
    print_groups(result);
    sieve_result_free(result);
    return true;
}

/* A sort takes and frees arrays of a few megabytes at every step. By default the C library would
 * hand each back to the kernel, and fault the next one in page by page. These are the limits that
 * it would rise to by itself in a long run. */
static void keep_freed_memory(void)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

static bool run(const struct request *request, sieve_error *error)
{
    keep_freed_memory();
    return sort_print_result(
        sieve_sort(request->settings, request->given & OPTION_FORCE, request->observer, error));
}

const struct command SORT_COMMAND = {
    .name = "sort",
    .summary = "sort cut spikes or a recording into units",
    .operands = {"INPUT"},
    .details = "Sorts INPUT into units, writes the result into DIR, and prints a table of the\n"
               "units. INPUT is a rig's file or folder, a .npy or .mat array, a text table, a\n"
               "binary file, or - for standard input. Open DIR/report.html to see the units.\n"
               "`spikesieve settings` lists all the settings.\n\n"
               "  spikesieve sort TT3.ntt -o out\n"
               "  spikesieve sort open_field/ sleep/ -s input.groups=4 -o out\n"
               "  spikesieve sort rec.bin -s input.format=raw -s input.dtype=int16 \\\n"
               "      -s input.channels=16 -s input.sample_rate=30000 -s input.groups=4 -o out",
    .options = OPTIONS_OF_A_RUN | OPTION_MODEL,
    .repeated_operand = 1,
    .shares_ranks = true,
    .run = run,
};
