#include "types/recording.h"

#include <math.h>
#include <string.h>

void recording_free(struct recording *recording)
{
    pool_free(&recording->pool);
}

bool recording_view(const struct recording *recording, int64_t first, int64_t count, void *room,
                    const void **frames, sieve_error *error)
{
    if (recording->direct) {
        *frames = (const char *)recording->direct + first * recording_frame_bytes(recording);
        return true;
    }
    *frames = room;
    return recording->read(recording, first, count, room, error);
}

void recording_release(const struct recording *recording, int64_t first, int64_t count)
{
    if (recording->release)
        recording->release(recording, first, count);
}

bool recording_gains(const struct recording *recording, const int *channels, int count,
                     double *microvolts)
{
    TRY(recording->microvolts);
    for (int i = 0; i < count; i++) {
        microvolts[i] = fabs(recording->microvolts[channels[i]]);
        TRY(microvolts[i] > 0);
    }
    return true;
}

int64_t recording_next_exclusion(const struct recording *recording, int64_t frame)
{
    int64_t low = 0;
    for (int64_t high = recording->exclusion_count; low < high;) {
        const int64_t middle = low + (high - low) / 2;
        const struct exclusion *exclusion = &recording->exclusions[middle];
        if (exclusion->first + exclusion->count <= frame)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool insert(struct recording *recording, int64_t index, struct exclusion exclusion,
                   sieve_error *error)
{
    const int64_t count = recording->exclusion_count;
    struct exclusion *list =
        pool_grow(&recording->pool, recording->exclusions, count, sizeof *list);
    TRY(pool_check(&recording->pool, error));
    recording->exclusions = list;
    memmove(list + index + 1, list + index, (count - index) * sizeof *list);
    list[index] = exclusion;
    recording->exclusion_count++;
    return true;
}

bool recording_exclude(struct recording *recording, struct exclusion exclusion, sieve_error *error)
{
    const int64_t end = smaller(exclusion.first + exclusion.count, recording->frames);
    for (int64_t first = larger(exclusion.first, 0); first < end;) {
        const int64_t index = recording_next_exclusion(recording, first);
        const struct exclusion next = index < recording->exclusion_count
                                          ? recording->exclusions[index]
                                          : (struct exclusion){.first = end};
        const int64_t count = smaller(next.first, end) - first;
        TRY(count <= 0 ||
            insert(recording, index, (struct exclusion){first, count, exclusion.cause}, error));
        first = next.first + next.count;
    }
    return true;
}

int64_t recording_valid_frames(const struct recording *recording)
{
    int64_t frames = recording->frames;
    for (int64_t i = 0; i < recording->exclusion_count; i++)
        frames -= recording->exclusions[i].count;
    return frames;
}
