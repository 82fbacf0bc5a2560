/* A neuron that fired a hundred times among a million spikes has too few rows in any sample, and
 * too few to pull a split its way. Its rows are all far from the mixture, though, and near each
 * other, which the tails of the other neurons are not. */
#include "base/algebra.h"
#include "base/select.h"
#include "compute/device.h"
#include "math/seeding.h"
#include "stages/search/collisions.h"
#include "stages/search/split_test.h"

#include <math.h>

static const struct rare_parameters *const parameters = &search_parameters.rare;

struct rare_search {
    struct matrix outliers; /* the worst rows, whitened by the pooled covariance */
    double *pooled, *factor;
    double radius; /* squared: two rows of one neuron mostly lie within it */

    int groups;
    double *centres, *sums; /* groups x d */
    int64_t *sizes;
    int32_t *labels;
    double *distances;
    struct pool pool;
};

static void rare_search_free(struct rare_search *rare_search)
{
    pool_free(&rare_search->pool);
}

/* The distance that only the worst rows exceed. An even sample of the rows shows it well enough. */
static bool find_limit(const float *distances, int64_t rows, double *limit, sieve_error *error)
{
    const int64_t count = smaller(rows, 1 << 18);
    AUTO(pool) pool = {0};
    float *sample = TAKE(&pool, float, count);
    TRY(pool_check(&pool, error));
    for (int64_t i = 0; i < count; i++)
        sample[i] = distances[i * rows / count];
    *limit = select_quantile(sample, count, 1 - parameters->worst_share);
    return true;
}

static bool collect_outliers(const struct search *search, struct rare_search *rare_search,
                             sieve_error *error)
{
    const int dimensions = search->rows.columns;
    const int64_t rows = search->rows.rows;
    const struct device *device = search->points->device;
    const struct classifier_terms terms = mixture_classifier_terms(&search->mixture);
    AUTO(pool) pool = {0};
    const struct classification found = {.distances = TAKE(&pool, float, rows)};
    int64_t *worst = TAKE(&pool, int64_t, rows), count = 0;
    double limit = 0;
    TRY(pool_check(&pool, error) &&
        device->cluster->classify(search->points, search->times, &terms, &found, error) &&
        find_limit(found.distances, rows, &limit, error));
    limit = fmax(limit, rare_search->radius);
    for (int64_t i = 0; i < rows; i++)
        if (found.distances[i] > limit)
            worst[count++] = i;

    rare_search->outliers =
        matrix_take(&rare_search->pool, count, dimensions, search->rows.precision);
    TRY(pool_check(&rare_search->pool, error));
#pragma omp parallel for num_threads(device->threads)
    for (int64_t i = 0; i < count; i++) {
        double row[SEARCH_MOST_DIMENSIONS], whitened[SEARCH_MOST_DIMENSIONS];
        matrix_get_row(&search->rows, worst[i], row);
        multiply(rare_search->factor, dimensions, dimensions, row, whitened);
        matrix_set_row(&rare_search->outliers, i, whitened);
    }
    return true;
}

static bool has_neighbour(const double *centres, int count, const double *centre, int dimensions,
                          double radius)
{
    for (size_t other = 0; other < (size_t)count; other++)
        if (squared_distance(centres + other * dimensions, centre, dimensions) < radius)
            return true;
    return false;
}

/* Moves each centre to the mean of the outliers within its radius. Of centres that meet, the
 * largest group's is kept. Groups are not ranked out by size, since a large neuron's tail holds
 * many groups that are larger than a rare unit. */
static bool shift_centres(struct rare_search *rare_search, const struct device_array *points,
                          int64_t fewest, sieve_error *error)
{
    const int dimensions = rare_search->outliers.columns;
    int64_t *sizes = rare_search->sizes + rare_search->groups;
    double row[SEARCH_MOST_DIMENSIONS];
    TRY(points->device->cluster->assign(points, rare_search->centres, rare_search->groups,
                                        rare_search->labels, rare_search->distances, error));
    clear(rare_search->sums, (int64_t)rare_search->groups * dimensions);
    memset(sizes, 0, (size_t)rare_search->groups * sizeof *sizes);
    for (int64_t i = 0; i < rare_search->outliers.rows; i++)
        if (rare_search->distances[i] < rare_search->radius) {
            matrix_get_row(&rare_search->outliers, i, row);
            add_scaled(rare_search->sums + (size_t)rare_search->labels[i] * dimensions, 1, row,
                       dimensions);
            sizes[rare_search->labels[i]]++;
        }

    int kept = 0;
    for (;;) {
        int largest = 0;
        for (int group = 1; group < rare_search->groups; group++)
            largest = sizes[group] > sizes[largest] ? group : largest;
        if (sizes[largest] < fewest)
            break;
        double *mean = rare_search->sums + (size_t)largest * dimensions;
        scale(mean, 1 / (double)sizes[largest], dimensions);
        if (!has_neighbour(rare_search->centres, kept, mean, dimensions, rare_search->radius)) {
            copy(rare_search->centres + (size_t)kept * dimensions, mean, dimensions);
            rare_search->sizes[kept++] = sizes[largest];
        }
        sizes[largest] = 0;
    }
    rare_search->groups = kept;
    return true;
}

static bool find_groups(struct search *search, struct rare_search *rare_search, sieve_error *error)
{
    const int64_t dimensions = search->rows.columns, outliers = rare_search->outliers.rows;
    if (outliers < search_parameters.prune.fewest_rows)
        return true;
    rare_search->groups =
        (int)smaller(parameters->most_seeds, outliers / parameters->fewest_seed_rows / 2);
    rare_search->centres = TAKE(&rare_search->pool, double, rare_search->groups *dimensions);
    rare_search->sums = TAKE(&rare_search->pool, double, rare_search->groups *dimensions);
    rare_search->sizes = TAKE(&rare_search->pool, int64_t, 2L * rare_search->groups);
    rare_search->labels = TAKE(&rare_search->pool, int32_t, outliers);
    rare_search->distances = TAKE(&rare_search->pool, double, outliers);
    TRY(pool_check(&rare_search->pool, error));
    AUTO(device_array) uploaded = {0};
    TRY(device_upload_matrix(search->points->device, &rare_search->outliers, &uploaded, error));
    TRY(seed_at_random(&rare_search->outliers, rare_search->groups, &search->random,
                       rare_search->centres, error));
    for (int shift = 1; shift <= parameters->shifts && rare_search->groups > 0; shift++)
        TRY(shift_centres(rare_search, &uploaded,
                          shift < parameters->shifts ? parameters->fewest_seed_rows
                                                     : search_parameters.prune.fewest_rows,
                          error));
    return true;
}

/* Heavy tails are symmetric: a group in one has about as many outliers opposite it, on the other
 * side of the nearest component. */
static bool is_mirrored(const struct mixture *mixture, const struct rare_search *rare_search,
                        int group, int threads)
{
    const int dimensions = mixture->dimensions;
    const double *centre = rare_search->centres + (size_t)group * dimensions;
    double point[SEARCH_MOST_DIMENSIONS], image[SEARCH_MOST_DIMENSIONS] = {0}, nearest = INFINITY;
    for (int component = 0; component < mixture->count; component++) {
        multiply(rare_search->factor, dimensions, dimensions, mixture_mean(mixture, component),
                 point);
        const double distance = squared_distance(point, centre, dimensions);
        for (int j = 0; distance < nearest && j < dimensions; j++)
            image[j] = 2 * point[j] - centre[j];
        nearest = fmin(distance, nearest);
    }
    int64_t opposite = 0;
#pragma omp parallel for private(point) reduction(+ : opposite) num_threads(threads)
    for (int64_t i = 0; i < rare_search->outliers.rows; i++) {
        matrix_get_row(&rare_search->outliers, i, point);
        opposite += squared_distance(point, image, dimensions) < rare_search->radius;
    }
    return (double)opposite > parameters->most_mirrored_share * (double)rare_search->sizes[group];
}

/* Drops the mirrored groups, and keeps the largest of the rest. */
static void drop_mirrored(const struct mixture *mixture, struct rare_search *rare_search,
                          int threads)
{
    const size_t dimensions = mixture->dimensions;
    int kept = 0;
    for (int group = 0; group < rare_search->groups && kept < parameters->most_groups; group++)
        if (!is_mirrored(mixture, rare_search, group, threads)) {
            copy(rare_search->centres + kept * dimensions,
                 rare_search->centres + group * dimensions, dimensions);
            rare_search->sizes[kept++] = rare_search->sizes[group];
        }
    rare_search->groups = kept;
}

static bool add_groups(struct search *search, const struct rare_search *rare_search,
                       sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    const int dimensions = mixture->dimensions, known = mixture->count;
    double turned[SEARCH_MOST_DIMENSIONS];
    TRY(mixture_reshape(mixture, known + rare_search->groups, mixture->epochs, error));
    for (int group = 0; group < rare_search->groups; group++) {
        const int component = known + group;
        double *mean = mixture_mean(mixture, component);
        multiply_transposed(rare_search->factor, dimensions, dimensions,
                            rare_search->centres + (size_t)group * dimensions, turned);
        multiply(rare_search->pooled, dimensions, dimensions, turned, mean);
        copy(mixture_covariance(mixture, component), rare_search->pooled,
             mixture_matrix_size(mixture));
        mixture->weights[component] = (double)rare_search->sizes[group] / (double)search->rows.rows;
        for (int epoch = 0; epoch < mixture->epochs; epoch++) {
            copy(mixture_path(mixture, component, epoch), mean, dimensions);
            mixture_presence(mixture, component)[epoch] =
                (double)rare_search->sizes[group] / mixture->epochs;
        }
    }
    mixture_factorise(mixture);
    return true;
}

/* A new component stays if it is tight, and apart from each earlier one that it touches. */
static bool stands_apart(const struct search *search, int component, const bool *rejected,
                         bool *apart, sieve_error *error)
{
    const struct assignments *assignments = &search->assignments;
    const struct members members = assignments->members[component];
    *apart = members.count >= search_parameters.prune.fewest_rows &&
             assignments_are_compact(assignments, component,
                                     parameters->most_variance * search->rows.columns);
    for (int other = 0; *apart && other < component; other++) {
        struct split_test test;
        if (rejected[other] || assignments->overlap[component * search->mixture.count + other] == 0)
            continue;
        TRY(test_pair(search, &search->mixture, assignments->members, component, other, &test,
                      error));
        *apart = test.strength >= parameters->least_strength;
    }
    return true;
}

bool add_rare_components(struct search *search, sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    const int dimensions = mixture->dimensions, known = mixture->count;
    AUTO(rare_search) rare_search = {.radius = 2 * (dimensions + sqrt(2.0 * dimensions))};
    rare_search.pooled = TAKE(&rare_search.pool, double, mixture_matrix_size(mixture));
    rare_search.factor = TAKE(&rare_search.pool, double, mixture_matrix_size(mixture));
    bool *rejected = TAKE(&rare_search.pool, bool, known + parameters->most_groups);
    TRY(pool_check(&rare_search.pool, error));
    mixture_pooled(mixture, rare_search.pooled);
    whitening_factor(rare_search.pooled, dimensions, rare_search.factor);
    TRY(collect_outliers(search, &rare_search, error) && find_groups(search, &rare_search, error));
    drop_mirrored(mixture, &rare_search, search->points->device->threads);

    if (rare_search.groups > 0)
        TRY(add_groups(search, &rare_search, error) && search_assign(search, error));
    for (int component = known; component < mixture->count; component++) {
        bool apart = false;
        TRY(stands_apart(search, component, rejected, &apart, error));
        rejected[component] = !apart;
    }
    if (search->waveform_prior && search->waveform_prior->collide)
        TRY(reject_collisions(search, known, rare_search.factor, rejected, error));
    mixture_remove(mixture, rejected);
    return true;
}
