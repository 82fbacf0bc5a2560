#include "commands/stream/probe_result.h"

#include "commands/stream/probe_log.h"
#include "pipeline/probe/describe.h"

#include <inttypes.h>
#include <string.h>

/* In seconds. The motion takes memory in proportion to the time that the spikes span. */
static const double LONGEST_SESSION = 2e6;

struct replay {
    const struct dataset *matches;
    const struct probe_model *model;
    struct mapped_file waveforms;
    struct probe_sorting sorting;
    float *waveform_counts; /* units x sites.width */
    float *motion_weights;  /* like the motion's shifts */
    struct pool pool;
};

static void replay_free(struct replay *replay)
{
    mapped_file_free(&replay->waveforms);
    probe_sorting_free(&replay->sorting);
    pool_free(&replay->pool);
}

bool probe_result_is_input(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    return path && strcmp(slash ? slash + 1 : path, STREAM_MATCHES_NAME) == 0;
}

static bool read_match(const struct replay *replay, int64_t row, struct kept_match *match,
                       sieve_error *error)
{
    const struct rows *rows = &replay->matches->rows;
    float values[KEPT_MATCH_VALUES];
    memcpy(values, (const char *)rows->data + row * rows->row_stride, sizeof values);
    memcpy(match, values, sizeof values);
    bool sound = match->template_id >= 0 &&
                 match->template_id < (float)template_bank_units(&replay->model->bank) &&
                 match->runner_up >= -1 && match->runner_up < (float)replay->model->bank.count;
    for (int i = 0; i < KEPT_MATCH_VALUES; i++)
        sound &= fabsf(values[i]) <= LARGEST_SAMPLE;
    return sound || FAIL(error, SIEVE_BAD_INPUT,
                         "%s: spike %" PRId64 ", counting from 0, was not matched by this model; "
                         "restore the stream's folder",
                         replay->matches->name, row);
}

static struct matched_spike to_spike(const struct kept_match *match)
{
    struct matched_spike spike = {.template_id = (int32_t)match->template_id,
                                  .runner_up = (int32_t)match->runner_up,
                                  .probability = match->probability,
                                  .runner_up_probability = match->runner_up_probability,
                                  .amplitude = match->amplitude,
                                  .depth = match->depth};
    memcpy(spike.features, match->features, sizeof spike.features);
    return spike;
}

/* ---- Mean waveforms ---- */

static bool open_waveforms(struct replay *replay, sieve_error *error)
{
    const char *beside = replay->matches->path;
    const int length = (int)(strlen(beside) - strlen(STREAM_MATCHES_NAME));
    const char *path = pool_print(&replay->pool, "%.*s" STREAM_WAVEFORMS_NAME, length, beside);
    TRY(pool_check(&replay->pool, error));
    if (mapped_file_open(path, &replay->waveforms, error))
        return true;
    error_prefix(error, "%s", path);
    return false;
}

/* The spike's values, which need not be aligned, or NULL. After a kill, the record that it names
 * may be missing, or be that of a later run's spike. */
static const char *find_waveform(const struct replay *replay, int64_t row, float index)
{
    const struct stream_spikes_header header = {.channels =
                                                    replay->model->preprocessing.sites.width,
                                                .samples = replay->model->detection.samples};
    const double size = (double)stream_spikes_record_bytes(&header);
    const double start = (double)stream_spikes_header_bytes(&header) + floorf(index) * size;
    if (index < 0 || start + size > (double)replay->waveforms.size)
        return NULL;
    const char *record = (const char *)replay->waveforms.bytes + (size_t)start;
    const struct stream_spike own = stream_spikes_record(replay->matches, row);
    struct stream_spike kept;
    memcpy(&kept, record, sizeof kept);
    return kept.sample == own.sample && kept.unit == own.unit ? record + sizeof kept : NULL;
}

/* A spike was cut from its template's channels. After a merge, its unit may have others. */
static void add_waveform(const struct replay *replay, const char *values, int template_id,
                         int64_t unit)
{
    const struct probe_model *model = replay->model;
    const struct sites *sites = &model->preprocessing.sites;
    const int64_t samples = model->detection.samples;
    const int32_t *channels =
        sites_channels(sites, template_site(&model->bank, probe_unit_template(model, unit)));
    for (int slot = 0; slot < sites->width; slot++) {
        const int from =
            sites_slot(sites, template_site(&model->bank, template_id), channels[slot]);
        if (from < 0)
            continue;
        float *means = replay->sorting.waveforms + (unit * sites->width + slot) * samples;
        const float count = ++replay->waveform_counts[unit * sites->width + slot];
        for (int64_t i = 0; i < samples; i++) {
            float value;
            memcpy(&value, values + (from * samples + i) * sizeof value, sizeof value);
            means[i] += isfinite(value) ? (value - means[i]) / count : 0;
        }
    }
}

/* ---- Motion ---- */

/* A bin's shift at a depth is the mean of those that the spikes near it were matched with. */
static void add_shift(const struct replay *replay, double seconds, const struct kept_match *match)
{
    const struct motion *motion = &replay->sorting.motion;
    const int64_t bin = smaller((int64_t)(seconds / MOTION_BIN_SECONDS), motion->bins - 1);
    const float place =
        motion_place(motion, replay->model->bank.positions[(int)match->template_id].y);
    for (int depth = 0; depth < motion->depths; depth++) {
        const int64_t i = bin * motion->depths + depth;
        const float weight = 1 - fabsf(place - (float)depth);
        if (weight <= 0)
            continue;
        replay->motion_weights[i] += weight;
        motion->shifts[i] +=
            (match->shift - motion->shifts[i]) * weight / replay->motion_weights[i];
    }
}

static void fill_bins_without_spikes(const struct replay *replay)
{
    const struct motion *motion = &replay->sorting.motion;
    for (int64_t i = motion->depths; i < (int64_t)motion->bins * motion->depths; i++)
        if (replay->motion_weights[i] == 0)
            motion->shifts[i] = motion->shifts[i - motion->depths];
}

/* ---- The result ---- */

/* The result keeps the motion, so that comes from its pool. */
static bool take_memory(struct replay *replay, double duration, struct pool *kept,
                        sieve_error *error)
{
    const struct probe_model *model = replay->model;
    struct probe_sorting *sorting = &replay->sorting;
    const int64_t units = probe_unit_count(model), width = model->preprocessing.sites.width;
    TRY(live_motion_allocate(model, duration, &sorting->motion, kept, error));
    sorting->expected = TAKE(&sorting->pool, double, units);
    sorting->waveforms = TAKE(&sorting->pool, float, (units * width * model->detection.samples));
    replay->waveform_counts = TAKE(&replay->pool, float, (units * width));
    replay->motion_weights =
        TAKE(&replay->pool, float, (int64_t)sorting->motion.bins * sorting->motion.depths);
    return pool_check(&sorting->pool, error) && pool_check(&replay->pool, error);
}

static bool replay_spike(struct replay *replay, int64_t row, double seconds, sieve_error *error)
{
    const struct given_labels *given = replay->sorting.given;
    struct kept_match match;
    TRY(read_match(replay, row, &match, error));
    const struct matched_spike spike = to_spike(&match);
    int32_t label = stream_spikes_record(replay->matches, row).unit;
    if (given && row < given->count) {
        given->spikes[row] = spike;
        label = given->labels[row];
    }
    label = label > 0 && label <= probe_unit_count(replay->model) ? label : 0;
    const char *waveform = label > 0 ? find_waveform(replay, row, match.waveform) : NULL;
    if (waveform)
        add_waveform(replay, waveform, spike.template_id, label - 1);
    add_shift(replay, seconds, &match);
    const int64_t frame = llround(seconds * replay->model->preprocessing.sample_rate);
    return probe_sorting_add(&replay->sorting, replay->model, frame, label, &spike, error);
}

static bool find_span(const struct dataset *matches, double *start, double *duration,
                      sieve_error *error)
{
    double end = *start = matches->times && matches->rows.count > 0 ? matches->times[0] : 0;
    for (int64_t row = 0; matches->times && row < matches->rows.count; row++) {
        *start = fmin(*start, matches->times[row]);
        end = fmax(end, matches->times[row]);
    }
    *duration = end - *start;
    return (matches->times && *duration <= LONGEST_SESSION &&
            matches->rows.channels * matches->rows.samples == KEPT_MATCH_VALUES) ||
           FAIL(error, SIEVE_BAD_INPUT,
                "%s: does not hold a probe's spikes of %.0f days or less; restore it",
                matches->name, LONGEST_SESSION / (24 * 3600));
}

bool probe_result_make(struct group *group, sieve_error *error)
{
    const struct dataset *matches = &group->dataset;
    sieve_result *result = &group->result;
    if (!result->model.probe)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s: the model beside it is not a dense probe's; restore the stream's folder",
                    matches->name);
    AUTO(replay) replay = {matches, result->model.probe, .sorting.given = group->given};
    double start = 0, duration = 0;
    TRY(find_span(matches, &start, &duration, error) && open_waveforms(&replay, error) &&
        take_memory(&replay, duration, &result->pool, error));
    for (int64_t row = 0; row < matches->rows.count; row++)
        TRY(replay_spike(&replay, row, matches->times[row] - start, error));
    fill_bins_without_spikes(&replay);
    for (int64_t i = 0; i < matches->excluded.count; i++) {
        struct interval gap = matches->excluded.list[i];
        gap.start -= start;
        gap.stop -= start;
        TRY(dynamic_array_append(&replay.sorting.excluded, &gap, sizeof gap, error));
    }

    const double rate = replay.model->preprocessing.sample_rate;
    const struct recording recording = {matches->name, llround(duration * rate) + 1,
                                        replay.model->preprocessing.columns, .sample_rate = rate};
    const struct probe_job job = {.recording = &recording, .settings = &group->settings};
    AUTO(found_spikes) found = {0};
    result->processor = "CPU";
    return probe_describe(&job, &replay.sorting, &found, result, error);
}
