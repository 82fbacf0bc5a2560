/* Axona's base.N, the spikes of tetrode N: lines of `key value`, then records between the words
 * data_start and data_end. In a record each channel has a big-endian time and then its samples. The
 * gains and the spike mode are in base.set. */
#include "formats/format.h"
#include "formats/text/line.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define START "\ndata_start"
#define END "\r\ndata_end"
enum { LONGEST_HEADER = 1 << 16, TIME_BYTES = 4, WIRES = 4, MOST_CHANNELS = 16 };

/* NaN if the key is missing, or has no number. */
static double find_number(struct text lines, const char *key)
{
    return text_number(text_find_value(lines, key, ' '));
}

/* Empty if there is none. */
static struct text find_header(const struct mapped_file *contents)
{
    const char *bytes = contents->bytes;
    const char *end =
        memmem(bytes, smaller((int64_t)contents->size, LONGEST_HEADER), START, strlen(START));
    return (struct text){bytes, end ? end : bytes};
}

static bool has_spike_header(const struct mapped_file *contents)
{
    return !isnan(find_number(find_header(contents), "samples_per_spike"));
}

static bool recognise(const struct read_request *request)
{
    return has_spike_header(&request->dataset->contents);
}

/* The .set file is text, and would otherwise be taken for a table. */
static bool claims(const char *path)
{
    AUTO(mapped_file) contents = {0};
    sieve_error unreadable;
    return path_has_extension(path, ".set") && mapped_file_open(path, &contents, &unreadable) &&
           !text_is_empty(text_find_value(text_of_file(&contents), "trial_date", ' '));
}

static enum file_kind inspect(const char *path)
{
    if (format_numeric_extension(path) == NO_GROUP)
        return FILE_HOLDS_COMPANION;
    AUTO(mapped_file) contents = {0};
    sieve_error error;
    if (!mapped_file_open(path, &contents, &error)) /* then reading it says why */
        return error.status == SIEVE_BAD_INPUT ? FILE_HOLDS_OTHER : FILE_HOLDS_SPIKES;
    return mapped_file_starts_with(&contents, "trial_date") || has_spike_header(&contents)
               ? FILE_HOLDS_SPIKES
               : FILE_HOLDS_OTHER;
}

static bool read_whole(struct text header, const char *key, int least, int most, int *whole,
                       sieve_error *error)
{
    const double number = find_number(header, key);
    if (!(number >= least && number <= most && number == trunc(number)))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "its Axona header needs a %s from %d to %d; name a tetrode's file, base.N, or "
                    "copy it again",
                    key, least, most);
    *whole = (int)number;
    return true;
}

/* The largest count stands for ADC_fullscale_mv at the amplifier's output. In Spike2msMode the rig
 * keeps every other sample, so that a waveform lasts 2 ms. */
static bool read_set(struct dataset *dataset, sieve_error *error)
{
    const struct rows *rows = &dataset->rows;
    const char *path = dataset_companion(dataset, strrchr(dataset->path, '.'), ".set");
    double *microvolts = TAKE(&dataset->pool, double, rows->channels);
    TRY(pool_check(&dataset->pool, error));
    AUTO(mapped_file) set = {0};
    sieve_error absent;
    if (!mapped_file_open(path, &set, &absent))
        return true;
    const struct text lines = text_of_file(&set);
    if (find_number(lines, "Spike2msMode") == 1)
        dataset_set_rate(dataset, 24000);
    if (rows->channels != WIRES)
        return true;
    const double full_scale = 1e3 * find_number(lines, "ADC_fullscale_mv");
    for (int wire = 0; wire < WIRES; wire++) {
        char key[32];
        snprintf(key, sizeof key, "gain_ch_%d", WIRES * (dataset->group - 1) + wire);
        microvolts[wire] =
            full_scale / ldexp(find_number(lines, key), 8 * (int)rows->sample_stride - 1);
        if (microvolts[wire] < 0 || !gain_is_possible(microvolts[wire]))
            return true;
    }
    dataset->microvolts = microvolts;
    return true;
}

/* Counts the records that are present, since after a crash num_spikes is blank and data_end is
 * missing. */
static int64_t count_spikes(const struct read_request *request, struct text header,
                            size_t record_size)
{
    const struct mapped_file *contents = &request->dataset->contents;
    const char *start = header.end + strlen(START);
    size_t size = contents->size - (size_t)(start - header.start);
    const size_t tail = smaller((int64_t)size, sizeof END "\r\n");
    const char *end = memmem(start + size - tail, tail, END, strlen(END));
    size = end ? (size_t)(end - start) : size;
    const int64_t count = format_count_records(request, size, record_size);
    const double promised = find_number(header, "num_spikes");
    if (!isnan(promised) && promised != (double)count)
        observer_note(request->observer,
                      "%s: its header promises %.15g spikes, but it holds %" PRId64
                      ", which are read",
                      request->dataset->name, promised, count);
    return count;
}

/* As in "trial_date Monday, 15 Oct 2012" and "trial_time 14:39:50". */
static void read_start(struct text header, struct dataset *dataset)
{
    static const char *const months[] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                         "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
    struct text day = text_find_value(header, "trial_date", ' ');
    struct text time = text_find_value(header, "trial_time", ' ');
    double date[6] = {0};
    text_take_until(&day, " ");
    date[2] = text_number(text_take_until(&day, " "));
    for (int month = 0; month < LENGTH(months); month++)
        date[1] = text_take(&day, months[month]) ? month + 1 : date[1];
    date[0] = text_number(day);
    for (int i = 3; i < LENGTH(date); i++)
        date[i] = text_number(text_take_until(&time, ":"));
    dataset_set_start(dataset, date, false);
}

static bool read_axona(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    if (path_has_extension(dataset->path, ".set") && !recognise(request))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "holds the settings of an Axona trial, and none of its tetrode files (base.1, "
                    "base.2 ...) is beside it; copy them too");
    const struct text header = find_header(&dataset->contents);
    int channels = 0, samples = 0, bytes = 0, time_bytes = 0, timebase = 0;
    TRY(read_whole(header, "samples_per_spike", 1, 1024, &samples, error) &&
        read_whole(header, "num_chans", 1, MOST_CHANNELS, &channels, error) &&
        read_whole(header, "bytes_per_sample", 1, 2, &bytes, error) &&
        read_whole(header, "bytes_per_timestamp", TIME_BYTES, TIME_BYTES, &time_bytes, error) &&
        read_whole(header, "timebase", 1, INT32_MAX, &timebase, error));

    const char *records = header.end + strlen(START);
    const int64_t channel_size = TIME_BYTES + samples * bytes, size = channels * channel_size;
    const int64_t count = count_spikes(request, header, size);
    dataset->rows = rows_packed(records + TIME_BYTES, bytes == 1 ? DTYPE_INT8 : DTYPE_INT16, count,
                                channels, samples);
    dataset->rows.channel_stride = channel_size;
    dataset->rows.row_stride = size;
    dataset->timestamp_rate = timebase;
    dataset->timestamp_bits = 8 * TIME_BYTES;
    dataset->timestamps = TAKE(&dataset->pool, int64_t, count);
    TRY(pool_check(&dataset->pool, error));
    for (int64_t row = 0; row < count; row++)
        dataset->timestamps[row] =
            __builtin_bswap32((uint32_t)little_endian_number(records + row * size, TIME_BYTES));

    dataset->group = format_numeric_extension(dataset->path);
    if (dataset->group != NO_GROUP) {
        dataset->label = pool_print(&dataset->pool, "tetrode %d", dataset->group);
        TRY(read_set(dataset, error));
    }
    dataset_set_rate(dataset, find_number(header, "sample_rate"));
    read_start(header, dataset);
    return true;
}

const struct format axona_format = {
    .name = "Axona tetrode",
    .key = FORMAT_AXONA,
    .extensions = (const char *const[]){".+([0-9])", ".set", NULL},
    .vague_extensions = true,
    .recognise = recognise,
    .claims = claims,
    .read = read_axona,
    .inspect = inspect,
    .from_rig = true,
};
