/* The working channels of a probe and their neighbours. Site c is channel c with the channels
 * nearest to it, so the sites overlap, and a spike is described on the site of its peak. */
#pragma once

#include "base/host_or_device.h"
#include "base/memory.h"

#include <math.h>

enum { SITE_MOST_CHANNELS = 64 };

/* In micrometres. `y` runs along the shank. */
struct point {
    float x, y;
};

struct sites {
    int count, width;
    struct point *positions;
    int32_t *neighbours; /* count x width: the nearest first, and padded with -1 */
};

/* Sorts indices by the depth of their points, and equal ones by the index. */
void points_sort_by_depth(int32_t *indices, int count, struct point *points);

/* Finds the width and the neighbours from the count and the positions. */
bool sites_connect(struct sites *sites, struct pool *pool, sieve_error *error);

/* The channel that is nearest to a point. */
int sites_nearest(const struct sites *sites, struct point point);

/* Lists up to `most` channels within `radius` of a point, the nearest first. Returns how many. */
int sites_around(const struct sites *sites, struct point point, double radius, int most,
                 int32_t *channels);

/* How many of a site's channels lie within `radius` of its first. */
int sites_within(const struct sites *sites, int site, double radius);

HOST_OR_DEVICE static inline const int32_t *sites_channels(const struct sites *sites, int site)
{
    return sites->neighbours + (int64_t)site * sites->width;
}

/* A channel's place in a site's list, or -1. */
HOST_OR_DEVICE static inline int sites_slot(const struct sites *sites, int site, int channel)
{
    for (int slot = 0; slot < sites->width; slot++)
        if (sites_channels(sites, site)[slot] == channel)
            return slot;
    return -1;
}

HOST_OR_DEVICE static inline float point_distance(struct point a, struct point b)
{
    return sqrtf((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
}

/* Whether a signal fades with distance as a neuron's does. A point source at a height h above the
 * probe keeps h / sqrt(h^2 + d^2) of its peak at a distance d along it. Recorded neurons fade
 * faster than one at 30 micrometres, so a signal that outlasts the first of these heights is
 * doubtful, and one that outlasts the second is an artefact. Nearer contacts than the last distance
 * say little. */
static const float DOUBTFUL_HEIGHT = 40, IMPOSSIBLE_HEIGHT = 80, FADING_DISTANCE = 45;

struct fading {
    float height;
    float excess; /* over that source's shares, summed. Above 0, the signal fails to fade */
};

/* Adds a contact that has this share of the peak, at this distance from it. */
HOST_OR_DEVICE static inline void fading_add(struct fading *fading, float share, float distance)
{
    if (distance >= FADING_DISTANCE)
        fading->excess += fabsf(share) - fading->height / hypotf(fading->height, distance);
}

/* Places a spike that has these energies on a site's channels, at the centre of what their
 * amplitudes have above a floor, which is at least a fifth of the largest. Returns the spike's
 * length above it. If that is 0, the position is left as it was. */
HOST_OR_DEVICE static inline float sites_locate(const struct sites *sites, int site,
                                                const float *energies, float floor,
                                                struct point *position)
{
    float largest = 0, total = 0, x = 0, y = 0, energy = 0;
    for (int slot = 0; slot < sites->width; slot++)
        largest = energies[slot] > largest ? energies[slot] : largest;
    floor = fmaxf(floor, 0.2F * sqrtf(largest));
    for (int slot = 0; slot < sites->width; slot++) {
        const int channel = sites_channels(sites, site)[slot];
        const float weight = sqrtf(energies[slot]) - floor;
        if (channel < 0 || !(weight > 0))
            continue;
        total += weight;
        x += weight * sites->positions[channel].x;
        y += weight * sites->positions[channel].y;
        energy += weight * (weight + 2 * floor);
    }
    if (total > 0)
        *position = (struct point){x / total, y / total};
    return sqrtf(energy);
}
