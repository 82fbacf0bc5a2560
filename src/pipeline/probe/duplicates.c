#include "pipeline/probe/duplicates.h"

#include <stdatomic.h>

/* In seconds. Spikes within the first lag coincide, which is sooner than any synapse acts. The lags
 * from the second to the third give the rate of chance. */
static const double TOGETHER = 0.0005, FLANK_START = 0.001, FLANK_END = 0.003;

/* Two units share spikes if they lie within RADIUS micrometres, and coincide at least FEWEST more
 * times than TIMES_CHANCE times chance, and in at least LEAST_SHARE of the rarer one's spikes. */
static const double RADIUS = 300, TIMES_CHANCE = 5, FEWEST = 8, LEAST_SHARE = 0.05;

struct pair_counts {
    _Atomic uint32_t together, on_flanks;
};

struct unit {
    struct point position;
    float energy;
    int64_t spikes;
};

struct pairing {
    const int64_t *frames;
    int32_t *labels;
    int64_t count, label_count;
    double rate;
    struct unit *units;        /* by label */
    struct pair_counts *pairs; /* by the lower label, and then the higher */
};

/* NULL unless the labels are those of two units that are near each other. */
static struct pair_counts *pair_of(const struct pairing *pairing, int32_t a, int32_t b)
{
    if (a == b || a == 0 || b == 0 ||
        point_distance(pairing->units[a].position, pairing->units[b].position) > RADIUS)
        return NULL;
    return &pairing->pairs[smaller(a, b) * pairing->label_count + larger(a, b)];
}

static double lag_between(const struct pairing *pairing, int64_t first, int64_t second)
{
    return (double)(pairing->frames[second] - pairing->frames[first]) / pairing->rate;
}

static void count_pairs(const struct pairing *pairing, int threads)
{
    for (int64_t i = 0; i < pairing->count; i++)
        pairing->units[pairing->labels[i]].spikes++;
#pragma omp parallel for num_threads(threads)
    for (int64_t i = 0; i < pairing->count; i++)
        for (int64_t j = i + 1; j < pairing->count && lag_between(pairing, i, j) <= FLANK_END;
             j++) {
            struct pair_counts *pair = pair_of(pairing, pairing->labels[i], pairing->labels[j]);
            if (pair && lag_between(pairing, i, j) <= TOGETHER)
                atomic_fetch_add_explicit(&pair->together, 1, memory_order_relaxed);
            else if (pair && lag_between(pairing, i, j) > FLANK_START)
                atomic_fetch_add_explicit(&pair->on_flanks, 1, memory_order_relaxed);
        }
}

static bool share_spikes(const struct pairing *pairing, int32_t a, int32_t b)
{
    const struct pair_counts *pair = pair_of(pairing, a, b);
    if (!pair)
        return false;
    const double chance = pair->on_flanks * TOGETHER / (FLANK_END - FLANK_START);
    const double fewer = (double)smaller(pairing->units[a].spikes, pairing->units[b].spikes);
    return pair->together >= fmax(FEWEST + TIMES_CHANCE * chance, LEAST_SHARE * fewer);
}

bool duplicates_unlabel(const struct probe_model *model, const struct probe_sorting *sorting,
                        int threads, sieve_error *error)
{
    AUTO(pool) pool = {0};
    const int64_t label_count = probe_unit_count(model) + 1;
    struct unit *units = TAKE(&pool, struct unit, label_count);
    int32_t *labels = sorting->labels.items;
    const struct pairing pairing = {sorting->frames.items,
                                    labels,
                                    sorting->count,
                                    label_count,
                                    model->preprocessing.sample_rate,
                                    units,
                                    TAKE(&pool, struct pair_counts, (label_count * label_count))};
    TRY(pool_check(&pool, error));
    for (int64_t label = 1; label < label_count; label++) {
        const int template_id = probe_unit_template(model, label - 1);
        units[label] = (struct unit){model->bank.positions[template_id],
                                     .energy = template_energy(model, &model->bank, template_id)};
    }
    count_pairs(&pairing, threads);
    const float *probabilities = sorting->probabilities.items;
    for (int64_t i = 0; i < pairing.count; i++)
        for (int64_t j = i + 1; j < pairing.count && lag_between(&pairing, i, j) <= TOGETHER; j++)
            if (share_spikes(&pairing, labels[i], labels[j])) {
                const int64_t lesser = units[labels[i]].energy < units[labels[j]].energy ? i : j;
                sorting->expected[labels[lesser] - 1] -= probabilities[lesser];
                labels[lesser] = 0;
            }
    return true;
}
