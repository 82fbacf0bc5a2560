#include "pipeline/probe/groups.h"

#include "compute/blas_hold.h"
#include "compute/gpus.h"
#include "pipeline/probe/calibrate.h"
#include "pipeline/probe/describe.h"
#include "pipeline/probe/duplicates.h"
#include "pipeline/probe/extend.h"
#include "pipeline/probe/fit.h"
#include "pipeline/probe/follow.h"
#include "pipeline/probe/large_units.h"
#include "pipeline/probe/tracking.h"
#include "pipeline/recording/crossing_cache.h"

/* A group with at least this many contacts, which span this many micrometres, sees different
 * neurons on different channels. It is sorted better by neighbourhoods than as one site, even if
 * nothing moves. */
enum { FEWEST_OF_A_SHANK = 8, SHORTEST_SHANK = 50 };

static struct probe_job job_of(struct pipeline *pipeline, int index, const sieve_observer *observer)
{
    return (struct probe_job){pipeline->recording, pipeline->groups[index].settings, observer,
                              &pipeline->trace_devices};
}

static bool is_shank(const struct channel_group *group)
{
    const struct point *contacts = (const struct point *)group->probe.positions;
    float length = 0;
    for (int i = 0; i < group->count; i++)
        for (int j = 0; j < i; j++)
            length = fmaxf(length, point_distance(contacts[i], contacts[j]));
    return group->count >= FEWEST_OF_A_SHANK && length >= SHORTEST_SHANK;
}

/* Small groups that cannot all be calibrated as probes are left to be sorted as single sites. */
static bool find_shanks(struct pipeline *pipeline, bool *found, sieve_error *error)
{
    const struct recording *recording = pipeline->recording;
    for (int i = 0; i < recording->group_count; i++)
        *found = *found || is_shank(&recording->groups[i]);
    for (int i = 0; *found && i < recording->group_count; i++) {
        const struct probe_job job = job_of(pipeline, i, pipeline->observer);
        TRY(probe_can_calibrate(&job, &recording->groups[i], found, error));
    }
    return true;
}

bool probe_groups_wanted(struct pipeline *pipeline, bool *wanted, sieve_error *error)
{
    const struct recording *recording = pipeline->recording;
    const struct sieve_settings *settings = pipeline->groups->settings;
    bool placed = true;
    *wanted = false;
    for (int i = 0; i < recording->group_count; i++) {
        placed = placed && recording->groups[i].probe.positions;
        *wanted = *wanted || recording->groups[i].count > GROUP_MOST_CHANNELS;
    }
    if (!placed && (*wanted || settings->motion.correct == TOGGLE_ON))
        return FAIL(error, SIEVE_BAD_SETTING,
                    "%s: %s the positions of the contacts; give them with input.probe",
                    recording->name, *wanted ? "a dense probe needs" : "motion.correct needs");
    *wanted = *wanted || settings->motion.correct == TOGGLE_ON;
    if (*wanted && settings->cluster.k != AUTOMATIC)
        return FAIL(
            error, SIEVE_BAD_SETTING,
            "%s: a probe's units are found separately at each depth, so their number cannot be "
            "given; set cluster.k to auto",
            recording->name);
    if (*wanted || !placed || settings->motion.correct == TOGGLE_OFF ||
        settings->cluster.k != AUTOMATIC)
        return true;
    return find_shanks(pipeline, wanted, error);
}

static void report_motion(const struct probe_job *job, const struct motion *motion)
{
    float least = 0, most = 0;
    motion_range(motion, &least, &most);
    if (least != 0 || most != 0)
        observer_note(job->observer,
                      "%s: the tissue moves by up to %.0f micrometres, which is corrected",
                      job->recording->name, fmaxf(most, 0) - fminf(least, 0));
}

static bool fit_group(struct pipeline *pipeline, int index, sieve_error *error)
{
    const struct probe_job job = job_of(pipeline, index, pipeline->observer);
    const struct channel_group *group = &pipeline->recording->groups[index];
    struct crossing_cache *cache = pipeline->crossings;
    sieve_result *result = pipeline->groups[index].result;
    struct model *model = &result->model;
    AUTO(first_pass) own = {0};
    struct first_pass *first = &own;
    TRY(!cache || crossing_cache_first_pass(cache, job.recording, index, &first, error));
    TRY(first->done ||
        first_pass_run(&job, group, first, cache ? &cache->pool : &model->pool, error));
    result->seconds[STAGE_DETECT] = first->seconds;

    const double began = clock_seconds();
    struct probe_model *probe = TAKE(&model->pool, struct probe_model, 1);
    TRY(pool_check(&model->pool, error) &&
        probe_fit(&job, first, &own.store, probe, &model->pool, error) &&
        tracking_digest(&job, &probe->motion_digest, error));
    result->seconds[STAGE_CLUSTER] = clock_seconds() - began;
    model->detection =
        (struct detection_parameters){.columns = job.recording->channels,
                                      .sample_rate = job.recording->sample_rate,
                                      .filter = probe->preprocessing.filter,
                                      .group = channel_group_copy(group, &model->pool),
                                      .threshold = probe->detection.threshold,
                                      .polarity = probe->detection.polarity};
    return model_set_probe(model, probe, error) &&
           model_set_units(model, NULL, template_bank_units(&probe->bank), error);
}

/* The model's whitening is in counts, and its templates are matched at about their own size. */
static bool check_scale(const struct probe_job *job, const struct probe_model *probe,
                        sieve_error *error)
{
    double ratio = 0;
    TRY(probe_compare_noise(job, probe, &ratio, error));
    return ratio == 0 || (ratio < MOST_AMPLITUDE && ratio > 1 / MOST_AMPLITUDE) ||
           FAIL(error, SIEVE_BAD_INPUT,
                "%s: its noise is on about %.2g times the scale of the model's; convert it to the "
                "same units and gain, or sort it without -m",
                job->recording->name, ratio);
}

/* The recording that was fitted keeps the motion that was found with its templates. */
static bool adapt_model(const struct probe_job *job, bool extends, struct model *model,
                        struct probe_model *adapted, sieve_error *error)
{
    const struct probe_model *probe = model->probe;
    uint64_t digest = 0;
    TRY(tracking_digest(job, &digest, error));
    *adapted = *probe;
    if (digest == probe->motion_digest)
        return true;
    TRY(check_scale(job, probe, error) && probe_follow(job, probe, adapted, &model->pool, error));
    adapted->motion_digest = digest;
    return !extends || probe_extend(job, adapted, model, error);
}

static void report_misfit(const struct probe_job *job, const struct probe_model *probe,
                          const sieve_result *result)
{
    const double seconds = scan_valid_seconds(job->recording);
    struct large_units large = {0};
    for (int unit = 0; unit < template_bank_units(&probe->bank); unit++)
        if (probe_template_unit(probe, unit) == unit + 1)
            large_units_add(&large, result->probe->thresholds[unit],
                            probe->bank.rates[unit] * seconds, result->units[unit].spikes);
    if (large_units_are_missing(large))
        observer_note(job->observer,
                      "%s: only %d of the model's %d large units are found again; if the probe has "
                      "been moved, sort it without -m",
                      job->recording->name, large.found, large.count);
}

static bool apply_group(struct pipeline *pipeline, int index, sieve_error *error)
{
    const struct probe_job job = job_of(pipeline, index, pipeline->observer);
    struct pipeline_group *group = &pipeline->groups[index];
    sieve_result *result = group->result;
    const struct probe_model *probe = result->model.probe;
    if (!probe)
        return FAIL(
            error, SIEVE_BAD_INPUT,
            "group %d has no model of a probe, as the others have; give -m the folder of one sort",
            group->number);
    const double began = clock_seconds();
    AUTO(probe_sorting) sorting = {.given = group->given, .stored = group->stored};
    struct probe_model adapted;
    const bool extends = job.settings->input.check_model != TOGGLE_OFF && !group->given;
    TRY(adapt_model(&job, extends, &result->model, &adapted, error));
    report_motion(&job, &adapted.motion);
    TRY(probe_apply(&job, &adapted, &sorting, error));
    if (!group->given)
        TRY(duplicates_unlabel(&adapted, &sorting, compute_threads(&job.settings->compute), error));
    result->seconds[STAGE_APPLY] = clock_seconds() - began;
    TRY(probe_describe(&job, &sorting, &group->found, result, error));
    if (job.settings->input.model && !group->given)
        report_misfit(&job, probe, result);
    return true;
}

typedef bool probe_step(struct pipeline *pipeline, int index, sieve_error *error);

static bool record_device(struct pipeline *pipeline, const struct device *cpu, enum stage stage,
                          sieve_result *result, sieve_error *error)
{
    const struct trace_devices *devices = &pipeline->trace_devices;
    const struct device *device = devices->count > 0 ? devices->each->device : cpu;
    result->on_gpu = result->stage_on_gpu[stage] = device->is_gpu;
    result->stage_on_gpu[STAGE_DETECT] = result->stage_on_gpu[STAGE_CLUSTER];
    result->processor = pool_print(&result->pool, "%s", device->name);
    return pool_check(&result->pool, error);
}

/* One group keeps all the threads busy, so the groups take turns, and each shows its progress. */
static bool for_each_group(struct pipeline *pipeline, probe_step *step, enum stage stage,
                           sieve_error *error)
{
    HOLD_BLAS;
    const struct compute_settings *compute = &pipeline->groups->settings->compute;
    const struct job_cost cost = scan_cost(pipeline->recording);
    AUTO(open_device) cpu = {0}; /* which checks the settings that the kernels depend on */
    AUTO(gpu_start) gpu = {0};
    TRY(device_open_cpu(compute, &cpu, error));
    if (pipeline->trace_devices.count == 0)
        gpus_start_early(compute, &cost, &gpu);
    const int count = pipeline->recording->group_count;
    for (int i = 0; i < count; i++) {
        const struct pipeline_group *group = &pipeline->groups[i];
        if ((group->skipped || step(pipeline, i, error)) &&
            record_device(pipeline, cpu.device, stage, group->result, error))
            continue;
        if (count > 1)
            error_prefix(error, "group %d", group->number);
        return false;
    }
    return true;
}

bool probe_groups_fit(struct pipeline *pipeline, sieve_error *error)
{
    return for_each_group(pipeline, fit_group, STAGE_CLUSTER, error);
}

bool probe_groups_apply(struct pipeline *pipeline, sieve_error *error)
{
    return for_each_group(pipeline, apply_group, STAGE_APPLY, error);
}
