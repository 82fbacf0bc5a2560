/* Reading model.json. Nothing in it is trusted: a model that loads is safe to apply. */
#include "base/algebra.h"
#include "model/format.h"
#include "model/load.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_COMPONENTS = 1000000 };

/* How far rounding may leave a covariance from symmetric and positive, over its mean variance. */
static const double ROUNDING = 1e-4;

static const struct range FINITE = {-DBL_MAX, DBL_MAX}, NOT_NEGATIVE = {0, DBL_MAX};

static struct range working_range(const struct model *model)
{
    return model->precision == PRECISION_SINGLE ? (struct range){-FLT_MAX, FLT_MAX} : FINITE;
}

bool format_read_counts(const struct json_reader *in, int *components, int *units)
{
    return json_read_whole(in, "mixture.components", 0, MOST_COMPONENTS, components) &&
           json_read_whole(in, "units", *components > 0,
                           *components > 0 ? *components + MOST_RETIRED_UNITS : 0, units);
}

static bool read_sizes(const struct json_reader *in, struct model *model)
{
    int kind = 0, precision = 0;
    TRY(json_read_word(in, "kind", KINDS, &kind) &&
        json_read_word(in, "precision", PRECISIONS, &precision));
    model->kind = kind;
    model->precision = precision;
    const int most = kind == KIND_WAVEFORMS ? ALIGN_MOST_VALUES : COLUMN_LIMIT;
    struct mixture *mixture = &model->mixture;
    return json_read_whole(in, "channels", 1, most, &model->channels) &&
           json_read_whole(in, "samples", 1, most / model->channels, &model->samples) &&
           json_read_number(in, "sample_rate", (struct range){0, 1e7}, &model->sample_rate) &&
           json_read_whole(in, "features", 1, model_columns(model), &mixture->dimensions) &&
           format_read_counts(in, &mixture->count, &model->unit_count);
}

static bool read_gains(const struct json_reader *in, struct model *model)
{
    if (json_is_null(json_field(in, "microvolts")))
        return true;
    TRY(json_read_numbers(in, "microvolts", model->channels, (struct range){-1e9, 1e9},
                          &model->microvolts));
    for (int channel = 0; channel < model->channels; channel++)
        TRY(fabs(model->microvolts[channel]) >= 1e-12 ||
            json_refuse(in, "microvolts", "null, or gains that are not 0"));
    return true;
}

static bool read_spacing(const struct json_reader *in, struct model *model)
{
    return !json_field(in, "spacing") ||
           json_read_number(in, "spacing", (struct range){0, DBL_MAX}, &model->spacing);
}

static bool read_alignment(const struct json_reader *in, struct model *model)
{
    struct alignment *alignment = &model->alignment;
    *alignment = (struct alignment){.channels = model->channels, .samples = model->samples};
    if (model->kind != KIND_WAVEFORMS)
        return true;
    const json_t *enabled = json_field(in, "alignment.enabled");
    if (!json_is_boolean(enabled))
        return json_refuse(in, "alignment.enabled", "true or false");
    const json_t *shared_sign = json_field(in, "alignment.shared_sign");
    if (!json_is_boolean(shared_sign))
        return json_refuse(in, "alignment.shared_sign", "true or false");
    alignment->shared_sign = json_is_true(shared_sign);
    int polarity = 0;
    TRY(json_read_word(in, "alignment.polarity", POLARITIES, &polarity));
    alignment->enabled = json_is_true(enabled);
    alignment->polarity = polarity;
    return json_read_whole(in, "alignment.peak", 0, model->samples - 1, &alignment->peak) &&
           json_read_number(in, "alignment.width", (struct range){0, model->samples},
                            &alignment->width) &&
           json_read_numbers(in, "alignment.baselines", model->channels, FINITE,
                             &alignment->baselines) &&
           (json_is_null(json_field(in, "alignment.weights")) ||
            json_read_numbers(in, "alignment.weights", model->channels,
                              (struct range){ALIGN_LEAST_WEIGHT, 1}, &alignment->weights));
}

static bool read_projection(const struct json_reader *in, struct model *model)
{
    const int columns = model_columns(model), dimensions = model->mixture.dimensions;
    TRY(json_read_numbers(in, "centre", columns, FINITE, &model->centre));
    if (dimensions == columns && json_is_null(json_field(in, "basis")))
        return json_is_null(json_field(in, "shapes")) ||
               json_refuse(in, "shapes", "null, as basis is");
    return json_read_table(in, "basis", dimensions, columns, working_range(model), &model->basis) &&
           json_read_table(in, "shapes", dimensions, columns, FINITE, &model->shapes);
}

static bool read_components(const struct json_reader *in, struct model *model)
{
    struct mixture *mixture = &model->mixture;
    int covariance = 0;
    TRY(json_read_word(in, "mixture.covariance", COVARIANCES, &covariance));
    mixture->covariance = covariance;
    TRY(json_read_number(in, "mixture.freedom", (struct range){0, 1e6}, &mixture->freedom));
    if (mixture->freedom > 0 && mixture->freedom < 1)
        return json_refuse(in, "mixture.freedom", "0, or at least 1");
    return json_read_number(in, "mixture.far_away", NOT_NEGATIVE, &model->outlier_distance) &&
           json_read_numbers(in, "mixture.weights", mixture->count, NOT_NEGATIVE,
                             &mixture->weights) &&
           json_read_table(in, "mixture.means", mixture->count, mixture->dimensions,
                           working_range(model), &mixture->means) &&
           json_read_table(in, "mixture.covariances", mixture->count,
                           stored_covariance_size(mixture), FINITE, &mixture->covariances);
}

/* Only k-means has a metric of its own. */
static bool read_metric(const struct json_reader *in, struct mixture *mixture)
{
    int kind = 0;
    double order = 0;
    TRY(json_read_word(in, "mixture.metric", METRICS, &kind) &&
        json_read_number(in, "mixture.order", (struct range){1, 1e6}, &order));
    mixture->metric = metric_of(&(struct cluster_settings){.metric = kind, .order = order});
    if (order != metric_order(mixture->metric))
        return json_refuse(in, "mixture.order", "%g", metric_order(mixture->metric));
    return mixture->metric.kind == METRIC_EUCLIDEAN ||
           (mixture->covariance == COVARIANCE_SPHERICAL && mixture->epochs == 1) ||
           json_refuse(in, "mixture.metric", "euclidean, as this is not a model of k-means");
}

/* A stream cannot wait for spikes to show which session it is in, so it starts in the first. */
static bool read_sessions(const struct json_reader *in, struct model *model)
{
    const size_t count = json_array_size(json_field(in, "drift.sessions"));
    if (count < 1 || count > MOST_SESSIONS)
        return json_refuse(in, "drift.sessions", "a list of 1 to %d sessions", MOST_SESSIONS);
    double *values = NULL;
    model->sessions = TAKE(in->pool, struct model_session, count);
    TRY(json_read_table(in, "drift.sessions", (int64_t)count, 3, FINITE, &values));
    for (size_t i = 0; i < count; i++, values += 3)
        model->sessions[i] = (struct model_session){values[0], values[1], values[2]};
    model->session_count = (int)count;
    model->session = 1;
    return true;
}

static bool read_drift(const struct json_reader *in, struct model *model)
{
    struct mixture *mixture = &model->mixture;
    mixture->epochs = 1;
    mixture->paths = mixture->means;
    if (json_is_null(json_field(in, "drift")))
        return true;

    int clock = 0;
    TRY(json_read_whole(in, "drift.epochs", 2, MOST_EPOCHS, &mixture->epochs) &&
        json_read_word(in, "drift.clock", CLOCKS, &clock));
    model->clock = clock;
    TRY(read_sessions(in, model));
    TRY(json_read_numbers(in, "drift.edges", mixture->epochs - 1, FINITE, &mixture->edges));
    for (int edge = 1; edge < mixture->epochs - 1; edge++)
        if (mixture->edges[edge] < mixture->edges[edge - 1])
            return json_refuse(in, "drift.edges", "in rising order");
    return json_read_table(in, "drift.paths", (int64_t)mixture->count * mixture->epochs,
                           mixture->dimensions, working_range(model), &mixture->paths);
}

/* So far the mixture has only the arrays that were read. This gives it a full set of its own. */
static bool complete_mixture(struct mixture *mixture, sieve_error *error)
{
    const struct mixture read = *mixture;
    const int64_t count = read.count;
    TRY(mixture_allocate(mixture, error));
    copy(mixture->weights, read.weights, count);
    copy(mixture->means, read.means, count * read.dimensions);
    const int64_t copies = mixture_matrix_size(&read) / stored_covariance_size(&read);
    for (int64_t i = 0; i < count * mixture_matrix_size(&read); i++)
        mixture->covariances[i] = read.covariances[i / copies];
    copy(mixture->paths, read.paths, count * read.epochs * read.dimensions);
    if (read.epochs > 1)
        copy(mixture->edges, read.edges, read.epochs - 1);
    return true;
}

/* Uses the component's factor as scratch. */
static bool has_sound_covariance(const struct mixture *mixture, int component)
{
    const double *covariance = mixture_covariance(mixture, component);
    const int64_t size = mixture->dimensions;
    double slack = 0;
    for (int j = 0; j < size; j++) {
        const double variance = covariance[mixture_diagonal(mixture, j)];
        TRY(variance > 0);
        slack += ROUNDING * variance / (double)size;
    }
    if (mixture_is_diagonal(mixture))
        return true;
    for (int64_t i = 0; i < size; i++)
        for (int64_t j = 0; j < i; j++)
            TRY(fabs(covariance[i * size + j] - covariance[j * size + i]) <= slack);
    return inverse_cholesky(covariance, (int)size, slack, mixture_factor(mixture, component));
}

static bool check_mixture(const struct json_reader *in, const struct mixture *mixture)
{
    double total = 0;
    for (int component = 0; component < mixture->count; component++) {
        total += mixture->weights[component];
        if (!has_sound_covariance(mixture, component))
            return FAIL(in->error, SIEVE_BAD_INPUT,
                        "mixture.covariances[%d] must be symmetric and positive definite",
                        component);
    }
    return (total > 0 && isfinite(total)) || mixture->count == 0 ||
           json_refuse(in, "mixture.weights", "numbers with a positive sum");
}

static bool with_remedy(sieve_error *error)
{
    return error_add_remedy(error, "use model.json as a sort wrote it, or sort again");
}

static bool read_model(struct model *model, sieve_error *error)
{
    AUTO(json_reader) in = {NULL, &model->pool, error};
    int format = 0, version = 0;
    TRY((json_reader_open(model->path, &in) &&
         json_read_word(&in, "format", (json_words){MODEL_FORMAT}, &format) &&
         json_read_whole(&in, "format_version", 1, INT_MAX, &version)) ||
        with_remedy(error));
    if (version > MODEL_FORMAT_VERSION)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "format_version is %d, and this spikesieve reads up to %d; use a newer one",
                    version, MODEL_FORMAT_VERSION);
    if (json_field(&in, "probe"))
        return (probe_json_read(&in, model) && read_gains(&in, model)) || with_remedy(error);
    TRY((format_migrate(&in, version) && read_sizes(&in, model) && read_gains(&in, model) &&
         read_spacing(&in, model) && read_alignment(&in, model) && read_projection(&in, model) &&
         read_components(&in, model) && units_read(&in, model) && read_drift(&in, model) &&
         read_metric(&in, &model->mixture) && complete_mixture(&model->mixture, error) &&
         check_mixture(&in, &model->mixture) && detection_read(&in, model)) ||
        with_remedy(error));
    mixture_factorise(&model->mixture);
    return true;
}

const char *model_locate(const char *given, int group, struct pool *pool)
{
    struct stat status;
    if (group != WHOLE_RESULT)
        return pool_print(pool, "%s/" GROUP_FOLDER "/model.json", given, group);
    const bool folder = stat(given, &status) == 0 && S_ISDIR(status.st_mode);
    return pool_print(pool, "%s%s", given, folder ? "/model.json" : "");
}

bool model_exists(const char *given, int group)
{
    AUTO(pool) pool = {0};
    const char *path = model_locate(given, group, &pool);
    return !path || access(path, F_OK) == 0; /* loading it will report the want of memory */
}

bool model_load(const char *given, int group, struct model *model, sieve_error *error)
{
    model->path = model_locate(given, group, &model->pool);
    TRY(pool_check(&model->pool, error));
    if (read_model(model, error))
        return true;
    error_prefix(error, "%s", model->path);
    return false;
}

/* An empty group of a recording still has its filter and thresholds. */
bool model_load_for_recording(const char *given, int group, struct model *model, sieve_error *error)
{
    TRY(model_load(given, group, model, error));
    return model->unit_count > 0 || model->detection.columns > 0 ||
           FAIL(error, SIEVE_BAD_INPUT,
                "%s: has no units, so it can sort nothing; fit a model to more spikes",
                model->path);
}

bool model_load_to_sort(const char *given, int group, struct model *model, sieve_error *error)
{
    TRY(model_load_for_recording(given, group, model, error));
    return !model->probe ||
           FAIL(error, SIEVE_BAD_INPUT,
                "%s: is the model of a dense probe, which sorts only a continuous trace; use it "
                "on one",
                model->path);
}
