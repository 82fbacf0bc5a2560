#include "stages/features/basis.h"

#include "base/algebra.h"
#include "compute/cpu/align.h"
#include "compute/device.h"
#include "math/kmeans.h"
#include "math/outliers.h"
#include "math/pca/whiten.h"
#include "math/seeding.h"

#include <float.h>
#include <math.h>

enum { MOST_ROWS = 8000, MOST_VALUES = 1 << 22 }; /* in the sample */
enum {
    TEMPORAL_COMPONENTS_A_CHANNEL = 16,
    MOST_TEMPORAL_COMPONENTS = 256
}; /* summed over all channels */
enum { MOST_GROUPS = 30, ROWS_A_GROUP = 100, GROUPING_ITERATIONS = 5 };

/* The first grouping is in coloured noise, and partly follows it. The second is in white noise. */
enum { GROUPINGS = 2 };

/* The prior variance of neurons that no group represents, as a multiple of the noise's. */
static const double LEAST_POSSIBLE_VARIANCE = 2, MOST_POSSIBLE_VARIANCE = 100;

/* Random streams of the seed that no run of the clustering uses. */
static const uint64_t STREAM = UINT64_C(1) << 32;

struct fitting {
    struct device *device;
    const struct pca_settings *settings;
    struct random random;
    struct projection *projection;
    struct matrix sample; /* centred waveforms */

    /* Every channel is described by the same few temporal components. That cuts the noise
     * covariance to a size that a few hundred spikes can estimate, and favours no neuron that
     * happens to be there.
     */
    struct pca temporal_basis;
    struct matrix loadings; /* sample rows x (channels x temporal components) */

    struct whitened_axes axes; /* over the loadings */
    struct pool pool;
};

static void fitting_free(struct fitting *fitting)
{
    pca_free(&fitting->temporal_basis);
    pool_free(&fitting->pool);
}

static void read_chosen(const struct source *source, const int64_t *chosen, const double *centre,
                        const struct matrix *sample, int threads)
{
#pragma omp parallel for num_threads(threads)
    for (int64_t i = 0; i < sample->rows; i++) {
        const struct matrix one = matrix_slice(sample, i, 1);
        source->read(source, chosen[i], centre, &one);
    }
}

/* Moves the centre to the sample's mean, and the sample with it. */
static void recentre(const struct matrix *sample, double *centre, int threads)
{
    double row[ALIGN_MOST_VALUES], mean[ALIGN_MOST_VALUES];
    clear(mean, sample->columns);
    for (int64_t i = 0; i < sample->rows; i++) {
        matrix_get_row(sample, i, row);
        add_scaled(mean, 1 / (double)sample->rows, row, sample->columns);
    }
#pragma omp parallel for private(row) num_threads(threads)
    for (int64_t i = 0; i < sample->rows; i++) {
        matrix_get_row(sample, i, row);
        add_scaled(row, -1, mean, sample->columns);
        matrix_set_row(sample, i, row);
    }
    add_scaled(centre, 1, mean, sample->columns);
}

/* Multiplies each channel of a waveform by a power of its weight. */
static void weigh(const struct alignment *alignment, double power, double *waveform)
{
    for (int64_t channel = 0; channel < alignment->channels; channel++)
        scale(waveform + channel * alignment->samples, pow(alignment->weights[channel], power),
              alignment->samples);
}

/* A very noisy wire would otherwise choose the temporal components and the first groups. */
static void weigh_sample(const struct matrix *sample, const struct alignment *alignment)
{
    double row[ALIGN_MOST_VALUES];
    for (int64_t i = 0; alignment->weights && i < sample->rows; i++) {
        matrix_get_row(sample, i, row);
        weigh(alignment, 1, row);
        matrix_set_row(sample, i, row);
    }
}

static bool take_sample(struct fitting *fitting, const struct source *source, sieve_error *error)
{
    const struct projection *projection = fitting->projection;
    struct matrix *sample = &fitting->sample;
    const int64_t count = smaller(source->rows, smaller(MOST_ROWS, MOST_VALUES / source->columns));
    *sample = matrix_take(&fitting->pool, count, source->columns, fitting->device->precision);
    int64_t *chosen = TAKE(&fitting->pool, int64_t, count);
    TRY(pool_check(&fitting->pool, error));

    for (int j = 0; j < source->columns; j++)
        projection->centre[j] = projection->alignment.baselines[j / projection->alignment.samples];
    for (int64_t i = 0; i < count; i++)
        chosen[i] = i * source->rows / count;
    read_chosen(source, chosen, projection->centre, sample, fitting->device->threads);

    int64_t kept = 0;
    TRY(outliers_exclude(fitting->device, sample, &fitting->random, chosen, &kept, error));
    sample->rows = kept;
    matrix_gather(sample, chosen, sample);
    recentre(sample, projection->centre, fitting->device->threads);
    weigh_sample(sample, &projection->alignment);
    return true;
}

/* scores = rows basis', on the device. The rows are centred already. */
static bool project(struct device *device, const struct matrix *rows, const double *basis,
                    const struct matrix *scores, sieve_error *error)
{
    static const double origin[ALIGN_MOST_VALUES];
    AUTO(device_array) array = {0};
    return device_upload_matrix(device, rows, &array, error) &&
           device->features->project(&(struct centred_rows){&array, NULL, origin}, basis, scores,
                                     NULL, error);
}

static bool analyse(struct device *device, const struct matrix *rows,
                    const struct pca_settings *settings, struct pca *pca, sieve_error *error)
{
    const struct rows view = rows_of_matrix(rows);
    return pca_fit_rows(device, &view, settings, pca, error);
}

static bool find_temporal_basis(struct fitting *fitting, sieve_error *error)
{
    const struct alignment *shape = &fitting->projection->alignment;
    const struct matrix traces = {fitting->sample.values, fitting->sample.rows * shape->channels,
                                  shape->samples, fitting->device->precision};
    struct pca_settings settings = *fitting->settings;
    const int needed = (settings.components + shape->channels - 1) / shape->channels;
    const int64_t affordable =
        smaller(TEMPORAL_COMPONENTS_A_CHANNEL, MOST_TEMPORAL_COMPONENTS / shape->channels);
    settings.components = (int)smaller(larger(affordable, needed), shape->samples);
    settings.qr = QR_AUTO; /* the last components may be too faint for a forced Cholesky QR */
    TRY(analyse(fitting->device, &traces, &settings, &fitting->temporal_basis, error));

    const struct matrix scores =
        matrix_take(&fitting->pool, traces.rows, settings.components, traces.precision);
    fitting->loadings = (struct matrix){scores.values, fitting->sample.rows,
                                        scores.columns * shape->channels, scores.precision};
    return pool_check(&fitting->pool, error) &&
           project(fitting->device, &traces, fitting->temporal_basis.basis, &scores, error);
}

/* More groups than neurons, so that no neuron's difference from another is taken for noise. */
static bool group_rows(struct fitting *fitting, int32_t *labels, int groups, sieve_error *error)
{
    const int dimensions = fitting->settings->components;
    const int64_t rows = fitting->loadings.rows;
    AUTO(pool) pool = {0};
    const struct matrix scores = matrix_take(&pool, rows, dimensions, fitting->device->precision);
    double *centres = TAKE(&pool, double, (int64_t)groups *dimensions);
    double *distances = TAKE(&pool, double, rows);
    TRY(pool_check(&pool, error));
    TRY(project(fitting->device, &fitting->loadings, fitting->axes.basis, &scores, error));

    AUTO(device_array) uploaded = {0};
    struct outcome outcome;
    const struct stopping briefly = {.max_iterations = GROUPING_ITERATIONS};
    return device_upload_matrix(fitting->device, &scores, &uploaded, error) &&
           seed_plus_plus(&uploaded, groups, AUTOMATIC, &fitting->random, centres, error) &&
           kmeans_fit(&uploaded, groups, briefly, centres, &outcome, error) &&
           fitting->device->cluster->assign(&uploaded, centres, groups, labels, distances, error);
}

static void sum_groups(const struct matrix *loadings, const int32_t *labels, int groups,
                       double *counts, double *sums)
{
    const int64_t width = loadings->columns;
    double values[ALIGN_MOST_VALUES];
    clear(counts, groups);
    clear(sums, groups * width);
    for (int64_t row = 0; row < loadings->rows; row++) {
        matrix_get_row(loadings, row, values);
        add_scaled(sums + labels[row] * width, 1, values, width);
        counts[labels[row]]++;
    }
}

/* Waveforms without noise must not have their rounding errors whitened. */
static double rounding_variance(const struct fitting *fitting)
{
    const int columns = fitting->sample.columns;
    const double *centre = fitting->projection->centre;
    const double variance =
        fitting->temporal_basis.total_variance / fitting->projection->alignment.samples;
    const double size = variance + DBL_EPSILON * dot(centre, centre, columns) / columns;
    return size > 0 ? FLT_EPSILON * size : 1;
}

/* A neuron that the groups miss has a time course like theirs, on any of the channels. So each
 * temporal component is given the variance that the groups' means have in it, over all channels.
 * A single spike counts as one more group, for a sample that is too small to have several. */
static void find_possible(const struct fitting *fitting, const struct grouping *grouping,
                          double *possible)
{
    const int64_t width = fitting->loadings.columns, period = fitting->temporal_basis.components;
    const double *sums = grouping->sums;
    for (int64_t j = 0; j < period; j++)
        possible[j] =
            fitting->temporal_basis.variances[j] * fitting->projection->alignment.channels;
    for (int64_t i = 0; i < grouping->groups * width; i++)
        possible[i % period] += sums[i] * sums[i] / (grouping->counts[i / width] + 1);
    for (int64_t j = period; j < width; j++)
        possible[j] = possible[j % period];
}

/* On several channels a missed neuron may lie 10 deviations away, in a direction that no group
 * shows. On one wire the groups show every direction. Few groups leave neurons' differences in the
 * noise, where they look small, so those must not be outweighed. */
static double possible_variance(const struct fitting *fitting, int groups)
{
    const double trust =
        fitting->projection->alignment.channels > 1 ? (groups - 1.0) / (MOST_GROUPS - 1) : 0;
    return LEAST_POSSIBLE_VARIANCE * pow(MOST_POSSIBLE_VARIANCE / LEAST_POSSIBLE_VARIANCE, trust);
}

static bool find_axes(struct fitting *fitting, struct pca *pca, sieve_error *error)
{
    const int width = fitting->loadings.columns;
    const int64_t size = (int64_t)fitting->settings->components * width;
    const int groups = (int)smaller(fitting->loadings.rows / ROWS_A_GROUP + 1, MOST_GROUPS);
    int32_t *labels = TAKE(&fitting->pool, int32_t, fitting->loadings.rows);
    double *possible = TAKE(&fitting->pool, double, width);
    double *counts = TAKE(&fitting->pool, double, groups);
    double *sums = TAKE(&fitting->pool, double, ((int64_t)groups * width));
    fitting->axes.basis = TAKE(&fitting->pool, double, size);
    fitting->axes.shapes = TAKE(&fitting->pool, double, size);
    TRY(pool_check(&fitting->pool, error));

    struct grouping grouping = {.rows = fitting->loadings.rows,
                                .groups = groups,
                                .counts = counts,
                                .sums = sums,
                                .possible = possible,
                                .possible_variance = possible_variance(fitting, groups),
                                .rounding = rounding_variance(fitting)};
    struct pca_settings first = *fitting->settings;
    first.qr = QR_AUTO; /* the rows may be too few for a forced Cholesky QR */
    TRY(pca_stand_ins(fitting->device, &fitting->loadings, &fitting->pool, &grouping.stand_ins,
                      error) &&
        analyse(fitting->device, &grouping.stand_ins, &first, pca, error));
    copy(fitting->axes.basis, pca->basis, size);
    for (int round = 0; round < GROUPINGS; round++) {
        pca_free(pca);
        TRY(group_rows(fitting, labels, groups, error));
        sum_groups(&fitting->loadings, labels, groups, counts, sums);
        find_possible(fitting, &grouping, possible);
        TRY(pca_fit_whitened(fitting->device, &grouping, fitting->settings, &fitting->axes, pca,
                             error));
    }
    return true;
}

/* From loadings of the temporal components back to samples. */
static void expand(const struct fitting *fitting, const double *loadings, double *waveforms)
{
    const struct pca *temporal_basis = &fitting->temporal_basis;
    const size_t traces =
        (size_t)fitting->settings->components * fitting->projection->alignment.channels;
    for (size_t trace = 0; trace < traces; trace++)
        multiply_transposed(temporal_basis->basis, temporal_basis->components,
                            temporal_basis->columns, loadings + trace * temporal_basis->components,
                            waveforms + trace * temporal_basis->columns);
}

bool basis_fit(struct device *device, const struct source *waveforms,
               const struct sieve_settings *settings, struct projection *projection,
               struct pca *pca, struct pool *pool, sieve_error *error)
{
    const int64_t size = (int64_t)projection->dimensions * waveforms->columns;
    projection->centre = TAKE(pool, double, waveforms->columns);
    projection->basis = TAKE(pool, double, size);
    projection->shapes = TAKE(pool, double, size);
    TRY(pool_check(pool, error));

    const struct aligned_rows aligned = {&projection->alignment, waveforms};
    const struct source source = aligned_source(&aligned);
    AUTO(fitting) fitting = {device, &settings->pca, random_start(settings->seed, STREAM),
                             .projection = projection};
    TRY(take_sample(&fitting, &source, error) && find_temporal_basis(&fitting, error) &&
        find_axes(&fitting, pca, error));
    expand(&fitting, fitting.axes.basis, projection->basis);
    expand(&fitting, fitting.axes.shapes, projection->shapes);
    for (int64_t axis = 0; projection->alignment.weights && axis < size;
         axis += waveforms->columns) {
        weigh(&projection->alignment, 1, projection->basis + axis);
        weigh(&projection->alignment, -1, projection->shapes + axis);
    }
    return true;
}
