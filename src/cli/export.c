#include "cli/cli.h"

static bool run(const struct request *request, sieve_error *error)
{
    if (!request->operands[0])
        return usage_error(&EXPORT_COMMAND, error, "name a result folder and a format");
    char list[256] = "";
    for (int i = 1, used = 0; i < request->operand_count; i++) {
        used += snprintf(list + used, sizeof list - used, "%s,", request->operands[i]);
        if (used >= (int)sizeof list)
            return usage_error(&EXPORT_COMMAND, error, "'%s' is not a FORMAT",
                               request->operands[i]);
    }
    return (!*list || sieve_settings_set(request->settings, "output.export", list, error)) &&
           sieve_export(request->operands[0], request->settings, request->given & OPTION_FORCE,
                        request->observer, error);
}

const struct command EXPORT_COMMAND = {
    .name = "export",
    .summary = "write a result for phy, NWB, Klusters, Tint, wave_clus or Neuralynx",
    .operands = {"RESULT", "FORMAT"},
    .details = "Writes the result in the folder RESULT for another program. FORMAT is phy, nwb,\n"
               "klusters, tint, wave_clus or neuralynx. Each format gets its own folder, inside\n"
               "RESULT or DIR. The waveforms are read from the original input, so set\n"
               "input.path if that has moved. --force never replaces an export that you have\n"
               "edited.\n\n"
               "  spikesieve export out phy klusters\n"
               "  spikesieve export out phy -s input.path=/archive/TT1.ntt -o curation",
    .options = OPTIONS_OF_A_RUN,
    .repeated_operand = 2,
    .run = run,
};
