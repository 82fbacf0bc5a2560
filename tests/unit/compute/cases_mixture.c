#include "cases.h"
#include "reference.h"

/* rows, d, k, diagonal, freedom, spread, switch_off */
static const struct mixture_case shapes[] = {
    {1, 1, 1, false, 0, 1, false},        {17, 2, 3, false, 5, 1, false},
    {33, 3, 4, true, 0, 1, true},         {257, 5, 7, false, 2.5, 1, true},
    {300, 8, 5, false, 0, 0.1, false},    {500, 13, 9, true, 5, 1, false},
    {700, 16, 6, false, 1e6, 0.5, false}, {900, 17, 25, false, 5, 1, true},
    {400, 20, 60, false, 5, 3, false},    {300, 35, 3, false, 0, 0.2, false},
    {100, 70, 2, false, 5, 0.1, false},   {70, 784, 10, true, 0, 0.05, false},
    {200, 4, 1000, false, 0, 3, false},   {12001, 12, 16, false, 0, 1, false},
    {9001, 7, 20, false, 4, 20, false},   {9001, 19, 9, true, 3.3, 0.5, false},
    {4500, 1, 1000, true, 1, 30, true},
};

static struct mixture_sums guarded_sums(struct trial *trial, const struct mixture_terms *terms)
{
    const int k = terms->count, d = terms->dimensions;
    return (struct mixture_sums){GUARDED(trial, double, k), GUARDED(trial, double, k),
                                 GUARDED(trial, double, k *d),
                                 GUARDED(trial, double, k *d *(terms->diagonal ? 1 : d)), NAN};
}

struct result {
    struct mixture_sums sums;
    struct matrix responsibilities, weights;
    double log_likelihood;
};

static struct result run_mixture(struct trial *trial, const struct device_array *points,
                                 struct span span, const struct mixture_terms *terms)
{
    struct result result = {.sums = guarded_sums(trial, terms)};
    result.responsibilities = result.weights = trial_matrix(trial, terms->count, (int)span.count);
    struct expectations expectations = {result.responsibilities.values, NULL, NAN};
    if (terms->freedom > 0) {
        result.weights = trial_matrix(trial, terms->count, (int)span.count);
        expectations.weights = result.weights.values;
    }
    struct em_job job = {points, span, *terms, result.sums};
    CALL(trial, em_pass, &job, 1);
    result.sums = job.sums;
    CALL(trial, expect, points, span, terms, &expectations);
    *GUARDED(trial, double, 1) = result.sums.log_likelihood;
    *GUARDED(trial, double, 1) = result.log_likelihood = expectations.log_likelihood;
    return result;
}

static void check_expectations(struct trial *trial, const double *rows,
                               const struct mixture_terms *terms, const struct result *result,
                               double tolerance)
{
    const int k = terms->count, d = terms->dimensions, n = result->weights.columns;
    const double *actual = trial_values(trial, &result->responsibilities);
    const double *weights = trial_values(trial, &result->weights), freedom = terms->freedom;
    double *m = trial_doubles(trial, k), *r = trial_doubles(trial, k);
    long double log_likelihood = 0;
    for (int i = 0; i < n; i++) {
        log_likelihood += reference_expect(terms, rows + i * d, m, r);
        for (int c = 0; c < k; c++) {
            const double u = freedom > 0 ? (freedom + d) / (freedom + m[c]) : 1;
            const double margin = tolerance * r[c] + trial_epsilon(trial);
            assert_near(actual[c * n + i], r[c], margin);
            assert_near(weights[c * n + i], r[c] * u, margin * u);
        }
    }
    assert_near(result->log_likelihood, (double)log_likelihood, tolerance * n);
    assert_near(result->sums.log_likelihood, (double)log_likelihood, tolerance * n);
}

/* A sum, and how far it may be off: by its terms' rounding, and by those that may be left out. */
struct checked_sum {
    double value, margin;
};

static void add_term(struct checked_sum *sum, double r, double margin, double factor)
{
    sum->value += r * factor;
    sum->margin += margin * fabs(factor) + margin * r;
}

/* The sums of one component: mass, weight, deviations, scatter. */
static void check_component(struct trial *trial, const double *rows,
                            const struct mixture_terms *terms, int c, const struct result *result,
                            double tolerance)
{
    const int d = terms->dimensions, n = result->weights.columns, width = terms->diagonal ? 1 : d;
    const double *mean = terms->means + c * d;
    double *r = trial_doubles(trial, n), *weights = trial_doubles(trial, n);
    matrix_get_row(&result->responsibilities, c, r);
    matrix_get_row(&result->weights, c, weights);
    struct checked_sum mass = {0}, weight = {0};
    struct checked_sum *deviations = TAKE(&trial->pool, struct checked_sum, d + d * width);
    assert_non_null(deviations);
    struct checked_sum *scatter = deviations + d;
    for (const double *x = rows; x < rows + n * d; x += d, r++, weights++) {
        const double margin = tolerance * *r + fmin(*r, 2 * trial_epsilon(trial));
        const double u = *r > 0 ? *weights / *r : 0;
        add_term(&mass, *r, margin, 1);
        add_term(&weight, *r, margin, u);
        for (int i = 0; i<d && * r> 0; i++) {
            add_term(&deviations[i], *r, margin, u * (x[i] - mean[i]));
            for (int j = 0; j < width; j++) {
                const int other = terms->diagonal ? i : j;
                add_term(&scatter[i * width + j], *r, margin,
                         u * (x[i] - mean[i]) * (x[other] - mean[other]));
            }
        }
    }
    const double least = trial_epsilon(trial);
    assert_near(result->sums.masses[c], mass.value, mass.margin + least);
    assert_near(result->sums.weights[c], weight.value, weight.margin + least);
    for (int i = 0; i < d; i++)
        assert_near(result->sums.deviations[c * d + i], deviations[i].value,
                    deviations[i].margin + least);
    for (int i = 0; i < d * width; i++)
        assert_near(result->sums.scatters[c * d * width + i], scatter[i].value,
                    scatter[i].margin + least);
}

bool mixture_case(struct trial *trial, int index)
{
    if (index == LENGTH(shapes))
        return false;
    const struct mixture_case *shape = &shapes[index];
    const int64_t n = trial_rows(trial, shape->rows);
    if (trial->small && shape->components * shape->dimensions > 500)
        return true;
    const struct blobs blobs =
        trial_blobs(trial, n, shape->dimensions, shape->components, shape->spread);
    const struct mixture_terms terms = reference_terms(trial, shape, &blobs);
    const double tolerance = reference_tolerance(trial, shape);
    const struct device_array *points = trial_load(trial, &blobs.rows);
    const struct span spans[] = {{0, n}, {n / 3, smaller(n / 2 + 1, 301)}, {n - 1, 1}};
    for (int i = 0; i < LENGTH(spans); i++) {
        const struct result result = run_mixture(trial, points, spans[i], &terms);
        if (trial->repeat)
            continue;
        const double *rows = blobs.values + spans[i].first * terms.dimensions;
        check_expectations(trial, rows, &terms, &result, tolerance);
        for (int c = 0; c < terms.count; c++)
            check_component(trial, rows, &terms, c, &result, tolerance);
    }
    return true;
}

/* A mixture starts from diagonal Gaussians so narrow that each row belongs to the nearest alone. */
bool hard_assignment_case(struct trial *trial, int index)
{
    static const double sharpness[] = {1e4, 1e8, 1e14};
    if (index == LENGTH(sharpness))
        return false;
    const struct mixture_case shape = {1000, 9, 7, true, 0, 3, false};
    const struct blobs blobs = trial_blobs(trial, shape.rows, 9, 7, shape.spread);
    double *factors = trial_doubles(trial, 7 * 9);
    for (int i = 0; i < 7 * 9; i++)
        factors[i] = sharpness[index];
    struct mixture_terms terms = reference_terms(trial, &shape, &blobs);
    terms.factors = factors;
    const struct device_array *points = trial_load(trial, &blobs.rows);
    const struct result result = run_mixture(trial, points, (struct span){0, shape.rows}, &terms);

    const double *actual = trial_values(trial, &result.responsibilities);
    double m[7], r[7], log_likelihood = 0;
    for (int i = 0; i < shape.rows; i++) {
        log_likelihood += reference_expect(&terms, blobs.values + i * 9, m, r);
        for (int c = 0; c < 7; c++)
            assert_near(actual[c * shape.rows + i], r[c], 4 * trial_epsilon(trial));
    }
    const double tolerance = reference_tolerance(trial, &shape);
    assert_near(result.sums.log_likelihood / log_likelihood, 1, tolerance);
    for (int c = 0; c < 7; c++)
        check_component(trial, blobs.values, &terms, c, &result, tolerance);
    return true;
}

static void assert_same_sums(const struct em_job *job, const struct mixture_sums *alone)
{
    const size_t k = job->terms.count, d = job->terms.dimensions, size = sizeof(double);
    assert_true(job->sums.log_likelihood == alone->log_likelihood);
    assert_memory_equal(job->sums.masses, alone->masses, k * size);
    assert_memory_equal(job->sums.weights, alone->weights, k * size);
    assert_memory_equal(job->sums.deviations, alone->deviations, k * d * size);
    assert_memory_equal(job->sums.scatters, alone->scatters,
                        k * d * (job->terms.diagonal ? 1 : d) * size);
}

/* Jobs of any sizes, kinds and widths give in one list the bytes that each gives alone. */
bool em_jobs_case(struct trial *trial, int index)
{
    enum { JOBS = 9 };
    static const int widths[] = {6, 20};
    if (index == 1)
        return false;
    const int64_t n = trial_rows(trial, 5000);
    struct em_job jobs[JOBS];
    for (int width = 0; width < LENGTH(widths); width++) {
        const struct blobs blobs = trial_blobs(trial, n, widths[width], JOBS, 1);
        const struct device_array *points = trial_load(trial, &blobs.rows);
        for (int i = width; i < JOBS; i += LENGTH(widths)) {
            const struct mixture_case shape = {n, widths[width], i + 1, i == 4, i % 3 * 4,
                                               1, false};
            const struct mixture_terms terms = reference_terms(trial, &shape, &blobs);
            jobs[i] = (struct em_job){
                points, {i * 7, i == 2 ? 0 : n / (i + 1)}, terms, guarded_sums(trial, &terms)};
        }
    }
    CALL(trial, em_pass, jobs, JOBS);
    for (int i = 0; i < JOBS; i++) {
        struct em_job alone = jobs[i];
        alone.sums = guarded_sums(trial, &alone.terms);
        CALL(trial, em_pass, &alone, 1);
        assert_same_sums(&jobs[i], &alone.sums);
    }
    return true;
}
