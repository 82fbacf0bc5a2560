#include "pipeline/resolve.h"

#include "math/metric.h"
#include "stages/features/align.h"
#include "stages/search/search.h"

enum { MOST_AUTOMATIC_COMPONENTS = 24, ROWS_A_COMPONENT = 40 };

/* Features wider than this are reduced by PCA before the units are searched for. */
enum { WIDEST_UNREDUCED = 64 };

/* The fourth feature of a channel helps small neurons beside large ones. Few spikes cannot fill its
 * covariances. With very many, the features are most of the memory and of the result. */
static int64_t components_for_waveforms(const struct rows *rows)
{
    enum { OF_ONE_WIRE = 11, FEW_ROWS = 5000, MANY_ROWS = 1000000 };
    const int64_t per_channel = rows->count >= FEW_ROWS && rows->count < MANY_ROWS ? 4 : 3;
    return smaller(OF_ONE_WIRE + per_channel * (rows->channels - 1),
                   4 + rows->count / ROWS_A_COMPONENT);
}

static bool resolve_start(int columns, struct cluster_settings *cluster, sieve_error *error)
{
    const struct table_setting *centres = &cluster->centers;
    if (centres->rows > 0 && cluster->init == INIT_KMEANS_PLUS_PLUS)
        cluster->init = INIT_GIVEN;
    if (centres->rows > 0 && cluster->init == INIT_RANDOM)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "cluster.init = random contradicts cluster.centers; leave one of them out");
    if (cluster->init != INIT_GIVEN)
        return true;
    if (centres->rows == 0)
        return FAIL(error, SIEVE_BAD_SETTING, "cluster.init is given: set cluster.centers too");
    if (centres->columns != columns)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "cluster.centers has %d values a centre, but the input has %d a row",
                    centres->columns, columns);
    if (cluster->k != AUTOMATIC && cluster->k != centres->rows)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "cluster.k is %d, but cluster.centers holds %d centres", cluster->k,
                    centres->rows);
    cluster->k = centres->rows;
    return true;
}

static bool resolve_pca(const struct rows *rows, struct sieve_settings *settings,
                        sieve_error *error)
{
    struct pca_settings *pca = &settings->pca;
    const bool waveforms = settings->input.kind == KIND_WAVEFORMS;
    const int columns = rows->channels * rows->samples;
    if (pca->method == PCA_AUTO) {
        const bool too_wide = settings->cluster.k == AUTOMATIC && columns > WIDEST_UNREDUCED;
        pca->method = waveforms || too_wide || pca->components != AUTOMATIC ? PCA_SVD : PCA_NONE;
    }
    if (pca->method == PCA_NONE && pca->components != AUTOMATIC)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "pca.method = none contradicts pca.components = %d; set either to auto",
                    pca->components);
    if (pca->method == PCA_NONE) {
        settings->align.enabled = pca->whiten = TOGGLE_OFF;
        return true;
    }
    if (pca->components > columns)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "pca.components is %d, but a row has only %d values; lower it", pca->components,
                    columns);
    if (pca->components == AUTOMATIC) {
        const int64_t wanted = waveforms ? components_for_waveforms(rows) : columns;
        pca->components = (int)smaller(smaller(wanted, MOST_AUTOMATIC_COMPONENTS), columns);
    }
    return true;
}

static bool check_widths(int columns, const struct sieve_settings *settings, sieve_error *error)
{
    if (settings->input.kind == KIND_WAVEFORMS && columns > ALIGN_MOST_VALUES)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "a waveform has %d values, and the limit is %d; give one spike per row, and "
                    "sort groups of channels apart",
                    columns, ALIGN_MOST_VALUES);
    const int dimensions = settings->pca.method == PCA_NONE ? columns : settings->pca.components;
    if (settings->cluster.k == AUTOMATIC && dimensions > SEARCH_MOST_DIMENSIONS)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "cluster.k = auto takes up to %d features, not %d; keep fewer with pca.method "
                    "and pca.components, or give cluster.k",
                    SEARCH_MOST_DIMENSIONS, dimensions);
    return true;
}

bool resolve_settings(const struct spikes *spikes, struct sieve_settings *settings,
                      sieve_error *error)
{
    const int columns = spikes->rows.channels * spikes->rows.samples;
    if (settings->compute.m_step == DEVICE_GPU && settings->compute.device == DEVICE_AUTO)
        settings->compute.device = DEVICE_GPU;
    TRY(metric_check_for_fit(&settings->cluster, spikes->duration > 0, error));
    settings->cluster.metric = metric_of(&settings->cluster).kind;
    return resolve_start(columns, &settings->cluster, error) &&
           resolve_pca(&spikes->rows, settings, error) && check_widths(columns, settings, error);
}
