/* The operations on points. Each goes straight to the device that has all the rows, if one does. */
#include "compute/multi_gpu/workers.h"

#include "base/algebra.h"

#define CALL(operation, points, ...) (points)->device->operations->operation(points, __VA_ARGS__)

/* A round of k-means++ draws from all the rows at once, so the host seeds those that are shared. */
static struct points *points_for_seeding(struct points *points)
{
    struct points *whole = points_undivided(points);
    return whole ? whole : shared_of(points)->host.points;
}

bool shared_seed_start(struct points *points, int64_t row, double *potential, sieve_error *error)
{
    return CALL(seed_start, points_for_seeding(points), row, potential, error);
}

bool shared_seed_round(struct points *points, const double *draws, int trials, int64_t *row,
                       double *potential, sieve_error *error)
{
    return CALL(seed_round, points_for_seeding(points), draws, trials, row, potential, error);
}

/* k-means. A portion's sums are the inertia, the rows changed, the counts, then the deviations. */

enum { INERTIA, CHANGED, COUNTS };

struct labelling {
    const double *centres;
    int k;
    int32_t *labels;
    double *distances;
};

/* Rows that pass through a device leave their labels with the host. */
static bool count_changed(const struct labelling *job, const struct shard *shard, int64_t *changed,
                          sieve_error *error)
{
    const int64_t rows = shard->span.count;
    TRY(buffer_reserve(shard->scratch, (size_t)rows * (sizeof(double) + sizeof(int32_t)), error));
    double *distances = shard->scratch->memory;
    int32_t *labels = (int32_t *)(distances + rows);
    TRY(CALL(assign, shard->points, job->centres, job->k, labels, distances, error));
    *changed = 0;
    for (int64_t row = 0; row < rows; row++) {
        *changed += shard->labels[row] != labels[row] + 1;
        shard->labels[row] = labels[row] + 1;
    }
    return true;
}

static bool lloyd_shard(const void *context, const struct shard *shard, double *sums,
                        sieve_error *error)
{
    const struct labelling *job = context;
    TRY(buffer_reserve(shard->scratch, (size_t)job->k * sizeof(int64_t), error));
    struct lloyd_sums own = {shard->scratch->memory, .deviations = sums + COUNTS + job->k};
    TRY(CALL(lloyd_pass, shard->points, job->centres, job->k, &own, error));
    for (int c = 0; c < job->k; c++)
        sums[COUNTS + c] = (double)own.counts[c];
    TRY(!shard->labels || count_changed(job, shard, &own.changed, error));
    sums[INERTIA] = own.inertia;
    sums[CHANGED] = (double)own.changed;
    return true;
}

bool shared_lloyd_pass(struct points *points, const double *centres, int k, struct lloyd_sums *sums,
                       sieve_error *error)
{
    struct points *whole = points_undivided(points);
    if (whole)
        return CALL(lloyd_pass, whole, centres, k, sums, error);
    const int64_t size = (int64_t)k * points->host.columns;
    const struct labelling labelling = {centres, .k = k};
    const struct shard_work job = {
        {0, points->host.rows}, COUNTS + k + size, &labelling, lloyd_shard};
    TRY(shards_dispatch(points, &job, error));
    const double *total = workers_total(multi_gpu_of(points->device), job.sums_length);
    sums->inertia = total[INERTIA];
    sums->changed = (int64_t)total[CHANGED];
    for (int c = 0; c < k; c++)
        sums->counts[c] = (int64_t)total[COUNTS + c];
    copy(sums->deviations, total + COUNTS + k, size);
    return true;
}

static bool assign_shard(const void *context, const struct shard *shard,
                         double *no_sums __attribute__((unused)), sieve_error *error)
{
    const struct labelling *job = context;
    return CALL(assign, shard->points, job->centres, job->k, job->labels + shard->first,
                job->distances + shard->first, error);
}

bool shared_assign(struct points *points, const double *centres, int k, int32_t *labels,
                   double *distances, sieve_error *error)
{
    struct labelling labelling = {centres, .k = k};
    labelling.labels = labels;
    labelling.distances = distances;
    const struct shard_work job = {{0, points->host.rows}, 0, &labelling, assign_shard};
    return shards_dispatch(points, &job, error);
}

/* Mixtures. A portion's sums are the log-likelihood, then the arrays of mixture_sums in order. */

static int64_t scatters_length(const struct mixture_terms *terms)
{
    return (int64_t)terms->count * terms->dimensions * (terms->diagonal ? 1 : terms->dimensions);
}

static bool em_shard(const void *context, const struct shard *shard, double *sums,
                     sieve_error *error)
{
    const struct mixture_terms *terms = context;
    const int64_t k = terms->count;
    struct mixture_sums own = {sums + 1, sums + 1 + k, sums + 1 + 2 * k,
                               .scatters = sums + 1 + k * (2 + terms->dimensions)};
    TRY(CALL(em_pass, shard->points, shard->span, terms, &own, error));
    sums[0] = own.log_likelihood;
    return true;
}

bool shared_em_pass(struct points *points, struct span span, const struct mixture_terms *terms,
                    struct mixture_sums *sums, sieve_error *error)
{
    struct points *whole = points_undivided(points);
    if (whole)
        return CALL(em_pass, whole, span, terms, sums, error);
    const int64_t k = terms->count, d = terms->dimensions;
    const struct shard_work job = {span, 1 + k * (2 + d) + scatters_length(terms), terms, em_shard};
    TRY(shards_dispatch(points, &job, error));
    const double *total = workers_total(multi_gpu_of(points->device), job.sums_length);
    sums->log_likelihood = total[0];
    copy(sums->masses, total + 1, k);
    copy(sums->weights, total + 1 + k, k);
    copy(sums->deviations, total + 1 + 2 * k, k * d);
    copy(sums->scatters, total + 1 + k * (2 + d), scatters_length(terms));
    return true;
}

struct e_step {
    const struct mixture_terms *terms;
    struct span span;
    const struct expectations *wanted;
};

/* Each component's values for the portion go to their place among its values for the span. */
static void place_values(const struct e_step *job, const struct shard *shard, const char *from,
                         char *to)
{
    const int64_t size = (int64_t)precision_size(shard->points->host.precision);
    for (int64_t c = 0; c < job->terms->count; c++)
        memcpy(to + (c * job->span.count + shard->first - job->span.first) * size,
               from + c * shard->span.count * size, (size_t)(shard->span.count * size));
}

static bool expect_shard(const void *context, const struct shard *shard, double *log_likelihood,
                         sieve_error *error)
{
    const struct e_step *job = context;
    const size_t bytes = (size_t)(job->terms->count * shard->span.count) *
                         precision_size(shard->points->host.precision);
    TRY(buffer_reserve(shard->scratch, 2 * bytes, error));
    char *scratch = shard->scratch->memory;
    struct expectations own = {scratch, .weights = job->wanted->weights ? scratch + bytes : NULL};
    TRY(CALL(expect, shard->points, shard->span, job->terms, &own, error));
    place_values(job, shard, scratch, job->wanted->responsibilities);
    if (job->wanted->weights)
        place_values(job, shard, scratch + bytes, job->wanted->weights);
    *log_likelihood = own.log_likelihood;
    return true;
}

bool shared_expect(struct points *points, struct span span, const struct mixture_terms *terms,
                   struct expectations *expectations, sieve_error *error)
{
    struct points *whole = points_undivided(points);
    if (whole)
        return CALL(expect, whole, span, terms, expectations, error);
    const struct e_step e_step = {terms, span, expectations};
    TRY(shards_dispatch(points, &(struct shard_work){span, 1, &e_step, expect_shard}, error));
    expectations->log_likelihood = *workers_total(multi_gpu_of(points->device), 1);
    return true;
}

/* Neighbours. The queries are shared out, and each portion meets all the references. */

struct neighbour_query {
    const struct matrix *references;
    double order;
    const struct neighbours *found;
};

static bool neighbours_shard(const void *context, const struct shard *shard,
                             double *no_sums __attribute__((unused)), sieve_error *error)
{
    const struct neighbour_query *job = context;
    struct neighbours own = *job->found;
    own.indices += shard->first * own.count;
    own.distances += shard->first * own.count;
    return CALL(neighbours, shard->points, job->references, job->order, &own, error);
}

bool shared_neighbours(struct points *queries, const struct matrix *references, double order,
                       struct neighbours *found, sieve_error *error)
{
    const struct neighbour_query query = {references, order, found};
    const struct shard_work job = {{0, queries->host.rows}, 0, &query, neighbours_shard};
    return shards_dispatch(queries, &job, error);
}
