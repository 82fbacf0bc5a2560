/* k-means++ seeding. */
#include "compute/cpu/cpu.h"

#include <math.h>
#include <string.h>

struct job {
    const struct kernels *kernels;
    struct packed_rows seeds; /* the newest, then the picks */
    const struct seeding *seeding;
};

static struct seeding *seeding_of(const struct device_array *points)
{
    return &cpu_array_of(points)->seeding;
}

/* The rows' distances D, with a row for each tile. */
static struct matrix nearest_by_tile(const struct seeding *seeding, const struct matrix *rows)
{
    return (struct matrix){seeding->nearest.memory, divide_up(rows->rows, TILE_ROWS), TILE_ROWS,
                           rows->precision};
}

static double tile_potential(const struct seeding *seeding, int64_t tile, int trial)
{
    return ((const double *)seeding->potentials.memory)[tile * seeding->trials + trial];
}

static double whole_potential(const struct seeding *seeding, int64_t tiles, int trial)
{
    double sum = 0;
    for (int64_t tile = 0; tile < tiles; tile++)
        sum += tile_potential(seeding, tile, trial);
    return sum;
}

static void try_part(const void *context, const struct row_block *part,
                     double *no_sums __attribute__((unused)))
{
    const struct job *job = context;
    const struct matrix nearest = nearest_by_tile(job->seeding, part->rows);
    double *potentials = job->seeding->potentials.memory;
    for (int64_t done = 0; done < part->span.count; done += TILE_ROWS) {
        const struct row_block tile = {part->rows, span_piece(part->span, done, TILE_ROWS),
                                       part->scratch};
        const int64_t number = tile.span.first / TILE_ROWS;
        job->kernels->try_seeds(&tile, &job->seeds, matrix_slice(&nearest, number, 1).values,
                                potentials + number * job->seeding->trials);
    }
}

/* Brings a span's distances up to date with the newest seed, and tries the picks on it. */
static bool try_picks(const struct device_array *points, struct span span, const int64_t *picks,
                      int trials, sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(points->device);
    const struct matrix *rows = &cpu_array_of(points)->matrix;
    struct job job = {
        .kernels = cpu->kernels,
        .seeds = {1 + trials, rows->columns, NULL},
        .seeding = seeding_of(points),
    };
    TRY(cpu_place_rows(cpu, &job.seeds, error));
    const struct matrix seeds = packed_matrix(cpu->kernels, &job.seeds);
    for (int seed = 0; seed <= trials; seed++)
        memcpy(matrix_slice(&seeds, seed, 1).values,
               matrix_slice(rows, seed ? picks[seed - 1] : job.seeding->newest, 1).values,
               (size_t)rows->columns * precision_size(rows->precision));
    const struct pass pass = {.rows = rows,
                              .span = span,
                              .row_cost = 2L * (trials + 5) * rows->columns,
                              .least_rows = TILE_ROWS,
                              .scratch_bytes =
                                  cpu->kernels->scratch_bytes(rows->columns, 1 + trials),
                              .context = &job,
                              .work = try_part};
    return pass_run(&cpu->team, &pass, NULL, error);
}

static bool keep_best_pick(const struct device_array *points, const int64_t *picks, int trials,
                           double *potential, sieve_error *error)
{
    struct seeding *seeding = seeding_of(points);
    const int64_t tiles = divide_up(points->rows, TILE_ROWS);
    TRY(buffer_reserve(&seeding->potentials, (size_t)(tiles * trials) * sizeof(double), error));
    seeding->trials = trials;
    TRY(try_picks(points, (struct span){0, points->rows}, picks, trials, error));
    for (int trial = 0; trial < trials; trial++) {
        const double left = whole_potential(seeding, tiles, trial);
        if (trial == 0 || left < *potential) {
            *potential = left;
            seeding->winner = trial;
            seeding->newest = picks[trial];
        }
    }
    return true;
}

bool cpu_seed_start(const struct device_array *points, int64_t row, double *potential,
                    sieve_error *error)
{
    struct seeding *seeding = seeding_of(points);
    const struct matrix *rows = &cpu_array_of(points)->matrix;
    const size_t length = (size_t)round_up(rows->rows, TILE_ROWS);
    TRY(buffer_reserve(&seeding->nearest, length * precision_size(rows->precision), error));
    const struct matrix nearest = nearest_by_tile(seeding, rows);
    double far[TILE_ROWS];
    for (int i = 0; i < TILE_ROWS; i++)
        far[i] = INFINITY;
    for (int64_t tile = 0; tile < nearest.rows; tile++)
        matrix_set_row(&nearest, tile, far);
    seeding->newest = row;
    return keep_best_pick(points, &row, 1, potential, error);
}

/* The first entry at which the running sum exceeds `*target`, which becomes what is left of it on
 * reaching that entry. If rounding lets the sum fall short, it is the last positive entry. */
static int64_t find_crossing(const double *values, int64_t count, int64_t step, double *target)
{
    int64_t found = 0;
    double sum = 0, before = 0;
    for (int64_t i = 0; i < count && sum <= *target; i++)
        if (values[i * step] > 0) {
            found = i;
            before = sum;
            sum += values[i * step];
        }
    *target -= before;
    return found;
}

static bool pick_row(const struct device_array *points, double target, int64_t *row,
                     sieve_error *error)
{
    const struct seeding *seeding = seeding_of(points);
    const struct matrix nearest = nearest_by_tile(seeding, &cpu_array_of(points)->matrix);
    const double *potentials = (const double *)seeding->potentials.memory + seeding->winner;
    const int64_t tile = find_crossing(potentials, nearest.rows, seeding->trials, &target);
    const struct span span =
        span_piece((struct span){0, points->rows}, tile * TILE_ROWS, TILE_ROWS);
    TRY(try_picks(points, span, NULL, 0, error));
    double distances[TILE_ROWS];
    matrix_get_row(&nearest, tile, distances);
    *row = span.first + find_crossing(distances, span.count, 1, &target);
    return true;
}

bool cpu_seed_round(const struct device_array *points, const double *draws, int trials,
                    int64_t *row, double *potential, sieve_error *error)
{
    const struct seeding *seeding = seeding_of(points);
    AUTO(pool) pool = {0};
    int64_t *picks = TAKE(&pool, int64_t, trials);
    TRY(pool_check(&pool, error));
    const double current =
        whole_potential(seeding, divide_up(points->rows, TILE_ROWS), seeding->winner);
    for (int trial = 0; trial < trials; trial++)
        TRY(pick_row(points, draws[trial] * current, &picks[trial], error));
    TRY(keep_best_pick(points, picks, trials, potential, error));
    *row = seeding->newest;
    return true;
}
