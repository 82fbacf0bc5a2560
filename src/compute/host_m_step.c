#include "compute/host_m_step.h"

#include "compute/cpu.h"
#include "compute/device.h"

#include <stdlib.h>

/* An E-step returns at most this many responsibilities at a time. */
enum { PIECE_VALUES = 1 << 22 };

struct wrapper {
    struct device device;
    struct open_device inner, host;
    struct buffer returned; /* what the inner device said of each row */
};

struct wrapped_points {
    struct points points;
    struct resident inner, host;
};

static struct wrapper *wrapper_of(struct device *device)
{
    return (struct wrapper *)device;
}

static struct points *inner_points(struct points *points)
{
    return ((struct wrapped_points *)points)->inner.points;
}

static struct points *host_points(struct points *points)
{
    return ((struct wrapped_points *)points)->host.points;
}

static void close_wrapper(struct device *device)
{
    struct wrapper *wrapper = wrapper_of(device);
    open_device_free(&wrapper->inner);
    open_device_free(&wrapper->host);
    buffer_free(&wrapper->returned);
    free(wrapper);
}

static bool gram(struct device *device, const struct source *source, const double *centre,
                 double *sums, double *products, sieve_error *error)
{
    struct device *inner = wrapper_of(device)->inner.device;
    return inner->operations->gram(inner, source, centre, sums, products, error);
}

static bool householder(struct device *device, const struct source *source, const double *centre,
                        double *r, sieve_error *error)
{
    struct device *inner = wrapper_of(device)->inner.device;
    return inner->operations->householder(inner, source, centre, r, error);
}

static bool project(struct device *device, const struct source *source, const double *centre,
                    const double *basis, const struct matrix *scores, sieve_error *error)
{
    struct device *inner = wrapper_of(device)->inner.device;
    return inner->operations->project(inner, source, centre, basis, scores, error);
}

static void unload(struct points *points)
{
    struct wrapped_points *wrapped = (struct wrapped_points *)points;
    resident_free(&wrapped->inner);
    resident_free(&wrapped->host);
    free(wrapped);
}

static bool load(struct device *device, const struct matrix *rows, struct points **points,
                 sieve_error *error)
{
    const struct wrapper *wrapper = wrapper_of(device);
    struct wrapped_points *wrapped = malloc(sizeof *wrapped);
    if (!wrapped)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory while loading rows");
    *wrapped = (struct wrapped_points){.points = {device, *rows}};
    if (!resident_load(wrapper->inner.device, rows, &wrapped->inner, error) ||
        !resident_load(wrapper->host.device, rows, &wrapped->host, error)) {
        unload(&wrapped->points);
        return false;
    }
    *points = &wrapped->points;
    return true;
}

static bool seed_start(struct points *points, int64_t row, double *potential, sieve_error *error)
{
    struct points *inner = inner_points(points);
    return inner->device->operations->seed_start(inner, row, potential, error);
}

static bool seed_round(struct points *points, const double *draws, int trials, int64_t *row,
                       double *potential, sieve_error *error)
{
    struct points *inner = inner_points(points);
    return inner->device->operations->seed_round(inner, draws, trials, row, potential, error);
}

static bool assign(struct points *points, const double *centres, int k, int32_t *labels,
                   double *distances, sieve_error *error)
{
    struct points *inner = inner_points(points);
    return inner->device->operations->assign(inner, centres, k, labels, distances, error);
}

static bool expect(struct points *points, struct span span, const struct mixture_terms *terms,
                   struct expectations *expectations, sieve_error *error)
{
    struct points *inner = inner_points(points);
    return inner->device->operations->expect(inner, span, terms, expectations, error);
}

static bool neighbours(struct points *queries, const struct matrix *references, double order,
                       struct neighbours *found, sieve_error *error)
{
    struct points *inner = inner_points(queries);
    return inner->device->operations->neighbours(inner, references, order, found, error);
}

static bool lloyd_pass(struct points *points, const double *centres, int k, struct lloyd_sums *sums,
                       sieve_error *error)
{
    struct buffer *returned = &wrapper_of(points->device)->returned;
    const size_t rows = (size_t)points->host.rows;
    TRY(buffer_reserve(returned, rows * (sizeof(double) + sizeof(int32_t)), error));
    double *distances = returned->memory;
    int32_t *labels = (int32_t *)(distances + rows);
    TRY(assign(points, centres, k, labels, distances, error));
    const struct assignment given = {labels, distances};
    return cpu_lloyd_sums(host_points(points), centres, k, &given, sums, error);
}

static bool em_pass(struct points *points, struct span span, const struct mixture_terms *terms,
                    struct mixture_sums *sums, sieve_error *error)
{
    struct buffer *returned = &wrapper_of(points->device)->returned;
    const int64_t rows = smaller(span.count, round_up(PIECE_VALUES / terms->count + 1, TILE_ROWS));
    const size_t bytes = (size_t)(rows * terms->count) * precision_size(points->device->precision);
    TRY(buffer_reserve(returned, 2 * bytes, error));
    struct expectations given = {
        .responsibilities = returned->memory,
        .weights = terms->freedom > 0 ? (char *)returned->memory + bytes : NULL,
    };
    struct em_in_steps em;
    TRY(cpu_em_start(host_points(points), terms, &em, error));
    for (int64_t done = 0; done < span.count; done += rows) {
        const struct span piece = span_piece(span, done, rows);
        TRY(expect(points, piece, terms, &given, error));
        TRY(cpu_em_add(&em, piece, &given, error));
    }
    cpu_em_finish(&em, sums);
    return true;
}

static const struct operations operations = {
    .close = close_wrapper,
    .gram = gram,
    .householder = householder,
    .project = project,
    .load = load,
    .unload = unload,
    .seed_start = seed_start,
    .seed_round = seed_round,
    .lloyd_pass = lloyd_pass,
    .assign = assign,
    .em_pass = em_pass,
    .expect = expect,
    .neighbours = neighbours,
};

bool host_m_step_wrap(const struct kernels *kernels, struct device **device, sieve_error *error)
{
    struct wrapper *wrapper = malloc(sizeof *wrapper);
    if (!wrapper)
        return FAIL(error, SIEVE_NO_MEMORY, "out of memory while opening the device");
    *wrapper = (struct wrapper){.device = **device};
    wrapper->device.operations = &operations;
    if (!cpu_open(kernels, wrapper->device.threads, &wrapper->host.device, error)) {
        close_wrapper(&wrapper->device);
        return false;
    }
    wrapper->inner.device = *device;
    *device = &wrapper->device;
    return true;
}
