#include "pipeline/probe/describe.h"

#include "pipeline/recording/loss_log.h"
#include "stages/quality/quality.h"

#include <string.h>

/* The group's channels that the model does not use, for all the time. */
static bool exclude_bad_channels(const struct probe_job *job, const struct model *model,
                                 struct probe_sorting *sorting, struct pool *pool,
                                 sieve_error *error)
{
    const struct channel_group *group = &model->detection.group;
    const struct probe_preprocessing *preprocessing = &model->probe->preprocessing;
    int *columns = TAKE(pool, int, group->count), count = 0;
    TRY(pool_check(pool, error));
    for (int i = 0, site = 0; i < group->count; i++)
        if (site < preprocessing->sites.count &&
            preprocessing->site_columns[site] == group->channels[i])
            site++;
        else
            columns[count++] = group->channels[i];
    const struct interval interval = {0, scan_duration(job->recording), count, columns,
                                      "bad channel"};
    return count == 0 ||
           dynamic_array_append(&sorting->excluded, &interval, sizeof interval, error);
}

static bool take_spikes(const struct probe_job *job, struct probe_sorting *sorting,
                        struct found_spikes *found, sieve_result *result, sieve_error *error)
{
    const struct recording *recording = job->recording;
    const struct model *model = &result->model;
    struct intervals known = {0};
    TRY(exclude_bad_channels(job, model, sorting, &found->pool, error) &&
        loss_log_intervals(&(struct loss_log){0}, recording, NULL, &found->pool, &known, error));
    for (int64_t i = 0; i < known.count; i++)
        TRY(dynamic_array_append(&sorting->excluded, &known.list[i], sizeof *known.list, error));
    const int64_t intervals = (int64_t)(sorting->excluded.bytes / sizeof(struct interval));
    found->frames = dynamic_array_release(&sorting->frames, &found->pool);
    found->times = TAKE(&found->pool, double, sorting->count);
    found->spikes = (struct spikes){
        .name = recording->name,
        .rows = rows_packed(NULL, DTYPE_FLOAT32, sorting->count, model->channels, model->samples),
        .times = found->times,
        .microvolts = model->microvolts,
        .sample_rate = recording->sample_rate,
        .duration = scan_duration(recording),
        .excluded = {intervals, dynamic_array_release(&sorting->excluded, &found->pool)}};
    result->labels = dynamic_array_release(&sorting->labels, &result->pool);
    result->probabilities = dynamic_array_release(&sorting->probabilities, &result->pool);
    result->features = (struct matrix){dynamic_array_release(&sorting->features, &result->pool),
                                       sorting->count, PROBE_FEATURES, PRECISION_SINGLE};
    result->expected =
        pool_copy(&result->pool, sorting->expected, model->unit_count, sizeof(double));
    TRY(pool_check(&found->pool, error) && pool_check(&result->pool, error));
    for (int64_t i = 0; i < sorting->count; i++)
        found->times[i] = (double)found->frames[i] / recording->sample_rate;
    return true;
}

/* Each working channel's microvolts a count, or 1 if they are not known. A probe's templates are
 * scaled by them at once, so the model's own gains, where there are any, are 1. */
static bool find_gains(const struct recording *recording, struct model *model, double *gains,
                       sieve_error *error)
{
    const struct probe_preprocessing *preprocessing = &model->probe->preprocessing;
    double ones[SITE_MOST_CHANNELS];
    for (int slot = 0; slot < LENGTH(ones); slot++)
        ones[slot] = 1;
    const bool known =
        recording_gains(recording, preprocessing->site_columns, preprocessing->sites.count, gains);
    for (int site = 0; !known && site < preprocessing->sites.count; site++)
        gains[site] = 1;
    return model_set_gains(model, known ? ones : NULL, error);
}

static bool describe_units(const struct probe_sorting *sorting, const double *gains,
                           sieve_result *result, struct probe_units *probe, sieve_error *error)
{
    const struct probe_model *model = result->model.probe;
    const struct sites *sites = &model->preprocessing.sites;
    const int64_t units = result->model.unit_count, width = sites->width, samples = probe->samples;
    struct pool *pool = &result->pool;
    int32_t *channels = TAKE(pool, int32_t, (units * width));
    float *templates = TAKE(pool, float, (units * width * samples));
    float *noise = TAKE(pool, float, sites->count), *thresholds = TAKE(pool, float, units);
    struct point *places = TAKE(pool, struct point, units);
    result->template_columns = TAKE(pool, int32_t, (units * width));
    result->templates = TAKE(pool, double, (units * width * samples));
    result->units = TAKE(pool, sieve_unit, units);
    TRY(pool_check(pool, error));
    for (int site = 0; site < sites->count; site++)
        noise[site] = (float)gains[site] * model->preprocessing.noise[site];
    for (int unit = 0; unit < units; unit++) {
        result->units[unit].number = unit + 1;
        thresholds[unit] = template_threshold(model, probe_unit_template(model, unit));
        places[unit] = model->bank.positions[probe_unit_template(model, unit)];
    }
    for (int64_t i = 0; i < units * width; i++) {
        const int channel = channels[i] = sites_channels(
            sites, template_site(&model->bank, probe_unit_template(model, i / width)))[i % width];
        sieve_unit *unit = &result->units[i / width];
        result->template_columns[i] = channel < 0 ? -1 : model->preprocessing.site_columns[channel];
        for (int64_t j = i * samples; channel >= 0 && j < (i + 1) * samples; j++) {
            result->templates[j] = templates[j] = (float)gains[channel] * sorting->waveforms[j];
            unit->amplitude = fmax(unit->amplitude, fabs(result->templates[j]));
        }
    }
    for (int64_t i = 0; i < sorting->count; i++)
        if (result->labels[i] > 0)
            result->units[result->labels[i] - 1].spikes++;
    probe->places = (const float *)places;
    probe->noise = noise;
    probe->unit_channels = channels;
    probe->templates = templates;
    probe->thresholds = thresholds;
    return true;
}

static bool describe_motion(const struct motion *motion, sieve_result *result,
                            struct probe_units *probe, sieve_error *error)
{
    float *levels = TAKE(&result->pool, float, motion->depths);
    TRY(pool_check(&result->pool, error));
    for (int level = 0; level < motion->depths; level++)
        levels[level] =
            motion->lowest +
            (motion->highest - motion->lowest) *
                (motion->depths > 1 ? (float)level / (float)(motion->depths - 1) : 0.5F);
    probe->motion = motion->shifts;
    probe->motion_bins = motion->bins;
    probe->motion_levels = motion->depths;
    probe->bin_seconds = MOTION_BIN_SECONDS;
    probe->level_depths = levels;
    return true;
}

bool probe_describe(const struct probe_job *job, struct probe_sorting *sorting,
                    struct found_spikes *found, sieve_result *result, sieve_error *error)
{
    const struct probe_model *model = result->model.probe;
    const struct sites *sites = &model->preprocessing.sites;
    const double began = clock_seconds();
    struct probe_units *probe = TAKE(&result->pool, struct probe_units, 1);
    double *gains = TAKE(&sorting->pool, double, sites->count);
    TRY(pool_check(&result->pool, error) && pool_check(&sorting->pool, error));
    *probe = (struct probe_units){.channels = sites->count,
                                  .positions = (const float *)sites->positions,
                                  .width = sites->width,
                                  .samples = model->detection.samples,
                                  .amplitudes =
                                      dynamic_array_release(&sorting->amplitudes, &result->pool)};
    probe->depths = dynamic_array_release(&sorting->depths, &result->pool);
    result->probe = probe;
    TRY(find_gains(job->recording, &result->model, gains, error) &&
        take_spikes(job, sorting, found, result, error) &&
        describe_units(sorting, gains, result, probe, error) &&
        describe_motion(&sorting->motion, result, probe, error));
    const struct sorting measured = {.unit_count = result->model.unit_count,
                                     .features = {.rows = result->features.rows},
                                     .labels = result->labels,
                                     .probabilities = result->probabilities,
                                     .expected = result->expected,
                                     .times = found->times,
                                     .duration = found->spikes.duration,
                                     .excluded = found->spikes.excluded,
                                     .probe = probe};
    TRY(quality_assess(&measured, &job->settings->compute, &result->pool, result->units, error));
    model_apply_verdicts(&result->model, result->units);
    result->seconds[STAGE_QUALITY] = clock_seconds() - began;
    return true;
}
