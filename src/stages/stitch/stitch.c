#include "stages/stitch/stitch.h"

#include "base/parallel.h"
#include "stages/stitch/comparison.h"
#include "stages/stitch/echoes.h"
#include "stages/stitch/refractory_gap.h"

#include <string.h>

/* Templates further apart than this, in micrometres, are not compared. */
static const double JOINING_RADIUS = 40;

/* Clusters that share a refractory period may differ this many times as much as others. */
static const double REFRACTORY_EXCESS = 6;

/* The cluster whose template is most like a given one's. */
struct partner {
    int cluster;
    struct template_comparison comparison;
};

struct stitching {
    const struct snippet_set *set;
    struct snippet_cluster *clusters; /* one that has been joined to another has no members */
    struct template_bank bank;
    struct template_support *supports;
    struct partner *partners;
    bool *changed;
    bool *taken; /* for each snippet */
    struct pool pool;
};

static void stitching_free(struct stitching *stitching)
{
    pool_free(&stitching->pool);
}

static bool fit_if_changed(void *context, int64_t index, sieve_error *error)
{
    const struct stitching *stitching = context;
    return !stitching->changed[index] || stitching->clusters[index].count == 0 ||
           template_interpolation_fit(stitching->set, &stitching->clusters[index], &stitching->bank,
                                      (int)index, &stitching->supports[index], error);
}

static struct template_comparison compare(const struct stitching *stitching, int first, int second)
{
    const struct snippet_set *set = stitching->set;
    struct template_comparison comparison = templates_compare(
        set->model, &stitching->bank, stitching->supports, first, second, (float)REFRACTORY_EXCESS);
    if (comparison.excess < 1 || !(comparison.excess < REFRACTORY_EXCESS))
        return comparison;
    const bool first_busier = stitching->bank.rates[first] >= stitching->bank.rates[second];
    const int template_id =
        cluster_main_template(set, &stitching->clusters[first_busier ? first : second]);
    if (template_id >= 0 &&
        cluster_avoids_template(set, &stitching->clusters[first_busier ? second : first],
                                template_id))
        comparison.excess /= (float)REFRACTORY_EXCESS;
    return comparison;
}

static bool find_partner(void *context, int64_t index, sieve_error *error)
{
    (void)error;
    const struct stitching *stitching = context;
    const struct template_bank *bank = &stitching->bank;
    struct partner *partner = &stitching->partners[index];
    const bool afresh = stitching->changed[index] ||
                        (partner->cluster >= 0 && stitching->changed[partner->cluster]);
    if (afresh)
        *partner = (struct partner){-1, {0, 1}};
    for (int other = 0; stitching->clusters[index].count > 0 && other < bank->count; other++) {
        if (other == index || stitching->clusters[other].count == 0 ||
            !(afresh || stitching->changed[other]) ||
            point_distance(bank->positions[index], bank->positions[other]) > JOINING_RADIUS)
            continue;
        /* The lower index goes first, so that both clusters get the same result. */
        struct template_comparison comparison =
            compare(stitching, (int)smaller(index, other), (int)larger(index, other));
        comparison.lag *= index < other ? 1 : -1;
        if (comparison.excess < partner->comparison.excess)
            *partner = (struct partner){other, comparison};
    }
    return true;
}

/* Moves the partner's members into this cluster, without repeating any. */
static bool join(struct stitching *stitching, int index, sieve_error *error)
{
    const struct partner *partner = &stitching->partners[index];
    struct snippet_cluster *own = &stitching->clusters[index];
    struct snippet_cluster *other = &stitching->clusters[partner->cluster];
    const float lag = stitching->supports[partner->cluster].centring + partner->comparison.lag -
                      stitching->supports[index].centring;
    struct member *members = TAKE(&stitching->pool, struct member, own->count + other->count);
    TRY(pool_check(&stitching->pool, error));
    memcpy(members, own->members, (size_t)own->count * sizeof *members);
    own->members = members;
    for (int i = 0; i < own->count; i++)
        stitching->taken[members[i].snippet] = true;
    for (const struct member *member = other->members; member < other->members + other->count;
         member++)
        if (!stitching->taken[member->snippet])
            members[own->count++] =
                (struct member){member->snippet, member->lag + lag, member->weight};
    for (int i = 0; i < own->count; i++)
        stitching->taken[members[i].snippet] = false;
    other->count = 0;
    stitching->changed[index] = stitching->changed[partner->cluster] = true;
    return true;
}

/* Joins the pairs that are each other's nearest, the smaller to the larger. */
static bool join_partners(struct stitching *stitching, bool *joined, sieve_error *error)
{
    const struct snippet_cluster *clusters = stitching->clusters;
    memset(stitching->changed, 0, (size_t)stitching->bank.count * sizeof *stitching->changed);
    *joined = false;
    for (int index = 0; index < stitching->bank.count; index++) {
        const int other = stitching->partners[index].cluster;
        if (other > index && stitching->partners[other].cluster == index) {
            TRY(join(stitching, clusters[index].count >= clusters[other].count ? index : other,
                     error));
            *joined = true;
        }
    }
    return true;
}

/* The units come first, and then the echoes. */
static bool keep_templates(struct stitching *stitching, int threads, struct template_bank *bank,
                           struct pool *pool, sieve_error *error)
{
    const struct snippet_set *set = stitching->set;
    const struct snippet_cluster *clusters = stitching->clusters;
    const int count = stitching->bank.count;
    bool *echoes = TAKE(&stitching->pool, bool, count);
    TRY(pool_check(&stitching->pool, error) &&
        echoes_find(set, clusters, &stitching->bank, threads, echoes, error));
    bank->count = bank->echoes = 0;
    for (int index = 0; index < count; index++) {
        bank->count += clusters[index].count > 0;
        bank->echoes += echoes[index];
    }
    TRY(template_bank_allocate(set->model, bank, pool, error));
    for (int index = 0, unit = 0, echo = template_bank_units(bank); index < count; index++)
        if (clusters[index].count > 0)
            template_bank_copy(set->model, &stitching->bank, index, bank,
                               echoes[index] ? echo++ : unit++);
    return true;
}

bool stitch_clusters(const struct snippet_set *set, struct snippet_cluster *clusters, int count,
                     int threads, struct template_bank *bank, struct pool *pool, sieve_error *error)
{
    AUTO(stitching) stitching = {set, clusters, .bank = *bank};
    stitching.bank.count = count;
    stitching.supports = TAKE(&stitching.pool, struct template_support, count);
    stitching.partners = TAKE(&stitching.pool, struct partner, count);
    stitching.changed = TAKE(&stitching.pool, bool, count);
    stitching.taken = TAKE(&stitching.pool, bool, set->count);
    TRY(template_bank_allocate(set->model, &stitching.bank, &stitching.pool, error));
    for (int index = 0; index < count; index++)
        stitching.changed[index] = true;
    for (bool joined = true; joined;)
        TRY(parallel_for(count, threads, fit_if_changed, &stitching, error) &&
            parallel_for(count, threads, find_partner, &stitching, error) &&
            join_partners(&stitching, &joined, error));
    return keep_templates(&stitching, threads, bank, pool, error);
}
