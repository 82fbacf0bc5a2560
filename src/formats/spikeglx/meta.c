#include "formats/spikeglx/meta.h"

#include "formats/neuropixels.h"
#include "formats/text/line.h"

#include <math.h>
#include <string.h>

enum { MOST_ACQUIRED = 2 * RECORDING_MOST_CHANNELS, MOST_SLOTS = 64, FARTHEST = 1000000 };

struct meta {
    struct text lines;
    struct dataset *dataset;
    int columns, electrodes; /* the electrodes come first */
    int *acquired;           /* for each column, the number of its channel on the probe */
    bool *auxiliary;
    const struct neuropixels_model *model; /* or NULL */
    int type;
};

/* The key of a table begins with a tilde, which some programs drop. */
static struct text find_text(const struct meta *meta, const char *key)
{
    const struct text value = text_find_value(meta->lines, key, '=');
    return !value.start && *key == '~' ? text_find_value(meta->lines, key + 1, '=') : value;
}

static double find_number(const struct meta *meta, const char *key, double otherwise)
{
    const double number = text_number(find_text(meta, key));
    return isfinite(number) ? number : otherwise;
}

/* Takes the next (entry) off a table. */
static bool take_entry(struct text *table, struct text *entry)
{
    text_take_until(table, "(");
    TRY(!text_is_empty(*table));
    *entry = text_take_until(table, ")");
    return true;
}

/* Returns how many fields it read. One that is missing or is a word gives NaN. */
static int read_numbers(struct text fields, double *numbers, int most)
{
    int count = 0;
    for (int i = 0; i < most; i++) {
        count += !text_is_empty(fields);
        numbers[i] = text_number(text_take_until(&fields, " ,:"));
    }
    return count;
}

static bool is_index(double number, int limit)
{
    return number >= 0 && number < limit && number == trunc(number);
}

static bool refuse_key(const char *key, sieve_error *error)
{
    return FAIL(error, SIEVE_BAD_INPUT,
                "its %s is missing, damaged or at odds with nSavedChans; restore the file that "
                "SpikeGLX wrote",
                key);
}

/* snsSaveChanSubset is `all`, or ranges such as 0:35,72:95,384. */
static bool read_subset(const struct meta *meta, sieve_error *error)
{
    struct text ranges = find_text(meta, "snsSaveChanSubset");
    const bool all = isnan(text_number(ranges));
    int count = 0;
    for (; all && count < meta->columns; count++)
        meta->acquired[count] = count;
    while (!all && !text_is_empty(ranges)) {
        double ends[2];
        if (read_numbers(text_take_until(&ranges, ",;"), ends, 2) == 1)
            ends[1] = ends[0];
        if (!is_index(ends[0], MOST_ACQUIRED) || !is_index(ends[1], MOST_ACQUIRED) ||
            ends[1] - ends[0] >= meta->columns - count)
            return refuse_key("snsSaveChanSubset", error);
        for (int channel = (int)ends[0]; channel <= (int)ends[1]; channel++)
            meta->acquired[count++] = channel;
    }
    return count == meta->columns || refuse_key("snsSaveChanSubset", error);
}

/* `key` counts the saved channels of each kind, of which the first is the electrodes. */
static bool count_electrodes(struct meta *meta, const char *key, sieve_error *error)
{
    double counts[4], sum = 0;
    const int kinds = read_numbers(find_text(meta, key), counts, LENGTH(counts));
    for (int i = 0; i < kinds; i++)
        sum += is_index(counts[i], meta->columns + 1) ? counts[i] : NAN;
    if (sum != meta->columns)
        return refuse_key(key, error);
    meta->electrodes = (int)counts[0];
    return true;
}

static bool is_second_generation(const struct meta *meta)
{
    return meta->type == 21 || meta->type == 24 || meta->type >= 2000;
}

/* Each first-generation channel has its own gain in the imro table, which lists all the acquired
 * channels. Type 1110 has one for all, in the table's header. */
static bool read_probe_gains(const struct meta *meta, sieve_error *error)
{
    enum { GAIN_AT = 3, LONG_HEADER = 6 };
    const bool second = is_second_generation(meta), early = meta->type == 21 || meta->type == 24;
    const double largest = find_number(meta, "imMaxInt", !second ? 512 : early ? 8192 : 2048);
    double common = find_number(meta, "imChan0apGain", !second ? NAN : early ? 80 : 100);
    AUTO(pool) pool = {0};
    double *gains = TAKE(&pool, double, MOST_ACQUIRED), numbers[LONG_HEADER];
    double *microvolts = TAKE(&meta->dataset->pool, double, meta->columns);
    TRY(pool_check(&pool, error) && pool_check(&meta->dataset->pool, error));

    struct text table = find_text(meta, "~imroTbl"), entry = {0};
    take_entry(&table, &entry);
    const bool in_header = !second && read_numbers(entry, numbers, LONG_HEADER) == LONG_HEADER;
    common = in_header ? numbers[GAIN_AT] : common;
    while (!second && !in_header && take_entry(&table, &entry))
        if (read_numbers(entry, numbers, LONG_HEADER) > GAIN_AT &&
            is_index(*numbers, MOST_ACQUIRED))
            gains[(int)*numbers] = numbers[GAIN_AT];
    const double at_unit_gain = 1e6 * find_number(meta, "imAiRangeMax", NAN) / largest;
    for (int i = 0; i < meta->electrodes; i++) {
        const double own = gains[meta->acquired[i]];
        microvolts[i] = at_unit_gain / (own > 0 ? own : common);
        if (!gain_is_possible(microvolts[i]))
            return true;
    }
    meta->dataset->microvolts = microvolts;
    return true;
}

/* An entry is shank:x:y:used in the map of geometry, and shank:column:row:used in the older map of
 * shanks. Either lists only the saved channels. A channel that is not used is a reference. */
static bool read_positions(const struct meta *meta, sieve_error *error)
{
    const bool geometry = !text_is_empty(find_text(meta, "~snsGeomMap"));
    const char *key = geometry ? "~snsGeomMap" : "~snsShankMap";
    struct text table = find_text(meta, key), entry;
    if (!take_entry(&table, &entry))
        return true;
    double header[3], at[4];
    read_numbers(entry, header, LENGTH(header));
    struct contact *contacts = dataset_take_contacts(meta->dataset);
    TRY(pool_check(&meta->dataset->pool, error));
    for (int i = 0; i < meta->electrodes; i++) {
        if (!take_entry(&table, &entry) || read_numbers(entry, at, LENGTH(at)) < LENGTH(at) ||
            !is_index(at[0], RECORDING_MOST_CHANNELS))
            return refuse_key(key, error);
        const double x = at[1] + at[0] * header[2];
        if (geometry ? !(fabs(x) < FARTHEST && fabs(at[2]) < FARTHEST)
                     : !is_index(at[1], FARTHEST) || !is_index(at[2], FARTHEST))
            return refuse_key(key, error);
        meta->auxiliary[i] = at[3] == 0;
        if (geometry)
            contacts[i] = (struct contact){(float)x, (float)at[2], (int)at[0]};
        else if (meta->model)
            contacts[i] = neuropixels_contact(meta->model, (int)at[0], (int)at[1], (int)at[2]);
    }
    /* Entries are left over where a program cut channels out of the file and kept the map. Then
     * the first ones are right only if the first channels were kept. */
    if (take_entry(&table, &entry) && meta->acquired[meta->electrodes - 1] != meta->electrodes - 1)
        return refuse_key(key, error);
    meta->dataset->contacts = geometry || meta->model ? contacts : NULL;
    return true;
}

/* CatGT corrects the delays, unless it is told not to. Each of its passes leaves a line. */
static bool delays_are_corrected(const struct meta *meta)
{
    for (struct text rest = meta->lines, line; line_next(&rest, &line);)
        if (text_take(&line, "catGTCmdline") &&
            !memmem(line.start, line.end - line.start, "-no_tshift", strlen("-no_tshift")))
            return true;
    return false;
}

/* After its header, ~muxTbl has an entry for each slot, with the channels that are sampled in
 * it. */
static bool read_delays(const struct meta *meta, sieve_error *error)
{
    struct text table = find_text(meta, "~muxTbl"), entry = {0};
    double header[2];
    take_entry(&table, &entry);
    read_numbers(entry, header, LENGTH(header));
    const int slots = is_index(header[1], MOST_SLOTS) ? (int)header[1]
                      : meta->model                   ? meta->model->slots
                                                      : 0;
    if (slots == 0 || delays_are_corrected(meta))
        return true;
    AUTO(pool) pool = {0};
    int *slot_of = TAKE(&pool, int, MOST_ACQUIRED);
    float *delays = TAKE(&meta->dataset->pool, float, meta->columns);
    TRY(pool_check(&pool, error) && pool_check(&meta->dataset->pool, error));
    for (int channel = 0; channel < MOST_ACQUIRED; channel++)
        slot_of[channel] = neuropixels_slot(slots, channel);
    for (int slot = 0; slot < slots && take_entry(&table, &entry); slot++)
        while (!text_is_empty(entry)) {
            const double channel = text_number(text_take_until(&entry, " "));
            if (is_index(channel, MOST_ACQUIRED))
                slot_of[(int)channel] = slot;
        }
    for (int i = 0; i < meta->electrodes; i++)
        delays[i] = neuropixels_delay(slots, slot_of[meta->acquired[i]]);
    meta->dataset->delays = delays;
    return true;
}

/* The prototypes of phase 3A have no part number, and the layout of the first product. */
static void identify_probe(struct meta *meta)
{
    const double type = find_number(meta, "imDatPrb_type", 0);
    meta->type = is_index(type, FARTHEST) ? (int)type : 0;
    const struct text given = find_text(meta, "imDatPrb_pn");
    char part[40] = "";
    if (!text_is_empty(given))
        snprintf(part, sizeof part, "%.*s", (int)(given.end - given.start), given.start);
    else
        snprintf(part, sizeof part, "NP%d",
                 meta->type == 0     ? 1000
                 : meta->type < 1000 ? 2000
                                     : meta->type);
    meta->model = neuropixels_find(part);
}

static bool read_probe(struct meta *meta, sieve_error *error)
{
    TRY(count_electrodes(meta, "snsApLfSy", error) && read_subset(meta, error));
    if (meta->electrodes == 0)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "describes field potentials or sync only, which hold no spikes; name the .ap "
                    "file");
    memset(meta->auxiliary, false, meta->electrodes);
    identify_probe(meta);
    return read_probe_gains(meta, error) && read_positions(meta, error) && read_delays(meta, error);
}

/* On a National Instruments card only the multiplexed neural channels are known as electrodes. */
static bool read_card(struct meta *meta, sieve_error *error)
{
    TRY(count_electrodes(meta, "snsMnMaXaDw", error));
    memset(meta->auxiliary, false, meta->electrodes);
    const double volts = find_number(meta, "niAiRangeMax", NAN) /
                         find_number(meta, "niMaxInt", 32768) / find_number(meta, "niMNGain", NAN);
    return meta->electrodes == 0 || dataset_set_gain(meta->dataset, 1e6 * volts, error);
}

static bool check_settings(const struct input_settings *settings, int columns, double rate,
                           sieve_error *error)
{
    if (settings->channels != AUTOMATIC && settings->channels != columns)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "says that %d channels were saved, counting sync, but input.channels is %d; "
                    "leave the setting out, and choose channels with input.groups",
                    columns, settings->channels);
    TRY(sample_rate_check(settings->sample_rate, rate, "leave the setting out", error));
    if ((settings->dtype != DTYPE_UNKNOWN && settings->dtype != DTYPE_INT16) || settings->offset)
        return FAIL(
            error, SIEVE_BAD_SETTING,
            "describes int16 samples with no header; leave input.dtype and input.offset out");
    return true;
}

/* firstSample places the files of one run, and so shows the gaps between them. */
static bool read_clock(const struct meta *meta, sieve_error *error)
{
    struct dataset *dataset = meta->dataset;
    double date[6];
    struct text created = find_text(meta, "fileCreateTime_original");
    created = text_is_empty(created) ? find_text(meta, "fileCreateTime") : created;
    for (int i = 0; i < LENGTH(date); i++)
        date[i] = text_number(text_take_until(&created, "-T:"));
    dataset_set_start(dataset, date, false);
    const double first = find_number(meta, "firstSample", -1);
    if (first < 0 || first > 0x1p53)
        return true;
    dataset->timestamp_rate = dataset->sample_rate;
    dataset->segments.counts_from_start = true;
    return segments_add(dataset, (struct segment){.stamp = (int64_t)first}, error);
}

static bool read_meta(const struct read_request *request, const char *path, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    AUTO(mapped_file) contents = {0};
    TRY(mapped_file_open(path, &contents, error));
    struct meta meta = {text_of_file(&contents), dataset, .columns = 0};
    const double columns = find_number(&meta, "nSavedChans", 0);
    const double probe_rate = find_number(&meta, "imSampRate", 0);
    const double card_rate = find_number(&meta, "niSampRate", 0);
    const struct text stream = find_text(&meta, "typeThis");
    const bool card = text_is_one_of(stream, (const char *[]){"nidq", NULL}) ||
                      (text_is_empty(stream) && probe_rate == 0);
    const bool box = text_is_one_of(stream, (const char *[]){"obx", NULL});
    const double rate = box ? find_number(&meta, "obSampRate", 0) : card ? card_rate : probe_rate;
    if (columns < 1 || !is_index(columns, RECORDING_MOST_CHANNELS + 1) || rate < 1 || rate > 1e7)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "needs a sample rate, and an nSavedChans from 1 to %d; restore the file that "
                    "SpikeGLX wrote",
                    RECORDING_MOST_CHANNELS);
    meta.columns = (int)columns;
    TRY(check_settings(request->settings, meta.columns, rate, error));
    dataset_set_rate(dataset, rate);
    dataset->continuous = true;
    dataset->rows = rows_packed(NULL, DTYPE_INT16, 0, 1, meta.columns);
    meta.acquired = TAKE(&dataset->pool, int, meta.columns);
    dataset->segments.auxiliary = meta.auxiliary = TAKE(&dataset->pool, bool, meta.columns);
    TRY(pool_check(&dataset->pool, error));
    memset(meta.auxiliary, true, meta.columns);
    return (box || (card ? read_card : read_probe)(&meta, error)) && read_clock(&meta, error);
}

/* As "imec1" in run_g0_t0.imec1.ap.meta. What CatGT has joined, as run_g0_tcat, is a copy of the
 * other files and does not follow them. */
static void name_stream(struct dataset *dataset, const char *path)
{
    const char *probe = strstr(basename(path), ".imec");
    if (probe)
        dataset->stream =
            pool_print(&dataset->pool, "%.*s%s", (int)strcspn(probe + 1, "."), probe + 1,
                       strstr(basename(path), "_tcat.") ? " from CatGT" : "");
}

bool spikeglx_meta_read(const struct read_request *request, const char *path, sieve_error *error)
{
    name_stream(request->dataset, path);
    if (read_meta(request, path, error))
        return true;
    error_prefix(error, "%s", basename(path));
    return false;
}

/* NaN if the file cannot be read, or lacks the key. */
static double read_one_key(const char *path, const char *key)
{
    AUTO(mapped_file) contents = {0};
    sieve_error unreadable;
    return mapped_file_open(path, &contents, &unreadable)
               ? text_number(text_find_value(text_of_file(&contents), key, '='))
               : NAN;
}

void spikeglx_meta_check_size(const struct read_request *request, const char *path)
{
    const struct dataset *dataset = request->dataset;
    const double written = read_one_key(path, "fileSizeBytes");
    const int64_t held = dataset->rows.count * dataset->rows.row_stride;
    if (written > 0 && written != (double)held)
        observer_note(request->observer,
                      "%s: %s gives its size as %.0f bytes, but it holds %.0f, which are read; "
                      "unless you changed its length, copy it again",
                      dataset->name, basename(path), written, (double)held);
}

const char *spikeglx_meta_find(struct dataset *file)
{
    const char *dot = strrchr(basename(file->path), '.');
    const char *path = dot ? dataset_companion(file, dot, ".meta") : NULL;
    return path && !isnan(read_one_key(path, "nSavedChans")) ? path : NULL;
}
