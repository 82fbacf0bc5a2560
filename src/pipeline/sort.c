/* Offline sorting: read, fit, apply, write. */
#include "compute/device.h"
#include "pipeline/apply.h"
#include "pipeline/assess.h"
#include "pipeline/fit.h"
#include "pipeline/given_model.h"
#include "pipeline/resolve.h"
#include "pipeline/result_files.h"

#include <stdlib.h>

const char *sieve_version(void)
{
    return SIEVE_VERSION;
}

static bool claim_folder(const sieve_settings *settings, bool replace, struct folder *folder,
                         sieve_error *error)
{
    if (!settings->input.path)
        return FAIL(error, SIEVE_BAD_SETTING, "no input: name a file, or set input.path");
    if (!settings->output.dir)
        return FAIL(error, SIEVE_BAD_SETTING, "no result folder: give -o DIR, or set output.dir");
    const char *paths[] = {settings->input.path, settings->input.times, settings->input.model,
                           settings->cluster.centers.path};
    const char *inputs[LENGTH(paths) + 1] = {0};
    for (int i = 0, count = 0; i < LENGTH(paths); i++)
        if (paths[i])
            inputs[count++] = paths[i];
    return folder_begin(settings->output.dir, replace, inputs, folder, error);
}

static bool name_processor(const struct compute_settings *compute, sieve_result *result,
                           sieve_error *error)
{
    AUTO(open_device) cpu = {0};
    TRY(device_open_cpu(compute, &cpu, error));
    result->processor = pool_print(&result->pool, "%s", cpu.device->name);
    return pool_check(&result->pool, error);
}

static bool prepare_model(struct dataset *dataset, sieve_settings *settings,
                          const sieve_observer *observer, sieve_result *result, sieve_error *error)
{
    if (settings->input.model)
        return given_model_admit(&result->model, dataset, settings, observer, error) &&
               name_processor(&settings->compute, result, error);
    TRY(resolve_settings(dataset, settings, observer, error) &&
        fit_model(dataset, settings, observer, result, error));
    /* As model_read does, so that the labels follow from what model.json holds and nothing else. */
    mixture_factorise(&result->model.mixture);
    return true;
}

static bool sort_dataset(struct dataset *dataset, sieve_settings *settings,
                         const sieve_observer *observer, sieve_result *result, sieve_error *error)
{
    if (!prepare_model(dataset, settings, observer, result, error)) {
        if (error->status == SIEVE_BAD_INPUT)
            error_prefix(error, "%s", dataset->name);
        return false;
    }
    const double began = clock_seconds();
    TRY(apply_model(dataset, &settings->compute, observer, result, error));
    if (!settings->input.model && settings->cluster.init != INIT_GIVEN)
        TRY(result_rank_units(result, error));
    result->seconds[STAGE_APPLY] = clock_seconds() - began;
    return assess_units(dataset, &settings->compute, result, error);
}

static bool sort_file(sieve_settings settings, bool replace, const sieve_observer *observer,
                      sieve_result *result, sieve_error *error)
{
    if (settings.input.model)
        settings.input.model = given_model_path(settings.input.model, &result->pool);
    TRY(pool_check(&result->pool, error));
    AUTO(folder) folder = {0};
    TRY(claim_folder(&settings, replace, &folder, error));

    const double began = clock_seconds();
    AUTO(dataset) dataset = {0};
    TRY(settings.input.model ? model_read(settings.input.model, &result->model, error)
                             : table_read(&settings.cluster.centers, &result->pool, error));
    TRY(dataset_open(&settings.input, observer, &dataset, error));
    result->seconds[STAGE_READ] = clock_seconds() - began;

    return sort_dataset(&dataset, &settings, observer, result, error) &&
           result_write(result, &dataset, &settings, &folder, error) &&
           folder_commit(&folder, error);
}

sieve_result *sieve_sort(const sieve_settings *settings, bool replace,
                         const sieve_observer *observer, sieve_error *error)
{
    sieve_result *result = calloc(1, sizeof *result);
    if (!result) {
        error_set(error, SIEVE_NO_MEMORY, "out of memory");
        return NULL;
    }
    if (!sort_file(*settings, replace, observer, result, error)) {
        sieve_result_free(result);
        return NULL;
    }
    return result;
}
