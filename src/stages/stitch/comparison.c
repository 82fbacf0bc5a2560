#include "stages/stitch/comparison.h"

#include "types/sinc.h"

#include <stdlib.h>

/* One neuron's templates may differ by this share of their length, and by this many deviations of
 * the noise, within which single spikes could not be told apart anyway. */
static const double SHAPE_TOLERANCE = 0.15;
static const double NOISE_TOLERANCE = 2;

/* The tolerance grows by up to this much if the two clusters have their spikes at different knots,
 * since each template is then only extrapolated to the other's knots. Two neurons would be seen at
 * the same knots. */
static const double APART_TOLERANCE = 0.55;

/* It grows by up to this much if they also lie within this many micrometres. Kriging fails for a
 * neuron that shows on one contact at a time, but two neurons would hardly take turns at one
 * place. */
static const double SAME_PLACE_TOLERANCE = 0.95, SAME_PLACE = 14;

/* The sizes of one neuron's spikes in and out of bursts are within this ratio. */
static const double SIZE_RATIO = 1.45;

/* The energy of the noise in a template made of one spike. */
static const double NOISE_ENERGY = 40;

/* A spike also counts towards the neighbouring knots, with this weight for each step. */
static const double KNOT_DECAY = 0.3;

enum { MOST_LAG = 24 };

/* The sums over the knots and the channels that two templates have in common. */
struct overlap {
    double products[TEMPLATE_RANK][TEMPLATE_RANK];
    double squares[2][TEMPLATE_RANK][TEMPLATE_RANK]; /* the same, of each with itself */
    double energies[2], noise;
    double tolerance; /* the share of their length by which they may differ */
    double bound;     /* an upper bound on their inner product, at any lag */
};

static double spikes_near(const struct template_support *support, int knots, int knot)
{
    double count = support->counts[knot], weight = 1;
    for (int step = 1; step < knots; step++) {
        weight *= KNOT_DECAY;
        count += weight * ((knot >= step ? support->counts[knot - step] : 0) +
                           (knot + step < knots ? support->counts[knot + step] : 0));
    }
    return count;
}

static void add_knot(const struct probe_model *model, const struct template_bank *bank,
                     const int pair[2], int knot, double weight, struct overlap *overlap)
{
    const struct sites *sites = &model->preprocessing.sites;
    const int site = bank->sites[pair[0] * bank->knots + knot];
    const int other_site = bank->sites[pair[1] * bank->knots + knot];
    for (int64_t slot = 0; slot < sites->width; slot++) {
        const int64_t twin = sites_slot(sites, other_site, sites_channels(sites, site)[slot]);
        if (twin < 0)
            continue;
        const float *a = template_footprint(model, bank, pair[0], knot) + slot * TEMPLATE_RANK;
        const float *b = template_footprint(model, bank, pair[1], knot) + twin * TEMPLATE_RANK;
        double of_a = 0, of_b = 0;
        for (int i = 0; i < TEMPLATE_RANK; i++) {
            of_a += a[i] * a[i];
            of_b += b[i] * b[i];
            for (int j = 0; j < TEMPLATE_RANK; j++) {
                overlap->products[i][j] += weight * a[i] * b[j];
                overlap->squares[0][i][j] += weight * a[i] * a[j];
                overlap->squares[1][i][j] += weight * b[i] * b[j];
            }
        }
        overlap->energies[0] += weight * of_a;
        overlap->energies[1] += weight * of_b;
        overlap->bound += weight * sqrt(of_a * of_b);
    }
}

/* How differently two clusters' spikes are spread over the knots: 1 - the Bhattacharyya
 * coefficient. */
static double measure_apart(const struct template_support *a, const struct template_support *b,
                            int knots)
{
    double shared = 0, of_a = 0, of_b = 0;
    for (int knot = 0; knot < knots; knot++) {
        shared += sqrt((double)a->counts[knot] * b->counts[knot]);
        of_a += a->counts[knot];
        of_b += b->counts[knot];
    }
    return 1 - shared / sqrt(of_a * of_b);
}

/* Each knot counts by the precision of the templates' difference there. */
static struct overlap measure_overlap(const struct probe_model *model,
                                      const struct template_bank *bank,
                                      const struct template_support *supports, const int pair[2])
{
    double precisions[MOST_KNOTS], total = 0;
    for (int knot = 0; knot < bank->knots; knot++)
        total += precisions[knot] = 1 / (1 / spikes_near(&supports[pair[0]], bank->knots, knot) +
                                         1 / spikes_near(&supports[pair[1]], bank->knots, knot));
    const double apart = measure_apart(&supports[pair[0]], &supports[pair[1]], bank->knots);
    const bool same_place =
        point_distance(bank->positions[pair[0]], bank->positions[pair[1]]) <= SAME_PLACE;
    struct overlap overlap = {
        .tolerance = SHAPE_TOLERANCE +
                     apart * fmax(APART_TOLERANCE, same_place ? apart * SAME_PLACE_TOLERANCE : 0)};
    for (int knot = 0; knot < bank->knots; knot++)
        if (precisions[knot] > 0.02 * total) {
            add_knot(model, bank, pair, knot, precisions[knot] / total, &overlap);
            overlap.noise += NOISE_ENERGY / total;
        }
    return overlap;
}

/* The inner product with the second template delayed by each lag from -MOST_LAG on. */
static void correlate(const struct probe_model *model, const struct template_bank *bank,
                      const int pair[2], const struct overlap *overlap, double *products)
{
    const int samples = model->detection.samples;
    const float *first = template_temporal_basis(model, bank, pair[0]);
    const float *second = template_temporal_basis(model, bank, pair[1]);
    for (int j = 0; j < TEMPLATE_RANK; j++)
        for (int t = 0; t < samples; t++) {
            double mixed = 0;
            for (int i = 0; i < TEMPLATE_RANK; i++)
                mixed += overlap->products[i][j] * first[i * samples + t];
            for (int64_t lag = larger(-MOST_LAG, t - samples + 1); lag <= smaller(MOST_LAG, t);
                 lag++)
                products[lag + MOST_LAG] += mixed * second[j * samples + t - lag];
        }
}

static double find_best_lag(const double *products, float *lag)
{
    int best = SINC_REACH;
    for (int i = best + 1; i <= 2 * MOST_LAG - SINC_REACH; i++)
        best = products[i] > products[best] ? i : best;
    const double rise = products[best] - products[best - 1];
    const double fall = products[best] - products[best + 1];
    const double place = best + (rise > 0 && fall > 0 ? 0.5 * (rise - fall) / (rise + fall) : 0);
    double product = 0;
    for (int i = best - SINC_REACH; i <= best + SINC_REACH; i++)
        product += sinc_weight(i - place) * products[i];
    *lag = (float)(place - MOST_LAG);
    return product;
}

/* Removes from the energies the ends of the two windows, which do not overlap at this lag. */
static void leave_out_ends(const struct probe_model *model, const struct template_bank *bank,
                           const int pair[2], int lag, struct overlap *overlap)
{
    const int samples = model->detection.samples, length = (int)smaller(abs(lag), samples);
    for (int side = 0; side < 2; side++) {
        const float *temporal_basis = template_temporal_basis(model, bank, pair[side]);
        const int first = (lag > 0) == (side == 0) ? 0 : samples - length;
        for (int t = first; t < first + length; t++)
            for (int i = 0; i < TEMPLATE_RANK; i++)
                for (int j = 0; j < TEMPLATE_RANK; j++)
                    overlap->energies[side] -= overlap->squares[side][i][j] *
                                               temporal_basis[i * samples + t] *
                                               temporal_basis[j * samples + t];
    }
}

/* The squared distance between the two, once their sizes are brought as near as is allowed. */
static double excess_at(const struct overlap *overlap, double product)
{
    const double energy = sqrt(overlap->energies[0] * overlap->energies[1]);
    if (!(energy > 0))
        return INFINITY;
    const double ratio = sqrt(fmax(overlap->energies[0], overlap->energies[1]) /
                              fmin(overlap->energies[0], overlap->energies[1]));
    const double left = fmax(ratio / SIZE_RATIO, 1);
    const double share = overlap->tolerance;
    return (energy * (left + 1 / left) - 2 * product) /
           (share * share * energy + NOISE_TOLERANCE * NOISE_TOLERANCE +
            fmin(overlap->noise, 0.1 * energy));
}

struct template_comparison templates_compare(const struct probe_model *model,
                                             const struct template_bank *bank,
                                             const struct template_support *supports, int a, int b,
                                             float limit)
{
    const int pair[2] = {a, b};
    struct overlap overlap = measure_overlap(model, bank, supports, pair);
    struct template_comparison comparison = {0, (float)excess_at(&overlap, overlap.bound)};
    if (comparison.excess < limit) {
        double products[2 * MOST_LAG + 1] = {0};
        correlate(model, bank, pair, &overlap, products);
        const double product = find_best_lag(products, &comparison.lag);
        leave_out_ends(model, bank, pair, (int)lrintf(comparison.lag), &overlap);
        comparison.excess = (float)excess_at(&overlap, product);
    }
    return comparison;
}
