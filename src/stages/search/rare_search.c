/* A neuron that fired a hundred times among a million spikes has too few rows in any sample, and
 * too few to pull a split its way. Its rows are all far from the mixture, though, and near each
 * other, which the tails of the other neurons are not. */
#include "base/algebra.h"
#include "base/select.h"
#include "stages/search/collisions.h"
#include "stages/search/split_test.h"
#include "math/seeding.h"
#include "compute/device.h"

#include <math.h>

enum { MOST_PROBES = 2000, MOST_GROUPS = 64, FEWEST_NEAR_A_PROBE = 4, SHIFTS = 4 };
static const double WORST_SHARE = 0.05;

/* A group that stands beside a component, not apart from it, is that neuron's tail. */
static const double LEAST_STRENGTH = 2;

/* And one that varies more than this many times the usual is no neuron. */
static const double SNUG_VARIANCE = 1.6;

struct hunt {
    struct matrix strays; /* the worst rows, whitened by the pooled covariance */
    double *pooled, *factor;
    double radius; /* squared: two rows of one neuron mostly lie within it */

    int groups;
    double *centres, *sums; /* groups x d */
    int64_t *sizes;
    int32_t *labels;
    double *distances;
    struct pool pool;
};

static void hunt_free(struct hunt *hunt)
{
    pool_free(&hunt->pool);
}

static bool collect_strays(const struct search *search, struct hunt *hunt, sieve_error *error)
{
    const int dimensions = search->rows.columns;
    const int64_t rows = search->rows.rows;
    const float *distances = search->census.distances;
    AUTO(pool) pool = {0};
    float *ranked = TAKE(&pool, float, rows);
    TRY(pool_check(&pool, error));
    memcpy(ranked, distances, (size_t)rows * sizeof *ranked);
    const double limit = fmax(select_quantile(ranked, rows, 1 - WORST_SHARE), hunt->radius);

    hunt->strays = matrix_take(&hunt->pool, (int64_t)(WORST_SHARE * (double)rows) + 2, dimensions,
                               search->rows.precision);
    TRY(pool_check(&hunt->pool, error));
    hunt->strays.rows = 0;
    double row[SEARCH_MOST_DIMENSIONS], whitened[SEARCH_MOST_DIMENSIONS];
    for (int64_t i = 0; i < rows; i++)
        if (distances[i] > limit) {
            matrix_get_row(&search->rows, i, row);
            multiply(hunt->factor, dimensions, dimensions, row, whitened);
            matrix_set_row(&hunt->strays, hunt->strays.rows++, whitened);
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

/* Moves each centre to the mean of the strays within its radius. Of centres that meet, the largest
 * group's is kept. Size alone must drop none: a large neuron's tail has many larger than a rare
 * unit. */
static bool shift_centres(struct hunt *hunt, struct points *points, int64_t fewest,
                          sieve_error *error)
{
    const int dimensions = hunt->strays.columns;
    int64_t *sizes = hunt->sizes + hunt->groups;
    double row[SEARCH_MOST_DIMENSIONS];
    TRY(points->device->operations->assign(points, hunt->centres, hunt->groups, hunt->labels,
                                           hunt->distances, error));
    clear(hunt->sums, (int64_t)hunt->groups * dimensions);
    memset(sizes, 0, (size_t)hunt->groups * sizeof *sizes);
    for (int64_t i = 0; i < hunt->strays.rows; i++)
        if (hunt->distances[i] < hunt->radius) {
            matrix_get_row(&hunt->strays, i, row);
            add_scaled(hunt->sums + (size_t)hunt->labels[i] * dimensions, 1, row, dimensions);
            sizes[hunt->labels[i]]++;
        }

    int kept = 0;
    for (;;) {
        int largest = 0;
        for (int group = 1; group < hunt->groups; group++)
            largest = sizes[group] > sizes[largest] ? group : largest;
        if (sizes[largest] < fewest)
            break;
        double *mean = hunt->sums + (size_t)largest * dimensions;
        scale(mean, 1 / (double)sizes[largest], dimensions);
        if (!has_neighbour(hunt->centres, kept, mean, dimensions, hunt->radius)) {
            copy(hunt->centres + (size_t)kept * dimensions, mean, dimensions);
            hunt->sizes[kept++] = sizes[largest];
        }
        sizes[largest] = 0;
    }
    hunt->groups = kept;
    return true;
}

static bool find_groups(struct search *search, struct hunt *hunt, sieve_error *error)
{
    const int64_t dimensions = search->rows.columns, strays = hunt->strays.rows;
    if (strays < FEWEST_MEMBERS)
        return true;
    hunt->groups = (int)smaller(MOST_PROBES, strays / FEWEST_NEAR_A_PROBE / 2);
    hunt->centres = TAKE(&hunt->pool, double, hunt->groups *dimensions);
    hunt->sums = TAKE(&hunt->pool, double, hunt->groups *dimensions);
    hunt->sizes = TAKE(&hunt->pool, int64_t, 2L * hunt->groups);
    hunt->labels = TAKE(&hunt->pool, int32_t, strays);
    hunt->distances = TAKE(&hunt->pool, double, strays);
    TRY(pool_check(&hunt->pool, error));
    AUTO(resident) resident = {0};
    TRY(resident_load(search->cpu, &hunt->strays, &resident, error));
    TRY(seed_at_random(&hunt->strays, hunt->groups, &search->random, hunt->centres, error));
    for (int shift = 1; shift <= SHIFTS && hunt->groups > 0; shift++)
        TRY(shift_centres(hunt, resident.points,
                          shift < SHIFTS ? FEWEST_NEAR_A_PROBE : FEWEST_MEMBERS, error));
    return true;
}

/* Heavy tails are symmetric: a group in one has about as many strays opposite it, on the other side
 * of the nearest component. */
static bool is_mirrored(const struct mixture *mixture, const struct hunt *hunt, int group)
{
    const int dimensions = mixture->dimensions;
    const double *centre = hunt->centres + (size_t)group * dimensions;
    double point[SEARCH_MOST_DIMENSIONS], image[SEARCH_MOST_DIMENSIONS] = {0}, nearest = INFINITY;
    for (int component = 0; component < mixture->count; component++) {
        multiply(hunt->factor, dimensions, dimensions, mixture_mean(mixture, component), point);
        const double distance = squared_distance(point, centre, dimensions);
        for (int j = 0; distance < nearest && j < dimensions; j++)
            image[j] = 2 * point[j] - centre[j];
        nearest = fmin(distance, nearest);
    }
    int64_t opposite = 0;
    for (int64_t i = 0; i < hunt->strays.rows; i++) {
        matrix_get_row(&hunt->strays, i, point);
        opposite += squared_distance(point, image, dimensions) < hunt->radius;
    }
    return 3 * opposite > hunt->sizes[group];
}

/* The largest of the others stay. */
static void drop_mirrored(const struct mixture *mixture, struct hunt *hunt)
{
    const size_t dimensions = mixture->dimensions;
    int kept = 0;
    for (int group = 0; group < hunt->groups && kept < MOST_GROUPS; group++)
        if (!is_mirrored(mixture, hunt, group)) {
            copy(hunt->centres + kept * dimensions, hunt->centres + group * dimensions, dimensions);
            hunt->sizes[kept++] = hunt->sizes[group];
        }
    hunt->groups = kept;
}

static bool add_groups(struct search *search, const struct hunt *hunt, sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    const int dimensions = mixture->dimensions, known = mixture->count;
    double turned[SEARCH_MOST_DIMENSIONS];
    TRY(mixture_reshape(mixture, known + hunt->groups, mixture->epochs, error));
    for (int group = 0; group < hunt->groups; group++) {
        const int component = known + group;
        double *mean = mixture_mean(mixture, component);
        multiply_transposed(hunt->factor, dimensions, dimensions,
                            hunt->centres + (size_t)group * dimensions, turned);
        multiply(hunt->pooled, dimensions, dimensions, turned, mean);
        copy(mixture_covariance(mixture, component), hunt->pooled, mixture_matrix_size(mixture));
        mixture->weights[component] = (double)hunt->sizes[group] / (double)search->rows.rows;
        for (int epoch = 0; epoch < mixture->epochs; epoch++) {
            copy(mixture_path(mixture, component, epoch), mean, dimensions);
            mixture_presence(mixture, component)[epoch] =
                (double)hunt->sizes[group] / mixture->epochs;
        }
    }
    mixture_factorise(mixture);
    return true;
}

/* A new component stays if it is tight, and apart from each earlier one that it touches. */
static bool is_believed(const struct search *search, int component, const bool *rejected,
                        bool *believed, sieve_error *error)
{
    const struct census *census = &search->census;
    const struct members members = census->members[component];
    *believed = members.count >= FEWEST_MEMBERS &&
                census_is_snug(census, component, SNUG_VARIANCE * search->rows.columns);
    for (int other = 0; *believed && other < component; other++) {
        struct pair_evidence evidence;
        if (rejected[other] || census->rivals[component * search->mixture.count + other] == 0)
            continue;
        TRY(weigh_pair(search, &search->mixture, census->members, component, other, &evidence,
                       error));
        *believed = evidence.strength >= LEAST_STRENGTH;
    }
    return true;
}

bool add_rare_components(struct search *search, sieve_error *error)
{
    struct mixture *mixture = &search->mixture;
    const int dimensions = mixture->dimensions, known = mixture->count;
    AUTO(hunt) hunt = {.radius = 2 * (dimensions + sqrt(2.0 * dimensions))};
    hunt.pooled = TAKE(&hunt.pool, double, mixture_matrix_size(mixture));
    hunt.factor = TAKE(&hunt.pool, double, mixture_matrix_size(mixture));
    bool *rejected = TAKE(&hunt.pool, bool, known + MOST_GROUPS);
    TRY(pool_check(&hunt.pool, error));
    mixture_pooled(mixture, hunt.pooled);
    whitening_factor(hunt.pooled, dimensions, hunt.factor);
    TRY(collect_strays(search, &hunt, error) && find_groups(search, &hunt, error));
    drop_mirrored(mixture, &hunt);

    if (hunt.groups > 0)
        TRY(add_groups(search, &hunt, error) && search_count(search, error));
    for (int component = known; component < mixture->count; component++) {
        bool believed = false;
        TRY(is_believed(search, component, rejected, &believed, error));
        rejected[component] = !believed;
    }
    if (search->lore && search->lore->collide)
        TRY(reject_collisions(search, known, hunt.factor, rejected, error));
    mixture_remove(mixture, rejected);
    return true;
}
