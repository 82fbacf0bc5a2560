#include "cli/cli.h"

static bool run(const struct request *request, sieve_error *error)
{
    if (!request->operands[0])
        return usage_error(&REPORT_COMMAND, error, "name a stream's folder");
    return sort_print_result(
        sieve_stream_report(request->operands[0], request->settings, request->observer, error));
}

const struct command REPORT_COMMAND = {
    .name = "report",
    .summary = "make a result and a report from a live session",
    .operands = {"DIR"},
    .details = "Makes a complete result, with its report, from the folder that `stream -o DIR`\n"
               "saved. The result goes into DIR/result. `export` and `curate` do this by\n"
               "themselves.\n\n"
               "  spikesieve report live",
    .options = OPTION_SET,
    .run = run,
};
