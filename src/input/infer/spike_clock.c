/* Times that step back and then rise again have two causes. If the clock started again, as between
 * joined sessions, taking them as they are would lay one session over another, and spoil the drift,
 * the rates and the refractory periods. If the rows are listed unit by unit, they are right. A rig
 * writes spikes as they come. In any other file the waveforms must tell the two apart. */
#include "input/infer/spike_clock.h"

#include "base/algebra.h"

#include <inttypes.h>
#include <math.h>

/* Times that step back more often than once in this many rows are in no order at all. */
enum { ROWS_A_RESTART = 20 };
enum { WITNESSES = 8, COMPARED_ROWS = 192, ROWS_A_REPEAT = 20 };

/* The rows on both sides must agree, so that chance or a damaged timestamp makes no restart. */
static bool restarts_at(const struct dataset *dataset, int64_t row)
{
    const double *times = dataset->times;
    TRY(row >= WITNESSES && row + WITNESSES <= dataset->rows.count);
    TRY(times[row] < times[row - 1] - LONGEST_DISORDER);
    for (int64_t before = row - WITNESSES; before < row; before++)
        for (int64_t after = row; after < row + WITNESSES; after++)
            TRY(times[after] < times[before]);
    return true;
}

/* Whether the stretches between restarts hold different neurons: a spike's nearest neighbour then
 * lies in another stretch far less often than by chance. */
static bool is_listed_by_unit(const struct dataset *dataset, bool *listed, sieve_error *error)
{
    const struct source source = rows_source(&dataset->rows);
    const int count = (int)smaller(COMPARED_ROWS, source.rows), columns = source.columns;
    AUTO(pool) pool = {0};
    const struct matrix sample = matrix_take(&pool, count, columns, PRECISION_DOUBLE);
    TRY(pool_check(&pool, error));
    int64_t stretches[COMPARED_ROWS] = {0};
    for (int64_t i = 0, row = 0, stretch = 0; i < count; i++) {
        while (row < i * source.rows / count)
            stretch += restarts_at(dataset, ++row);
        stretches[i] = stretch;
        const struct matrix one = matrix_slice(&sample, i, 1);
        source.read(&source, row, NULL, &one);
    }
    const double *values = sample.values;
    double crossings = 0, by_chance = 0;
    for (int64_t i = 0; i < count; i++) {
        double least = INFINITY;
        int64_t nearest = i;
        for (int64_t j = 0; j < count; j++) {
            const double distance =
                squared_distance(values + i * columns, values + j * columns, columns);
            by_chance += (stretches[j] != stretches[i]) / (count - 1.0);
            if (j != i && distance < least) {
                least = distance;
                nearest = j;
            }
        }
        crossings += stretches[nearest] != stretches[i];
    }
    *listed = crossings < by_chance / 4;
    return true;
}

/* Each stretch begins a second after the last one ended, so that no interval spans the two. */
static bool run_on(struct dataset *dataset, sieve_error *error)
{
    double *times = TAKE(&dataset->pool, double, dataset->rows.count), shift = 0;
    TRY(pool_check(&dataset->pool, error));
    for (int64_t row = 0; row < dataset->rows.count; row++) {
        if (restarts_at(dataset, row))
            shift = times[row - 1] + LONGEST_DISORDER - dataset->times[row];
        times[row] = dataset->times[row] + shift;
    }
    dataset->times = times;
    return true;
}

static bool settle_restart(const struct read_request *request, int64_t row, sieve_error *error)
{
    struct dataset *dataset = request->dataset;
    const double from = dataset->times[row - 1], to = dataset->times[row];
    const bool rigs_own = dataset->format->from_rig && dataset->timestamps;
    if (request->settings->clock == SPIKE_CLOCK_RESTARTS || rigs_own) {
        observer_note(request->observer,
                      "%s: the clock starts again, first at row %" PRId64
                      "; times.npy runs on (input.clock)",
                      dataset->name, row);
        return run_on(dataset, error);
    }
    bool listed = false;
    TRY(is_listed_by_unit(dataset, &listed, error));
    if (!listed)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: the times step back from %.6g to %.6g s at row %" PRId64
                    " (counting from 0); set input.clock=restarts if the clock started again, or "
                    "input.clock=steady if the times are right",
                    dataset->name, from, to, row);
    observer_note(request->observer,
                  "%s: the times step back, first at row %" PRId64
                  "; the rows are taken to be listed unit by unit (input.clock)",
                  dataset->name, row);
    return true;
}

static bool settle(const struct read_request *request, sieve_error *error)
{
    const struct dataset *dataset = request->dataset;
    const enum spike_clock clock = request->settings->clock;
    const int64_t count = dataset->times ? dataset->rows.count : 0;
    int64_t repeats = 0, steps_back = 0, first_restart = 0;
    for (int64_t row = count - 1; row > 0; row--) {
        repeats += dataset->times[row] == dataset->times[row - 1];
        steps_back += dataset->times[row] < dataset->times[row - 1] - LONGEST_DISORDER;
        first_restart = restarts_at(dataset, row) ? row : first_restart;
    }
    if (repeats > count / ROWS_A_REPEAT + 1)
        observer_note(request->observer,
                      "%s: %" PRId64 " of %" PRId64
                      " spikes repeat the time before them, and may pass for refractory "
                      "violations; remove any copies, or save the times with more digits",
                      dataset->name, repeats, count);
    const bool shuffled = clock == SPIKE_CLOCK_AUTO && steps_back > count / ROWS_A_RESTART;
    return first_restart == 0 || clock == SPIKE_CLOCK_STEADY || shuffled ||
           settle_restart(request, first_restart, error);
}

bool spike_clock_settle(const struct read_request *request, sieve_error *error)
{
    const struct dataset *file = request->dataset;
    struct read_request part = *request;
    for (int i = 0; i < file->part_count; i++) {
        part.dataset = &file->parts[i];
        TRY(settle(&part, error));
    }
    return file->parts || settle(request, error);
}

bool spike_clock_convert(struct dataset *dataset, sieve_error *error)
{
    const int64_t *ticks = dataset->timestamps;
    if (!ticks || dataset->timestamp_rate == 0)
        return true;
    const int64_t count = dataset->array.rank > 0 ? dataset->array.shape[0] : dataset->rows.count;
    dataset->times = TAKE(&dataset->pool, double, count);
    TRY(pool_check(&dataset->pool, error));
    const double turn = ldexp(1, dataset->timestamp_bits ? dataset->timestamp_bits : 64);
    double turns = 0;
    for (int64_t row = 0; row < count; row++) {
        if (ticks[row] < 0)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "spike %" PRId64 " (counting from 0) has an impossible time; the file is "
                        "damaged, so copy it again",
                        row);
        /* A clock that runs over goes from near its end to near 0. */
        turns += row > 0 && (double)(ticks[row - 1] - ticks[row]) > 0.9 * turn;
        dataset->times[row] = (turns * turn + (double)ticks[row]) / dataset->timestamp_rate;
    }
    return true;
}
