/* Blackrock's .nev, versions 2 and 3: a header, extended headers, and then packets of one size, in
 * which the spikes of all electrodes and other events are mixed. Each electrode becomes a part. */
#include "formats/blackrock/nev.h"

#include "formats/format.h"
#include "formats/neuralynx/header.h"

#include <inttypes.h>
#include <string.h>

enum { BASIC_SIZE = 336, EXTENDED_SIZE = 32, LARGEST_PACKET = 4096, HIGHEST_ELECTRODE = 16384 };
enum { PACKETS_A_STRETCH = 1 << 16 };

struct electrode {
    bool declared;
    int sample_size, samples;
    double microvolts;
    int64_t spikes;
    struct dataset *part;
};

struct nev {
    const char *bytes;
    int version; /* 23 for 2.3 */
    bool all_int16;
    int64_t header_size, packet_size, packet_count, extended_count;
    int time_size, waveform_at;
    double clock_rate;
    struct electrode *electrodes; /* by their numbers */
};

static bool has_signature(const struct mapped_file *contents)
{
    return mapped_file_starts_with(contents, "NEURALEV") ||
           mapped_file_starts_with(contents, "BREVENTS");
}

static bool recognise(const struct read_request *request)
{
    return has_signature(&request->dataset->contents);
}

static int64_t field(const char *bytes, int at, int size)
{
    return (int64_t)little_endian_number(bytes + at, size);
}

void blackrock_set_start(struct dataset *dataset, const char *bytes)
{
    double date[6];
    for (int i = 0; i < LENGTH(date); i++) /* the day of the week lies after the month */
        date[i] = (double)field(bytes, 2 * (i + (i > 1)), 2);
    dataset_set_start(dataset, date, true);
}

static bool read_basic_header(const struct mapped_file *contents, struct nev *nev,
                              sieve_error *error)
{
    if (neuralynx_recognise(contents))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "is a Neuralynx file of events, which holds no spikes; name the .ntt, .nst, "
                    ".nse or .ncs files, or their folder");
    if (!has_signature(contents) || contents->size < BASIC_SIZE)
        return FAIL(error, SIEVE_BAD_INPUT, "has no whole Blackrock header; copy it again");
    const char *bytes = nev->bytes = contents->bytes;
    const int major = (int)field(bytes, 8, 1), minor = (int)field(bytes, 9, 1);
    if (major < 2 || major > 3)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "is a .nev file of version %d.%d; save it as version 2 or 3", major, minor);
    nev->version = 10 * major + minor;
    nev->time_size = major == 2 ? 4 : 8;
    nev->waveform_at = nev->time_size + 4;
    nev->all_int16 = field(bytes, 10, 2) & 1;
    nev->header_size = field(bytes, 12, 4);
    nev->packet_size = field(bytes, 16, 4);
    nev->clock_rate = (double)field(bytes, 20, 4);
    nev->extended_count = field(bytes, 332, 4);
    if (nev->header_size > (int64_t)contents->size ||
        nev->header_size < BASIC_SIZE + EXTENDED_SIZE * nev->extended_count)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "claims %" PRId64 " extended headers in %" PRId64
                    " bytes, and holds %zu bytes in all; copy it again",
                    nev->extended_count, nev->header_size, contents->size);
    if (nev->packet_size < nev->waveform_at + 2 || nev->packet_size > LARGEST_PACKET ||
        nev->clock_rate == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has packets of %" PRId64 " bytes and a clock of %.0f Hz, so it holds no "
                    "waveforms or its header is damaged; copy it again",
                    nev->packet_size, nev->clock_rate);
    return true;
}

/* The number of the electrode whose waveforms an extended header describes, or 0. */
static int described_electrode(const char *header)
{
    const int number = (int)field(header, 8, 2);
    return memcmp(header, "NEUEVWAV", 8) == 0 && number <= HIGHEST_ELECTRODE ? number : 0;
}

/* The gain of an analogue input overflows its field, which then holds only the low bits. */
static double described_gain(const char *header)
{
    static const double OVERFLOWN = 21516, MEANT = 152592.547;
    const double nanovolts = (double)field(header, 12, 2);
    return (nanovolts == OVERFLOWN ? MEANT : nanovolts) / 1e3;
}

static void read_extended_headers(struct nev *nev)
{
    for (int64_t i = 0; i < nev->extended_count; i++) {
        const char *bytes = nev->bytes + BASIC_SIZE + i * EXTENDED_SIZE;
        nev->electrodes[described_electrode(bytes)] =
            (struct electrode){.declared = true,
                               .sample_size = (int)field(bytes, 21, 1),
                               .samples = nev->version >= 23 ? (int)field(bytes, 22, 2) : 0,
                               .microvolts = described_gain(bytes)};
    }
}

double blackrock_nev_gain(const struct mapped_file *contents, int electrode)
{
    struct nev nev = {0};
    sieve_error unreadable;
    if (!read_basic_header(contents, &nev, &unreadable))
        return 0;
    for (int64_t i = 0; i < smaller(nev.extended_count, 4L * HIGHEST_ELECTRODE); i++)
        if (described_electrode(nev.bytes + BASIC_SIZE + i * EXTENDED_SIZE) == electrode)
            return described_gain(nev.bytes + BASIC_SIZE + i * EXTENDED_SIZE);
    return 0;
}

static const char *packet_at(const struct nev *nev, int64_t index)
{
    return nev->bytes + nev->header_size + index * nev->packet_size;
}

/* The electrode's number, or 0 for any other event. A time of all ones marks the rest of a long
 * event's packet. */
static int electrode_of(const struct nev *nev, const char *packet)
{
    const int number = (int)field(packet, nev->time_size, 2);
    const bool continues = nev->time_size == 4 && field(packet, 0, 4) == UINT32_MAX;
    return number <= HIGHEST_ELECTRODE && !continues ? number : 0;
}

/* A file that has only events is skipped in favour of a recording beside it, but a damaged file
 * must be reported. */
static enum file_kind inspect(const char *path)
{
    AUTO(mapped_file) contents = {0};
    struct nev nev = {0};
    sieve_error error;
    if (!mapped_file_open(path, &contents, &error) || !read_basic_header(&contents, &nev, &error))
        return neuralynx_recognise(&contents) ? FILE_HOLDS_OTHER : FILE_HOLDS_SPIKES;
    for (int64_t i = 0; i < ((int64_t)contents.size - nev.header_size) / nev.packet_size; i++)
        if (electrode_of(&nev, packet_at(&nev, i)))
            return FILE_HOLDS_SPIKES;
    return FILE_HOLDS_COMPANION;
}

static bool make_part(const struct nev *nev, int number, struct dataset *part, sieve_error *error)
{
    struct electrode *electrode = &nev->electrodes[number];
    const int size = nev->all_int16 ? 2 : (int)larger(electrode->sample_size, 1);
    const int room = (int)(nev->packet_size - nev->waveform_at) / size;
    const int samples = electrode->samples ? electrode->samples : room;
    if ((size != 1 && size != 2 && size != 4) || samples == 0 || samples > room)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "electrode %d claims %d samples of %d bytes, which its packets of %" PRId64
                    " bytes cannot hold; copy the file again",
                    number, samples, size, nev->packet_size);
    electrode->part = part;
    const enum dtype dtype = size == 1 ? DTYPE_INT8 : size == 2 ? DTYPE_INT16 : DTYPE_INT32;
    return dataset_prepare_part(part, number,
                                rows_packed(NULL, dtype, electrode->spikes, 1, samples), error) &&
           dataset_set_gain(part, electrode->microvolts, error);
}

static bool make_parts(const struct read_request *request, const struct nev *nev,
                       sieve_error *error)
{
    int active = 0, silent = 0;
    int64_t spikes = 0;
    for (int number = 1; number <= HIGHEST_ELECTRODE; number++) {
        spikes += nev->electrodes[number].spikes;
        active += nev->electrodes[number].spikes > 0;
        silent += nev->electrodes[number].spikes == 0 && nev->electrodes[number].declared;
    }
    if (active == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds %" PRId64 " events, but no spikes; name a file that has some",
                    nev->packet_count);
    if (silent > 0)
        observer_note(request->observer,
                      "%s: %d of its electrodes have no spikes, and get no group",
                      request->dataset->name, silent);
    TRY(dataset_divide(request->dataset, active, spikes, error));
    struct dataset *part = request->dataset->parts;
    for (int number = 1; number <= HIGHEST_ELECTRODE; number++)
        TRY(nev->electrodes[number].spikes == 0 || make_part(nev, number, part++, error));
    return true;
}

/* Counts the spikes or, once the parts exist, copies the spikes into them. The file's pages are
 * released as it goes, so that the waveforms are in memory only once. */
static void visit_packets(const struct nev *nev, struct dataset *file)
{
    for (int64_t index = 0; index < nev->packet_count; index++) {
        const char *packet = packet_at(nev, index);
        struct electrode *electrode = &nev->electrodes[electrode_of(nev, packet)];
        if (electrode->part) {
            const struct rows *rows = &electrode->part->rows;
            memcpy((char *)rows->data + rows->count * rows->row_stride, packet + nev->waveform_at,
                   rows->row_stride);
            dataset_add_to_part(file, electrode->part, field(packet, 0, nev->time_size));
        } else {
            electrode->spikes++;
        }
        const int64_t stretch = PACKETS_A_STRETCH * nev->packet_size;
        if (index > 0 && index % PACKETS_A_STRETCH == 0)
            mapped_file_release(&file->contents, packet - nev->bytes - stretch, stretch);
    }
}

static bool read_nev(const struct read_request *request, sieve_error *error)
{
    struct dataset *file = request->dataset;
    struct nev nev = {.electrodes = TAKE(&file->pool, struct electrode, HIGHEST_ELECTRODE + 1)};
    TRY(pool_check(&file->pool, error) && read_basic_header(&file->contents, &nev, error));
    read_extended_headers(&nev);
    dataset_set_rate(file, (double)field(nev.bytes, 24, 4));
    file->timestamp_rate = nev.clock_rate;
    file->timestamp_bits = 8 * nev.time_size;
    blackrock_set_start(file, nev.bytes + 28);
    nev.packet_count =
        format_count_records(request, file->contents.size - nev.header_size, nev.packet_size);
    visit_packets(&nev, file);
    TRY(make_parts(request, &nev, error));
    visit_packets(&nev, file);
    return true;
}

const struct format blackrock_spikes_format = {
    .name = "Blackrock spikes",
    .key = FORMAT_BLACKROCK,
    .extensions = (const char *const[]){".nev", NULL},
    .recognise = recognise,
    .read = read_nev,
    .inspect = inspect,
    .from_rig = true,
};
