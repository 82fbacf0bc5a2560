#include "stages/detect/detector.h"

#include <math.h>
#include <string.h>

/* In seconds. */
static const double SLACK = 0.00025, EXCLUSION = 0.0006;

enum { PIECE = 4096, WINDOWS_IN_A_CHAIN = 3 };

bool detector_open(const struct detection_parameters *detection, int delay,
                   struct detector *detector, sieve_error *error)
{
    *detector = (struct detector){
        .detection = detection,
        .slack = (int)larger((int)(SLACK * detection->sample_rate), 1),
        .exclusion = (int)smaller(larger(samples_in(EXCLUSION, detection->sample_rate), 2),
                                  detection->after),
        .limit = INT64_MAX,
        .previous = {.place = INT32_MIN}};
    struct pool *pool = &detector->pool;
    const int span = detection_samples(detection) + 2 * detector_margin(detection);
    const int capacity = PIECE + 2 * (span + detector_longest_wait(detector));
    detector->residual = residual_take(pool, detection, capacity, -delay, span);
    for (struct trough_event *event = detector->events; event < detector->events + MOST_EVENTS;
         event++) {
        event->waveform = TAKE(pool, float, (int64_t)detection->group.count *span);
        event->template = TAKE(pool, float, (int64_t)detection->group.count *span);
    }
    return pool_check(pool, error);
}

void detector_free(struct detector *detector)
{
    pool_free(&detector->pool);
}

/* The samples after its trough that a lone spike waits for. */
static int detector_wait(const struct detector *detector)
{
    return detector->slack + detector->detection->after;
}

int detector_longest_wait(const struct detector *detector)
{
    return detector_wait(detector) + WINDOWS_IN_A_CHAIN * detector->detection->after;
}

/* Of equal depths, the first is the trough. */
static bool is_trough(const struct residual *residual, int64_t place, int reach)
{
    const float depth = residual_depth(residual, place);
    for (int step = 1; step <= reach; step++)
        if (residual_depth(residual, place - step) >= depth ||
            residual_depth(residual, place + step) > depth)
            return false;
    return true;
}

static bool report(struct detector *detector, const struct trough_event *event, sieve_error *error)
{
    const struct detected_spike spike = {event->place, detector->decided, event->match,
                                         event->waveform};
    detector->previous = *event;
    return event->place >= detector->limit ||
           detector->sink.take(detector->sink.context, &spike, error);
}

static bool take_crossing(struct detector *detector, sieve_error *error)
{
    const struct detection_parameters *detection = detector->detection;
    struct trough_event *event = &detector->events[0];
    event->place = detector->cursor++;
    event->match = (struct match){0};
    detector->floor = detector->cursor;
    if (!is_trough(&detector->residual, event->place, detector->exclusion) ||
        !residual_cut(&detector->residual, event->place - detection->before,
                      detection_samples(detection), event->waveform))
        return true;
    detector->decided = larger(detector->decided, event->place + detector_wait(detector));
    return report(detector, event, error);
}

/* The last of the troughs, from the cursor's on, that each lie in the waveform of the one before.
 * -1 until the samples that settle it have come. */
static int64_t end_of_chain(const struct detector *detector)
{
    const struct residual *residual = &detector->residual;
    const int after = detector->detection->after;
    const int64_t farthest = detector->cursor + (int64_t)WINDOWS_IN_A_CHAIN * after;
    int64_t last = detector->cursor;
    for (int64_t place = last + 1; place < last + after && place <= farthest; place++) {
        if (residual_depth(residual, place) <= detector->detection->threshold ||
            !is_trough(residual, place, 1))
            continue;
        last = place;
        if (last + detector_wait(detector) >= residual->end)
            return -1;
    }
    return last;
}

static bool take_chain(struct detector *detector, int64_t last, sieve_error *error)
{
    detector->decided = larger(detector->decided, last + detector_wait(detector));
    detector_resolve(detector, larger(detector->cursor - detector->slack, detector->floor),
                     last + detector->slack);
    detector->cursor = detector->floor = last + detector->slack + 1;
    for (int i = 0; i < detector->event_count; i++)
        TRY(report(detector, &detector->events[i], error));
    return true;
}

static bool scan(struct detector *detector, sieve_error *error)
{
    const struct residual *residual = &detector->residual;
    const int64_t end = residual->end - detector_wait(detector);
    for (;;) {
        const struct matcher *matcher = detector->matcher;
        const float least =
            (float)(matcher ? matcher->least_depth : detector->detection->threshold);
        int64_t place = detector->cursor;
        while (place < end &&
               !(residual_depth(residual, place) > least && is_trough(residual, place, 1)))
            place++;
        detector->cursor = place;
        if (place >= end)
            return true;
        const int64_t last = matcher ? end_of_chain(detector) : place;
        if (last < 0)
            return true;
        TRY(matcher ? take_chain(detector, last, error) : take_crossing(detector, error));
    }
}

bool detector_push(struct detector *detector, const float *const *by_column, int count,
                   sieve_error *error)
{
    const struct detection_parameters *detection = detector->detection;
    struct residual *residual = &detector->residual;
    const int margin = detector_margin(detection);
    for (int done = 0, piece = 0; done < count; done += piece) {
        piece = (int)smaller(count - done, PIECE);
        if (residual->end + piece + margin > residual->start + residual->capacity)
            residual_forget(residual,
                            detector->cursor - detector->slack - detection->before - margin - 1,
                            margin);
        residual_append(residual, by_column, done, piece);
        TRY(scan(detector, error));
    }
    return true;
}
