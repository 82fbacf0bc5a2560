#include "stages/features/temporal_basis.h"

#include "base/algebra.h"
#include "math/eigen.h"

#include <stdlib.h>

static const double WINDOW_SECONDS = 0.0021;
static const double SHARE_BEFORE = 0.34;

/* Peaks are learnt from beyond this many deviations, on their channel and its nearest
 * neighbours. */
static const double PEAK_LEVEL = 6;
enum { NEAREST = 4, MOST_A_CHANNEL = 100 };

/* The sites are summed in this many parts, however many threads there are. */
enum { PARTS = 32 };

void temporal_basis_window(double sample_rate, struct probe_detection *detection)
{
    const int steps = (int)larger(lrint(WINDOW_SECONDS * sample_rate / WINDOW_STEP), 2);
    detection->samples = steps * WINDOW_STEP;
    detection->before = (int)(SHARE_BEFORE * detection->samples);
}

/* The derivatives of Gaussians of a spike's usual widths count as a few spikes. They give a basis
 * to a recording that has hardly any. */
static void add_prior(const struct probe_detection *detection, double sample_rate, double *waveform,
                      double *moments)
{
    static const double widths[] = {0.0001, 0.00014, 0.0002, 0.00028, 0.0004};
    for (int i = 0; i < LENGTH(widths); i++)
        for (int order = 1; order <= 3; order++) {
            for (int t = 0; t < detection->samples; t++) {
                const double x = (t - detection->before) / (widths[i] * sample_rate);
                waveform[t] = (order == 1   ? x
                               : order == 2 ? x * x - 1
                                            : x * (x * x - 3)) *
                              exp(-x * x / 2);
            }
            if (make_unit_length(waveform, detection->samples))
                add_outer(moments, order == 2 ? 2 : 0.5, waveform, waveform, detection->samples);
        }
}

static bool is_peak(const struct trace_sample *traces, const int32_t *channels, int count,
                    int sample, int reach)
{
    const float height = fabsf(trace_sample_row(traces, channels[0])[sample]);
    for (int slot = 0; slot < count; slot++)
        for (int lag = -reach; lag <= reach; lag++)
            if (fabsf(trace_sample_row(traces, channels[slot])[sample + lag]) > height)
                return false;
    return true;
}

/* Each spike counts by its height, not by its energy, so that the large ones do not dominate. */
static void add_site(const struct trace_sample *traces, const struct sites *sites, int site,
                     const struct probe_detection *detection, double *waveform, double *moments)
{
    const int samples = detection->samples;
    const int count = (int)smaller(sites_within(sites, site, INFINITY), NEAREST);
    const int32_t *channels = sites_channels(sites, site);
    const float *values = trace_sample_row(traces, site);
    const double noise = trace_sample_noise(traces, site, NULL, 0);
    for (int i = samples, taken = 0; i < traces->length - samples && taken < MOST_A_CHANNEL; i++) {
        const double height = fabsf(values[i]);
        if (!(noise > 0) || height <= PEAK_LEVEL * noise ||
            !is_peak(traces, channels, count, i, samples / 2))
            continue;
        taken++;
        for (int slot = 0; slot < count; slot++) {
            for (int t = 0; t < samples; t++)
                waveform[t] = trace_sample_row(traces, channels[slot])[i - detection->before + t];
            add_outer(moments, fmin(height / noise / 50, 1) / (height * height), waveform, waveform,
                      samples);
        }
    }
}

bool temporal_basis_fit(const struct trace_sample *traces, const struct sites *sites,
                        double sample_rate, int threads, struct probe_detection *detection,
                        struct pool *pool, sieve_error *error)
{
    const int64_t samples = detection->samples;
    AUTO(pool) scratch = {0};
    double *moments = TAKE(&scratch, double, (PARTS * samples * samples));
    double *waveforms = TAKE(&scratch, double, (PARTS * samples));
    double *values = TAKE(&scratch, double, samples);
    float *basis = TAKE(pool, float, (BASIS_SIZE * samples));
    TRY(pool_check(&scratch, error) && pool_check(pool, error));
    add_prior(detection, sample_rate, waveforms, moments);
#pragma omp parallel for schedule(dynamic) num_threads(threads)
    for (int part = 0; part < PARTS; part++)
        for (int site = part; site < sites->count; site += PARTS)
            add_site(traces, sites, site, detection, waveforms + part * samples,
                     moments + part * samples * samples);
    for (int part = 1; part < PARTS; part++)
        add_scaled(moments, 1, moments + part * samples * samples, samples * samples);
    TRY(eigen_decompose(moments, detection->samples, values, error));
    for (int64_t i = 0; i < BASIS_SIZE * samples; i++)
        basis[i] = (float)(moments[i / samples * samples + detection->before] < 0 ? -moments[i]
                                                                                  : moments[i]);
    detection->basis = basis;
    return true;
}
