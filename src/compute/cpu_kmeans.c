/* k-means++ seeding and Lloyd's pass. */
#include "compute/cpu.h"

#include <math.h>
#include <string.h>

struct job {
    const struct kernels *kernels;
    struct packed_rows centres; /* or seeds: the newest, then the picks */
    const struct seeding *seeding;
    const struct assignment *given;
    int32_t *labels;
    double *distances;
};

static struct pass pass_over(const struct points *points, const struct job *job, int seeds)
{
    const struct matrix *rows = &points->host;
    return (struct pass){.rows = rows,
                         .span = {0, rows->rows},
                         .row_cost = 2L * (job->centres.count + 4) * rows->columns,
                         .scratch_bytes = job->kernels->scratch_bytes(rows->columns, seeds),
                         .context = job};
}

/* Seeding. */

static struct seeding *seeding_of(struct points *points)
{
    return &((struct cpu_points *)points)->seeding;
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

static void try_part(const void *context, const struct share *part,
                     double *no_sums __attribute__((unused)))
{
    const struct job *job = context;
    const struct matrix nearest = nearest_by_tile(job->seeding, part->rows);
    double *potentials = job->seeding->potentials.memory;
    for (int64_t done = 0; done < part->span.count; done += TILE_ROWS) {
        const struct share tile = {part->rows, span_piece(part->span, done, TILE_ROWS),
                                   part->scratch};
        const int64_t number = tile.span.first / TILE_ROWS;
        job->kernels->try_seeds(&tile, &job->centres, matrix_slice(&nearest, number, 1).values,
                                potentials + number * job->seeding->trials);
    }
}

/* Brings a span's distances up to date with the newest seed, and tries the picks on it. */
static bool try_picks(struct points *points, struct span span, const int64_t *picks, int trials,
                      sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(points->device);
    const struct matrix *rows = &points->host;
    struct job job = {
        .kernels = cpu->kernels,
        .centres = {1 + trials, rows->columns, NULL},
        .seeding = seeding_of(points),
    };
    TRY(cpu_place_rows(cpu, &job.centres, error));
    const struct matrix seeds = packed_matrix(cpu->kernels, &job.centres);
    for (int seed = 0; seed <= trials; seed++)
        memcpy(matrix_slice(&seeds, seed, 1).values,
               matrix_slice(rows, seed ? picks[seed - 1] : job.seeding->newest, 1).values,
               (size_t)rows->columns * precision_size(rows->precision));
    struct pass pass = pass_over(points, &job, 1 + trials);
    pass.span = span;
    pass.work = try_part;
    return pass_run(&cpu->team, &pass, NULL, error);
}

static bool keep_best_pick(struct points *points, const int64_t *picks, int trials,
                           double *potential, sieve_error *error)
{
    struct seeding *seeding = seeding_of(points);
    const int64_t tiles = divide_up(points->host.rows, TILE_ROWS);
    TRY(buffer_reserve(&seeding->potentials, (size_t)(tiles * trials) * sizeof(double), error));
    seeding->trials = trials;
    TRY(try_picks(points, (struct span){0, points->host.rows}, picks, trials, error));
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

bool cpu_seed_start(struct points *points, int64_t row, double *potential, sieve_error *error)
{
    struct seeding *seeding = seeding_of(points);
    const struct matrix *rows = &points->host;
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

static bool pick_row(struct points *points, double target, int64_t *row, sieve_error *error)
{
    const struct seeding *seeding = seeding_of(points);
    const struct matrix nearest = nearest_by_tile(seeding, &points->host);
    const double *potentials = (const double *)seeding->potentials.memory + seeding->winner;
    const int64_t tile = find_crossing(potentials, nearest.rows, seeding->trials, &target);
    const struct span span =
        span_piece((struct span){0, points->host.rows}, tile * TILE_ROWS, TILE_ROWS);
    TRY(try_picks(points, span, NULL, 0, error));
    double distances[TILE_ROWS];
    matrix_get_row(&nearest, tile, distances);
    *row = span.first + find_crossing(distances, span.count, 1, &target);
    return true;
}

bool cpu_seed_round(struct points *points, const double *draws, int trials, int64_t *row,
                    double *potential, sieve_error *error)
{
    const struct seeding *seeding = seeding_of(points);
    AUTO(pool) pool = {0};
    int64_t *picks = TAKE(&pool, int64_t, trials);
    TRY(pool_check(&pool, error));
    const double current =
        whole_potential(seeding, divide_up(points->host.rows, TILE_ROWS), seeding->winner);
    for (int trial = 0; trial < trials; trial++)
        TRY(pick_row(points, draws[trial] * current, &picks[trial], error));
    TRY(keep_best_pick(points, picks, trials, potential, error));
    *row = seeding->newest;
    return true;
}

/* Lloyd's pass. */

static bool pack_centres(struct points *points, const double *centres, int k, struct job *job,
                         sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(points->device);
    job->kernels = cpu->kernels;
    job->centres = (struct packed_rows){k, points->host.columns, NULL};
    TRY(cpu_place_rows(cpu, &job->centres, error));
    cpu->kernels->pack_rows(centres, points->host.columns, 1, &job->centres);
    return true;
}

static void assign_part(const void *context, const struct share *part,
                        double *no_sums __attribute__((unused)))
{
    const struct job *job = context;
    job->kernels->assign(part, &job->centres, job->labels, job->distances);
}

bool cpu_assign(struct points *points, const double *centres, int k, int32_t *labels,
                double *distances, sieve_error *error)
{
    struct job job = {0};
    job.labels = labels;
    job.distances = distances;
    TRY(pack_centres(points, centres, k, &job, error));
    struct pass pass = pass_over(points, &job, 0);
    pass.work = assign_part;
    return pass_run(&cpu_of(points->device)->team, &pass, NULL, error);
}

static bool remembered_labels(struct points *points, int32_t **labels, sieve_error *error)
{
    struct buffer *buffer = &((struct cpu_points *)points)->labels;
    if (!buffer->memory) {
        TRY(buffer_reserve(buffer, (size_t)points->host.rows * sizeof **labels, error));
        memset(buffer->memory, 0xff, buffer->bytes);
    }
    *labels = buffer->memory;
    return true;
}

static void lloyd_part(const void *context, const struct share *part, double *sums)
{
    const struct job *job = context;
    job->kernels->lloyd(part, &job->centres, job->given, job->labels, sums);
}

bool cpu_lloyd_sums(struct points *points, const double *centres, int k,
                    const struct assignment *given, struct lloyd_sums *sums, sieve_error *error)
{
    struct cpu_device *cpu = cpu_of(points->device);
    const int64_t d = points->host.columns, length = round_up(d, cpu->kernels->lanes);
    const int64_t first_deviation = LLOYD_COUNTS + round_up(k, cpu->kernels->lanes);
    struct job job = {.given = given};
    TRY(pack_centres(points, centres, k, &job, error));
    TRY(remembered_labels(points, &job.labels, error));
    struct pass pass = pass_over(points, &job, 0);
    pass.sums_length = first_deviation + k * length;
    pass.work = lloyd_part;
    TRY(cpu_start_total(cpu, pass.sums_length, error));
    double *total = cpu->total.memory;
    TRY(pass_run(&cpu->team, &pass, total, error));

    sums->inertia = total[LLOYD_INERTIA];
    sums->changed = (int64_t)total[LLOYD_CHANGED];
    const bool single = cpu->device.precision == PRECISION_SINGLE;
    for (int64_t c = 0; c < k; c++) {
        const double count = total[LLOYD_COUNTS + c],
                     *summed = total + first_deviation + c * length;
        sums->counts[c] = (int64_t)count;
        /* The kernel summed about the centre as rounded. */
        for (int64_t i = 0; i < d; i++) {
            const double centre = centres[c * d + i];
            sums->deviations[c * d + i] =
                summed[i] + (single ? count * ((float)centre - centre) : 0);
        }
    }
    return true;
}

bool cpu_lloyd_pass(struct points *points, const double *centres, int k, struct lloyd_sums *sums,
                    sieve_error *error)
{
    return cpu_lloyd_sums(points, centres, k, NULL, sums, error);
}
