#include "pipeline/probe/snippet_store.h"

#include <string.h>

enum { SNIPPETS_A_CHANNEL = 4000, SLAB_BYTES = 32 << 20 };

void snippet_store_free(struct snippet_store *store)
{
    dynamic_array_free(&store->snippets);
    dynamic_array_free(&store->ranks);
    pool_free(&store->pool);
}

void snippet_store_begin(struct snippet_store *store, const struct probe_model *model,
                         float kept_share)
{
    store->model = model;
    store->kept_share = kept_share;
    store->snippets.bytes = store->ranks.bytes = 0;
}

static int64_t count_snippets(const struct snippet_store *store)
{
    return (int64_t)(store->snippets.bytes / sizeof(struct snippet));
}

static int64_t snippet_values(const struct snippet_store *store)
{
    return (int64_t)store->model->preprocessing.sites.width * BASIS_SIZE;
}

static int64_t slab_snippets(const struct snippet_store *store)
{
    return SLAB_BYTES / (int64_t)sizeof(int16_t) / snippet_values(store);
}

/* Moves a snippet's coefficients to their place in the slabs. */
static void place(const struct snippet_store *store, int64_t index, struct snippet *snippet)
{
    const int64_t values = snippet_values(store), each = slab_snippets(store);
    snippet->coefficients = memmove(store->slabs[index / each] + index % each * values,
                                    snippet->coefficients, sizeof(int16_t) * values);
}

static bool make_room(struct snippet_store *store, int64_t count, sieve_error *error)
{
    while (store->slab_count * slab_snippets(store) < count) {
        store->slabs =
            pool_grow(&store->pool, store->slabs, store->slab_count, sizeof *store->slabs);
        int16_t *slab = pool_take(&store->pool, SLAB_BYTES, 1);
        TRY(pool_check(&store->pool, error));
        store->slabs[store->slab_count++] = slab;
    }
    return true;
}

/* Drops the snippets of a fifth of the blocks. */
static void thin(struct snippet_store *store)
{
    struct snippet *snippets = store->snippets.items;
    float *ranks = store->ranks.items;
    store->kept_share *= 0.8F;
    int64_t kept = 0;
    for (int64_t i = 0; i < count_snippets(store); i++)
        if (ranks[i] < store->kept_share) {
            snippets[kept] = snippets[i];
            place(store, kept, &snippets[kept]);
            ranks[kept++] = ranks[i];
        }
    store->snippets.bytes = kept * sizeof *snippets;
    store->ranks.bytes = kept * sizeof *ranks;
}

bool snippet_store_add(struct snippet_store *store, const struct block_findings *findings,
                       sieve_error *error)
{
    if (findings->rank >= store->kept_share)
        return true;
    TRY(make_room(store, count_snippets(store) + findings->snippet_count, error));
    for (int i = 0; i < findings->snippet_count; i++) {
        struct snippet snippet = findings->snippets[i];
        snippet.frame += findings->first;
        place(store, count_snippets(store), &snippet);
        TRY(dynamic_array_append(&store->snippets, &snippet, sizeof snippet, error) &&
            dynamic_array_append(&store->ranks, &findings->rank, sizeof findings->rank, error));
    }
    if (count_snippets(store) >
        (int64_t)SNIPPETS_A_CHANNEL * store->model->preprocessing.sites.count)
        thin(store);
    return true;
}

bool snippet_store_view(const struct snippet_store *store, struct snippet_set *set,
                        struct pool *pool, sieve_error *error)
{
    const struct probe_model *model = set->model;
    set->count = count_snippets(store);
    set->snippets = store->snippets.items;
    set->ranks = store->ranks.items;
    set->shifts = TAKE(pool, float, set->count);
    TRY(pool_check(pool, error));
    for (int64_t i = 0; i < set->count; i++) {
        struct snippet *snippet = &set->snippets[i];
        const double seconds = (double)snippet->frame / model->preprocessing.sample_rate;
        snippet->share = fminf(snippet->share, store->kept_share);
        set->shifts[i] =
            snippet->position.y - motion_undo(&model->motion, seconds, snippet->position.y);
    }
    return true;
}
