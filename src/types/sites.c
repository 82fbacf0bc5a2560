#include "types/sites.h"

#include "types/matrix.h"

#include <stdlib.h>

/* A site has every channel within the core radius, and is filled up to the usual width with those
 * within the outer one, beyond which a spike is lost in the noise. In micrometres. */
static const double CORE_RADIUS = 75, OUTER_RADIUS = 180;
enum { USUAL_WIDTH = 32 };

static int by_depth(const void *left, const void *right, void *context)
{
    const int32_t a = *(const int32_t *)left, b = *(const int32_t *)right;
    const struct point *points = context;
    return points[a].y != points[b].y ? (points[a].y < points[b].y ? -1 : 1) : a - b;
}

void points_sort_by_depth(int32_t *indices, int count, struct point *points)
{
    qsort_r(indices, count, sizeof *indices, by_depth, points);
}

int sites_around(const struct sites *sites, struct point point, double radius, int most,
                 int32_t *channels)
{
    float distances[SITE_MOST_CHANNELS];
    int count = 0;
    for (int channel = 0; channel < sites->count; channel++) {
        const float distance = point_distance(sites->positions[channel], point);
        if (distance > radius || (count == most && distance >= distances[most - 1]))
            continue;
        int slot = count < most ? count++ : most - 1;
        for (; slot > 0 && distances[slot - 1] > distance; slot--) {
            distances[slot] = distances[slot - 1];
            channels[slot] = channels[slot - 1];
        }
        distances[slot] = distance;
        channels[slot] = channel;
    }
    return count;
}

int sites_nearest(const struct sites *sites, struct point point)
{
    int32_t channel = 0;
    sites_around(sites, point, INFINITY, 1, &channel);
    return channel;
}

int sites_within(const struct sites *sites, int site, double radius)
{
    const int32_t *channels = sites_channels(sites, site);
    int count = 0;
    while (count < sites->width && channels[count] >= 0 &&
           point_distance(sites->positions[channels[count]], sites->positions[site]) <= radius)
        count++;
    return count;
}

bool sites_connect(struct sites *sites, struct pool *pool, sieve_error *error)
{
    int32_t channels[SITE_MOST_CHANNELS];
    sites->width = 1;
    for (int site = 0; site < sites->count; site++) {
        const struct point centre = sites->positions[site];
        const int core = sites_around(sites, centre, CORE_RADIUS, SITE_MOST_CHANNELS, channels);
        const int outer = sites_around(sites, centre, OUTER_RADIUS, USUAL_WIDTH, channels);
        sites->width = (int)larger(sites->width, larger(core, outer));
    }
    sites->neighbours = TAKE(pool, int32_t, (int64_t)sites->count * sites->width);
    TRY(pool_check(pool, error));
    for (int site = 0; site < sites->count; site++) {
        int32_t *own = sites->neighbours + (int64_t)site * sites->width;
        const int count =
            sites_around(sites, sites->positions[site], OUTER_RADIUS, sites->width, own);
        for (int slot = count; slot < sites->width; slot++)
            own[slot] = -1;
        /* Contacts may share a position, but a site begins with its own channel. */
        own[larger(sites_slot(sites, site, site), 0)] = own[0];
        own[0] = site;
    }
    return true;
}
