/* Formats that are known but not read. They are refused by name, with a way to sort them. */
#include "formats/format.h"

#define HDF5_SIGNATURE "\x89HDF\r\n"

static const struct known_format {
    const char *extension, *name;
    const char *reader; /* in spikeinterface.extractors, with its argument */
} known_formats[] = {
    {".pl2", "Plexon PL2", "read_plexon2(FILE)"},
    {".nex?(5)", "NeuroExplorer", "read_neuroexplorer(FILE)"},
    {".@(continuous|spikes|openephys)", "legacy Open Ephys", "read_openephys(FOLDER)"},
    {".smr?(x)", "Spike2", "read_ced(FILE)"},
    {".@(tsq|tev|sev|tbk)", "Tucker-Davis", "read_tdt(FOLDER)"},
    {".rec", "SpikeGadgets", "read_spikegadgets(FILE)"},
    {".mda", "MountainSort MDA", "read_mda_recording(FOLDER)"},
    {".mpx", "Alpha Omega", "read_alphaomega(FOLDER)"},
    {".abf", "Axon", "read_axon(FILE)"},
    {".edf", "EDF", "read_edf(FILE)"},
    {".xdat", "NeuroNexus", "read_neuronexus(FILE)"},
    {".brw", "3Brain HDF5", "read_biocam(FILE)"},
    {".nix", "NIX HDF5", "read_nix(FILE)"},
    {".raw.h5", "MaxWell HDF5", "read_maxwell(FILE)"},
    {"", "HDF5", "read_mcsh5(FILE)  # or the reader for your rig"},
};

static bool recognise(const struct read_request *request)
{
    return mapped_file_starts_with(&request->dataset->contents, HDF5_SIGNATURE);
}

static bool refuse(const struct read_request *request, sieve_error *error)
{
    const struct known_format *known = known_formats;
    while (!path_has_extension(request->dataset->path, known->extension))
        known++;
    return FAIL(error, SIEVE_BAD_INPUT,
                "is in the %s format, which spikesieve does not read. Export it in a format that "
                "is read, or sort it from Python:\n"
                "    import spikeinterface.extractors as se, spikesieve\n"
                "    recording = se.%s\n"
                "    sorting = spikesieve.sort_recording(recording)",
                known->name, known->reader);
}

const struct format unsupported_format = {
    .name = "not read",
    .extensions = (const char *const[]){".@(pl2|nex?(5)|continuous|spikes|openephys|smr?(x))",
                                        ".@(tsq|tev|sev|tbk|rec|mda|mpx|abf|edf|xdat)",
                                        ".@(brw|nix|h5|hdf5)", NULL},
    .vague_extensions = true,
    .recognise = recognise,
    .read = refuse,
    .kind = FILE_HOLDS_UNSUPPORTED,
};
