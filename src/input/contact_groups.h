/* Which of a probe's contacts lie together. Two are in one group if they are on one shank and a
 * chain of near neighbours joins them. Unconnected contacts count as links, so that a broken one
 * does not cut a shank in two. */
#pragma once

#include "formats/dataset.h"

enum { CONTACT_UNCONNECTED = -1 };

struct wired_contact {
    double place[3]; /* in micrometres */
    int shank, channel;
    float delay; /* the share of a frame by which it is sampled late */
};

/* Lists of channels, and what is known of each listed channel. */
struct placed_groups {
    struct groups_setting lists;
    const float *positions; /* two coordinates in micrometres, or NULL */
    const float *delays;    /* or NULL if none is late */
};

/* The groups come in the order of their first contacts, and their channels rise. */
bool contact_groups_find(const struct wired_contact *contacts, int count, struct pool *pool,
                         struct placed_groups *groups, sieve_error *error);

/* The groups of a probeinterface file. Errors leave the file's name to the caller. */
bool probe_file_read(const char *path, struct pool *pool, struct placed_groups *groups,
                     sieve_error *error);
