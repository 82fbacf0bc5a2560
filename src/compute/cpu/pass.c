#include "compute/cpu/pass.h"

#include <omp.h>
#include <string.h>

enum {
    /* A part must outweigh waking a thread and combining its sums. */
    LEAST_PART_ROWS = 2048,
    LEAST_PART_COST = 1 << 21,
    MOST_PARTS = 256,

    /* The parts are taken in waves whose sums fit in this, or else one part to a thread. */
    WAVE_BYTES = 16 << 20,

    /* What different threads write lies this far apart: processors fetch cache lines in pairs. */
    SEPARATION = 128,
};

bool buffer_reserve(struct buffer *buffer, size_t bytes, sieve_error *error)
{
    if (buffer->memory && bytes <= buffer->bytes)
        return true;
    buffer_free(buffer);
    buffer->memory = pool_take(&buffer->pool, 1, bytes);
    buffer->bytes = bytes;
    return pool_check(&buffer->pool, error);
}

void buffer_free(struct buffer *buffer)
{
    pool_free(&buffer->pool);
    buffer->memory = NULL;
}

void team_free(struct team *team)
{
    buffer_free(&team->scratch);
    buffer_free(&team->partial_sums);
}

struct plan {
    const struct pass *pass;
    int64_t part_rows, parts, wave;
    int threads;
    int64_t scratch_step, sums_step;
    char *scratch;
    double *partial_sums, *total;
};

static struct plan make_plan(const struct pass *pass, int threads)
{
    struct plan plan = {.pass = pass};
    const int64_t least = larger(pass->least_rows ? pass->least_rows : LEAST_PART_ROWS,
                                 LEAST_PART_COST / larger(pass->row_cost, 1));
    const int64_t wanted = smaller(larger(pass->span.count / least, 1), MOST_PARTS);
    /* Three parts would leave one of two threads idle for half the time. */
    const int64_t even = wanted > 1 ? round_up(wanted, 2) : 1;
    plan.part_rows = round_up(divide_up(pass->span.count, even), TILE_ROWS);
    plan.parts = divide_up(pass->span.count, plan.part_rows);
    plan.threads = (int)smaller(threads, plan.parts);
    plan.scratch_step = round_up((int64_t)pass->scratch_bytes, SEPARATION) + SEPARATION;
    const int64_t sums_bytes = round_up(pass->sums_length * 8, SEPARATION) + SEPARATION;
    plan.sums_step = sums_bytes / 8;
    const int64_t each = plan.threads > 1 ? larger(WAVE_BYTES / sums_bytes / plan.threads, 1) : 1;
    plan.wave = smaller(each * plan.threads, plan.parts);
    return plan;
}

static double *sums_of(const struct plan *plan, int64_t part)
{
    return plan->partial_sums + part % plan->wave * plan->sums_step;
}

/* The first part goes straight into the total, so a small pass has nothing to combine. */
static void run_part(const struct plan *plan, int64_t part, int thread)
{
    const struct pass *pass = plan->pass;
    const struct row_block block = {pass->rows,
                                    span_piece(pass->span, part * plan->part_rows, plan->part_rows),
                                    plan->scratch + thread * plan->scratch_step};
    double *sums = plan->total;
    if (part > 0)
        sums = memset(sums_of(plan, part), 0, (size_t)pass->sums_length * sizeof *sums);
    pass->work(pass->context, &block, sums);
}

static void combine_part(const struct plan *plan, int64_t part)
{
    const struct pass *pass = plan->pass;
    double *sums = sums_of(plan, part);
    if (pass->combine)
        pass->combine(pass->context, sums, plan->total, plan->scratch);
    else
        for (int64_t i = 0; i < pass->sums_length; i++)
            plan->total[i] += sums[i];
}

int pass_threads(const struct team *team, const struct pass *pass)
{
    return pass->span.count > 0 ? make_plan(pass, team->threads).threads : 0;
}

bool pass_run(struct team *team, const struct pass *pass, double *total, sieve_error *error)
{
    if (pass->span.count == 0)
        return true;
    struct plan plan = make_plan(pass, team->threads);
    TRY(buffer_reserve(&team->scratch, (size_t)(plan.threads * plan.scratch_step), error));
    TRY(buffer_reserve(&team->partial_sums, (size_t)(plan.wave * plan.sums_step) * sizeof *total,
                       error));
    plan.scratch = team->scratch.memory;
    plan.partial_sums = team->partial_sums.memory;
    plan.total = total;

    for (int64_t first = 0; first < plan.parts; first += plan.wave) {
        const int64_t end = smaller(first + plan.wave, plan.parts);
        if (plan.threads == 1) {
            run_part(&plan, first, 0);
        } else {
#pragma omp parallel for schedule(dynamic) num_threads(plan.threads)
            for (int64_t part = first; part < end; part++)
                run_part(&plan, part, omp_get_thread_num());
        }
        for (int64_t part = larger(first, 1); part < end; part++)
            combine_part(&plan, part);
    }
    return true;
}
