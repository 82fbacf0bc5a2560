#include "stages/stitch/echoes.h"

#include "base/parallel.h"
#include "stages/stitch/refractory_gap.h"

/* An echo's source lies within this many micrometres, and is this many times as large. Where the
 * contacts are too dense for a site to hold a spike's field, it need only be larger. */
static const double SIZE_RATIO = 3, RADIUS = 500;

/* The lags from the source that are tried, in steps of a tenth of a millisecond. Most of an echo's
 * spikes fall in a few neighbouring steps. No synapse drives a neuron that reliably. */
static const double STEP_SECONDS = 0.0001;
enum { STEPS_BEFORE = 20, STEPS = 60, STEPS_TOGETHER = 4 };

/* A lag counts if it has this many times the pairs of the average lag, and this many more. */
enum { TIMES_CHANCE = 4, FEWEST_PAIRS = 5 };

enum { MOST_MEMBERS = 500 };

struct origin {
    int template_id; /* that matched the cluster's spikes, or -1 */
    float energy;
};

struct echo_search {
    const struct snippet_set *set;
    const struct snippet_cluster *clusters;
    const struct template_bank *bank;
    struct origin *origins; /* for each cluster */
    bool *echoes;
};

/* Marks those of `count` evenly chosen members whose lag from the template's spikes is the
 * commonest one. */
static void mark_members(const struct snippet_set *set, const struct snippet_cluster *cluster,
                         int count, int template_id, bool *marked)
{
    const double step = STEP_SECONDS * set->model->preprocessing.sample_rate;
    const struct frame_train train = template_train(set, template_id);
    int steps[MOST_MEMBERS], pairs[STEPS] = {0}, total = 0, most = 0, best = 0;
    for (int i = 0; i < count; i++) {
        const struct snippet *snippet =
            &set->snippets[cluster->members[(int64_t)i * cluster->count / count].snippet];
        const int64_t latest = snippet->frame + lrint(STEPS_BEFORE * step);
        const int64_t last = frame_train_find(train, latest + 1) - 1;
        const bool paired = last >= 0 && snippet->template_id != template_id;
        steps[i] = paired ? (int)fmin((double)(latest - train.frames[last]) / step, STEPS) : STEPS;
        if (steps[i] < STEPS) {
            pairs[steps[i]]++;
            total++;
        }
    }
    for (int first = 0; first + STEPS_TOGETHER <= STEPS; first++) {
        int sum = 0;
        for (int i = first; i < first + STEPS_TOGETHER; i++)
            sum += pairs[i];
        best = sum > most ? first : best;
        most = (int)larger(sum, most);
    }
    if (most >= FEWEST_PAIRS + TIMES_CHANCE * total * STEPS_TOGETHER / STEPS)
        for (int i = 0; i < count; i++)
            marked[i] = marked[i] || (steps[i] >= best && steps[i] < best + STEPS_TOGETHER);
}

static bool judge_cluster(void *context, int64_t index, sieve_error *error)
{
    (void)error;
    const struct echo_search *search = context;
    const struct point *positions = search->bank->positions;
    const int count = (int)smaller(search->clusters[index].count, MOST_MEMBERS);
    const bool cut_short = search->set->model->preprocessing.sites.width == SITE_MOST_CHANNELS;
    const double least = (cut_short ? 1 : SIZE_RATIO * SIZE_RATIO) * search->origins[index].energy;
    bool marked[MOST_MEMBERS] = {0};
    for (int other = 0; count > 0 && other < search->bank->count; other++)
        if (search->origins[other].template_id >= 0 && search->origins[other].energy > least &&
            point_distance(positions[index], positions[other]) <= RADIUS)
            mark_members(search->set, &search->clusters[index], count,
                         search->origins[other].template_id, marked);
    int echoes = 0;
    for (int i = 0; i < count; i++)
        echoes += marked[i];
    search->echoes[index] = 2 * echoes > count;
    return true;
}

bool echoes_find(const struct snippet_set *set, const struct snippet_cluster *clusters,
                 const struct template_bank *bank, int threads, bool *echoes, sieve_error *error)
{
    AUTO(pool) pool = {0};
    struct echo_search search = {set, clusters, bank, TAKE(&pool, struct origin, bank->count),
                                 echoes};
    TRY(pool_check(&pool, error));
    for (int index = 0; index < bank->count; index++)
        search.origins[index] = (struct origin){cluster_main_template(set, &clusters[index]),
                                                template_energy(set->model, bank, index)};
    return parallel_for(bank->count, threads, judge_cluster, &search, error);
}
