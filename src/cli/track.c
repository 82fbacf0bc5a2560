#include "cli/cli.h"

/* The units that continue a cell of an earlier session. Cells are numbered as they first appear. */
static void print_sessions(const sieve_tracks *tracks, int sessions)
{
    puts("session   units  linked  new_cells");
    const sieve_tracked_unit *unit = tracks->units, *end = unit + tracks->unit_count;
    for (int session = 1, cells = 0; session <= sessions; session++) {
        int units = 0, known = cells;
        for (; unit < end && unit->session == session; unit++, units++)
            cells = unit->cell > cells ? unit->cell : cells;
        printf("%7d %7d %7d %10d\n", session, units, units - (cells - known), cells - known);
    }
}

static bool run(const struct request *request, sieve_error *error)
{
    if (request->operand_count < 2)
        return usage_error(&TRACK_COMMAND, error, "name two or more result folders");
    if (!(request->given & OPTION_OUTPUT))
        return usage_error(&TRACK_COMMAND, error, "no folder for the table: give -o DIR");
    sieve_tracks *tracks = sieve_track(request->operands, request->operand_count, request->settings,
                                       request->given & OPTION_FORCE, request->observer, error);
    if (!tracks)
        return false;
    console_clear_bar();
    print_sessions(tracks, request->operand_count);
    sieve_tracks_free(tracks);
    return true;
}

const struct command TRACK_COMMAND = {
    .name = "track",
    .summary = "find the same neurons in sessions that were sorted separately",
    .operands = {"RESULT", "RESULT"},
    .details = "Compares the waveforms in several results, to find which units are the same\n"
               "neuron. Name the results in the order in which they were recorded. In\n"
               "DIR/tracks.csv, the units of one neuron share a cell number. DIR/report.html\n"
               "shows them side by side.\n\n"
               "  spikesieve track monday tuesday wednesday -o week",
    .options = OPTION_SET | OPTION_OUTPUT | OPTION_FORCE,
    .repeated_operand = 2,
    .run = run,
};
