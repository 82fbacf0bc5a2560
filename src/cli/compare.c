#include "cli/cli.h"

#include <inttypes.h>

static const char *const MATCHES[] = {[SIEVE_WELL_DETECTED] = "well-detected",
                                      [SIEVE_DETECTED] = "detected",
                                      [SIEVE_PARTIAL] = "partial",
                                      [SIEVE_REDUNDANT] = "redundant",
                                      [SIEVE_FALSE_POSITIVE] = "false-positive"};

static void end_with_score(sieve_score score)
{
    printf(" %9.4f %7.4f %10.4f\n", score.accuracy, score.recall, score.precision);
}

static void print_true_units(const sieve_comparison *comparison)
{
    puts(" true_unit     spikes  found_unit     missed      extra  accuracy  recall  precision");
    for (int index = 0; index < comparison->true_count; index++) {
        const sieve_true_unit *unit = &comparison->true_units[index];
        printf("%10" PRId32 " %10" PRId64 " %11" PRId32 " %10" PRId64 " %10" PRId64, unit->number,
               unit->spikes, unit->partner, unit->missed, unit->extra);
        end_with_score(unit->score);
    }
}

static void print_found_units(const sieve_comparison *comparison)
{
    puts("\nfound_unit     spikes   true_unit  agreement           class  overmerged");
    for (int index = 0; index < comparison->found_count; index++) {
        const sieve_found_unit *unit = &comparison->found_units[index];
        printf("%10" PRId32 " %10" PRId64 " %11" PRId32 " %10.4f %15s %11s\n", unit->number,
               unit->spikes, unit->nearest, unit->agreement, MATCHES[unit->match],
               unit->overmerged ? "yes" : "no");
    }
}

static void print_summary(const sieve_comparison *comparison)
{
    int well = 0;
    for (int index = 0; index < comparison->found_count; index++)
        well += comparison->found_units[index].match == SIEVE_WELL_DETECTED;
    puts("\nmatched_by  true_units  found_units  well_detected  accuracy  recall  precision");
    printf("%10s %11d %12d %14d", comparison->by_rows ? "rows" : "times", comparison->true_count,
           comparison->found_count, well);
    end_with_score(comparison->mean);
}

static bool run(const struct request *request, sieve_error *error)
{
    sieve_comparison *comparison = sieve_compare(request->settings, request->observer, error);
    if (!comparison)
        return false;
    console_clear_bar();
    print_true_units(comparison);
    print_found_units(comparison);
    print_summary(comparison);
    sieve_comparison_free(comparison);
    return true;
}

const struct command COMPARE_COMMAND = {
    .name = "compare",
    .summary = "score a sorting against the truth, or against another sorting",
    .operands = {"SORTING", "TRUTH"},
    .keys = {"compare.sorting", "compare.truth"},
    .details = "Pairs the units of SORTING with those of TRUTH, and prints three tables: the\n"
               "true units, the found units, and the mean scores. Each side may be a result or\n"
               "simulation folder, a Klusters .clu, a Tint .cut, or a .npy or text file of\n"
               "labels, with or without times. `spikesieve settings compare` lists the\n"
               "settings.\n\n"
               "  spikesieve compare sorted simulated",
    .options = OPTION_PRM | OPTION_SET,
    .run = run,
};
