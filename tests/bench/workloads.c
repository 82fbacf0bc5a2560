#include "workloads.h"

#include "base/algebra.h"
#include "base/random.h"
#include "math/pca/qr.h"

#include <math.h>

static const struct cluster_operations *table(const struct workload *work)
{
    return work->opened.device->cluster;
}

/* The centres come in the opposite order each time, so that no row can simply keep its label. */
static bool lloyd(struct workload *work, sieve_error *error)
{
    double *reversed = work->reversed;
    work->reversed = work->centres;
    work->centres = reversed;
    struct lloyd_sums sums = {.counts = work->counts, .deviations = work->sums.deviations};
    return table(work)->lloyd_pass(&work->uploaded, work->centres, work->shape.k, &sums, error);
}

/* All of greedy k-means++, with scikit-learn's number of trials. */
static bool seed(struct workload *work, sieve_error *error)
{
    const int trials = 2 + (int)log(work->shape.k);
    struct random random = random_start(1, 0);
    double potential = 0, draws[32];
    int64_t row = 0;
    TRY(table(work)->seed_start(&work->uploaded, row, &potential, error));
    for (int round = 1; round < work->shape.k && potential > 0; round++) {
        for (int trial = 0; trial < trials; trial++)
            draws[trial] = random_uniform(&random);
        TRY(table(work)->seed_round(&work->uploaded, draws, trials, &row, &potential, error));
    }
    return true;
}

static bool em(struct workload *work, sieve_error *error)
{
    struct em_job job = {&work->uploaded, {0, work->shape.n}, work->terms, work->sums};
    return table(work)->em_pass(&job, 1, error);
}

static bool expect(struct workload *work, sieve_error *error)
{
    void *weights = matrix_slice(&work->per_row, work->shape.n, work->shape.n).values;
    struct expectations expectations = {work->per_row.values,
                                        work->shape.freedom > 0 ? weights : NULL, 0};
    return table(work)->expect(&work->uploaded, (struct span){0, work->shape.n}, &work->terms,
                               &expectations, error);
}

/* The passes of PCA, but for Cholesky QR, are timed with the upload of their rows. */
static bool upload_afresh(struct workload *work, struct centred_rows *rows, sieve_error *error)
{
    device_array_free(&work->uploaded);
    *rows = (struct centred_rows){&work->uploaded, NULL, work->origin};
    return device_upload_matrix(work->opened.device, &work->rows, &work->uploaded, error);
}

static bool gram(struct workload *work, sieve_error *error)
{
    struct centred_rows rows;
    return upload_afresh(work, &rows, error) &&
           work->opened.device->features->gram(&rows, work->sums.deviations, work->square, error);
}

/* The R of Cholesky QR, from the rows' mean to the factor. */
static bool cholesky(struct workload *work, sieve_error *error)
{
    AUTO(moments) moments = {0};
    struct factor factor = {work->square, 0, work->shape.d};
    return moments_measure(&work->uploaded, NULL, &moments, error) &&
           reduce_by_cholesky(&moments, &factor, error);
}

static bool householder(struct workload *work, sieve_error *error)
{
    struct centred_rows rows;
    return upload_afresh(work, &rows, error) &&
           work->opened.device->features->householder(&rows, work->square, error);
}

static bool project(struct workload *work, sieve_error *error)
{
    const struct matrix scores = matrix_slice(&work->per_row, 0, work->shape.n);
    struct centred_rows rows;
    return upload_afresh(work, &rows, error) &&
           work->opened.device->features->project(&rows, work->centres, &scores, NULL, error);
}

static struct matrix block_at(const struct workload *work, int64_t first)
{
    return matrix_slice(&work->rows, first, smaller(BLOCK_ROWS, work->shape.n - first));
}

static bool projector(struct workload *work, sieve_error *error)
{
    (void)error;
    for (int64_t first = 0; first < work->shape.n; first += BLOCK_ROWS) {
        const struct matrix block = block_at(work, first);
        const struct matrix scores = matrix_slice(&work->per_row, 0, block.rows);
        projector_run(work->projector, &work->source, first, &scores);
    }
    return true;
}

static bool classifier(struct workload *work, sieve_error *error)
{
    (void)error;
    for (int64_t first = 0; first < work->shape.n; first += BLOCK_ROWS) {
        const struct matrix block = block_at(work, first);
        classifier_score(&work->classifier, &block, NULL);
    }
    return true;
}

static bool neighbours(struct workload *work, sieve_error *error)
{
    return table(work)->neighbours(&work->uploaded, &work->rows, work->shape.order, &work->found,
                                   error);
}

static bool load_rows(struct workload *work, sieve_error *error)
{
    return device_upload_matrix(work->opened.device, &work->rows, &work->uploaded, error);
}

static bool reverse_centres(struct workload *work, sieve_error *error)
{
    const int64_t d = work->shape.d, k = work->shape.k;
    work->reversed = TAKE(&work->pool, double, k *d);
    for (int64_t c = 0; work->reversed && c < k; c++)
        copy(work->reversed + c * d, work->centres + (k - 1 - c) * d, d);
    return load_rows(work, error);
}

static bool load_queries(struct workload *work, sieve_error *error)
{
    const struct shape *shape = &work->shape;
    if (shape->queries < 1 || shape->k > smaller(shape->n, MOST_NEIGHBOURS) || !(shape->order >= 1))
        return FAIL(error, SIEVE_BAD_SETTING,
                    "neighbours needs queries and an order from 1 up, and K up to N and %d",
                    MOST_NEIGHBOURS);
    const int64_t length = shape->queries * shape->k;
    work->found = (struct neighbours){shape->k, TAKE(&work->pool, int32_t, length),
                                      TAKE(&work->pool, double, length)};
    const struct matrix queries = matrix_slice(&work->rows, shape->n, shape->queries);
    return device_upload_matrix(work->opened.device, &queries, &work->uploaded, error);
}

/* The true mixture: equal weights and unit covariances. */
static bool make_mixture(struct workload *work, sieve_error *error)
{
    const int64_t d = work->shape.d, k = work->shape.k, width = work->shape.diagonal ? 1 : d;
    double *factors = TAKE(&work->pool, double, k *d *width),
           *offsets = TAKE(&work->pool, double, k);
    work->sums.masses = TAKE(&work->pool, double, k);
    work->sums.weights = TAKE(&work->pool, double, k);
    work->sums.scatters = TAKE(&work->pool, double, k *d *width);
    TRY(pool_check(&work->pool, error));
    for (int64_t i = 0; i < k * d; i++)
        factors[i * width + i % width] = 1;
    work->terms = (struct mixture_terms){
        work->shape.k, work->shape.d, work->shape.diagonal, work->shape.freedom, work->centres,
        factors,       offsets};
    work->classifier = classifier_take(&work->pool, kernels_choose(work->settings),
                                       &(struct classifier_terms){work->terms, .epochs = 1});
    return load_rows(work, error);
}

static bool make_square(struct workload *work, sieve_error *error)
{
    work->square = TAKE(&work->pool, double, (int64_t)work->shape.d * work->shape.d);
    return pool_check(&work->pool, error);
}

static bool load_for_qr(struct workload *work, sieve_error *error)
{
    return make_square(work, error) && load_rows(work, error);
}

static bool make_per_row(struct workload *work, sieve_error *error)
{
    work->per_row =
        matrix_take(&work->pool, 2 * work->shape.n, work->shape.k, work->settings->precision);
    return pool_check(&work->pool, error);
}

static bool make_expectations(struct workload *work, sieve_error *error)
{
    return make_per_row(work, error) && make_mixture(work, error);
}

static bool make_projector(struct workload *work, sieve_error *error)
{
    work->projector = projector_create(&work->pool, work->settings, NULL, work->origin,
                                       work->centres, work->shape.k, work->shape.d);
    return make_per_row(work, error);
}

const struct operation timed_operations[] = {
    {"lloyd", lloyd, reverse_centres},
    {"seed", seed, load_rows},
    {"em", em, make_mixture},
    {"expect", expect, make_expectations},
    {"gram", gram, make_square},
    {"cholesky", cholesky, load_for_qr},
    {"householder", householder, make_square},
    {"project", project, make_per_row},
    {"projector", projector, make_projector},
    {"classifier", classifier, make_mixture},
    {"neighbours", neighbours, load_queries},
    {NULL, NULL, NULL},
};

static void draw_blobs(const struct workload *work)
{
    const int d = work->shape.d, k = work->shape.k;
    struct random random = random_start(1, 0);
    for (int i = 0; i < k * d; i++)
        work->centres[i] = work->shape.spread * random_normal(&random);
#pragma omp parallel for num_threads(work->opened.device->threads)
    for (int64_t row = 0; row < work->shape.n + work->shape.queries; row++) {
        struct random own = random_start(1, row + 1);
        const double *centre = work->centres + random_below(&own, k) * d;
        for (int i = 0; i < d; i++) {
            const double value = centre[i] + random_normal(&own);
            if (work->rows.precision == PRECISION_DOUBLE)
                ((double *)work->rows.values)[row * d + i] = value;
            else
                ((float *)work->rows.values)[row * d + i] = (float)value;
        }
    }
}

bool workload_create(const struct compute_settings *settings, const struct shape *shape,
                     const struct operation *operation, struct workload *work, sieve_error *error)
{
    const int64_t d = shape->d, k = shape->k;
    work->settings = settings;
    work->shape = *shape;
    TRY(device_open(settings, NULL, NULL, &work->opened, error));
    work->rows = matrix_take(&work->pool, shape->n + shape->queries, shape->d, settings->precision);
    work->rows.rows = shape->n;
    work->centres = TAKE(&work->pool, double, k *d);
    work->origin = TAKE(&work->pool, double, d);
    work->counts = TAKE(&work->pool, int64_t, k);
    work->sums.deviations = TAKE(&work->pool, double, k *d);
    TRY(pool_check(&work->pool, error));
    draw_blobs(work);
    work->view = rows_of_matrix(&work->rows);
    work->source = rows_source(&work->view);
    return operation->prepare(work, error) && pool_check(&work->pool, error);
}

void workload_free(struct workload *workload)
{
    device_array_free(&workload->uploaded);
    open_device_free(&workload->opened);
    pool_free(&workload->pool);
}
