/* Opening the device, and dispatching work to its workers. */
#include "compute/multi_gpu/workers.h"

#include "base/algebra.h"

#include <stdlib.h>

struct span worker_rows(const struct multi_gpu *multi, int worker, int64_t rows)
{
    const int64_t first = divide_up(rows * worker, multi->worker_count);
    return (struct span){first, divide_up(rows * (worker + 1), multi->worker_count) - first};
}

struct worker_task {
    struct multi_gpu *multi;
    const struct dispatch *dispatch;
};

static struct span dispatched_span(const struct worker_task *task, int worker)
{
    const struct span own = worker_rows(task->multi, worker, task->dispatch->rows);
    const struct span wanted = task->dispatch->span;
    const int64_t first = larger(own.first, wanted.first);
    const int64_t end = smaller(own.first + own.count, wanted.first + wanted.count);
    return (struct span){first, larger(end - first, 0)};
}

static void run_in_worker(void *context, int index)
{
    const struct worker_task *task = context;
    const struct dispatch *dispatch = task->dispatch;
    struct worker *worker = &task->multi->workers[index];
    const struct span span = dispatched_span(task, index);
    double *sums = (double *)task->multi->totals.memory + index * dispatch->sums_length;
    clear(sums, dispatch->sums_length);
    worker->failed =
        span.count > 0 && !dispatch->work(dispatch->context, index, span, sums, &worker->error);
}

bool workers_dispatch(struct multi_gpu *multi, const struct dispatch *dispatch, sieve_error *error)
{
    const int64_t length = multi->worker_count * dispatch->sums_length;
    TRY(buffer_reserve(&multi->totals, (size_t)length * sizeof(double), error));
    struct worker_task task = {multi, dispatch};
    int busy = 0;
    for (int i = 0; i < multi->worker_count; i++)
        busy += dispatched_span(&task, i).count > 0;

    /* A stretch of time mostly lies within one worker, and is not worth waking the others for. */
    if (busy > 1)
        thread_pool_run(&multi->thread_pool, run_in_worker, &task);
    for (int i = 0; i < multi->worker_count; i++) {
        if (busy <= 1)
            run_in_worker(&task, i);
        if (multi->workers[i].failed) {
            *error = multi->workers[i].error;
            return false;
        }
    }
    return true;
}

const double *workers_total(struct multi_gpu *multi, int64_t sums_length)
{
    double *total = multi->totals.memory;
    for (int i = 1; i < multi->worker_count; i++)
        add_scaled(total, 1, total + i * sums_length, sums_length);
    return total;
}

static void close_multi_gpu(struct device *device)
{
    struct multi_gpu *multi = multi_gpu_of(device);
    thread_pool_free(&multi->thread_pool);
    for (int i = 0; i < multi->worker_count; i++) {
        open_device_free(&multi->workers[i].opened);
        buffer_free(&multi->workers[i].sums);
        buffer_free(&multi->workers[i].scratch);
    }
    open_device_free(&multi->host);
    buffer_free(&multi->totals);
    buffer_free(&multi->returned);
    pool_free(&multi->pool);
    free(multi);
}

bool multi_gpu_open(const struct compute_settings *settings, struct open_device *inner, int count,
                    struct open_device *opened, sieve_error *error)
{
    struct multi_gpu *multi = malloc(sizeof *multi);
    if (!multi)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory while opening the device");
    *multi = (struct multi_gpu){.device = *inner->device, .cluster = multi_cluster};
    static const struct memory_operations memory = {multi_upload, multi_release, close_multi_gpu};
    multi->device.memory = &memory;
    multi->device.features = &multi_features;
    multi->device.cluster = &multi->cluster;
    multi->device.probe = NULL; /* cards share a recording in trace_devices.h */
    if (settings->m_step == DEVICE_CPU) {
        multi->cluster.lloyd_pass = host_lloyd_pass;
        multi->cluster.em_pass = host_em_pass;
    }
    multi->device.threads = inner->device->threads * count;
    if (count > 1)
        snprintf(multi->device.name, sizeof multi->device.name, "%.100s and %d more",
                 inner->device->name, count - 1);
    AUTO(open_device) owner = {&multi->device};

    multi->workers = TAKE(&multi->pool, struct worker, count);
    TRY(pool_check(&multi->pool, error) && device_open_cpu(settings, &multi->host, error) &&
        thread_pool_start(&multi->thread_pool, count, error));
    multi->worker_count = count;
    for (int i = 0; i < count; i++) {
        multi->workers[i].opened = inner[i];
        inner[i].device = NULL;
    }
    *opened = owner;
    owner.device = NULL;
    return true;
}
