#include "formats/plexon/plx.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { HEADER_SIZE = 7504, BLOCK_HEADER = 16, RELEASED_AT_ONCE = 1 << 24 };

static int unsigned_at(const char *bytes, int at, int size)
{
    return (int)little_endian_number(bytes + at, size);
}

bool plx_next(const struct plx *plx, struct plx_block *block)
{
    const int64_t at = block->end;
    TRY(at + BLOCK_HEADER <= plx->end);
    const char *bytes = plx->header + at;
    const uint64_t upper = little_endian_number(bytes + 2, 2);
    *block =
        (struct plx_block){.type = unsigned_at(bytes, 0, 2),
                           .stamp = (int64_t)(upper << 32 | little_endian_number(bytes + 4, 4)),
                           .channel = unsigned_at(bytes, 8, 2),
                           .waveforms = unsigned_at(bytes, 12, 2),
                           .samples = unsigned_at(bytes, 14, 2),
                           .values = bytes + BLOCK_HEADER};
    block->end = at + BLOCK_HEADER + (int64_t)2 * block->waveforms * block->samples;
    if (at / RELEASED_AT_ONCE != block->end / RELEASED_AT_ONCE)
        mapped_file_release(plx->contents, 0, at);
    return block->end <= plx->end;
}

/* The largest count stands for the full scale at the converter, after both amplifiers. */
static double to_microvolts(double millivolts, int bits, double gain, double preamplifier)
{
    return 1e3 * millivolts / (ldexp(1, bits - 1) * gain * preamplifier);
}

double plx_spike_gain(const struct plx *plx, const char *channel)
{
    const bool stated = plx->version >= 103;
    return to_microvolts(stated ? unsigned_at(plx->header, 204, 2) : 3000,
                         stated ? unsigned_at(plx->header, 202, 1) : 12, plx_int32(channel, 80),
                         plx->version >= 105 ? unsigned_at(plx->header, 208, 2) : 1000);
}

double plx_continuous_gain(const struct plx *plx, const char *channel)
{
    const bool stated = plx->version >= 103;
    return to_microvolts(stated ? unsigned_at(plx->header, 206, 2) : 5000,
                         stated ? unsigned_at(plx->header, 203, 1) : 12, plx_int32(channel, 40),
                         plx->version >= 102 ? plx_int32(channel, 48) : 1000);
}

static bool recognise(const struct read_request *request)
{
    const struct mapped_file *contents = &request->dataset->contents;
    return mapped_file_starts_with(contents, "PLEX") && contents->size >= HEADER_SIZE &&
           memchr(contents->bytes, 0, 8); /* a table's title may begin with the word too */
}

static bool read_header(const struct read_request *request, struct plx *plx, sieve_error *error)
{
    const struct mapped_file *contents = plx->contents = &request->dataset->contents;
    if (!recognise(request))
        return FAIL(error, SIEVE_BAD_INPUT, "has no whole Plexon header; copy it again");
    const char *header = plx->header = contents->bytes;
    plx->version = plx_int32(header, 4);
    plx->spike_channels = plx_int32(header, 140);
    plx->continuous_channels = plx_int32(header, 148);
    const int64_t events = plx_int32(header, 144);
    const int64_t continuous_at =
        HEADER_SIZE + (int64_t)PLX_SPIKE_HEADER * plx->spike_channels + PLX_OTHER_HEADER * events;
    plx->start = continuous_at + (int64_t)PLX_OTHER_HEADER * plx->continuous_channels;
    plx->end = (int64_t)contents->size;
    if (plx->spike_channels < 0 || events < 0 || plx->continuous_channels < 0 ||
        plx->start > plx->end || plx_int32(header, 136) <= 0)
        return FAIL(error, SIEVE_BAD_INPUT, "is cut short or damaged in its header; copy it again");
    plx->spike_headers = header + HEADER_SIZE;
    plx->continuous_headers = header + continuous_at;
    double date[6];
    for (int i = 0; i < LENGTH(date); i++)
        date[i] = plx_int32(header, 160 + 4 * i);
    dataset_set_start(request->dataset, date, false);
    request->dataset->timestamp_rate = plx_int32(header, 136);
    return true;
}

/* Finds where the whole blocks end, and whether any is a spike with a waveform. */
static bool check_blocks(const struct read_request *request, struct plx *plx, sieve_error *error)
{
    int64_t end = plx->start;
    for (struct plx_block block = {.end = end}; plx_next(plx, &block); end = block.end) {
        const char *rest = plx->header + end;
        if (block.type == 0 && memcmp(rest, rest + 1, plx->end - end - 1) == 0)
            break; /* a crash can leave the end of a file unwritten */
        if (block.type != PLX_SPIKE && block.type != PLX_EVENT && block.type != PLX_CONTINUOUS)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "has a block of the unknown type %d at byte %" PRId64
                        "; the file is damaged, so copy it again",
                        block.type, end);
        plx->has_waveforms |= block.type == PLX_SPIKE && block.waveforms > 0 && block.samples > 0;
    }
    if (end < plx->end)
        observer_note(request->observer,
                      "%s: is cut short; its last %" PRId64
                      " bytes are not a whole block, and are left out",
                      request->dataset->name, plx->end - end);
    plx->end = end;
    return true;
}

static bool read_plx(const struct read_request *request, sieve_error *error)
{
    struct plx plx = {0};
    TRY(read_header(request, &plx, error) && check_blocks(request, &plx, error));
    bool has_traces = false;
    for (int64_t i = 0; i < plx.continuous_channels; i++) {
        const char *channel = plx.continuous_headers + i * PLX_OTHER_HEADER;
        has_traces |= plx_int32(channel, 44) && plx_int32(channel, 36) >= LOWEST_SPIKE_RATE;
    }
    const bool recording = !plx.has_waveforms || request->settings->kind == KIND_RECORDING ||
                           settings_give_groups(request->settings);
    if (!recording && has_traces)
        observer_note(request->observer,
                      "%s: its waveforms are sorted; to sort its continuous channels, set "
                      "input.kind=recording",
                      request->dataset->name);
    return (recording ? plx_read_recording : plx_read_spikes)(request, &plx, error);
}

const struct format plexon_format = {
    .name = "Plexon",
    .key = FORMAT_PLEXON,
    .extensions = (const char *const[]){".plx", NULL},
    .recognise = recognise,
    .read = read_plx,
    .kind = FILE_HOLDS_SPIKES,
    .from_rig = true,
};
