#include "commands/stream/trace/clock.h"

#include <string.h>

void trace_clock_free(struct trace_clock *clock)
{
    dynamic_array_free(&clock->exclusions);
    dynamic_array_free(&clock->offsets);
}

static void forget_first(struct trace_clock *clock)
{
    struct exclusion *exclusions = clock->exclusions.items;
    int64_t *offsets = clock->offsets.items;
    clock->offset_before = offsets[0];
    clock->count--;
    memmove(exclusions, exclusions + 1, clock->exclusions.bytes -= sizeof *exclusions);
    memmove(offsets, offsets + 1, clock->offsets.bytes -= sizeof *offsets);
}

bool trace_clock_jump(struct trace_clock *clock, int64_t sample, int64_t memory, sieve_error *error)
{
    const struct exclusion exclusion = {clock->frames, 1, "gap"};
    const int64_t offset = sample - clock->frames;
    if (clock->frames == 0) {
        clock->offset_before = offset;
        return true;
    }
    while (clock->count > 0 &&
           ((struct exclusion *)clock->exclusions.items)->first < clock->frames - memory)
        forget_first(clock);
    TRY(dynamic_array_append(&clock->exclusions, &exclusion, sizeof exclusion, error) &&
        dynamic_array_append(&clock->offsets, &offset, sizeof offset, error));
    clock->count++;
    return true;
}

int64_t trace_clock_sample(const struct trace_clock *clock, int64_t frame)
{
    const struct exclusion *exclusions = clock->exclusions.items;
    const int64_t *offsets = clock->offsets.items;
    int64_t passed = clock->count;
    while (passed > 0 && exclusions[passed - 1].first > frame)
        passed--;
    return frame + (passed > 0 ? offsets[passed - 1] : clock->offset_before);
}

void trace_clock_exclude(const struct trace_clock *clock, struct recording *recording)
{
    recording->exclusions = clock->exclusions.items;
    recording->exclusion_count = clock->count;
}
