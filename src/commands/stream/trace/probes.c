/* Sorting a trace with the models of dense probes, which share one buffer of its latest frames. */
#include "commands/stream/probe_log.h"
#include "commands/stream/trace/trace.h"

#include <string.h>

struct probes {
    int count;
    struct live_probe *each;
    int hop, before, after; /* the most that any needs */

    /* The frames from `first` up to `end`, as int16 or float32. Before frame 0 lie copies of it. */
    struct rows frames;
    char *buffer;
    int64_t first, end, room;

    int64_t hops;  /* that have been answered */
    int64_t limit; /* the end of the trace, once that is known */
};

static char *frame_at(const struct probes *probes, int64_t frame)
{
    return probes->buffer + (frame - probes->first) * probes->frames.row_stride;
}

static bool open_probe(struct live_trace *trace, int index, sieve_error *error)
{
    struct probes *probes = trace->state;
    struct live_probe *probe = &probes->each[index];
    const struct live_group *group = live_trace_group(trace, index);
    const struct model *model = online_model_to_keep(group->sorter.online);
    if (!model || !model->probe)
        return FAIL(error, SIEVE_BAD_INPUT,
                    "%s has no model of a dense probe, unlike the other groups; give -m the folder "
                    "of one sort",
                    group->name);
    if (group->settings.stream.adapt == TOGGLE_ON && model->unit_count > 0)
        return FAIL(error, SIEVE_BAD_SETTING,
                    "a dense probe's model follows motion, but does not adapt; leave stream.adapt "
                    "out");
    *probe =
        (struct live_probe){group->name, trace->groups->observer, &group->settings,
                            .samples_waveforms = group->settings.output.dir &&
                                                 group->settings.stream.keep_spikes == TOGGLE_ON};
    TRY(live_probe_open(model->probe, probe, error));
    probes->hop = probes->each->hop;
    probes->before = (int)larger(probes->before, probe->before + 1);
    probes->after = (int)larger(probes->after, probe->after);
    return probe->hop == probes->hop || FAIL(error, SIEVE_BAD_INPUT,
                                             "%s has waveforms of another length than the first "
                                             "group; give -m the folder of one sort",
                                             group->name);
}

static bool open_probes(struct live_trace *trace, sieve_error *error)
{
    const struct recording *recording = &trace->recording;
    struct probes *probes = trace->state = TAKE(&trace->pool, struct probes, 1);
    struct live_probe *each = TAKE(&trace->pool, struct live_probe, recording->group_count);
    TRY(pool_check(&trace->pool, error));
    *probes = (struct probes){recording->group_count, each, .limit = INT64_MAX};
    for (int i = 0; i < probes->count; i++)
        TRY(open_probe(trace, i, error));
    probes->frames =
        rows_packed(NULL, recording->dtype == DTYPE_INT16 ? DTYPE_INT16 : DTYPE_FLOAT32, 0, 1,
                    recording->channels);
    probes->first = -probes->before;
    probes->room = probes->before + 2L * PROBE_STEP_HOPS * probes->hop + probes->after;
    probes->buffer = pool_take(&trace->pool, probes->room + 1, (size_t)probes->frames.row_stride);
    return pool_check(&trace->pool, error);
}

/* The filters ring at the step that a gap leaves. */
static bool is_near_gap(const struct live_trace *trace, int64_t frame)
{
    const int reach = ((const struct probes *)trace->state)->after;
    struct recording gaps = {0};
    trace_clock_exclude(&trace->clock, &gaps);
    const int64_t next = recording_next_exclusion(&gaps, frame - reach);
    return next < gaps.exclusion_count && gaps.exclusions[next].first <= frame + reach;
}

static bool answer_hop(struct live_trace *trace, int index, sieve_error *error)
{
    const struct probes *probes = trace->state;
    const struct probe_answer *spikes = NULL;
    const int count = live_probe_answer(&probes->each[index], probes->hops, &spikes);
    for (const struct probe_answer *spike = spikes; spike < spikes + count; spike++) {
        if (spike->frame < 0 || spike->frame >= probes->limit || is_near_gap(trace, spike->frame))
            continue;
        sieve_answer answer =
            live_trace_spike(trace, spike->frame, trace->recording.groups[index].number);
        answer.unit = spike->unit;
        answer.probability = spike->probability;
        TRY(probe_log_add(trace->groups, &answer, spike, error) &&
            live_trace_answer(trace, answer, error));
    }
    return true;
}

/* The hops whose frames have all come, up to the end of the step. */
static int count_ready(const struct probes *probes)
{
    const int64_t left = PROBE_STEP_HOPS - probes->hops % PROBE_STEP_HOPS;
    const int64_t ready = larger(probes->end - probes->after, 0) / probes->hop - probes->hops;
    for (int i = 0; i < probes->count && ready < left && probes->limit == INT64_MAX; i++)
        if (!probes->each[i].placed)
            return 0;
    return (int)smaller(ready, left);
}

static bool answer_ready(struct live_trace *trace, sieve_error *error)
{
    struct probes *probes = trace->state;
    for (int count; (count = count_ready(probes)) > 0;) {
        probes->frames.data = frame_at(probes, probes->hops * probes->hop);
        for (int i = 0; i < probes->count; i++)
            live_probe_match(&probes->each[i], &probes->frames, probes->hops, count);
        for (; count > 0; count--, probes->hops++)
            for (int i = 0; i < probes->count; i++)
                TRY(answer_hop(trace, i, error));
    }
    return true;
}

/* Drops the frames that are done with if the buffer is full, and returns the room for more. */
static int64_t make_room(struct probes *probes)
{
    const int64_t needed = probes->hops * probes->hop - probes->before;
    if (probes->end - probes->first == probes->room) {
        memmove(probes->buffer, frame_at(probes, needed),
                (size_t)((probes->end - needed) * probes->frames.row_stride));
        probes->first = needed;
    }
    return probes->room - (probes->end - probes->first);
}

static void store_frames(const struct live_trace *trace, const char *frames, int64_t count)
{
    struct probes *probes = trace->state;
    const int channels = trace->recording.channels;
    const size_t size = (size_t)probes->frames.row_stride;
    const struct rows rows = rows_packed(frames, trace->recording.dtype, count, 1, channels);
    const struct source source = rows_source(&rows);
    char *room = frame_at(probes, probes->end);
    if (rows.dtype == DTYPE_INT16)
        memcpy(room, frames, count * size);
    else
        source.read(&source, 0, NULL, &(struct matrix){room, count, channels, PRECISION_SINGLE});
    for (int64_t frame = probes->first; probes->end == 0 && frame < 0; frame++)
        memcpy(frame_at(probes, frame), room, size);
    probes->end += count;
}

static bool push_probes(struct live_trace *trace, const char *frames, int64_t count,
                        sieve_error *error)
{
    for (int64_t taken = 0; count > 0; count -= taken) {
        taken = smaller(count, make_room(trace->state));
        store_frames(trace, frames, taken);
        frames += taken * recording_frame_bytes(&trace->recording);
        TRY(answer_ready(trace, error));
    }
    return true;
}

/* The last frame is repeated to complete the last blocks. */
static bool end_probes(struct live_trace *trace, sieve_error *error)
{
    struct probes *probes = trace->state;
    probes->limit = probes->end;
    while (probes->hops * probes->hop < probes->limit) {
        TRY(answer_ready(trace, error));
        make_room(probes);
        memcpy(frame_at(probes, probes->end), frame_at(probes, probes->end - 1),
               (size_t)probes->frames.row_stride);
        probes->end++;
    }
    return true;
}

static void close_probes(struct live_trace *trace)
{
    const struct probes *probes = trace->state;
    for (int i = 0; i < probes->count; i++)
        live_probe_free(&probes->each[i]);
}

const struct trace_sorter probe_sorter = {open_probes, push_probes, end_probes, close_probes};
