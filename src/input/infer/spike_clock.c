/* Times that step back and then rise again have two causes. If the clock started again, as between
 * joined sessions, taking them as they are would lay one session over another, and spoil the drift,
 * the rates and the refractory periods. If the rows are listed unit by unit, they are right. A rig
 * writes spikes as they come. In any other file the waveforms must tell the two apart. */
#include "input/infer/spike_clock.h"

#include "base/algebra.h"
#include "input/infer/shared_clock.h"

#include <inttypes.h>
#include <math.h>

enum { COMPARED_ROWS = 192, ROWS_A_REPEAT = 20 };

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
            stretch += shared_clock_restarts_at(dataset, ++row);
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

/* For a file that no rig wrote, when input.clock does not say. */
static bool check_listed_by_unit(const struct dataset *dataset, int64_t row,
                                 const sieve_observer *observer, sieve_error *error)
{
    bool listed = false;
    TRY(is_listed_by_unit(dataset, &listed, error));
    if (!listed)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: the times step back from %.6g to %.6g s at row %" PRId64
                    " (counting from 0); set input.clock=restarts if the clock started again, or "
                    "input.clock=steady if the times are right",
                    dataset->name, dataset->times[row - 1], dataset->times[row], row);
    observer_note(observer,
                  "%s: the times step back, first at row %" PRId64
                  "; the rows are taken to be listed unit by unit (input.clock)",
                  dataset->name, row);
    return true;
}

static void note_repeats(const struct dataset *dataset, const sieve_observer *observer)
{
    const int64_t count = dataset->times ? dataset->rows.count : 0;
    int64_t repeats = 0;
    for (int64_t row = 1; row < count; row++)
        repeats += dataset->times[row] == dataset->times[row - 1];
    if (repeats > count / ROWS_A_REPEAT + 1)
        observer_note(observer,
                      "%s: %" PRId64 " of %" PRId64
                      " spikes repeat the time before them, and may pass for refractory "
                      "violations; remove any copies, or save the times with more digits",
                      dataset->name, repeats, count);
}

static bool settle_restarts(enum spike_clock clock, const sieve_observer *observer,
                            struct dataset *datasets, int count, sieve_error *error)
{
    for (struct dataset *dataset = datasets; dataset < datasets + count; dataset++) {
        if (shared_clock_count_restarts(dataset, clock) == 0)
            continue;
        int64_t row = 1;
        while (!shared_clock_restarts_at(dataset, row))
            row++;
        if (clock == SPIKE_CLOCK_AUTO && !(dataset->format->from_rig && dataset->timestamps)) {
            TRY(check_listed_by_unit(dataset, row, observer, error));
            continue;
        }
        observer_note(observer,
                      "%s: the clock starts again, first at row %" PRId64
                      "; in times.npy the later spikes are shifted to follow the earlier ones "
                      "(input.clock)",
                      dataset->name, row);
        TRY(shared_clock_run_on(dataset, datasets, count, clock, observer, error));
    }
    return true;
}

bool spike_clock_settle(const struct input_settings *settings, const sieve_observer *observer,
                        struct dataset *datasets, int count, sieve_error *error)
{
    for (int i = 0; i < count; i++)
        note_repeats(&datasets[i], observer);
    return settle_restarts(settings->clock, observer, datasets, count, error);
}

bool spike_clock_convert(struct dataset *dataset, sieve_error *error)
{
    const int64_t *ticks = dataset->timestamps;
    if (!ticks || dataset->timestamp_rate == 0)
        return true;
    const int64_t count = dataset->array.rank > 0 ? dataset->array.shape[0] : dataset->rows.count;
    dataset->times = TAKE(&dataset->pool, double, count);
    TRY(pool_check(&dataset->pool, error));
    const double period = ldexp(1, dataset->timestamp_bits ? dataset->timestamp_bits : 64);
    double wraps = 0;
    for (int64_t row = 0; row < count; row++) {
        if (ticks[row] < 0)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "spike %" PRId64 " (counting from 0) has an impossible time; the file is "
                        "damaged, so copy it again",
                        row);
        /* A counter that overflows goes from near its maximum to near 0. A spike that was written
         * out of order at that moment steps back again. */
        const double step = row > 0 ? (double)(ticks[row] - ticks[row - 1]) : 0;
        wraps += (step < -0.9 * period) - (step > 0.9 * period && wraps > 0);
        dataset->times[row] = (wraps * period + (double)ticks[row]) / dataset->timestamp_rate;
    }
    return true;
}

bool spike_clock_convert_parts(const struct read_request *request, sieve_error *error)
{
    struct dataset *file = request->dataset;
    int64_t *filled = TAKE(&file->pool, int64_t, file->part_count);
    TRY(pool_check(&file->pool, error) && spike_clock_convert(file, error) &&
        settle_restarts(request->settings->clock, request->observer, file, 1, error));
    for (struct dataset *part = file->parts; part < file->parts + file->part_count; part++) {
        part->times = TAKE(&part->pool, double, part->rows.count);
        TRY(pool_check(&part->pool, error));
    }
    for (int64_t row = 0; row < file->rows.count; row++)
        file->parts[file->row_parts[row]].times[filled[file->row_parts[row]]++] = file->times[row];
    return true;
}
