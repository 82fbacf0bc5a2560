#include "types/intervals.h"

#include <math.h>
#include <stdlib.h>

static int by_start(const void *left, const void *right)
{
    const struct valid_stretch *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

static void add_stretch(struct valid_time *valid, double start, double stop)
{
    if (!(start < stop))
        return;
    valid->stretches[valid->count++] = (struct valid_stretch){start, stop, valid->seconds};
    valid->seconds += stop - start;
}

bool valid_time_make(double start, double stop, struct intervals excluded, struct pool *pool,
                     struct valid_time *valid)
{
    *valid = (struct valid_time){start, stop,
                                 .stretches = TAKE(pool, struct valid_stretch, excluded.count + 1)};
    TRY(valid->stretches);

    /* The holes are sorted in the same array. Each is read before a stretch takes its place. */
    int64_t holes = 0;
    for (int64_t i = 0; i < excluded.count; i++)
        if (excluded.list[i].channel_count == 0)
            valid->stretches[holes++] =
                (struct valid_stretch){excluded.list[i].start, excluded.list[i].stop, 0};
    qsort(valid->stretches, holes, sizeof *valid->stretches, by_start);
    double from = start;
    for (int64_t i = 0; i < holes; i++) {
        const struct valid_stretch hole = valid->stretches[i];
        add_stretch(valid, from, fmin(hole.start, stop));
        from = fmax(from, hole.stop);
    }
    add_stretch(valid, from, stop);
    return true;
}

/* The stretches that start by this time. */
static int64_t count_begun(const struct valid_time *valid, double time)
{
    int64_t begun = 0;
    for (int64_t end = valid->count; begun < end;) {
        const int64_t middle = begun + (end - begun) / 2;
        if (valid->stretches[middle].start <= time)
            begun = middle + 1;
        else
            end = middle;
    }
    return begun;
}

bool valid_time_holds(const struct valid_time *valid, double time)
{
    const int64_t begun = count_begun(valid, time);
    return begun > 0 && time < valid->stretches[begun - 1].stop;
}

double valid_time_before(const struct valid_time *valid, double time)
{
    const int64_t begun = count_begun(valid, time);
    if (begun == 0)
        return 0;
    const struct valid_stretch *last = &valid->stretches[begun - 1];
    return last->before + (fmin(time, last->stop) - last->start);
}
