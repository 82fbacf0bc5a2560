/* The spikes of a .plx file. Each electrode becomes a part. The wires of a stereotrode or tetrode
 * have consecutive channel numbers, and a block each with the same timestamp. Or one block holds
 * the waveforms of them all, under the electrode's number. */
#include "formats/plexon/plx.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_WIRES = 4 };

struct electrode {
    unsigned wires;    /* a bit for each wire that ever has a waveform */
    int first_channel; /* whose header has the first wire's gain */
    bool in_one_block;
    int64_t spikes; /* that have all those wires */
    struct dataset *part;

    /* The spike that is being gathered. */
    int64_t stamp;
    unsigned gathered;
    const char *values[MOST_WIRES];
};

struct spike_reader {
    const struct plx *plx;
    struct dataset *file;
    int wires, samples;
    struct electrode *electrodes; /* by their numbers */
    int64_t incomplete;
};

static bool has_waveform(const struct plx_block *block)
{
    return block->type == PLX_SPIKE && block->waveforms > 0 && block->samples > 0;
}

/* Channels and electrodes count from 1. */
static struct electrode *electrode_of(const struct spike_reader *reader,
                                      const struct plx_block *block, int *wire)
{
    const int wires = block->waveforms > 1 ? 1 : reader->wires;
    *wire = (block->channel + wires - 1) % wires;
    return &reader->electrodes[(block->channel + wires - 1) / wires];
}

static bool find_electrodes(struct spike_reader *reader, sieve_error *error)
{
    for (struct plx_block block = {.end = reader->plx->start}; plx_next(reader->plx, &block);) {
        if (!has_waveform(&block))
            continue;
        reader->samples = reader->samples ? reader->samples : block.samples;
        if (block.samples != reader->samples ||
            (block.waveforms != 1 && block.waveforms != reader->wires))
            return FAIL(error, SIEVE_BAD_INPUT,
                        "a spike of channel %d has %d waveforms of %d samples, where %d samples on "
                        "each of %d wires are expected; the file is damaged, so copy it again",
                        block.channel, block.waveforms, block.samples, reader->samples,
                        reader->wires);
        int wire = 0;
        struct electrode *electrode = electrode_of(reader, &block, &wire);
        electrode->wires |= ((1U << block.waveforms) - 1) << wire;
        electrode->first_channel = block.channel - wire;
        electrode->in_one_block = block.waveforms > 1;
    }
    return rows_check_size(reader->wires, reader->samples, error);
}

/* A wire that was switched off stays at zero. */
static void store_spike(const struct spike_reader *reader, const struct electrode *electrode)
{
    struct rows *rows = &electrode->part->rows;
    char *row = (char *)rows->data + rows->count * rows->row_stride;
    for (int wire = 0; wire < reader->wires; wire++)
        if (electrode->wires >> wire & 1)
            memcpy(row + wire * rows->channel_stride, electrode->values[wire],
                   rows->channel_stride);
    dataset_add_to_part(reader->file, electrode->part, electrode->stamp);
}

/* Counts the spikes or, once the parts are made, copies them there. */
static void gather_spikes(struct spike_reader *reader)
{
    reader->incomplete = 0;
    for (struct plx_block block = {.end = reader->plx->start}; plx_next(reader->plx, &block);) {
        if (!has_waveform(&block))
            continue;
        int wire = 0;
        struct electrode *electrode = electrode_of(reader, &block, &wire);
        if (electrode->gathered && electrode->stamp != block.stamp) {
            electrode->gathered = 0;
            reader->incomplete++;
        }
        electrode->stamp = block.stamp;
        for (int64_t i = 0; i < block.waveforms; i++) {
            electrode->values[wire + i] = block.values + 2 * i * block.samples;
            electrode->gathered |= 1U << (wire + i);
        }
        if (electrode->gathered != electrode->wires)
            continue;
        electrode->gathered = 0;
        if (electrode->part)
            store_spike(reader, electrode);
        else
            electrode->spikes++;
    }
    for (int number = 0; number < PLX_CHANNEL_NUMBERS; number++) {
        reader->incomplete += reader->electrodes[number].gathered != 0;
        reader->electrodes[number].gathered = 0;
    }
}

/* 0 if the channel has no header. */
static double find_gain(const struct plx *plx, int channel)
{
    for (int64_t i = 0; i < plx->spike_channels; i++)
        if (plx_int32(plx->spike_headers + i * PLX_SPIKE_HEADER, 64) == channel)
            return plx_spike_gain(plx, plx->spike_headers + i * PLX_SPIKE_HEADER);
    return 0;
}

static bool make_part(const struct spike_reader *reader, int number, struct dataset *part,
                      sieve_error *error)
{
    struct electrode *electrode = &reader->electrodes[number];
    electrode->part = part;
    const struct rows rows =
        rows_packed(NULL, DTYPE_INT16, electrode->spikes, reader->wires, reader->samples);
    double *microvolts = TAKE(&part->pool, double, reader->wires);
    TRY(dataset_prepare_part(part, number, rows, error));
    for (int wire = 0; wire < reader->wires; wire++) {
        microvolts[wire] =
            find_gain(reader->plx, electrode->first_channel + (electrode->in_one_block ? 0 : wire));
        if (!gain_is_possible(microvolts[wire]))
            return true;
    }
    part->microvolts = microvolts;
    return true;
}

static bool make_parts(const struct spike_reader *reader, sieve_error *error)
{
    int active = 0;
    int64_t spikes = 0;
    for (int number = 0; number < PLX_CHANNEL_NUMBERS; number++) {
        active += reader->electrodes[number].spikes > 0;
        spikes += reader->electrodes[number].spikes;
    }
    if (reader->incomplete >= spikes)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "its header says that an electrode has %d wires, but most spikes are not on "
                    "all of them at once; export it again from Plexon's software",
                    reader->wires);
    TRY(dataset_divide(reader->file, active, spikes, error));
    struct dataset *part = reader->file->parts;
    for (int number = 0; number < PLX_CHANNEL_NUMBERS; number++)
        TRY(reader->electrodes[number].spikes == 0 || make_part(reader, number, part++, error));
    return true;
}

bool plx_read_spikes(const struct read_request *request, const struct plx *plx, sieve_error *error)
{
    struct dataset *file = request->dataset;
    const int wires = plx->version >= 103 ? plx->header[200] : 1;
    AUTO(pool) pool = {0};
    struct spike_reader reader = {plx, file, wires == 2 || wires == MOST_WIRES ? wires : 1,
                                  .electrodes = TAKE(&pool, struct electrode, PLX_CHANNEL_NUMBERS)};
    dataset_set_rate(file, plx_int32(plx->header, 188));
    dataset_set_rate(file, file->timestamp_rate);
    TRY(pool_check(&pool, error) && find_electrodes(&reader, error));
    gather_spikes(&reader);
    TRY(make_parts(&reader, error));
    gather_spikes(&reader);
    if (reader.incomplete > 0)
        observer_note(request->observer,
                      "%s: left out %" PRId64 " spikes that lack one of their wires", file->name,
                      reader.incomplete);
    return true;
}
