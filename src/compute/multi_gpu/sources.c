/* The operations that read a source. A device streams a source itself, so room plays no part. */
#include "compute/multi_gpu/workers.h"

#include "base/algebra.h"

struct reduction {
    struct multi_gpu *multi;
    const struct source *source;
    const double *centre, *basis;
    const struct matrix *scores;
};

static void read_slice(const struct source *source, int64_t first, const double *centre,
                       const struct matrix *block)
{
    const struct source_slice *slice = source->context;
    slice->whole->read(slice->whole, slice->first + first, centre, block);
}

static const struct source *cut(const struct source *whole, struct span span,
                                struct source_slice *slice)
{
    *slice = (struct source_slice){*whole, whole, span.first};
    slice->source.rows = span.count;
    slice->source.read = read_slice;
    slice->source.context = slice;
    return &slice->source;
}

/* A device knows the source that it holds by its address. Any other is cut into `spare`. */
static const struct source *source_for(const struct reduction *job, int worker, struct span span,
                                       struct source_slice *spare)
{
    if (job->source == job->multi->held)
        return &job->multi->workers[worker].held.source;
    return cut(job->source, span, spare);
}

static struct device *device_for(const struct reduction *job, int worker)
{
    return job->multi->workers[worker].opened.device;
}

static bool dispatch_source(const struct reduction *job, struct dispatch dispatch,
                            sieve_error *error)
{
    dispatch.rows = dispatch.span.count = job->source->rows;
    dispatch.context = job;
    return workers_dispatch(job->multi, &dispatch, error);
}

static bool hold_slice(const void *context, int worker, struct span span,
                       double *no_sums __attribute__((unused)), sieve_error *error)
{
    const struct reduction *job = context;
    return device_hold(device_for(job, worker),
                       cut(job->source, span, &job->multi->workers[worker].held), error);
}

bool shared_hold(struct device *device, const struct source *source, sieve_error *error)
{
    const struct reduction job = {.multi = multi_gpu_of(device), .source = source};
    job.multi->held = NULL;
    for (int worker = 0; worker < job.multi->worker_count; worker++)
        TRY(device_hold(device_for(&job, worker), NULL, error));
    TRY(!source || dispatch_source(&job, (struct dispatch){.work = hold_slice}, error));
    job.multi->held = source;
    return true;
}

static bool gram_of_slice(const void *context, int worker, struct span span, double *sums,
                          sieve_error *error)
{
    const struct reduction *job = context;
    struct device *inner = device_for(job, worker);
    struct source_slice spare;
    return inner->operations->gram(inner, source_for(job, worker, span, &spare), job->centre, sums,
                                   sums + job->source->columns, error);
}

bool shared_gram(struct device *device, const struct source *source, const double *centre,
                 double *sums, double *gram, sieve_error *error)
{
    const int64_t n = source->columns;
    const struct reduction job = {multi_gpu_of(device), source, .centre = centre};
    const struct dispatch dispatch = {.sums_length = n + n * n, .work = gram_of_slice};
    TRY(dispatch_source(&job, dispatch, error));
    const double *total = workers_total(job.multi, dispatch.sums_length);
    copy(sums, total, n);
    copy(gram, total + n, n * n);
    return true;
}

static bool triangle_of_slice(const void *context, int worker, struct span span, double *r,
                              sieve_error *error)
{
    const struct reduction *job = context;
    struct device *inner = device_for(job, worker);
    struct source_slice spare;
    return inner->operations->householder(inner, source_for(job, worker, span, &spare), job->centre,
                                          r, error);
}

/* The R of all the rows is the R of the lanes' triangles, stacked. */
bool shared_householder(struct device *device, const struct source *source, const double *centre,
                        double *r, sieve_error *error)
{
    const int64_t n = source->columns;
    struct multi_gpu *multi = multi_gpu_of(device);
    const struct reduction job = {multi, source, .centre = centre};
    TRY(dispatch_source(&job, (struct dispatch){.sums_length = n * n, .work = triangle_of_slice},
                        error));
    if (multi->worker_count == 1) {
        copy(r, multi->totals.memory, n * n);
        return true;
    }
    const struct matrix stack = {multi->totals.memory, multi->worker_count * n, source->columns,
                                 PRECISION_DOUBLE};
    const struct rows rows = rows_of_matrix(&stack);
    const struct source triangles = rows_source(&rows);
    return cpu_householder(multi->host.device, &triangles, NULL, r, error);
}

static bool project_slice(const void *context, int worker, struct span span,
                          double *no_sums __attribute__((unused)), sieve_error *error)
{
    const struct reduction *job = context;
    struct device *inner = device_for(job, worker);
    struct source_slice spare;
    const struct matrix scores = matrix_slice(job->scores, span.first, span.count);
    return inner->operations->project(inner, source_for(job, worker, span, &spare), job->centre,
                                      job->basis, &scores, error);
}

bool shared_project(struct device *device, const struct source *source, const double *centre,
                    const double *basis, const struct matrix *scores, sieve_error *error)
{
    const struct reduction job = {multi_gpu_of(device), source, centre, basis, scores};
    return dispatch_source(&job, (struct dispatch){.work = project_slice}, error);
}
