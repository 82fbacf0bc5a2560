#include "stages/preprocess/whitening.h"

#include "base/algebra.h"
#include "base/parallel.h"
#include "math/eigen.h"

#include <cblas.h>
#include <float.h>

/* These shares of a sample's variance are added in every direction, so that directions which the
 * reference or the band-pass has emptied are not blown up. */
static const double SPATIAL_RIDGE = 0.1;
static const double TEMPORAL_RIDGE = 0.3;

/* A large spike moves the median, which then shows on every channel. So a referenced channel is
 * taken to share this much of its variance with the others, although its noise does not. */
static const double MEDIAN_SHARE = 0.1;

/* The temporal filter reaches this far to either side. */
static const double TEMPORAL_SECONDS = 0.0003;

/* Samples within this time of one beyond this many deviations hold a spike, not noise. */
static const double SPIKE_SECONDS = 0.001, SPIKE_LEVEL = 4.5;

enum { TILE = 32 };

/* Sets a trace to zero around its spikes, and scales it to unit length. */
static void keep_noise(float *values, int length, double noise, int reach)
{
    for (int i = 0, end = 0; i < length; i++) {
        if (fabsf(values[i]) > SPIKE_LEVEL * noise) {
            for (int j = (int)larger(end, i - reach); j < i; j++)
                values[j] = 0;
            end = i + reach;
        }
        values[i] = i < end ? 0 : values[i];
    }
    const double size = cblas_snrm2(length, values, 1);
    if (size > 0)
        cblas_sscal(length, (float)(1 / size), values, 1);
}

/* One row of (correlations + ridge I)^(-1/2). The correlations are overwritten. */
static bool inverse_root_row(double *correlations, int size, double ridge, int row, float *weights,
                             sieve_error *error)
{
    AUTO(pool) pool = {0};
    double *values = TAKE(&pool, double, size), *sums = TAKE(&pool, double, size);
    TRY(pool_check(&pool, error) && eigen_decompose(correlations, size, values, error));
    for (int64_t k = 0; k < size; k++) {
        const double *axis = correlations + k * size;
        add_scaled(sums, axis[row] / sqrt(fmax(values[k], 0) + ridge), axis, size);
    }
    for (int i = 0; i < size; i++)
        weights[i] = (float)sums[i];
    return true;
}

/* The lower triangle of the channels' correlations. Only those within a site are needed, so it is
 * cut into square tiles, and the tiles that no site touches are skipped. */
static bool correlate_channels(const struct trace_sample *traces, const struct sites *sites,
                               int threads, float *correlations, sieve_error *error)
{
    const int channels = sites->count, tiles = (channels + TILE - 1) / TILE;
    AUTO(pool) pool = {0};
    bool *needed = TAKE(&pool, bool, ((int64_t)tiles * tiles));
    TRY(pool_check(&pool, error));
    for (int site = 0; site < channels; site++) {
        const int32_t *near = sites_channels(sites, site);
        const int count = sites_within(sites, site, INFINITY);
        for (int i = 0; i < count; i++)
            for (int j = 0; j < count; j++)
                needed[near[i] / TILE * tiles + near[j] / TILE] |= near[i] >= near[j];
    }
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int tile = 0; tile < tiles * tiles; tile++) {
        const int row = tile / tiles * TILE, column = tile % tiles * TILE;
        if (needed[tile])
            cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, (int)smaller(TILE, channels - row),
                        (int)smaller(TILE, channels - column), traces->length, 1,
                        trace_sample_row(traces, row), (int)traces->pitch,
                        trace_sample_row(traces, column), (int)traces->pitch, 0,
                        correlations + (int64_t)row * channels + column, channels);
    }
    return true;
}

struct spatial_fit {
    const struct probe_preprocessing *preprocessing;
    float *correlations; /* channels x channels */
};

static bool fit_site(void *context, int64_t site, sieve_error *error)
{
    const struct spatial_fit *fit = context;
    const struct probe_preprocessing *preprocessing = fit->preprocessing;
    const struct sites *sites = &preprocessing->sites;
    const int32_t *near = sites_channels(sites, (int)site);
    const int count = sites_within(sites, (int)site, INFINITY);
    double local[SITE_MOST_CHANNELS * SITE_MOST_CHANNELS];
    for (int i = 0; i < count; i++)
        for (int j = 0; j < count; j++)
            local[i * count + j] = fit->correlations[larger(near[i], near[j]) * sites->count +
                                                     smaller(near[i], near[j])] +
                                   (preprocessing->references[site] >= 0 ? MEDIAN_SHARE : 0);
    float *weights = preprocessing->spatial + site * sites->width;
    TRY(inverse_root_row(local, count, SPATIAL_RIDGE, 0, weights, error));
    for (int i = 0; i < count; i++)
        weights[i] /= preprocessing->noise[near[i]];
    return true;
}

static bool fit_spatial(const struct trace_sample *traces, int threads,
                        const struct probe_preprocessing *preprocessing, sieve_error *error)
{
    const int64_t channels = preprocessing->sites.count;
    AUTO(pool) pool = {0};
    struct spatial_fit fit = {preprocessing, TAKE(&pool, float, (channels * channels))};
    return pool_check(&pool, error) &&
           correlate_channels(traces, &preprocessing->sites, threads, fit.correlations, error) &&
           parallel_for(channels, threads, fit_site, &fit, error);
}

static bool fit_temporal(const struct trace_sample *traces, int threads,
                         const struct probe_preprocessing *preprocessing, sieve_error *error)
{
    const int size = preprocessing->temporal_length;
    AUTO(pool) pool = {0};
    double *lags = TAKE(&pool, double, ((int64_t)traces->channels * size));
    double *matrix = TAKE(&pool, double, ((int64_t)size * size));
    TRY(pool_check(&pool, error));
#pragma omp parallel for num_threads(threads)
    for (int channel = 0; channel < traces->channels; channel++) {
        const float *values = trace_sample_row(traces, channel);
        for (int lag = 0; lag < size; lag++)
            lags[channel * size + lag] =
                cblas_sdot(traces->length - lag, values, 1, values + lag, 1);
    }
    for (int64_t channel = 1; channel < traces->channels; channel++)
        add_scaled(lags, 1, lags + channel * size, size);
    for (int i = 0; i < size; i++)
        for (int j = 0; j < size; j++)
            matrix[i * size + j] = lags[i > j ? i - j : j - i] / traces->channels;
    return inverse_root_row(matrix, size, TEMPORAL_RIDGE, size / 2, preprocessing->temporal, error);
}

bool whitening_fit(const struct trace_sample *traces, int threads,
                   struct probe_preprocessing *preprocessing, struct pool *pool, sieve_error *error)
{
    const struct sites *sites = &preprocessing->sites;
    const double rate = preprocessing->sample_rate;
    preprocessing->temporal_length = 2 * (int)ceil(TEMPORAL_SECONDS * rate) + 1;
    preprocessing->temporal = TAKE(pool, float, preprocessing->temporal_length);
    preprocessing->spatial = TAKE(pool, float, (int64_t)sites->count * sites->width);
    preprocessing->noise = TAKE(pool, float, sites->count);
    TRY(pool_check(pool, error));
#pragma omp parallel for num_threads(threads)
    for (int channel = 0; channel < sites->count; channel++) {
        /* The median reference leaves nothing of a channel that most others copy. */
        const float noise = trace_sample_noise(traces, channel, NULL, 0);
        preprocessing->noise[channel] = noise > 0 ? noise : 1;
        keep_noise(trace_sample_row(traces, channel), traces->length, noise,
                   (int)(SPIKE_SECONDS * rate));
    }
    return fit_spatial(traces, threads, preprocessing, error) &&
           fit_temporal(traces, threads, preprocessing, error);
}

void whitening_scale(const struct trace_sample *traces, const struct probe_detection *detection,
                     int threads, const struct probe_preprocessing *preprocessing)
{
    const int width = preprocessing->sites.width;
#pragma omp parallel for num_threads(threads)
    for (int channel = 0; channel < traces->channels; channel++) {
        const float noise =
            trace_sample_noise(traces, channel, detection->basis, detection->samples);
        cblas_sscal(width, noise > FLT_EPSILON ? 1 / noise : 0,
                    preprocessing->spatial + (int64_t)channel * width, 1);
    }
}
