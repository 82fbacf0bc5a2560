#include "commands/stream/trace/slip_watch.h"

#include "base/observer.h"

static const double SEARCHED_SECONDS = 2;

/* In ticks. The wait doubles with each search that finds nothing. */
enum { FIRST_INTERVAL = 2, LONGEST_INTERVAL = 256 };

static struct fit_watch *fit_of(const struct live_trace *trace, int index)
{
    return online_watch(live_trace_group(trace, index)->sorter.online);
}

void slip_watch_push(struct slip_watch *watch, const char *frames, int64_t count)
{
    const struct recording *recording = &watch->rewiring->trace->recording;
    const struct matrix *room = &watch->search.frames;
    count = smaller(count, room->rows - watch->gathered);
    if (count <= 0)
        return;
    const struct rows rows = rows_packed(frames, recording->dtype, count, 1, recording->channels);
    const struct source source = rows_source(&rows);
    const struct matrix part = matrix_slice(room, watch->gathered, count);
    source.read(&source, 0, NULL, &part);
    watch->gathered += count;
}

/* A lone tetrode's loss may have been taken for another order of wires, so a conversion is a reason
 * to search too. */
static bool is_search_due(struct slip_watch *watch)
{
    const struct live_trace *trace = watch->rewiring->trace;
    int64_t balance = 0; /* the spikes of the groups in doubt, less those of the others */
    int conversions = 0;
    for (int i = 0; i < trace->recording.group_count; i++) {
        const struct fit_watch *fit = fit_of(trace, i);
        if (fit->model)
            balance += (fit_watch_doubts(fit) ? 1 : -1) * live_trace_group(trace, i)->spikes;
        conversions += fit->conversions;
    }
    const bool converted = conversions != watch->conversions;
    watch->conversions = conversions;
    if (balance <= 0)
        watch->next = watch->interval = 0;
    return converted || (balance > 0 && --watch->next <= 0);
}

static bool begin_gathering(struct slip_watch *watch, sieve_error *error)
{
    const struct recording *recording = &watch->rewiring->trace->recording;
    struct slip_search *search = &watch->search;
    search->frames =
        matrix_take(&search->pool, samples_in(SEARCHED_SECONDS, recording->sample_rate),
                    recording->channels, PRECISION_SINGLE);
    return pool_check(&search->pool, error);
}

static bool start_search(struct slip_watch *watch, bool waits, sieve_error *error)
{
    const struct rewiring *rewiring = watch->rewiring;
    const struct live_trace *trace = rewiring->trace;
    const int channels = trace->recording.channels;
    struct slip_search *search = &watch->search;
    search->compute = trace->groups->settings->compute;
    search->compute.threads = 1;
    search->offsets = pool_copy(&search->pool, rewiring->sources, channels, sizeof(int));
    search->factors = pool_copy(&search->pool, rewiring->factors, channels, sizeof(float));
    search->groups = TAKE(&search->pool, struct slip_group, trace->recording.group_count);
    TRY(pool_check(&search->pool, error));
    for (int i = 0; i < trace->recording.group_count; i++) {
        const struct live_group *group = live_trace_group(trace, i);
        if (!fit_of(trace, i)->model)
            continue;
        struct slip_group *own = &search->groups[search->count++];
        own->spikes = group->spikes;
        TRY(online_copy_model(group->sorter.online, &own->model, error));
    }
    return task_start(&watch->task, slip_search_run, search, waits ? TASK_INLINE : TASK_BACKGROUND,
                      error);
}

/* The search has put every group's wires in order, and kept its gain. */
static void take_slip(struct slip_watch *watch, int slip)
{
    const struct live_trace *trace = watch->rewiring->trace;
    const int channels = trace->recording.channels;
    const int lost = (slip - watch->rewiring->slip + channels) % channels;
    if (lost == 0)
        return;
    watch->rewiring->slip = slip;
    for (int i = 0; i < trace->recording.group_count; i++) {
        struct fit_watch *fit = fit_of(trace, i);
        if (!fit->model)
            continue;
        struct conversion in_order = conversion_none();
        in_order.gain = fit->conversion.gain;
        online_convert(live_trace_group(trace, i)->sorter.online, &in_order);
        watch->conversions++;
    }
    observer_note(trace->groups->observer, LOST_VALUES_NOTE, trace->recording.name, lost,
                  lost == 1 ? "" : "s");
}

bool slip_watch_tick(struct slip_watch *watch, bool waits, sieve_error *error)
{
    const struct live_trace *trace = watch->rewiring->trace;
    struct slip_search *search = &watch->search;
    if (trace->groups->settings->stream.source != SOURCE_STDIN || trace->recording.channels == 1)
        return true;
    if (search->frames.rows == 0)
        return !is_search_due(watch) || begin_gathering(watch, error);
    if (watch->gathered < search->frames.rows)
        return true;
    TRY(watch->task.started || start_search(watch, waits, error));
    if (!waits && !task_is_done(&watch->task))
        return true;
    TRY(task_finish(&watch->task, error));
    if (search->slip >= 0)
        take_slip(watch, search->slip);
    watch->interval = smaller(larger(2 * watch->interval, FIRST_INTERVAL), LONGEST_INTERVAL);
    watch->next = watch->interval;
    watch->gathered = 0;
    slip_search_free(search);
    return true;
}

void slip_watch_free(struct slip_watch *watch)
{
    task_discard(&watch->task);
    slip_search_free(&watch->search);
}
