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
    .summary = "make the result and the report of a stream's folder",
    .operands = {"DIR"},
    .details =
        "Writes a complete result into DIR/result, from the spikes that `stream -o DIR` kept\n"
        "and the units that it answered. `export` and `curate` do so by themselves.\n\n"
        "  spikesieve report live",
    .options = OPTION_SET,
    .run = run,
};
