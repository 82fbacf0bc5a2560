#include "formats/intan/header.h"

#include <string.h>

#define RHD_SIGNATURE "\x02\x27\x91\xc6"
#define RHS_SIGNATURE "\xac\x27\x91\xd6"

/* Past the end, this gives NULL and the other readers 0. */
static const char *take(struct intan_header *header, uint64_t size)
{
    header->overrun |= size > (uint64_t)(header->end - header->at);
    if (header->overrun)
        return NULL;
    header->at += size;
    return header->at - size;
}

static uint32_t take_number(struct intan_header *header, int size)
{
    const char *bytes = take(header, size);
    return bytes ? (uint32_t)little_endian_number(bytes, size) : 0;
}

static int take_short(struct intan_header *header)
{
    return (int)take_number(header, 2);
}

/* A Qt string is its length in bytes, or all ones for none, and then the bytes. */
static void skip_strings(struct intan_header *header, int count)
{
    for (; count > 0; count--) {
        const uint32_t length = take_number(header, 4);
        take(header, length == UINT32_MAX ? 0 : length);
    }
}

static bool is_from(const struct intan_header *header, int major, int minor)
{
    return header->major > major || (header->major == major && header->minor >= minor);
}

static bool take_port(struct intan_header *header, sieve_error *error)
{
    skip_strings(header, 2); /* name, prefix */
    const bool enabled = take_short(header);
    const int channels = take_short(header);
    take(header, 2); /* how many of them are amplifiers */
    for (int i = 0; enabled && i < channels && !header->overrun; i++) {
        skip_strings(header, 2); /* native and custom name */
        take(header, 4);         /* native and custom order */
        const int signal = take_short(header);
        const bool saved = take_short(header);
        take(header, header->stimulates ? 22 : 20); /* wiring, trigger, impedance */
        if (saved && signal >= INTAN_SIGNAL_TYPES - !header->stimulates)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "its header has a channel of the unknown type %d; copy it again", signal);
        if (saved)
            header->enabled[signal]++;
    }
    return true;
}

bool intan_recognise(const struct mapped_file *contents)
{
    return mapped_file_starts_with(contents, RHD_SIGNATURE) ||
           mapped_file_starts_with(contents, RHS_SIGNATURE);
}

bool intan_header_read(const struct mapped_file *contents, struct intan_header *header,
                       sieve_error *error)
{
    if (!intan_recognise(contents))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has no Intan header; copy it again, or give it the extension of its kind");
    const bool stimulates = header->stimulates = mapped_file_starts_with(contents, RHS_SIGNATURE);
    header->at = contents->bytes;
    header->end = header->at + contents->size;
    take(header, strlen(RHD_SIGNATURE));
    header->major = take_short(header);
    header->minor = take_short(header);
    const uint32_t rate = take_number(header, 4);
    memcpy(&header->sample_rate, &rate, sizeof rate);
    take(header, stimulates ? 60 : 36); /* filters, impedance test, stimulator */
    skip_strings(header, 3);            /* notes */
    if (stimulates)
        header->has_dc = take_short(header);
    else if (is_from(header, 1, 1))
        header->thermometers = take_short(header);
    take(header, stimulates || is_from(header, 1, 3) ? 2 : 0); /* board mode */
    skip_strings(header, stimulates || is_from(header, 2, 0)); /* reference channel */
    header->clock = stimulates || is_from(header, 1, 2) ? DTYPE_INT32 : DTYPE_UINT32;
    header->block_frames = stimulates || is_from(header, 2, 0) ? 128 : 60;
    for (int ports = take_short(header); ports > 0 && !header->overrun; ports--)
        TRY(take_port(header, error));
    if (header->overrun)
        return FAIL(error, SIEVE_BAD_INPUT, "is cut short or damaged in its header; copy it again");
    if (header->enabled[INTAN_AMPLIFIER] < 1 ||
        header->enabled[INTAN_AMPLIFIER] > RECORDING_MOST_CHANNELS)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has %ld amplifier channels, and a recording needs 1 to %d",
                    (long)header->enabled[INTAN_AMPLIFIER], RECORDING_MOST_CHANNELS);
    return true;
}

/* Auxiliary inputs run at a quarter of the rate, supplies and thermometers once a block, and the
 * digital lines of each direction share a word. A stimulator has outputs, so there the digital
 * lines have the next two types. */
int64_t intan_block_size(const struct intan_header *header)
{
    const int64_t *count = header->enabled, frames = header->block_frames;
    const int digital = INTAN_DIGITAL_IN + header->stimulates;
    int64_t each_frame = count[INTAN_AMPLIFIER] + count[INTAN_BOARD_ADC] + (count[digital] > 0) +
                         (count[digital + 1] > 0);
    if (header->stimulates)
        each_frame += count[INTAN_AMPLIFIER] * (1 + header->has_dc) + count[INTAN_BOARD_DAC];
    return 4 * frames + 2 * (frames * each_frame + frames / 4 * count[INTAN_AUXILIARY] +
                             count[INTAN_SUPPLY] + header->thermometers);
}
