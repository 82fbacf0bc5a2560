#include "stages/search/sample.h"

#include "base/select.h"
#include "math/outliers.h"

#include <math.h>

static const struct sample_parameters *const parameters = &search_parameters.sample;

static double measure_dead_time(const double *times, int64_t count, float *intervals)
{
    for (int64_t i = 1; i < count; i++)
        intervals[i - 1] = (float)(times[i] - times[i - 1]);
    return select_quantile(intervals, count - 1, parameters->dead_time_quantile);
}

static bool measure_heights(struct search *search, const int64_t *chosen, float *scratch,
                            int threads, struct pool *pool, sieve_error *error)
{
    float *heights = TAKE(pool, float, search->rows.rows);
    TRY(pool_check(pool, error));
#pragma omp parallel for num_threads(threads)
    for (int64_t i = 0; i < search->rows.rows; i++)
        scratch[i] = heights[i] =
            (float)search->waveform_prior->height(search->waveform_prior->context, chosen[i]);
    search->heights = heights;
    search->lowest_height =
        select_quantile(scratch, search->rows.rows, parameters->threshold_quantile);
    return true;
}

/* The place of the sample's row `index`, when `count` are taken in runs from those offered. */
static int64_t place_in_runs(int64_t index, int64_t count, int64_t offered)
{
    const int64_t within = index % parameters->run_rows;
    return (index - within) * offered / count + within;
}

bool sample_rows(const struct search_input *input, struct search *search, struct pool *pool,
                 sieve_error *error)
{
    const struct matrix host = device_array_matrix(input->points), *all = &host;
    const int64_t offered = input->fitted_rows ? input->fitted_count : all->rows;
    int64_t count = smaller(offered, parameters->most_rows);
    AUTO(pool) scratch = {0};
    int64_t *chosen = TAKE(&scratch, int64_t, count), *kept = TAKE(&scratch, int64_t, count);
    float *intervals = TAKE(&scratch, float, count);
    double *times = input->times ? TAKE(pool, double, count) : NULL;
    search->rows = matrix_take(pool, count, all->columns, all->precision);
    TRY(pool_check(&scratch, error) && pool_check(pool, error));

    for (int64_t i = 0; i < count; i++) {
        const int64_t place = place_in_runs(i, count, offered);
        chosen[i] = input->fitted_rows ? input->fitted_rows[place] : place;
    }
    if (times)
        sort_rows_by(chosen, count, input->times);
    matrix_gather(all, chosen, &search->rows);

    TRY(outliers_exclude(input->points->device, &search->rows, &search->random, kept, &count,
                         error));
    for (int64_t i = 0; i < count; i++)
        chosen[i] = chosen[kept[i]];
    search->rows.rows = count;
    matrix_gather(all, chosen, &search->rows);

    for (int64_t i = 0; times && i < count; i++)
        times[i] = input->times[chosen[i]];
    if (input->waveform_prior && input->waveform_prior->height)
        TRY(measure_heights(search, chosen, intervals, input->points->device->threads, pool,
                            error));
    search->times = times;
    search->timed = times && input->times_are_seconds;
    search->dead_time = times ? measure_dead_time(times, count, intervals) : 0;
    return true;
}

bool sample_thin(struct search *search, struct pool *pool, sieve_error *error)
{
    const struct matrix all = search->rows;
    const int64_t count = larger(all.rows / parameters->thinning, parameters->fewest_thinned_rows);
    if (all.rows < 2 * count)
        return true;
    int64_t *chosen = TAKE(pool, int64_t, count);
    double *times = search->times ? TAKE(pool, double, count) : NULL;
    float *heights = search->heights ? TAKE(pool, float, count) : NULL;
    search->rows = matrix_take(pool, count, all.columns, all.precision);
    TRY(pool_check(pool, error));
    for (int64_t i = 0; i < count; i++) {
        chosen[i] = place_in_runs(i, count, all.rows);
        if (times)
            times[i] = search->times[chosen[i]];
        if (heights)
            heights[i] = search->heights[chosen[i]];
    }
    matrix_gather(&all, chosen, &search->rows);
    search->times = times;
    search->heights = heights;
    return true;
}

bool sample_divide_time(struct search *search, sieve_error *error)
{
    const int64_t rows = search->rows.rows;
    const int wanted = (int)smaller(smaller(rows / parameters->fewest_epoch_rows, MOST_EPOCHS),
                                    4 + (int)sqrt((double)rows) / 10);
    int epochs = 1;
    for (int64_t row = 1; row < rows; row++)
        if (row * wanted >= epochs * rows && search->times[row] > search->times[row - 1])
            search->epoch_starts[epochs++] = row;
    search->epoch_starts[epochs] = rows;
    TRY(mixture_reshape(&search->mixture, search->mixture.count, epochs, error));
    for (int epoch = 1; epoch < epochs; epoch++)
        search->mixture.edges[epoch - 1] = (search->times[search->epoch_starts[epoch] - 1] +
                                            search->times[search->epoch_starts[epoch]]) /
                                           2;
    return true;
}
