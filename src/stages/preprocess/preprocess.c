#include "stages/preprocess/preprocess.h"

#include "base/parallel.h"

#include <math.h>
#include <string.h>

/* A block of this many values stays in the nearest caches through all the stages. Threads that
 * share a block need a larger one. Either has room for a whole template. */
enum {
    BLOCK_VALUES = 1 << 13,
    FEWEST_FRAMES = 1024,
    MOST_SHARING_THREADS = 4,
    VALUES_A_THREAD = 1 << 15
};

static bool check_filters(const struct detection_parameters *const *groups, int count,
                          sieve_error *error)
{
    const struct filter_settings *first = &groups[0]->filter;
    for (int i = 1; i < count; i++) {
        const struct filter_settings *other = &groups[i]->filter;
        if (other->butterworth != first->butterworth || other->high != first->high ||
            other->reference != first->reference)
            return FAIL(error, SIEVE_BAD_INPUT,
                        "the groups have different filters, but a recording is filtered once; use "
                        "models that were fitted with the same filter settings");
    }
    return true;
}

static void add_group(struct preprocessor *preprocessor,
                      const struct detection_parameters *detection, int first)
{
    struct pool *pool = &preprocessor->pool;
    struct group_state *group = &preprocessor->groups[preprocessor->group_count++];
    *group = (struct group_state){detection, first, .channels = preprocessor->channels + first};
    for (int family = 0; family < detection_mains_count(detection); family++)
        group->mains[family] = mains_canceller_take(detection, family, pool);
    for (int i = 0; i < detection->group.count; i++) {
        const int column = detection->group.channels[i];
        const double noise = detection->noise[i];
        preprocessor->columns[first + i] = column;
        preprocessor->sources[first + i] = (struct trace_source){
            column, .sign = (float)recording_sign(preprocessor->recording, column)};
        group->channels[i] = (struct channel_state){
            .used = preprocessor->calibrating ? noise >= 0 : noise > 0,
            .noise = noise,
            .raw = traces_channel(&preprocessor->raw, first + i) + preprocessor->filter.length - 1,
            .filtered = traces_channel(&preprocessor->filtered, first + i),
            .faults = TAKE(pool, uint8_t, preprocessor->most_frames),
            .counts = &preprocessor->counts[first + i],
            .tracker = noise_tracker_start(detection->sample_rate),
            .window_sums =
                TAKE(pool, int32_t, preprocessor->most_frames / preprocessor->window + 2)};
    }
}

bool preprocessor_open(const struct device *device, const struct recording *recording,
                       const struct detection_parameters *const *groups, int count,
                       bool calibrating, struct preprocessor *preprocessor, sieve_error *error)
{
    struct pool *pool = &preprocessor->pool;
    TRY(check_filters(groups, count, error));
    TRY(band_pass_design(&groups[0]->filter, groups[0]->sample_rate, &preprocessor->filter, pool,
                         error));
    int channels = 0;
    for (int i = 0; i < count; i++)
        channels += groups[i]->group.count;
    const int64_t values = device->threads > 1
                               ? VALUES_A_THREAD * smaller(device->threads, MOST_SHARING_THREADS)
                               : BLOCK_VALUES;
    const int64_t template_frames =
        detection_samples(groups[0]) + 2L * detection_most_margin(groups[0]);
    const int frames =
        (int)larger(values / recording->channels, larger(FEWEST_FRAMES, template_frames));
    preprocessor->device = device;
    preprocessor->recording = recording;
    preprocessor->calibrating = calibrating;
    preprocessor->most_frames = frames;
    preprocessor->stored = TAKE(pool, char, (frames * recording_frame_bytes(recording)));
    preprocessor->window = noise_tracker_window(groups[0]->sample_rate);
    preprocessor->channel_count = channels;
    preprocessor->groups = TAKE(pool, struct group_state, count);
    preprocessor->channels = TAKE(pool, struct channel_state, channels);
    preprocessor->columns = TAKE(pool, int, channels);
    preprocessor->counts = TAKE(pool, struct fault_counts, channels);
    preprocessor->channel_signs = TAKE(pool, struct channel_signs, channels);
    preprocessor->sources = TAKE(pool, struct trace_source, channels);
    preprocessor->raw = traces_take(pool, channels, preprocessor->filter.length - 1 + frames);
    preprocessor->filtered = traces_take(pool, channels, frames);
    preprocessor->scales = traces_take(pool, channels, frames);
    preprocessor->loud_counts = TAKE(pool, int32_t, frames);
    TRY(pool_check(pool, error));
    for (int i = 0, first = 0; i < count; first += groups[i++]->group.count)
        add_group(preprocessor, groups[i], first);
    return pool_check(pool, error);
}

void preprocessor_free(struct preprocessor *preprocessor)
{
    pool_free(&preprocessor->pool);
}

void preprocessor_restart(struct preprocessor *preprocessor)
{
    preprocessor->started = false;
    preprocessor->artefact_for = 0;
    preprocessor->next_artefact = 0;
    for (int i = 0; i < preprocessor->channel_count; i++) {
        struct channel_state *channel = &preprocessor->channels[i];
        memset(traces_channel(&preprocessor->raw, i), 0,
               sizeof(float) * preprocessor->filter.length);
        channel->still = channel->stuck_for = channel->open_sum = 0;
        channel->disturbed = channel->known_steady = false;
        channel->tracker = noise_tracker_start(preprocessor->groups->detection->sample_rate);
    }
    for (int i = 0; i < preprocessor->group_count; i++) {
        struct group_state *group = &preprocessor->groups[i];
        group->filled_run = group->packet_for = 0;
        for (int family = 0; family < detection_mains_count(group->detection); family++)
            mains_canceller_restart(&group->mains[family]);
    }
}

bool preprocessor_seeks_artefacts(const struct detection_parameters *const *groups, int count)
{
    int live_groups = 0, live_channels = 0;
    for (int g = 0; g < count; g++) {
        const int live_before = live_channels;
        for (int i = 0; i < groups[g]->group.count; i++)
            live_channels += groups[g]->noise[i] > 0;
        live_groups += live_channels > live_before;
    }
    return faults_tell_artefacts(live_groups, live_channels);
}

int preprocessor_settling(const struct preprocessor *preprocessor)
{
    int settling = preprocessor->filter.length;
    for (int i = 0; i < preprocessor->group_count; i++)
        settling = (int)larger(settling, detection_settling(preprocessor->groups[i].detection));
    return settling;
}

static VECTORISED void fill_scales(float *scales, int first, int end, float scale)
{
    lanes_fill(scales + first, end - first, scale);
}

/* What the tracker makes of each window applies to the next one. Its level seldom changes, so the
 * scales are filled only then, and at the end. */
static void track_noise(const struct preprocessor *preprocessor, const struct group_state *group,
                        int index)
{
    struct channel_state *channel = &group->channels[index];
    struct noise_tracker *tracker = &channel->tracker;
    const struct traces trace =
        traces_of_channels(&preprocessor->filtered, group->first + index, 1);
    float *scales = traces_channel(&preprocessor->scales, group->first + index);
    const float unit = (float)(1 / channel->noise);
    const bool tracked = !group->detection->version_1_rules;
    const int window = preprocessor->window, first_window = window - preprocessor->window_filled;
    const int32_t *sum = channel->window_sums;
    if (channel->known_steady) {
        fill_scales(scales, 0, trace.samples, unit);
        return;
    }
    preprocessor->device->preprocess->noise(preprocessor->device, &trace, unit, first_window,
                                            window, channel->window_sums);
    float level = tracked ? tracker->level : 1;
    int filled = 0;
    for (int first = 0, length = first_window; first < trace.samples;
         first += length, length = window, sum++) {
        const int end = (int)smaller(first + length, trace.samples);
        if (tracked && tracker->level != level) {
            fill_scales(scales, filled, first, unit / level);
            filled = first;
            level = tracker->level;
        }
        if (tracked && tracker->fault != FAULT_NONE)
            faults_blank(channel, first, end, tracker->fault);
        const bool blank = *sum == NOISE_BLANK || channel->open_sum == NOISE_BLANK;
        channel->open_sum = blank ? NOISE_BLANK : channel->open_sum + *sum;
        if (end < first + length)
            break;
        if (!blank)
            noise_tracker_update(tracker, noise_magnitude(channel->open_sum, window),
                                 preprocessor->first + end < group->learning_until);
        channel->open_sum = 0;
    }
    fill_scales(scales, filled, trace.samples, unit / level);
    channel->disturbed |= filled > 0 || level != 1;
}

static void fill_unused(const struct preprocessor *preprocessor, float value)
{
    for (int i = 0; i < preprocessor->channel_count; i++)
        if (!preprocessor->channels[i].used)
            lanes_fill(preprocessor->channels[i].filtered, preprocessor->filtered.samples, value);
}

static int threads_for(const struct preprocessor *preprocessor)
{
    const int64_t values = (int64_t)preprocessor->filtered.samples * preprocessor->channel_count;
    return (int)smaller(smaller(preprocessor->device->threads, preprocessor->group_count),
                        values / VALUES_A_THREAD + 1);
}

static void filter_block(struct preprocessor *preprocessor, int count)
{
    for (int i = 0; i < preprocessor->channel_count; i++) {
        struct channel_state *channel = &preprocessor->channels[i];
        if (channel->faulty)
            memset(channel->faults, FAULT_NONE, preprocessor->filtered.samples);
        channel->faulty = false;
    }
    preprocessor->filtered.samples = preprocessor->scales.samples = count;
    preprocessor->device->preprocess->filter(preprocessor->device, preprocessor->filter.spline,
                                             &preprocessor->raw, &preprocessor->filtered);
}

static void find_group_faults(const struct preprocessor *preprocessor, struct group_state *group)
{
    for (int i = 0; i < group->detection->group.count; i++)
        if (group->channels[i].used && !group->channels[i].known_steady)
            faults_find_stuck(preprocessor, group->first + i);
    if (!group->detection->version_1_rules)
        faults_find_lost_packets(preprocessor, group);
}

static void find_input_faults(struct preprocessor *preprocessor)
{
    faults_find_exclusions(preprocessor);
    PARALLEL_LOOP(threads_for(preprocessor), g, preprocessor->group_count,
                  find_group_faults(preprocessor, &preprocessor->groups[g]));
}

static void clean_group(const struct preprocessor *preprocessor, int index)
{
    struct group_state *group = &preprocessor->groups[index];
    const struct traces traces = preprocessor_part(preprocessor, &preprocessor->filtered, index);
    for (int family = 0; family < detection_mains_count(group->detection); family++)
        mains_canceller_push(&group->mains[family], &traces);
    for (int i = 0; !preprocessor->calibrating && i < traces.channels; i++)
        if (group->channels[i].used)
            track_noise(preprocessor, group, i);
}

/* The mains goes before the search for artefacts, or its buzz would be taken for them. */
static void clean_block(struct preprocessor *preprocessor)
{
    const int count = preprocessor->filtered.samples;
    if (preprocessor->groups->detection->filter.reference == REFERENCE_MEDIAN) {
        fill_unused(preprocessor, NAN);
        preprocessor->device->preprocess->reference(preprocessor->device, &preprocessor->filtered);
    }
    fill_unused(preprocessor, 0);
    PARALLEL_LOOP(threads_for(preprocessor), g, preprocessor->group_count,
                  clean_group(preprocessor, g));
    if (!preprocessor->calibrating)
        faults_find_artefacts(preprocessor);

    preprocessor->window_filled = (preprocessor->window_filled + count) % preprocessor->window;
    for (int i = 0; i < preprocessor->channel_count; i++) {
        float *raw = traces_channel(&preprocessor->raw, i);
        memmove(raw, raw + count, sizeof *raw * (preprocessor->filter.length - 1));
    }
}

static void take_origins(struct preprocessor *preprocessor, struct rows frames)
{
    const char *frame = frames.data;
    frames.samples = 1;
    for (int i = 0; i < preprocessor->channel_count; i++) {
        struct trace_source *source = &preprocessor->sources[i];
        frames.data = frame + source->column * frames.sample_stride;
        const struct source value = rows_source(&frames);
        value.read(&value, 0, NULL, &(struct matrix){&source->origin, 1, 1, PRECISION_DOUBLE});
        if (!(fabs(source->origin) <= LARGEST_SAMPLE))
            source->origin = 0;
    }
    faults_find_signs(preprocessor);
    preprocessor->started = true;
}

static bool view_frames(const struct preprocessor *preprocessor, int64_t first, int count,
                        struct rows *rows, sieve_error *error)
{
    const struct recording *recording = preprocessor->recording;
    const void *frames = NULL;
    TRY(recording_view(recording, first, count, preprocessor->stored, &frames, error));
    *rows = rows_packed(frames, recording->dtype, count, 1, recording->channels);
    return true;
}

bool preprocessor_seek(struct preprocessor *preprocessor, int64_t first, sieve_error *error)
{
    struct rows frames;
    preprocessor_restart(preprocessor);
    preprocessor->window_filled = (int)(first % preprocessor->window);
    for (int i = 0; i < preprocessor->group_count; i++) {
        struct group_state *group = &preprocessor->groups[i];
        for (int family = 0; family < detection_mains_count(group->detection); family++)
            mains_canceller_seek(&group->mains[family], first);
    }
    TRY(view_frames(preprocessor, 0, 1, &frames, error));
    take_origins(preprocessor, frames);

    const int history = preprocessor->filter.length - 1;
    for (int left = (int)smaller(history, first), count = 0; left > 0; left -= count) {
        count = (int)smaller(left, preprocessor->most_frames);
        const struct traces past = traces_of_samples(&preprocessor->raw, history - left, count);
        TRY(view_frames(preprocessor, first - left, count, &frames, error));
        preprocessor->device->preprocess->convert(preprocessor->device, &frames,
                                                  preprocessor->sources, &past);
    }
    return true;
}

void preprocessor_push(struct preprocessor *preprocessor, const void *frames, int64_t first,
                       int count)
{
    const struct recording *recording = preprocessor->recording;
    const struct rows rows = rows_packed(frames, recording->dtype, count, 1, recording->channels);
    if (!preprocessor->started)
        take_origins(preprocessor, rows);
    const struct traces block =
        traces_of_samples(&preprocessor->raw, preprocessor->filter.length - 1, count);
    preprocessor->device->preprocess->convert(preprocessor->device, &rows, preprocessor->sources,
                                              &block);
    preprocessor->first = first;
    filter_block(preprocessor, count);
    find_input_faults(preprocessor);
    clean_block(preprocessor);
}

bool preprocessor_read(struct preprocessor *preprocessor, int64_t first, int count,
                       sieve_error *error)
{
    const void *frames = NULL;
    TRY(recording_view(preprocessor->recording, first, count, preprocessor->stored, &frames,
                       error));
    preprocessor_push(preprocessor, frames, first, count);
    recording_release(preprocessor->recording, first, count);
    return true;
}

void preprocessor_flush(struct preprocessor *preprocessor, int count)
{
    for (int i = 0; i < preprocessor->channel_count; i++)
        lanes_fill(preprocessor->channels[i].raw, count, preprocessor->channels[i].raw[-1]);
    preprocessor->first += preprocessor->filtered.samples;
    filter_block(preprocessor, count);
    clean_block(preprocessor);
}
