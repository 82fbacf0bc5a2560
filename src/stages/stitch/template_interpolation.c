#include "stages/stitch/template_interpolation.h"

#include "base/algebra.h"
#include "math/eigen.h"
#include "math/kriging.h"
#include "types/sinc.h"

#include <lapacke.h>

/* Each channel has a gain of its own: this share of the variance is not shared with the others. */
static const double OWN_SHARE = 0.01;

/* The noise of an average is taken to be at least this share of the field's variance. */
static const double LEAST_NOISE = 0.0002;

/* A trough is taken as the spike's peak unless a crest is this many times as large. */
static const double CREST_HANDICAP = 1.25;

/* One channel at one knot. */
struct observation {
    int channel;
    struct point seen, wanted; /* in the tissue: at its spikes' mean shift, and at the knot's */
    float count;
    float sums[BASIS_SIZE];
};

struct field {
    const struct snippet_set *set;
    const struct sites *sites;
    const struct template_bank *bank;
    int template_id;
    int count; /* knots x width */
    struct observation *observations;
    double axes[BASIS_SIZE * BASIS_SIZE]; /* the first rows are the template's time courses */
    struct pool pool;
};

static void field_free(struct field *field)
{
    pool_free(&field->pool);
}

static int32_t *knot_sites(const struct field *field)
{
    return field->bank->sites + (int64_t)field->template_id * field->bank->knots;
}

static void choose_sites(const struct field *field, const struct snippet_cluster *cluster)
{
    const struct template_bank *bank = field->bank;
    double x = 0, y = 0, spikes = 0;
    for (const struct member *member = cluster->members; member < cluster->members + cluster->count;
         member++) {
        x += snippet_place(field->set, member->snippet).x;
        y += snippet_place(field->set, member->snippet).y;
        spikes += member->weight;
    }
    const struct point centre = {(float)(x / cluster->count), (float)(y / cluster->count)};
    bank->positions[field->template_id] = centre;
    bank->rates[field->template_id] = (float)(spikes / field->set->duration);
    for (int knot = 0; knot < bank->knots; knot++)
        knot_sites(field)[knot] = sites_nearest(
            field->sites, (struct point){centre.x, centre.y + template_bank_shift(bank, knot)});
}

/* The matrix that delays a waveform in the shared basis. Row k is time course k, delayed. */
static void describe_delay(const struct probe_detection *detection, float lag, float *delayed,
                           float matrix[BASIS_SIZE][BASIS_SIZE])
{
    const int64_t samples = detection->samples;
    for (int k = 0; k < BASIS_SIZE; k++) {
        sinc_delay(detection->basis + k * samples, detection->samples, lag, delayed);
        for (int j = 0; j < BASIS_SIZE; j++) {
            matrix[k][j] = 0;
            for (int t = 0; t < samples; t++)
                matrix[k][j] += delayed[t] * detection->basis[j * samples + t];
        }
    }
}

static void add_channel(const int16_t *coefficients, float delay[BASIS_SIZE][BASIS_SIZE],
                        float shift, struct observation *observation)
{
    observation->count++;
    observation->seen.y -= shift;
    for (int k = 0; !delay && k < BASIS_SIZE; k++)
        observation->sums[k] += SNIPPET_UNIT * (float)coefficients[k];
    for (int k = 0; delay && k < BASIS_SIZE; k++)
        for (int j = 0; j < BASIS_SIZE; j++)
            observation->sums[j] += SNIPPET_UNIT * (float)coefficients[k] * delay[k][j];
}

static bool observe(struct field *field, const struct snippet_cluster *cluster, float *counts,
                    sieve_error *error)
{
    const struct snippet_set *set = field->set;
    const int64_t width = field->sites->width, channels = field->sites->count;
    int8_t *slots = TAKE(&field->pool, int8_t, (field->bank->knots * channels)); /* from 1 */
    float *delayed = TAKE(&field->pool, float, set->model->detection.samples);
    TRY(pool_check(&field->pool, error));
    for (int i = 0; i < field->count; i++) {
        const int channel = sites_channels(field->sites, knot_sites(field)[i / width])[i % width];
        field->observations[i].channel = channel;
        if (channel >= 0)
            slots[i / width * channels + channel] = (int8_t)(i % width + 1);
    }
    float delay[BASIS_SIZE][BASIS_SIZE] = {0}, lag = 0;
    for (const struct member *member = cluster->members; member < cluster->members + cluster->count;
         member++) {
        const struct snippet *snippet = &set->snippets[member->snippet];
        const float shift = set->shifts[member->snippet];
        const int64_t knot = lrintf(template_bank_place(field->bank, shift));
        if (member->lag != lag)
            describe_delay(&set->model->detection, lag = member->lag, delayed, delay);
        counts[knot]++;
        for (int64_t slot = 0; slot < width; slot++) {
            const int channel = sites_channels(field->sites, snippet->site)[slot];
            if (channel >= 0 && slots[knot * channels + channel])
                add_channel(
                    snippet->coefficients + slot * BASIS_SIZE, lag != 0 ? delay : NULL, shift,
                    &field->observations[knot * width + slots[knot * channels + channel] - 1]);
        }
    }
    for (int i = 0; i < field->count; i++) {
        struct observation *own = &field->observations[i];
        const struct point contact = field->sites->positions[larger(own->channel, 0)];
        own->seen = (struct point){contact.x, contact.y + own->seen.y / fmaxf(own->count, 1)};
        own->wanted = (struct point){
            contact.x, contact.y - template_bank_shift(field->bank, (int)(i / width))};
    }
    return true;
}

static bool find_temporal_basis(struct field *field, sieve_error *error)
{
    double sums[BASIS_SIZE], values[BASIS_SIZE];
    for (const struct observation *own = field->observations;
         own < field->observations + field->count; own++) {
        for (int k = 0; k < BASIS_SIZE; k++)
            sums[k] = own->sums[k];
        add_outer(field->axes, 1 / fmax(own->count, 1), sums, sums, BASIS_SIZE);
    }
    return eigen_decompose(field->axes, BASIS_SIZE, values, error);
}

/* The regression of one time course's footprint. `seen` lists the observations that have spikes. */
struct regression {
    int count;
    const struct observation **seen;
    float *among, *towards; /* correlations: count x count, and all the observations x count */
    float *matrix, *values, *energies;
};

static float correlation(const struct observation *seen, struct point point, int channel)
{
    const float shared =
        kriging_correlation(point_distance(seen->seen, point) / (float)FIELD_LENGTH);
    return seen->channel == channel ? shared : (1 - (float)OWN_SHARE) * shared;
}

static bool regression_open(struct field *field, struct regression *regression, sieve_error *error)
{
    struct pool *pool = &field->pool;
    regression->seen = TAKE(pool, const struct observation *, field->count);
    TRY(pool_check(pool, error));
    for (int i = 0; i < field->count; i++)
        if (field->observations[i].count > 0)
            regression->seen[regression->count++] = &field->observations[i];
    const int64_t count = regression->count;
    regression->among = TAKE(pool, float, (count * count));
    regression->matrix = TAKE(pool, float, (count * count));
    regression->towards = TAKE(pool, float, (count * field->count));
    regression->values = TAKE(pool, float, count);
    regression->energies = TAKE(pool, float, 2 * count);
    TRY(pool_check(pool, error));
    for (int i = 0; i < count; i++)
        for (int j = 0; j <= i; j++)
            regression->among[i * count + j] = regression->among[j * count + i] = correlation(
                regression->seen[j], regression->seen[i]->seen, regression->seen[i]->channel);
    for (int i = 0; i < field->count; i++)
        for (int j = 0; field->observations[i].channel >= 0 && j < count; j++)
            regression->towards[i * count + j] = correlation(
                regression->seen[j], field->observations[i].wanted, field->observations[i].channel);
    return true;
}

/* The prior's deviation at a point is the size of the field around it, less the noise. So channels
 * that see nothing of the neuron are drawn to 0. */
static float prior_deviation(const struct regression *regression, const float *correlations)
{
    const float *counts = regression->energies + regression->count;
    float energy = 0, total = 1e-9F;
#pragma omp simd reduction(+ : energy, total)
    for (int j = 0; j < regression->count; j++) {
        energy += correlations[j] * correlations[j] * regression->energies[j];
        total += correlations[j] * correlations[j] * counts[j];
    }
    return sqrtf(fmaxf(energy / total, 1e-4F));
}

static void regress(const struct field *field, const struct regression *regression, int rank)
{
    const int64_t count = regression->count;
    for (int i = 0; i < count; i++) {
        const struct observation *own = regression->seen[i];
        double sum = 0;
        for (int k = 0; k < BASIS_SIZE; k++)
            sum += own->sums[k] * field->axes[rank * BASIS_SIZE + k];
        regression->values[i] = (float)sum / own->count;
        regression->energies[i] = (float)(sum * sum) / own->count - 1;
        regression->energies[count + i] = own->count;
    }
    memcpy(regression->matrix, regression->among, sizeof(float) * count * count);
    for (int i = 0; i < count; i++) {
        const float deviation = prior_deviation(regression, regression->among + i * count);
        regression->values[i] /= deviation;
        regression->matrix[i * count + i] +=
            (float)LEAST_NOISE + 1 / (regression->seen[i]->count * deviation * deviation);
    }
    if (count == 0 || LAPACKE_sposv_work(LAPACK_COL_MAJOR, 'L', (int)count, 1, regression->matrix,
                                         (int)count, regression->values, (int)count) != 0)
        memset(regression->values, 0, sizeof(float) * count);
    float *footprints = template_footprint(field->set->model, field->bank, field->template_id, 0);
    for (int i = 0; i < field->count; i++) {
        const float *correlations = regression->towards + i * count;
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int j = 0; j < count; j++)
            sum += correlations[j] * regression->values[j];
        footprints[i * TEMPLATE_RANK + rank] = sum * prior_deviation(regression, correlations);
    }
}

/* Takes the position from the footprint at one knot, and returns the slot of its best channel. */
static int locate(const struct field *field, int knot)
{
    const float *footprint =
        template_footprint(field->set->model, field->bank, field->template_id, knot);
    float energies[SITE_MOST_CHANNELS] = {0};
    int best = 0;
    for (int slot = 0; slot < field->sites->width; slot++) {
        for (int rank = 0; rank < TEMPLATE_RANK; rank++)
            energies[slot] += powf(footprint[slot * TEMPLATE_RANK + rank], 2);
        best = energies[slot] > energies[best] ? slot : best;
    }
    struct point centre = {0};
    if (sites_locate(field->sites, knot_sites(field)[knot], energies, 0, &centre) > 0)
        field->bank->positions[field->template_id] =
            (struct point){centre.x, centre.y - template_bank_shift(field->bank, knot)};
    return best;
}

/* The delay that brings a waveform's peak to its place in the window. */
static float find_centring(const float *waveform, const struct probe_detection *detection)
{
    int peak = detection->before;
    float height = 0;
    for (int t = 1; t < detection->samples - 1; t++) {
        const float own = fmaxf(-waveform[t], waveform[t] / (float)CREST_HANDICAP);
        peak = own > height ? t : peak;
        height = fmaxf(own, height);
    }
    const float rise = waveform[peak] - waveform[peak - 1];
    const float fall = waveform[peak] - waveform[peak + 1];
    return (float)(detection->before - peak) -
           (rise * fall > 0 ? 0.5F * (rise - fall) / (rise + fall) : 0);
}

/* A delay cuts a little off the time courses. They are made orthonormal again, by Gram and Schmidt,
 * and the footprints make up for that. */
static void orthonormalise_basis(const struct field *field)
{
    const struct probe_model *model = field->set->model;
    const int64_t samples = model->detection.samples;
    float *temporal_basis = template_temporal_basis(model, field->bank, field->template_id);
    float *footprints = template_footprint(model, field->bank, field->template_id, 0);
    for (int rank = 0; rank < TEMPLATE_RANK; rank++)
        for (int other = 0; other <= rank; other++) {
            float *own = temporal_basis + rank * samples, product = 0;
            for (int t = 0; t < samples; t++)
                product += own[t] * temporal_basis[other * samples + t];
            const float length = sqrtf(fmaxf(product, 1e-12F));
            for (int t = 0; t < samples; t++)
                own[t] = other < rank ? own[t] - product * temporal_basis[other * samples + t]
                                      : own[t] / length;
            for (float *weights = footprints;
                 weights < footprints + (int64_t)field->count * TEMPLATE_RANK;
                 weights += TEMPLATE_RANK)
                weights[other] = other < rank ? weights[other] + product * weights[rank]
                                              : weights[rank] * length;
        }
}

static bool write_temporal_basis(struct field *field, const float *best, float *centring,
                                 sieve_error *error)
{
    const struct probe_model *model = field->set->model;
    const int64_t samples = model->detection.samples;
    float *temporal_basis = TAKE(&field->pool, float, (TEMPLATE_RANK * samples));
    float *waveform = TAKE(&field->pool, float, samples);
    TRY(pool_check(&field->pool, error));
    for (int rank = 0; rank < TEMPLATE_RANK; rank++)
        for (int t = 0; t < samples; t++) {
            for (int k = 0; k < BASIS_SIZE; k++)
                temporal_basis[rank * samples + t] += (float)field->axes[rank * BASIS_SIZE + k] *
                                                      model->detection.basis[k * samples + t];
            waveform[t] += best[rank] * temporal_basis[rank * samples + t];
        }
    *centring = find_centring(waveform, &model->detection);
    for (int rank = 0; rank < TEMPLATE_RANK; rank++)
        sinc_delay(temporal_basis + rank * samples, (int)samples, *centring,
                   template_temporal_basis(model, field->bank, field->template_id) +
                       rank * samples);
    orthonormalise_basis(field);
    return true;
}

bool template_interpolation_fit(const struct snippet_set *set,
                                const struct snippet_cluster *cluster,
                                const struct template_bank *bank, int template_id,
                                struct template_support *support, sieve_error *error)
{
    const struct sites *sites = &set->model->preprocessing.sites;
    AUTO(field) field = {set, sites, bank, template_id, .count = bank->knots * sites->width};
    field.observations = TAKE(&field.pool, struct observation, field.count);
    *support = (struct template_support){0};
    choose_sites(&field, cluster);
    struct regression regression = {0};
    TRY(observe(&field, cluster, support->counts, error) && find_temporal_basis(&field, error) &&
        regression_open(&field, &regression, error));
    for (int rank = 0; rank < TEMPLATE_RANK; rank++)
        regress(&field, &regression, rank);

    int fullest = 0;
    for (int knot = 1; knot < bank->knots; knot++)
        fullest = support->counts[knot] > support->counts[fullest] ? knot : fullest;
    const int64_t best = locate(&field, fullest);
    return write_temporal_basis(
        &field, template_footprint(set->model, bank, template_id, fullest) + best * TEMPLATE_RANK,
        &support->centring, error);
}
