#include "pipeline/probe/cluster.h"

#include "base/algebra.h"
#include "base/observer.h"
#include "base/parallel.h"
#include "compute/device.h"
#include "math/pca/pca.h"
#include "stages/features/neighbourhood.h"
#include "stages/features/variation.h"
#include "stages/search/search.h"
#include "stages/stitch/stitch.h"

#include <omp.h>

enum { MOST_FEATURES = 20, ROWS_A_FEATURE = 40, FEWEST_MEMBERS = 15, MOST_PCA_ROWS = 3000 };

/* A cell seldom has more neurons. Splitting finds any further ones. */
enum { FIRST_COMPONENTS = 20 };

/* A cluster belongs to the neighbourhoods whose cells hold this share of its spikes. */
static const double OWNING_SHARE = 0.3;

/* The clusters of one neighbourhood. */
struct owned_clusters {
    int count;
    struct snippet_cluster *clusters;
    struct pool pool;
};

struct clustering {
    const struct probe_job *job;
    const struct snippet_set *set;
    const char *stage;
    bool moves;
    struct sieve_settings settings; /* of each neighbourhood's search */
    int count;
    struct neighbourhood *neighbourhoods;
    struct owned_clusters *owned;
    struct pool pool;
};

static void clustering_free(struct clustering *clustering)
{
    for (int i = 0; clustering->owned && i < clustering->count; i++)
        pool_free(&clustering->owned[i].pool);
    pool_free(&clustering->pool);
}

/* The axes come from some of the rows, which is enough. That is too little work for a card, so the
 * features go there only afterwards. */
static bool find_features(struct device *device, struct device *card,
                          const struct matrix *waveforms, struct pca *pca,
                          struct device_array *features, struct pool *pool, sieve_error *error)
{
    struct rows some = rows_of_matrix(waveforms);
    const int64_t stride = some.count / MOST_PCA_ROWS + 1;
    some.count /= stride;
    some.row_stride *= stride;
    const struct pca_settings settings = {
        PCA_SVD, .components = (int)smaller(MOST_FEATURES, 4 + waveforms->rows / ROWS_A_FEATURE)};
    TRY(pca_fit_rows(device, &some, &settings, pca, error));
    const struct matrix scores =
        matrix_take(pool, waveforms->rows, pca->components, device->precision);
    AUTO(device_array) all = {0};
    TRY(pool_check(pool, error) && device_upload_matrix(device, waveforms, &all, error) &&
        device->features->project(&(struct centred_rows){&all, NULL, pca->centre}, pca->basis,
                                  &scores, card ? NULL : features, error));
    return !card || device_upload_matrix(card, &scores, features, error);
}

/* Each row's unit, or 0 for one that is far from all. */
static bool label_rows(struct found_units *found, const struct search_input *input,
                       const struct classification *result, sieve_error *error)
{
    mixture_factorise(&found->mixture);
    struct classifier_terms terms = mixture_classifier_terms(&found->mixture);
    terms.unit_count = found->count;
    terms.units = found->units;
    terms.outlier_distance = found->outlier_distance;
    return input->points->device->cluster->classify(input->points, input->times, &terms, result,
                                                    error);
}

/* Where the tissue moves, the means drift with its shift and not with time. A neuron then has the
 * same mean whenever it comes back to a place. */
static bool search_neighbourhood(const struct clustering *clustering,
                                 const struct neighbourhood *neighbourhood, struct device *card,
                                 int32_t *labels, int *units, sieve_error *error)
{
    const struct snippet_set *set = clustering->set;
    AUTO(pool) pool = {0};
    AUTO(open_device) cpu = {0};
    AUTO(pca) pca = {0};
    AUTO(device_array) features = {0};
    struct matrix waveforms;
    float *probabilities = TAKE(&pool, float, neighbourhood->count);
    double *times = TAKE(&pool, double, neighbourhood->count);
    TRY(device_open_cpu(&clustering->settings.compute, &cpu, error) &&
        neighbourhood_waveforms(set, neighbourhood, &waveforms, &pool, error) &&
        find_features(cpu.device, card, &waveforms, &pca, &features, &pool, error));
    for (int i = 0; i < neighbourhood->count; i++) {
        const int32_t index = neighbourhood->members[i].snippet;
        times[i] = clustering->moves
                       ? set->shifts[index]
                       : (double)set->snippets[index].frame / set->model->preprocessing.sample_rate;
    }
    double baselines[SITE_MOST_CHANNELS] = {0};
    const struct alignment alignment = {waveforms.columns / NEIGHBOURHOOD_COMPONENTS,
                                        NEIGHBOURHOOD_COMPONENTS, .baselines = baselines};
    const struct source shape = {.columns = waveforms.columns};
    const struct waveform_space space = {&alignment, &shape,    pca.components,
                                         pca.centre, pca.basis, pca.basis};
    const struct waveform_prior prior = {
        .add_variation = variation_add, .contrast = variation_contrast, .context = &space};
    const struct search_input input = {&features, times, !clustering->moves,
                                       .waveform_prior = &prior,
                                       .most_first_components = FIRST_COMPONENTS};
    AUTO(found_units) found = {0};
    struct cluster_report report = {0};
    TRY(search_units(&input, &clustering->settings, NULL, &found, &report, error));
    *units = found.count;
    return label_rows(&found, &input,
                      &(struct classification){.labels = labels, .probabilities = probabilities},
                      error);
}

static bool cluster_neighbourhood(void *context, int64_t index, sieve_error *error)
{
    const struct clustering *clustering = context;
    const struct neighbourhood *neighbourhood = &clustering->neighbourhoods[index];
    struct owned_clusters *owned = &clustering->owned[index];
    if (omp_get_thread_num() == 0)
        observer_progress(clustering->job->observer, clustering->stage,
                          (double)index / clustering->count);
    AUTO(pool) pool = {0};
    int32_t *labels = TAKE(&pool, int32_t, neighbourhood->count);
    int units = 0;
    struct device *card = NULL;
    TRY(pool_check(&pool, error) && observer_allows(clustering->job->observer, error) &&
        trace_devices_for_search(clustering->job->devices, &clustering->settings.compute,
                                 omp_get_thread_num(), &card, error) &&
        search_neighbourhood(clustering, neighbourhood, card, labels, &units, error));
    owned->count = 0;
    owned->clusters = TAKE(&owned->pool, struct snippet_cluster, units);
    struct member *members = TAKE(&owned->pool, struct member, neighbourhood->count);
    TRY(pool_check(&owned->pool, error));
    for (int unit = 1; unit <= units; unit++) {
        int count = 0, inside = 0;
        for (int i = 0; i < neighbourhood->count; i++)
            if (labels[i] == unit) {
                members[count] = neighbourhood->members[i];
                inside += neighbourhood_holds(
                    neighbourhood, snippet_place(clustering->set, members[count++].snippet));
            }
        if (count < FEWEST_MEMBERS || inside < OWNING_SHARE * count)
            continue;
        owned->clusters[owned->count++] = (struct snippet_cluster){count, members};
        members += count;
    }
    return true;
}

/* If a card that was chosen automatically fails, the CPU does all the searches again. */
static bool cluster_all(struct clustering *clustering, int threads, sieve_error *error)
{
    const struct probe_job *job = clustering->job;
    const struct compute_settings *compute = &job->settings->compute;
    if (parallel_for(clustering->count, threads, cluster_neighbourhood, clustering, error))
        return true;
    return job->devices->count > 0 &&
           device_may_fall_back(compute, job->devices->each->device, job->observer, error) &&
           trace_devices_open_cpu(compute, job->devices, error) &&
           parallel_for(clustering->count, threads, cluster_neighbourhood, clustering, error);
}

bool probe_cluster(const struct probe_job *job, const struct snippet_set *set, const char *stage,
                   struct template_bank *bank, struct pool *pool, sieve_error *error)
{
    const int threads = compute_threads(&job->settings->compute);
    AUTO(clustering) clustering = {job, set, stage, bank->knots > 1, .settings = *job->settings};
    clustering.settings.compute.threads = 1;
    clustering.settings.cluster.drift = clustering.moves ? TOGGLE_ON : TOGGLE_OFF;
    TRY(neighbourhoods_find(set, &clustering.neighbourhoods, &clustering.count, &clustering.pool,
                            error));
    clustering.owned = TAKE(&clustering.pool, struct owned_clusters, clustering.count);
    TRY(pool_check(&clustering.pool, error) && cluster_all(&clustering, threads, error));

    int count = 0;
    for (int i = 0; i < clustering.count; i++)
        count += clustering.owned[i].count;
    struct snippet_cluster *clusters = TAKE(&clustering.pool, struct snippet_cluster, count);
    TRY(pool_check(&clustering.pool, error));
    for (int i = 0, listed = 0; i < clustering.count; i++)
        for (int j = 0; j < clustering.owned[i].count; j++)
            clusters[listed++] = clustering.owned[i].clusters[j];
    return stitch_clusters(set, clusters, count, threads, bank, pool, error);
}
