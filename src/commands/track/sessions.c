/* Reads what tracking needs from a result. Its spikes are freed before the next result is read. */
#include "commands/export/stored_arrays.h"
#include "commands/track/tracking.h"
#include "output/edits.h"
#include "output/stored_result.h"
#include "stages/quality/quality.h"

/* With fewer contacts than this, motion along them cannot be estimated. */
enum { FEWEST_ON_A_PROBE = 8, MOST_UNITS = 1000000 };

/* templates.npy is in microvolts already, and a probe's is about 0. */
static bool read_templates(const struct stored_group *stored, struct pool *pool,
                           struct report_group *shown, sieve_error *error)
{
    const struct model *model = &stored->model;
    const int64_t count = (int64_t)model->unit_count * model_columns(model);
    AUTO(pool) scratch = {0};
    const double *values = NULL;
    double *templates = TAKE(pool, double, count), *ones = TAKE(pool, double, model->channels);
    TRY(pool_check(pool, error) &&
        stored_arrays_read(stored->folder, "templates.npy", count, &scratch, &values, error));
    for (int64_t i = 0; i < count; i++) {
        const int64_t channel = i / model->samples % model->channels;
        const double gain = model->microvolts ? model->microvolts[channel] : 1;
        templates[i] = values[i] - (model->probe ? 0 : gain * model->alignment.baselines[channel]);
        ones[channel] = 1;
    }
    shown->templates = templates;
    shown->microvolts = model->microvolts ? ones : NULL;
    return true;
}

static bool read_channel_numbers(const struct stored_group *stored, struct pool *pool,
                                 struct report_group *shown, sieve_error *error)
{
    const struct model *model = &stored->model;
    if (!model->probe) {
        if (model->detection.columns > 0)
            shown->channel_numbers =
                pool_copy(pool, model->detection.group.channels, model->channels, sizeof(int));
        return pool_check(pool, error);
    }
    const int64_t count = (int64_t)model->unit_count * model->channels;
    AUTO(pool) scratch = {0};
    const double *columns = NULL;
    int32_t *numbers = TAKE(pool, int32_t, count);
    TRY(pool_check(pool, error) && stored_arrays_read(stored->folder, "template_channels.npy",
                                                      count, &scratch, &columns, error));
    for (int64_t i = 0; i < count; i++)
        numbers[i] =
            columns[i] >= 0 && columns[i] < model->detection.columns ? (int)columns[i] : -1;
    shown->unit_channel_numbers = numbers;
    return true;
}

static bool describe_group(const struct stored_group *stored, struct pool *pool,
                           struct report_group *shown, sieve_error *error)
{
    const struct model *model = &stored->model;
    sieve_unit *units = pool_copy(pool, stored->units, model->unit_count, sizeof *units);
    for (int i = 0; units && i < model->unit_count; i++) {
        units[i].noise_source = NULL;
        units[i].reason = units[i].reason ? pool_print(pool, "%s", units[i].reason) : NULL;
    }
    *shown = (struct report_group){.number = stored->number,
                                   .label = pool_print(pool, "%s", stored->label),
                                   .spikes = stored->count,
                                   .unit_count = stored->count > 0 ? model->unit_count : 0,
                                   .units = units,
                                   .waveforms = true,
                                   .channels = model->channels,
                                   .samples = model->samples,
                                   .sample_rate = model->sample_rate};
    TRY(pool_check(pool, error));
    if (shown->unit_count == 0)
        return true;
    if (model->kind != KIND_WAVEFORMS)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: was sorted from features, and units are followed by their waveforms; sort "
                    "the waveforms",
                    stored->folder);
    return read_templates(stored, pool, shown, error) &&
           read_channel_numbers(stored, pool, shown, error);
}

static bool count_lags(const struct stored_group *stored, int threads, struct pool *pool,
                       struct tracked_group *group, sieve_error *error)
{
    const int count = group->shown.unit_count;
    const struct labelled_spikes spikes = {stored->count, count, stored->labels.values,
                                           .times = stored->labels.dataset.times};
    AUTO(pool) scratch = {0};
    struct members *members = TAKE(&scratch, struct members, count + 1);
    group->narrow = TAKE(pool, struct correlogram, count);
    group->wide = TAKE(pool, struct correlogram, count);
    TRY(pool_check(pool, error) && pool_check(&scratch, error));
    if (count == 0 || !spikes.times)
        return true;
    if (!members_gather(&spikes, threads, &scratch, members))
        return pool_check(&scratch, error);
    const struct correlogram_budget budget = correlogram_budget(count, 2);
    for (int i = 0; i < count; i++) {
        group->narrow[i] = correlogram_count(&members[i + 1], &members[i + 1], NARROW_BIN, budget);
        group->wide[i] = correlogram_count(&members[i + 1], &members[i + 1], WIDE_BIN, budget);
    }
    return true;
}

/* A template's channel as a place in its group. A wire that was dead is flat, and has none. */
static int32_t place_of(const struct model *model, const struct report_group *shown, int64_t slot)
{
    const double *values = shown->templates + slot * model->samples;
    bool flat = true;
    for (int i = 1; i < model->samples; i++)
        flat &= values[i] == values[0];
    if (flat || !model->probe)
        return flat ? -1 : (int32_t)(slot % model->channels);
    const struct channel_group *group = &model->detection.group;
    for (int i = 0; i < group->count; i++)
        if (group->channels[i] == shown->unit_channel_numbers[slot])
            return i;
    return -1;
}

static bool may_be_neuron(const sieve_unit *unit)
{
    return unit->verdict != SIEVE_NOISE && unit->spikes >= FEWEST_OF_A_NEURON;
}

static bool choose_compared(const struct model *model, struct pool *pool,
                            struct tracked_group *group, sieve_error *error)
{
    const struct report_group *shown = &group->shown;
    const struct channel_group *contacts = &model->detection.group;
    const int64_t count = shown->unit_count, width = model->channels, size = model_columns(model);
    float *waveforms = TAKE(pool, float, (count * size));
    int32_t *channels = TAKE(pool, int32_t, (count * width));
    double *noise = TAKE(pool, double, count);
    int64_t *spikes = TAKE(pool, int64_t, count), taken = 0;
    bool *drawn_by_hand = TAKE(pool, bool, count);
    group->lines = TAKE(pool, int, count);
    const struct point *positions =
        model->probe || contacts->count >= FEWEST_ON_A_PROBE
            ? pool_copy(pool, contacts->probe.positions, contacts->count, sizeof *positions)
            : NULL;
    TRY(pool_check(pool, error));
    for (int64_t index = 0; shown->units && index < count; index++) {
        const sieve_unit *unit = &shown->units[index];
        if (!may_be_neuron(unit))
            continue;
        for (int64_t i = 0; i < size; i++)
            waveforms[taken * size + i] = (float)shown->templates[index * size + i];
        for (int64_t slot = 0; slot < width; slot++)
            channels[taken * width + slot] = place_of(model, shown, index * width + slot);
        noise[taken] = unit->snr > 0 && unit->amplitude > 0 ? unit->amplitude / unit->snr : 0;
        drawn_by_hand[taken] = model->units[index].parent_count > 0;
        spikes[taken++] = unit->spikes;
    }
    group->compared =
        (struct track_units){.count = (int)taken,
                             .width = (int)width,
                             .samples = model->samples,
                             .peak = model->probe ? model->detection.before : model->alignment.peak,
                             .sample_rate = model->sample_rate,
                             .in_microvolts = model->microvolts != NULL,
                             .waveforms = waveforms,
                             .channels = channels,
                             .noise = noise,
                             .spikes = spikes,
                             .drawn_by_hand = drawn_by_hand,
                             .positions = positions,
                             .channel_count = model->probe ? contacts->count : model->channels};
    return true;
}

static bool add_lines(struct tracking *tracking, int session, const struct tracked_group *group,
                      sieve_error *error)
{
    for (int index = 0, compared = 0; group->shown.units && index < group->shown.unit_count;
         index++) {
        const sieve_unit *unit = &group->shown.units[index];
        if (unit->spikes == 0)
            continue;
        if (tracking->line_count == MOST_UNITS)
            return FAIL(error, SIEVE_BAD_INPUT, "the results have over %d units; track fewer",
                        MOST_UNITS);
        tracking->lines = pool_grow(&tracking->pool, tracking->lines, tracking->line_count,
                                    sizeof *tracking->lines);
        TRY(pool_check(&tracking->pool, error));
        const int line = tracking->line_count++;
        tracking->lines[line] =
            (struct tracked_line){group,
                                  {session, group->shown.number, .unit = index + 1},
                                  line,
                                  .last_session = session};
        if (may_be_neuron(unit))
            group->lines[compared++] = line;
    }
    return true;
}

/* After labels.npy has been edited, the stored templates and verdicts no longer describe its
 * units. */
static bool check_not_edited(const struct stored_group *stored, sieve_error *error)
{
    return !edits_in_result(stored->folder, "labels.npy") ||
           FAIL(error, SIEVE_BAD_INPUT,
                "%s/labels.npy: has been edited, so the waveforms are no longer its units'; make a "
                "result of it with `spikesieve curate`, and name that",
                stored->folder);
}

bool tracking_read(struct tracking *tracking, int index, int threads, sieve_error *error)
{
    struct tracked_session *session = &tracking->sessions[index];
    struct pool *pool = &tracking->pool;
    AUTO(stored_result) result = {0};
    TRY(stored_result_open(session->path, &result, error));
    session->group_count = result.group_count;
    session->groups = TAKE(pool, struct tracked_group, result.group_count);
    TRY(pool_check(pool, error));
    for (int i = 0; i < result.group_count; i++) {
        const struct stored_group *stored = &result.groups[i];
        struct tracked_group *group = &session->groups[i];
        TRY(check_not_edited(stored, error) && describe_group(stored, pool, &group->shown, error) &&
            count_lags(stored, threads, pool, group, error) &&
            choose_compared(&stored->model, pool, group, error) &&
            add_lines(tracking, index + 1, group, error));
    }
    return true;
}
