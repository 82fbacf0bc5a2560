#include "stages/search/collisions.h"

#include "base/algebra.h"

static const struct rare_parameters *const parameters = &search_parameters.rare;

enum { COLLISION_LAGS = 128 };

static bool could_make(const struct search *search, int a, int b, int component)
{
    const struct members *members = search->assignments.members;
    return (double)members[component].count <
           parameters->collision_share * (double)smaller(members[a].count, members[b].count);
}

/* Whether any of the points, one for each lag, is near the mean. They are whitened already. */
static bool passes_near(const double *points, int dimensions, const double *factor,
                        const double *mean)
{
    double whitened[SEARCH_MOST_DIMENSIONS];
    multiply(factor, dimensions, dimensions, mean, whitened);
    for (size_t lag = 0; lag < COLLISION_LAGS; lag++)
        if (squared_distance(points + lag * dimensions, whitened, dimensions) <
            parameters->collision_distance * parameters->collision_distance)
            return true;
    return false;
}

static void trace_collisions(const struct search *search, int a, int b, const double *factor,
                             double *points)
{
    const struct mixture *mixture = &search->mixture;
    const int dimensions = mixture->dimensions;
    double point[SEARCH_MOST_DIMENSIONS];
    search->waveform_prior->collide(search->waveform_prior->context, mixture_mean(mixture, a),
                                    mixture_mean(mixture, b), COLLISION_LAGS, points);
    for (size_t start = 0; start < (size_t)COLLISION_LAGS * dimensions; start += dimensions) {
        copy(point, points + start, dimensions);
        multiply(factor, dimensions, dimensions, point, points + start);
    }
}

bool reject_collisions(const struct search *search, int known, const double *factor, bool *rejected,
                       sieve_error *error)
{
    const struct mixture *mixture = &search->mixture;
    AUTO(pool) pool = {0};
    double *points = TAKE(&pool, double, (int64_t)COLLISION_LAGS * mixture->dimensions);
    TRY(pool_check(&pool, error));
    for (int a = 0; a < known; a++)
        for (int b = 0; b < known; b++) {
            bool traced = false;
            for (int component = known; component < mixture->count; component++) {
                if (rejected[component] || !could_make(search, a, b, component))
                    continue;
                if (!traced)
                    trace_collisions(search, a, b, factor, points);
                traced = true;
                rejected[component] = passes_near(points, mixture->dimensions, factor,
                                                  mixture_mean(mixture, component));
            }
        }
    return true;
}
