/* The logarithms of a pair's two distances follow one t-distribution if it is one neuron, and
 * another if it is two. The second is fitted to the pairs within each session. The first is centred
 * on sqrt(drift^2 + error^2), where the drift is common to the electrode and is unknown.
 *
 * Each of N neurons is in both sessions with an unknown chance s. With counts that are Poisson, a
 * matching of k pairs between n and m units has a likelihood proportional to
 *
 *     (1 - s)^(n + m) exp(s N)  prod( s / (1 - s)^2  likelihood ratio / candidates )
 *
 * where `candidates` is how many units a given one could be paired with. Metropolis's method draws
 * matchings, drifts and chances together, and a pair's probability is the share of the draws that
 * hold it. So it allows for rivals, and for how little a few units say about the drift. */
#include "stages/track/posterior.h"

#include "base/random.h"

enum {
    SWEEPS = 2000,
    FEWEST_SWEEPS = 500,
    PROPOSALS_A_PAIR = 3,
    MOST_WEIGHTS = 2000000,
    NO_PAIR = -1
};

/* A bivariate t-distribution of the logarithms. */
struct density {
    double centre[DISTANCE_COUNT], scale[DISTANCE_COUNT];
    double correlation, freedom;
};

/* The distribution for two sightings of one neuron, about its centre. */
static const struct density SAME = {{0, 0}, {0.45, 0.4}, 0.3, 8};

/* The prior for two different neurons, and the number of pairs that it counts as. */
static const struct density USUAL_STRANGERS = {{-0.7, -0.9}, {0.5, 0.5}, 0.3, 5};
static const double USUAL_STRANGERS_WEIGHT = 6;

/* The drift's prior is log-normal about this, with a deviation of DRIFT_DOUBT in the logarithm. */
static const double USUAL_DRIFT[DISTANCE_COUNT] = {[IN_FOOTPRINT] = 0.1, [IN_SHAPE] = 0.07};
static const double DRIFT_DOUBT = 0.7;

/* Beyond this a neuron is as far from itself as from others, and counts as another. */
static const double MOST_DRIFT[DISTANCE_COUNT] = {[IN_FOOTPRINT] = 0.3, [IN_SHAPE] = 0.2};

/* No two sorts agree more closely than this, so a smaller distance says no more. */
static const double LEAST_DISTANCE = 0.01;

struct parameters {
    double log_drift[DISTANCE_COUNT];
    double log_odds; /* of the chance s */
};

struct chain {
    const struct track_pairs *pairs;
    int counts[2];       /* of the earlier and the later units */
    int64_t *starts;     /* of each earlier unit's pairs, and their end */
    int64_t *links[2];   /* for each unit, its pair in the matching, or NO_PAIR */
    double *log_rivals;  /* for each pair, of its candidates */
    double *log_weights; /* for each pair, at the present parameters */
    struct density strangers;
    struct parameters parameters;
    struct random random;
};

static double log_distance(double distance)
{
    return log(distance * distance + LEAST_DISTANCE * LEAST_DISTANCE) / 2;
}

static double squared_deviations(const struct density *density, const double *point)
{
    const double x = (point[0] - density->centre[0]) / density->scale[0];
    const double y = (point[1] - density->centre[1]) / density->scale[1];
    return (x * x - 2 * density->correlation * x * y + y * y) /
           (1 - density->correlation * density->correlation);
}

static double log_density(const struct density *density, const double *point)
{
    const double area = density->scale[0] * density->scale[1] *
                        sqrt(1 - density->correlation * density->correlation);
    const double square = squared_deviations(density, point);
    return -(density->freedom + 2) / 2 * log1p(square / density->freedom) - log(2 * M_PI * area);
}

/* One step of EM, with the prior counted as further pairs. A pair that lies far out weighs
 * little. */
static struct density refit_strangers(const struct track_pairs *strangers,
                                      const struct density *last)
{
    const struct density *usual = &USUAL_STRANGERS;
    double total = USUAL_STRANGERS_WEIGHT, x = 0, y = 0;
    double xx = total * pow(usual->scale[0], 2), yy = total * pow(usual->scale[1], 2);
    double xy = total * usual->correlation * usual->scale[0] * usual->scale[1];
    for (int64_t i = 0; i < strangers->count; i++) {
        const double *distances = strangers->list[i].distances;
        const double point[] = {log_distance(distances[0]), log_distance(distances[1])};
        const double weight =
            (last->freedom + 2) / (last->freedom + squared_deviations(last, point));
        const double u = point[0] - usual->centre[0], v = point[1] - usual->centre[1];
        total += weight;
        x += weight * u;
        y += weight * v;
        xx += weight * u * u;
        yy += weight * v * v;
        xy += weight * u * v;
    }
    x /= total;
    y /= total;
    const double across = sqrt(xx / total - x * x), along = sqrt(yy / total - y * y);
    return (struct density){{usual->centre[0] + x, usual->centre[1] + y},
                            {across, along},
                            (xy / total - x * y) / (across * along),
                            usual->freedom};
}

static struct density fit_strangers(const struct track_pairs *strangers)
{
    enum { STEPS = 10 };
    struct density density = USUAL_STRANGERS;
    for (int step = 0; step < STEPS; step++)
        density = refit_strangers(strangers, &density);
    return density;
}

/* A pair's factor in the likelihood. Lying nearer than one neuron usually does is no evidence
 * against it, so a distance counts as no less than one deviation below that. */
static double log_weight(const struct chain *chain, const struct parameters *parameters,
                         int64_t index)
{
    if (index == NO_PAIR)
        return 0;
    const struct track_pair *pair = &chain->pairs->list[index];
    struct density same = SAME;
    double point[DISTANCE_COUNT];
    for (int i = 0; i < DISTANCE_COUNT; i++) {
        same.centre[i] = log_distance(hypot(exp(parameters->log_drift[i]), pair->errors[i]));
        point[i] = fmax(log_distance(pair->distances[i]), same.centre[i] - same.scale[i]);
    }
    return log_density(&same, point) - log_density(&chain->strangers, point) -
           chain->log_rivals[index] + parameters->log_odds + log1p(exp(parameters->log_odds));
}

/* The chance s has a uniform prior, which gives its log odds the density s (1 - s). */
static double log_posterior(const struct chain *chain, const struct parameters *parameters)
{
    const double chance = 1 / (1 + exp(-parameters->log_odds));
    const double units = chain->counts[0] + chain->counts[1];
    double sum = log(chance) + (units + 1) * log1p(-chance) + chance * units / 2;
    for (int i = 0; i < DISTANCE_COUNT; i++)
        sum -= parameters->log_drift[i] > log(MOST_DRIFT[i])
                   ? INFINITY
                   : pow((parameters->log_drift[i] - log(USUAL_DRIFT[i])) / DRIFT_DOUBT, 2) / 2;
    for (int unit = 0; unit < chain->counts[0]; unit++)
        sum += log_weight(chain, parameters, chain->links[0][unit]);
    return sum;
}

static bool accepts(struct chain *chain, double gain)
{
    return gain >= 0 || (gain > -30 && random_uniform(&chain->random) < exp(gain));
}

/* Proposes a step for each parameter in turn, of about its posterior deviation. */
static void draw_parameters(struct chain *chain)
{
    const double step = 1.5 / sqrt(1 + (chain->counts[0] + chain->counts[1]) / 4.0);
    double present = log_posterior(chain, &chain->parameters);
    for (int i = 0; i <= DISTANCE_COUNT; i++) {
        struct parameters trial = chain->parameters;
        if (i < DISTANCE_COUNT)
            trial.log_drift[i] += 0.5 * step * random_normal(&chain->random);
        else
            trial.log_odds += 2 * step * random_normal(&chain->random);
        const double proposed = log_posterior(chain, &trial);
        if (accepts(chain, proposed - present)) {
            chain->parameters = trial;
            present = proposed;
        }
    }
}

static void set_link(struct chain *chain, int64_t index, bool linked)
{
    if (index == NO_PAIR)
        return;
    const struct track_pair *pair = &chain->pairs->list[index];
    chain->links[0][pair->earlier] = chain->links[1][pair->later] = linked ? index : NO_PAIR;
}

static int64_t find_pair(const struct chain *chain, int earlier, int later)
{
    for (int64_t index = chain->starts[earlier]; index < chain->starts[earlier + 1]; index++)
        if (chain->pairs->list[index].later == later)
            return index;
    return NO_PAIR;
}

/* Proposes to undo a link, or else to make it. If both its units have partners, those are linked to
 * each other. Each such move is as likely as the one that undoes it. */
static void draw_link(struct chain *chain, int64_t index)
{
    const struct track_pair *list = chain->pairs->list;
    int64_t lost[2] = {chain->links[0][list[index].earlier], chain->links[1][list[index].later]};
    int64_t made[2] = {index, NO_PAIR};
    if (lost[0] == index) {
        lost[1] = made[0] = NO_PAIR;
    } else if (lost[0] != NO_PAIR && lost[1] != NO_PAIR) {
        made[1] = find_pair(chain, list[lost[1]].earlier, list[lost[0]].later);
        if (made[1] == NO_PAIR)
            return;
    }
    double gain = 0;
    for (int i = 0; i < 2; i++)
        gain += (made[i] == NO_PAIR ? 0 : chain->log_weights[made[i]]) -
                (lost[i] == NO_PAIR ? 0 : chain->log_weights[lost[i]]);
    if (!accepts(chain, gain))
        return;
    for (int i = 0; i < 2; i++)
        set_link(chain, lost[i], false);
    for (int i = 0; i < 2; i++)
        set_link(chain, made[i], true);
}

static bool open_chain(struct chain *chain, struct pool *pool, sieve_error *error)
{
    const struct track_pairs *pairs = chain->pairs;
    int64_t *later_counts = TAKE(pool, int64_t, chain->counts[1]);
    chain->starts = TAKE(pool, int64_t, chain->counts[0] + 1);
    chain->log_rivals = TAKE(pool, double, pairs->count);
    chain->log_weights = TAKE(pool, double, pairs->count);
    for (int side = 0; side < 2; side++)
        chain->links[side] = TAKE(pool, int64_t, chain->counts[side]);
    TRY(pool_check(pool, error));
    for (int side = 0; side < 2; side++)
        for (int unit = 0; unit < chain->counts[side]; unit++)
            chain->links[side][unit] = NO_PAIR;
    for (int64_t i = 0; i < pairs->count; i++) {
        chain->starts[pairs->list[i].earlier + 1]++;
        later_counts[pairs->list[i].later]++;
    }
    for (int64_t i = 0; i < pairs->count; i++)
        chain->log_rivals[i] = log((double)(chain->starts[pairs->list[i].earlier + 1] +
                                            later_counts[pairs->list[i].later]) /
                                   2);
    for (int unit = 0; unit < chain->counts[0]; unit++)
        chain->starts[unit + 1] += chain->starts[unit];
    return true;
}

bool posterior_sample(const struct track_pairs *pairs, int earlier_count, int later_count,
                      const struct track_pairs *strangers, sieve_error *error)
{
    if (pairs->count == 0)
        return true;
    AUTO(pool) pool = {0};
    struct chain chain = {pairs,
                          {earlier_count, later_count},
                          .strangers = fit_strangers(strangers),
                          .parameters = {{log(USUAL_DRIFT[0]), log(USUAL_DRIFT[1])}, 0},
                          .random = random_start(1, 0)};
    TRY(open_chain(&chain, &pool, error));
    const int sweeps = (int)fmax(FEWEST_SWEEPS, fmin(MOST_WEIGHTS / (double)pairs->count, SWEEPS));
    for (int sweep = -sweeps / 5; sweep < sweeps; sweep++) { /* negative sweeps are the burn-in */
        for (int64_t i = 0; i < pairs->count; i++)
            chain.log_weights[i] = log_weight(&chain, &chain.parameters, i);
        for (int64_t i = 0; i < PROPOSALS_A_PAIR * pairs->count; i++)
            draw_link(&chain, random_below(&chain.random, pairs->count));
        draw_parameters(&chain);
        for (int unit = 0; sweep >= 0 && unit < earlier_count; unit++)
            if (chain.links[0][unit] != NO_PAIR)
                pairs->list[chain.links[0][unit]].probability++;
    }
    for (int64_t i = 0; i < pairs->count; i++)
        pairs->list[i].probability /= sweeps;
    return true;
}
