#include "commands/knn/knn.h"
#include "commands/sort/given_model.h"
#include "compute/device.h"
#include "model/load.h"

#include <inttypes.h>
#include <unistd.h>

void knn_input_free(struct knn_input *input)
{
    model_free(&input->model);
    input_free(&input->references.input);
    input_free(&input->queries.input);
    labels_free(&input->labels);
    pool_free(&input->pool);
}

/* The file of that name if `path` is a folder that holds one, else NULL. */
static const char *file_within(const char *path, const char *name, struct pool *pool)
{
    const char *file = pool_print(pool, "%s/%s", path, name);
    return file && access(file, F_OK) == 0 ? file : NULL;
}

bool knn_input_find(const struct sieve_settings *settings, struct knn_input *input,
                    sieve_error *error)
{
    const struct knn_settings *knn = &settings->knn;
    struct pool *pool = &input->pool;
    if (!knn->references)
        return FAIL(error, SIEVE_BAD_SETTING, "no references: name a file, or set knn.references");
    const char *features = file_within(knn->references, "features.npy", pool);
    if (!features && file_within(knn->references, "summary.json", pool))
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: holds no features.npy; name one of its group folders, or a file of spikes",
                    knn->references);
    if (features && settings->input.model)
        return FAIL(error, SIEVE_BAD_SETTING, "%s is a result, with its own model; leave -m out",
                    knn->references);
    const char *model = features ? knn->references : settings->input.model;
    const char *labels = knn->labels ? knn->labels : features ? knn->references : NULL;
    const char *labels_within = labels ? file_within(labels, "labels.npy", pool) : NULL;
    input->references_are_features = features;
    input->reference_path = features ? features : knn->references;
    input->model_path = model ? model_locate(model, WHOLE_RESULT, pool) : NULL;
    input->label_path = labels_within ? labels_within : labels;
    return pool_check(pool, error);
}

static bool open_side(struct input_settings settings, const char *path,
                      const sieve_observer *observer, struct knn_side *side, sieve_error *error)
{
    settings.path = path;
    settings.extra_paths = NULL;
    settings.extra_count = 0;
    TRY(input_open(&settings, observer, &side->input, error));
    if (side->input.continuous || side->input.dataset_count != 1)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: holds %s, but knn takes the spikes or features of one group", path,
                    side->input.continuous ? "a recording" : "several groups");
    const struct dataset *dataset = side->input.datasets;
    side->rows = (struct named_rows){dataset->name, rows_source(&dataset->rows)};
    side->times = dataset->times;
    return true;
}

static bool extract_features(const struct model *model, const struct compute_settings *compute,
                             const struct rows *rows, const struct matrix *features,
                             sieve_error *error)
{
    AUTO(open_device) cpu = {0};
    AUTO(device_array) array = {0};
    return device_open_cpu(compute, &cpu, error) &&
           device_upload(cpu.device, rows, &array, error) &&
           cpu.device->features->project(
               &(struct centred_rows){&array, &model->alignment, model->centre}, model->basis,
               features, NULL, error);
}

/* Gives a side the rows that features.npy would hold after `sort -m`. */
static bool apply_to_side(struct sieve_settings settings, struct knn_input *input,
                          struct knn_side *side, sieve_error *error)
{
    const struct model *model = &input->model;
    struct dataset *dataset = side->input.datasets;
    settings.input.model = input->model_path;
    if (!given_model_admit(model, dataset, &settings, error)) {
        error_prefix(error, "%s", dataset->name);
        return false;
    }
    side->rows.source = rows_source(&dataset->rows);
    if (model_keeps_rows(model))
        return true;
    const struct matrix features =
        matrix_take(&input->pool, dataset->rows.count, model->mixture.dimensions, model->precision);
    TRY(pool_check(&input->pool, error) &&
        extract_features(model, &settings.compute, &dataset->rows, &features, error));
    side->features = rows_of_matrix(&features);
    side->rows.source = rows_source(&side->features);
    return true;
}

static bool read_side(const struct sieve_settings *settings, const char *path,
                      const sieve_observer *observer, struct knn_input *input,
                      struct knn_side *side, sieve_error *error)
{
    struct sieve_settings own = *settings;
    const bool is_references = side == &input->references;
    if (is_references && input->references_are_features)
        return open_side((struct input_settings){.kind = KIND_FEATURES,
                                                 .clock = SPIKE_CLOCK_STEADY,
                                                 .times = file_within(settings->knn.references,
                                                                      "times.npy", &input->pool)},
                         path, observer, side, error);
    if (is_references && settings->knn.queries)
        own.input.times = NULL; /* they are the queries' */
    if (own.input.kind == KIND_AUTO)
        own.input.kind = input->model_path ? input->model.kind : KIND_FEATURES;
    return open_side(own.input, path, observer, side, error) &&
           (!input->model_path || apply_to_side(own, input, side, error));
}

static bool read_labels(struct knn_input *input, const sieve_observer *observer, sieve_error *error)
{
    TRY(labels_open(&(struct input_settings){.path = input->label_path}, observer, &input->labels,
                    error));
    const struct dataset *labels = &input->labels.dataset;
    const struct named_rows *references = &input->references.rows;
    if (labels->rows.count != references->source.rows)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s has %" PRId64 " labels, but %s has %" PRId64 " rows; give one for each",
                    labels->name, labels->rows.count, references->name, references->source.rows);
    return labels_follow_times(&input->labels, input->references.times, labels->rows.count, error);
}

bool knn_input_read(const struct sieve_settings *settings, const sieve_observer *observer,
                    struct knn_input *input, struct neighbour_request *request, sieve_error *error)
{
    const struct cluster_settings *cluster = &settings->cluster;
    const char *queries = settings->knn.queries;
    TRY(!input->model_path ||
        model_load_to_sort(input->model_path, WHOLE_RESULT, &input->model, error));
    TRY(read_side(settings, input->reference_path, observer, input, &input->references, error));
    TRY(!queries || read_side(settings, queries, observer, input, &input->queries, error));
    TRY(!input->label_path || read_labels(input, observer, error));
    const bool chosen = cluster->metric != METRIC_AUTO || cluster->order != AUTOMATIC;
    *request = (struct neighbour_request){
        input->references.rows, queries ? &input->queries.rows : NULL, input->labels.values,
        settings->knn.k, chosen ? metric_of(cluster) : input->model.mixture.metric};
    return true;
}
