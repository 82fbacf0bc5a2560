/* Neuralynx's .ncs: a text header, then records of one channel's samples. */
#include "formats/format.h"
#include "formats/neuralynx/header.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* A record is a uint64 of microseconds; the channel, rate and valid samples as uint32; and then
 * room for the samples. */
enum { RATE_AT = 12, VALID_AT = 16, SAMPLES_AT = 20, SAMPLES = 512 };
enum { RECORD_SIZE = SAMPLES_AT + SAMPLES * sizeof(int16_t) };
enum { FEWEST_TIMED_RECORDS = 8, TIMED_RECORDS = 256, RECORDS_BETWEEN_RELEASES = 4096 };

/* A record follows the previous one without a gap if it starts close to its expected time: within
 * LEAST_TOLERANCE samples or WOBBLES times the median jitter of the file's timestamps, but never by
 * more than a quarter of a record. */
static const double LEAST_TOLERANCE = 1.5, WOBBLES = 8;

/* A rig that loses samples ends the record early. After a full record, therefore, only a delay of
 * this many seconds counts as a gap. */
static const double SHORTEST_PAUSE = 0.0005;

/* Old rigs state a rate that is off by up to a few per cent, since their period was a whole number
 * of microseconds. If the relative error lies between these bounds, the rate is taken from the
 * timestamps. */
static const double LEAST_RATE_ERROR = 5e-4, MOST_RATE_ERROR = 0.05;

/* An input.sample_rate that is further off than this share could make a gap of every record. */
static const double MOST_SETTING_ERROR = 0.01;

struct record {
    uint64_t stamp;
    int64_t valid;
};

static struct record record_at(const struct segments *segments, int64_t number)
{
    const char *bytes = segments->block_stamps + number * RECORD_SIZE;
    return (struct record){little_endian_number(bytes, 8),
                           (int64_t)little_endian_number(bytes + VALID_AT, 4)};
}

static int by_value(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double *values, int count)
{
    qsort(values, count, sizeof *values, by_value);
    return values[(count - 1) / 2]; /* a gap can only lengthen a record */
}

/* Measures the sample period and its jitter on full records from all over the file. */
static bool measure_clock(struct dataset *dataset, int64_t records, bool rate_is_given,
                          sieve_error *error)
{
    double periods[TIMED_RECORDS];
    int count = 0;
    for (int64_t i = 1; i < records; i += records / TIMED_RECORDS + 1) {
        const struct record record = record_at(&dataset->segments, i - 1);
        const uint64_t next = record_at(&dataset->segments, i).stamp;
        if (record.valid == SAMPLES && next > record.stamp)
            periods[count++] = (double)(next - record.stamp) / SAMPLES;
    }
    dataset->segments.tolerance = LEAST_TOLERANCE;
    if (count == 0)
        return true;
    const double period = median(periods, count);
    for (int i = 0; i < count; i++)
        periods[i] = fabs(periods[i] - period);
    const double wobble = median(periods, count), stated = 1e6 / dataset->sample_rate;
    if (rate_is_given && count >= FEWEST_TIMED_RECORDS &&
        fabs(period / stated - 1) > MOST_SETTING_ERROR)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "its timestamps give a rate of %.5g Hz, but input.sample_rate is %.10g; leave "
                    "the setting out",
                    1e6 / period, dataset->sample_rate);
    const double excess = fabs(round(period) / stated - 1);
    if (!rate_is_given && excess > LEAST_RATE_ERROR && excess < MOST_RATE_ERROR &&
        fabs(period - round(period)) <= 1.0 / SAMPLES + wobble &&
        fabs(period - stated) > 4 * wobble && fabs(period - round(period)) < fabs(period - stated))
        dataset->sample_rate = 1e6 / round(period);
    dataset->segments.tolerance =
        fmin(fmax(LEAST_TOLERANCE, WOBBLES * SAMPLES * wobble / period), SAMPLES / 4.0);
    return true;
}

static bool choose_rate(const struct neuralynx_header *header, struct dataset *dataset,
                        int64_t records, sieve_error *error)
{
    const bool given = dataset->sample_rate != AUTOMATIC;
    double rate = 0;
    neuralynx_numbers(header, "SamplingFrequency", &rate, 1);
    dataset_set_rate(dataset, rate);
    if (records == 0)
        return true;
    dataset_set_rate(dataset,
                     (double)little_endian_number(dataset->segments.block_stamps + RATE_AT, 4));
    if (dataset->sample_rate == 0)
        return FAIL(error, SIEVE_BAD_INPUT, "gives no sample rate; set input.sample_rate");
    return measure_clock(dataset, records, given, error);
}

static bool follow_records(struct dataset *dataset, int64_t records, sieve_error *error)
{
    const double period = 1e6 / dataset->sample_rate;
    struct record last = {0};
    int64_t frames = 0, next_place = -1;
    for (int64_t i = 0; i < records; i++) {
        const struct record record = record_at(&dataset->segments, i);
        if (record.valid > SAMPLES || record.stamp >= SEGMENT_STAMP_LIMIT)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "record %" PRId64 " (counting from 0) has an impossible %s; the file is "
                        "damaged, so copy it again",
                        i, record.valid > SAMPLES ? "number of samples" : "time");
        if ((i + 1) % RECORDS_BETWEEN_RELEASES == 0 || i + 1 == records)
            mapped_file_release(&dataset->contents, 0, NEURALYNX_HEADER_SIZE + i * RECORD_SIZE);
        if (record.valid == 0)
            continue;
        const double late =
            (double)(int64_t)(record.stamp - last.stamp) / period - (double)last.valid;
        const bool gap =
            frames > 0 && segments_is_gap(dataset, late) &&
            (last.valid < SAMPLES || fabs(late) > SHORTEST_PAUSE * dataset->sample_rate);
        const struct segment segment = {frames, i * SAMPLES, (int64_t)record.stamp, .gap = gap};
        if (segment.gap || segment.place != next_place)
            TRY(segments_add(dataset, segment, error));
        frames += record.valid;
        next_place = segment.place + record.valid;
        last = record;
    }
    dataset->rows.count = frames;
    return true;
}

static bool has_our_records(const struct neuralynx_header *header, bool if_unstated)
{
    double size = 0;
    return neuralynx_numbers(header, "RecordSize", &size, 1) ? size == RECORD_SIZE : if_unstated;
}

static bool recognise(const struct read_request *request)
{
    const struct mapped_file *contents = &request->dataset->contents;
    struct neuralynx_header header;
    sieve_error too_short;
    return neuralynx_recognise(contents) && neuralynx_header_read(contents, &header, &too_short) &&
           has_our_records(&header, false);
}

static bool read_recording(const struct read_request *request, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    struct neuralynx_header header;
    TRY(neuralynx_header_read(&dataset->contents, &header, error));
    if (!has_our_records(&header, neuralynx_recognise(&dataset->contents) ||
                                      *neuralynx_text(&header, "SamplingFrequency")))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has no header of a continuous Neuralynx file; copy it again, or give it the "
                    "extension of its kind");
    const char *first = (const char *)dataset->contents.bytes + NEURALYNX_HEADER_SIZE;
    const int64_t records =
        format_count_records(request, dataset->contents.size - NEURALYNX_HEADER_SIZE, RECORD_SIZE);
    dataset->continuous = true;
    dataset->rows = rows_packed(records ? first + SAMPLES_AT : NULL, DTYPE_INT16, 0, 1, 1);
    dataset->segments = (struct segments){SAMPLES, RECORD_SIZE, first, .one_channel = true};
    dataset->timestamp_rate = 1e6;
    return neuralynx_describe(&header, 1, dataset, error) &&
           choose_rate(&header, dataset, records, error) && follow_records(dataset, records, error);
}

const struct format neuralynx_recording_format = {
    .name = "Neuralynx recording",
    .key = FORMAT_NEURALYNX,
    .extensions = (const char *const[]){".ncs", NULL},
    .recognise = recognise,
    .read = read_recording,
    .kind = FILE_HOLDS_RECORDING,
    .from_rig = true,
};
