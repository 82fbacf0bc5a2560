#include "cli/cli.h"

#include <stdlib.h>

static sieve_edit_kind kind_of(unsigned flag)
{
    return flag == OPTION_FROM    ? SIEVE_EDIT_FROM
           : flag == OPTION_MERGE ? SIEVE_EDIT_MERGE
           : flag == OPTION_SPLIT ? SIEVE_EDIT_SPLIT
                                  : SIEVE_EDIT_LABEL;
}

static bool run(const struct request *request, sieve_error *error)
{
    if (!request->operands[0])
        return usage_error(&CURATE_COMMAND, error, "name a result folder");
    sieve_edit *edits = calloc(request->option_count + 1, sizeof *edits);
    if (!edits) {
        *error = (sieve_error){SIEVE_NO_MEMORY, "out of memory"};
        return false;
    }
    int count = 0;
    for (int pass = 0; pass < 2; pass++) /* the files come first, wherever they stand */
        for (int i = 0; i < request->option_count; i++) {
            const struct given_option option = request->options[i];
            if (option.flag & (pass == 0 ? OPTION_FROM : OPTIONS_OF_EDITS & ~OPTION_FROM))
                edits[count++] = (sieve_edit){kind_of(option.flag), option.value};
        }
    sieve_result *result = sieve_curate(request->operands[0], edits, count, request->settings,
                                        request->given & OPTION_FORCE, request->observer, error);
    free(edits);
    return sort_print_result(result);
}

const struct command CURATE_COMMAND = {
    .name = "curate",
    .summary = "apply your merges, splits and labels to a result",
    .operands = {"RESULT"},
    .details = "Writes a new result into DIR, with your corrections applied to RESULT. Its\n"
               "model learns the corrections, so `sort -m DIR` and `stream -m DIR` give your\n"
               "units and verdicts. Edits are made in the order given, and merged or split\n"
               "units get new numbers. With several groups, write each unit as GROUP:UNIT. If\n"
               "the original input has moved, set input.path.\n\n"
               "  spikesieve curate out --from out/phy -o curated\n"
               "  spikesieve curate out --merge 3,5 --split 2 --label 7=noise -o curated",
    .options = OPTIONS_OF_A_RUN | OPTIONS_OF_EDITS,
    .run = run,
};
