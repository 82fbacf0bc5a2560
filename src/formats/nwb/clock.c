/* A series has either a start and a rate, or a timestamp for every frame. Timestamps are reduced to
 * a rate and a list of segments: a new one begins wherever the frames, counted at that rate, have
 * strayed from their timestamps by more than a tolerance. */
#include "formats/nwb/clock.h"

#include "formats/nwb/values.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_SEGMENTS = 1 << 16, BLOCK_STAMPS = 1 << 20 };

static const double TICKS_A_SECOND = 1e9;

/* The tolerance starts at half a frame. For timestamps with jitter, it grows up to this. */
static const double WIDEST_TOLERANCE = 1e-3;

struct clock {
    double rate;
    int64_t count;
    struct segment list[MOST_SEGMENTS];
};

struct request {
    const char *file;
    const struct nwb_series *series;
};

/* The timestamps, a block at a time. Frames must be asked for in order, from 0. */
struct stamps {
    hid_t dataset;
    int64_t count;
    double *block;
};

static bool is_possible(double seconds)
{
    return fabs(seconds) * TICKS_A_SECOND < (double)SEGMENT_STAMP_LIMIT;
}

static bool stamp_of(const struct stamps *stamps, int64_t frame, double *seconds,
                     sieve_error *error)
{
    if (frame % BLOCK_STAMPS == 0 &&
        !nwb_read_rows(stamps->dataset, DTYPE_FLOAT64, frame,
                       smaller(BLOCK_STAMPS, stamps->count - frame), stamps->block))
        return nwb_refuse_damaged("timestamps", error);
    *seconds = stamps->block[frame % BLOCK_STAMPS];
    return is_possible(*seconds) ||
           FAIL(error, SIEVE_BAD_INPUT,
                "timestamp %" PRId64 " (counting from 0) is %g; repair it, in seconds", frame,
                *seconds);
}

/* The rate comes from the mean step between frames, leaving out gaps. A rate within rounding error
 * of a whole number is rounded to it. */
static bool measure_rate(const struct stamps *stamps, double rough, double *rate,
                         sieve_error *error)
{
    double sum = 0, steps = 0, seconds = NAN;
    for (int64_t frame = 0; frame < stamps->count; frame++) {
        const double previous = seconds;
        TRY(stamp_of(stamps, frame, &seconds, error));
        if (fabs((seconds - previous) * rough - 1) < 0.9) {
            sum += seconds - previous;
            steps++;
        }
    }
    *rate = sum > 0 ? steps / sum : rough;
    *rate = fabs(*rate - round(*rate)) < 1e-7 * *rate ? round(*rate) : *rate;
    return true;
}

/* The count of segments passes the limit if they do not fit. */
static bool find_segments(const struct stamps *stamps, double tolerance, struct clock *clock,
                          sieve_error *error)
{
    double start = NAN, seconds = NAN;
    clock->count = 0;
    for (int64_t frame = 0, first = 0; frame < stamps->count; frame++) {
        const double previous = seconds;
        TRY(stamp_of(stamps, frame, &seconds, error));
        if (fabs(seconds - start - (double)(frame - first) / clock->rate) <= tolerance)
            continue;
        if (clock->count++ == MOST_SEGMENTS)
            break;
        clock->list[clock->count - 1] =
            (struct segment){frame, frame, llround(seconds * TICKS_A_SECOND),
                             .gap = fabs(seconds - previous - 1 / clock->rate) > 3 * tolerance};
        first = frame;
        start = seconds;
    }
    return true;
}

static bool reduce_timestamps(const void *context, void *answer, sieve_error *error)
{
    const struct request *request = context;
    struct clock *clock = answer;
    AUTO(pool) pool = {0};
    hid_t series;
    TRY(nwb_open_series(request->file, request->series->path, &series, error));
    const struct stamps stamps = {nwb_dataset(series, "timestamps"), request->series->shape[0],
                                  TAKE(&pool, double, BLOCK_STAMPS)};
    TRY(pool_check(&pool, error));
    if (nwb_count(stamps.dataset) != stamps.count || nwb_row_count(stamps.dataset) != stamps.count)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has %" PRId64 " samples, but %" PRId64 " timestamps; save one for each",
                    stamps.count, nwb_count(stamps.dataset));
    TRY(measure_rate(&stamps, request->series->rate, &clock->rate, error));
    /* A healthy clock breaks far less often than this. */
    const int64_t most = smaller(MOST_SEGMENTS, 16 + stamps.count / 256);
    for (int widening = 1; 0.5 * widening / clock->rate <= WIDEST_TOLERANCE; widening *= 4) {
        TRY(find_segments(&stamps, 0.5 * widening / clock->rate, clock, error));
        if (clock->count <= most)
            return true;
    }
    return FAIL(error, SIEVE_BAD_INPUT,
                "its timestamps are not evenly spaced, even to a millisecond; save the series with "
                "a starting_time and a rate");
}

bool nwb_clock_read(const struct nwb_series *series, struct dataset *dataset, sieve_error *error)
{
    if (!(series->rate >= 1 && series->rate <= 1e7) ||
        !(isnan(series->start) || is_possible(series->start)))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "has neither rising timestamps nor a possible starting_time and rate; save it "
                    "again with either");
    dataset->timestamp_rate = TICKS_A_SECOND;
    if (!isnan(series->start)) {
        dataset_set_rate(dataset, series->rate);
        const struct segment whole = {.stamp = llround(series->start * TICKS_A_SECOND)};
        return segments_add(dataset, whole, error);
    }
    AUTO(pool) pool = {0};
    struct clock *clock = TAKE(&pool, struct clock, 1);
    TRY(pool_check(&pool, error) &&
        nwb_ask(dataset->path, reduce_timestamps, &(struct request){dataset->path, series}, clock,
                sizeof *clock, sizeof(double) * (double)series->shape[0], error));
    TRY(dataset_fix_rate(dataset, clock->rate, error));
    for (int64_t i = 0; i < clock->count; i++)
        TRY(segments_add(dataset, clock->list[i], error));
    return true;
}
