#include "stages/search/pairs.h"

#include <stdlib.h>

static const struct merge_parameters *const parameters = &search_parameters.merge;

static int by_falling_overlap(const void *left, const void *right)
{
    const struct pair *x = left, *y = right;
    if (x->overlap != y->overlap)
        return x->overlap > y->overlap ? -1 : 1;
    return x->a != y->a ? x->a - y->a : x->b - y->b;
}

/* `seen` is a zero for each component. Returns the number of pairs. */
static int list_pairs(const struct assignments *assignments, int64_t components, int *seen,
                      struct pair *pairs)
{
    int64_t all = 0;
    for (int a = 0; a < components; a++)
        for (int b = 0; b < a; b++) {
            const double overlap = assignments_overlap(assignments, components, a, b);
            if (overlap > parameters->least_overlap)
                pairs[all++] = (struct pair){b, a, .overlap = overlap};
        }
    qsort(pairs, all, sizeof *pairs, by_falling_overlap);
    int count = 0;
    for (int64_t i = 0; i < all; i++)
        if (smaller(seen[pairs[i].a]++, seen[pairs[i].b]++) < parameters->neighbours)
            pairs[count++] = pairs[i];
    return count;
}

bool pairs_test(const struct search *search, double farthest, struct pool *pool,
                struct pair **pairs, int *count, sieve_error *error)
{
    const int64_t components = search->mixture.count;
    struct pair *list = *pairs = TAKE(pool, struct pair, (components * components / 2));
    int *seen = TAKE(pool, int, components);
    TRY(pool_check(pool, error));
    *count = list_pairs(&search->assignments, components, seen, list);

    bool done = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : done) num_threads(search->points->device->threads)
    for (int i = 0; i < *count; i++) {
        sieve_error shortage;
        done = test_near_pair(search, list[i].a, list[i].b, farthest, &list[i].test, &shortage) &&
               done;
    }
    return done || FAIL(error, SIEVE_NO_MEMORY, "out of memory while comparing components");
}
