#include "types/probe.h"

struct probe probe_single_site(int channels, const float *positions, struct pool *pool)
{
    int32_t *neighbours = TAKE(pool, int32_t, channels);
    for (int channel = 0; neighbours && channel < channels; channel++)
        neighbours[channel] = channel;
    return (struct probe){channels, 1, channels, positions, neighbours};
}

struct probe probe_copy(const struct probe *probe, struct pool *pool)
{
    struct probe copy = *probe;
    copy.positions = pool_copy(pool, probe->positions, 2L * probe->channels, sizeof(float));
    copy.neighbours =
        pool_copy(pool, probe->neighbours, (int64_t)probe->sites * probe->width, sizeof(int32_t));
    return copy;
}
