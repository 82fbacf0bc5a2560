#include "formats/spike_file.h"

#include "base/observer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Rigs write their channels' buffers a little out of order. A longer step back is a new clock. */
static const double LONGEST_DISORDER = 1;

uint64_t little_endian_number(const void *bytes, int size)
{
    uint64_t number = 0;
    memcpy(&number, bytes, size);
    return number;
}

int64_t spike_file_count_records(const struct read_request *request, size_t size,
                                 size_t record_size)
{
    if (size % record_size != 0)
        observer_note(request->observer,
                      "%s: its last record is cut short, with %zu of %zu bytes; the %zu before it "
                      "are read",
                      request->dataset->name, size % record_size, record_size, size / record_size);
    return (int64_t)(size / record_size);
}

void spike_file_set_rate(struct dataset *dataset, double rate)
{
    if (dataset->sample_rate == AUTOMATIC && rate >= 1 && rate <= 1e7)
        dataset->sample_rate = rate;
}

bool spike_file_set_gain(struct dataset *dataset, double microvolts, sieve_error *error)
{
    if (!(microvolts >= 1e-9 && microvolts <= 1e6))
        return true;
    const int channels = dataset->continuous ? dataset->rows.samples : dataset->rows.channels;
    double *gains = TAKE(&dataset->pool, double, channels);
    TRY(pool_check(&dataset->pool, error));
    for (int channel = 0; channel < channels; channel++)
        gains[channel] = microvolts;
    dataset->microvolts = gains;
    return true;
}

bool spike_file_set_times(const struct read_request *request, int clock_bits, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const int64_t *ticks = dataset->timestamps;
    if (!ticks || dataset->timestamp_rate == 0)
        return true;
    double *times = dataset->times = TAKE(&dataset->pool, double, dataset->rows.count);
    TRY(pool_check(&dataset->pool, error));
    const double turn = ldexp(1, clock_bits);
    double turns = 0;
    int64_t restart = 0;
    for (int64_t row = 0; row < dataset->rows.count; row++) {
        if (ticks[row] < 0)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "spike %" PRId64 " (counting from 0) has an impossible time; the file is "
                        "damaged, so copy it again",
                        row);
        /* A clock that runs over goes from near its end to near 0. */
        turns += row > 0 && (double)(ticks[row - 1] - ticks[row]) > 0.9 * turn;
        times[row] = (turns * turn + (double)ticks[row]) / dataset->timestamp_rate;
        if (!restart && row > 0 && times[row] < times[row - 1] - LONGEST_DISORDER)
            restart = row;
    }
    if (restart)
        observer_note(request->observer,
                      "%s: the clock steps back by %g s at spike %" PRId64
                      "; the times are kept, so rates and intervals mix the stretches",
                      dataset->name, times[restart - 1] - times[restart], restart);
    return true;
}

bool spike_file_finish(const struct read_request *request, int clock_bits, sieve_error *error)
{
    request->dataset->kind = KIND_WAVEFORMS;
    return layout_confirm(request, error) && spike_file_set_times(request, clock_bits, error);
}

int spike_file_suffix(const char *path)
{
    const char *dot = strrchr(path, '.');
    char *end = NULL;
    const long number = dot ? strtol(dot + 1, &end, 10) : NO_GROUP;
    return number >= 0 && number <= HIGHEST_GROUP && end > dot + 1 && !*end ? (int)number
                                                                            : NO_GROUP;
}
