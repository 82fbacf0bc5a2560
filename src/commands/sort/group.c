#include "commands/sort/group.h"

#include "commands/sort/given_model.h"
#include "compute/device.h"
#include "model/scale.h"
#include "pipeline/apply.h"
#include "pipeline/assess.h"
#include "pipeline/fit.h"
#include "pipeline/resolve.h"

#include <inttypes.h>

static bool name_processor(const struct compute_settings *compute, sieve_result *result,
                           sieve_error *error)
{
    AUTO(open_device) cpu = {0};
    TRY(device_open_cpu(compute, &cpu, error));
    result->processor = pool_print(&result->pool, "%s", cpu.device->name);
    return pool_check(&result->pool, error);
}

static bool prepare_model(struct group *group, const sieve_observer *observer, sieve_error *error)
{
    struct sieve_settings *settings = &group->settings;
    sieve_result *result = &group->result;
    if (settings->input.model)
        return given_model_admit(&result->model, &group->dataset, settings, error) &&
               given_model_match_gains(&result->model, &group->dataset, error) &&
               scale_check_rows(&result->model, &group->dataset.rows, error) &&
               name_processor(&settings->compute, result, error);
    TRY(resolve_settings(&group->dataset, settings, observer, error));
    TRY(fit_model(&group->dataset, settings, observer, result, error));
    /* As model_read does, so that the labels follow from what model.json holds and nothing else. */
    mixture_factorise(&result->model.mixture);
    return true;
}

void group_tell_of_misfit(const struct group *group, const sieve_observer *observer)
{
    const sieve_result *result = &group->result;
    const bool given = group->settings.input.model;
    int64_t left = result->features.rows;
    int empty = 0;
    for (int i = 0; i < result->model.unit_count; i++) {
        left -= result->units[i].spikes;
        empty += result->units[i].spikes == 0;
    }
    if (given && result->model.unit_count > 0 && 2 * left > result->features.rows)
        observer_note(observer,
                      "%s: %" PRId64 " of %" PRId64 " spikes fit no unit of the model; check that "
                      "it is of this electrode, and of data with the same gain and offset",
                      group->dataset.name, left, result->features.rows);
    if (!given && group->settings.cluster.k != AUTOMATIC && empty > 0)
        observer_note(
            observer, "%s: %d of the %d units %s the likeliest for no spike; lower cluster.k",
            group->dataset.name, empty, result->model.unit_count, empty == 1 ? "is" : "are");
}

bool group_sort(struct group *group, const sieve_observer *observer, sieve_error *error)
{
    const struct sieve_settings *settings = &group->settings;
    sieve_result *result = &group->result;
    if (!observer_allows(observer, error) || !prepare_model(group, observer, error)) {
        if (error->status == SIEVE_BAD_INPUT)
            error_prefix(error, "%s", group->dataset.name);
        return false;
    }
    const double began = clock_seconds();
    TRY(apply_model(&group->dataset, &settings->compute, observer, result, error));
    if (!settings->input.model && settings->cluster.init != INIT_GIVEN)
        TRY(result_rank_units(result, error));
    result->seconds[STAGE_APPLY] = clock_seconds() - began;
    group_tell_of_misfit(group, observer);
    return assess_units(&group->dataset, &settings->compute, result, error);
}
