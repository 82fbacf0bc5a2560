/* Opening the sharing device, and dealing work out to its lanes. */
#include "compute/multi_gpu/workers.h"

#include "base/algebra.h"

#include <stdlib.h>

struct span lane_rows(const struct sharer *sharer, int lane, int64_t rows)
{
    const int64_t first = divide_up(rows * lane, sharer->lane_count);
    return (struct span){first, divide_up(rows * (lane + 1), sharer->lane_count) - first};
}

struct dealing {
    struct sharer *sharer;
    const struct deal *deal;
};

static struct span dealt_span(const struct dealing *dealing, int lane)
{
    const struct span own = lane_rows(dealing->sharer, lane, dealing->deal->rows);
    const struct span wanted = dealing->deal->span;
    const int64_t first = larger(own.first, wanted.first);
    const int64_t end = smaller(own.first + own.count, wanted.first + wanted.count);
    return (struct span){first, larger(end - first, 0)};
}

static void work_in_lane(void *context, int index)
{
    const struct dealing *dealing = context;
    const struct deal *deal = dealing->deal;
    struct lane *lane = &dealing->sharer->lanes[index];
    const struct span span = dealt_span(dealing, index);
    double *sums = (double *)dealing->sharer->totals.memory + index * deal->sums_length;
    clear(sums, deal->sums_length);
    lane->failed = span.count > 0 && !deal->work(deal->context, index, span, sums, &lane->error);
}

bool lanes_deal(struct sharer *sharer, const struct deal *deal, sieve_error *error)
{
    const int64_t length = sharer->lane_count * deal->sums_length;
    TRY(buffer_reserve(&sharer->totals, (size_t)length * sizeof(double), error));
    struct dealing dealing = {sharer, deal};
    int busy = 0;
    for (int i = 0; i < sharer->lane_count; i++)
        busy += dealt_span(&dealing, i).count > 0;

    /* A stretch of time mostly lies within one lane, and is not worth waking the others for. */
    if (busy > 1)
        crew_run(&sharer->crew, work_in_lane, &dealing);
    for (int i = 0; i < sharer->lane_count; i++) {
        if (busy <= 1)
            work_in_lane(&dealing, i);
        if (sharer->lanes[i].failed) {
            *error = sharer->lanes[i].error;
            return false;
        }
    }
    return true;
}

const double *lanes_total(struct sharer *sharer, int64_t sums_length)
{
    double *total = sharer->totals.memory;
    for (int i = 1; i < sharer->lane_count; i++)
        add_scaled(total, 1, total + i * sums_length, sums_length);
    return total;
}

static void close_sharer(struct device *device)
{
    struct sharer *sharer = sharer_of(device);
    crew_free(&sharer->crew);
    for (int i = 0; i < sharer->lane_count; i++) {
        open_device_free(&sharer->lanes[i].opened);
        buffer_free(&sharer->lanes[i].sums);
        buffer_free(&sharer->lanes[i].scratch);
    }
    open_device_free(&sharer->host);
    buffer_free(&sharer->totals);
    buffer_free(&sharer->returned);
    pool_free(&sharer->pool);
    free(sharer);
}

static struct operations table_for(enum device_choice m_step)
{
    return (struct operations){
        .close = close_sharer,
        .hold = shared_hold,
        .gram = shared_gram,
        .householder = shared_householder,
        .project = shared_project,
        .load = shared_load,
        .unload = shared_unload,
        .seed_start = shared_seed_start,
        .seed_round = shared_seed_round,
        .lloyd_pass = m_step == DEVICE_CPU ? host_lloyd_pass : shared_lloyd_pass,
        .assign = shared_assign,
        .em_pass = m_step == DEVICE_CPU ? host_em_pass : shared_em_pass,
        .expect = shared_expect,
        .neighbours = shared_neighbours,
    };
}

bool sharing_open(const struct compute_settings *settings, struct open_device *inner, int count,
                  struct open_device *opened, sieve_error *error)
{
    struct sharer *sharer = malloc(sizeof *sharer);
    if (!sharer)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory while opening the device");
    *sharer = (struct sharer){.device = *inner->device, .table = table_for(settings->m_step)};
    sharer->device.operations = &sharer->table;
    sharer->device.threads = compute_threads(settings);
    if (count > 1)
        snprintf(sharer->device.name, sizeof sharer->device.name, "%.100s and %d more",
                 inner->device->name, count - 1);
    AUTO(open_device) owner = {&sharer->device};

    sharer->lanes = TAKE(&sharer->pool, struct lane, count);
    TRY(pool_check(&sharer->pool, error) && device_open_cpu(settings, &sharer->host, error) &&
        crew_start(&sharer->crew, count, error));
    sharer->lane_count = count;
    for (int i = 0; i < count; i++) {
        sharer->lanes[i].opened = inner[i];
        inner[i].device = NULL;
    }
    *opened = owner;
    owner.device = NULL;
    return true;
}
