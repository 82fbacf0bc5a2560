/* The state of tracking cells across separately sorted results. */
#pragma once

#include "output/report/tracks.h"
#include "stages/track/track.h"

/* What is kept of one group of a result. */
struct tracked_group {
    struct report_group shown; /* with every unit, and its templates about their baselines */
    struct correlogram *narrow, *wide; /* for each unit */
    struct track_units compared;       /* the units that may be neurons */
    int *lines;                        /* of each of those in the table */
};

struct tracked_session {
    const char *path;
    int group_count;
    struct tracked_group *groups;
};

/* A line of the table while it is being made. */
struct tracked_line {
    const struct tracked_group *group;
    sieve_tracked_unit unit;
    int first;        /* the line at which its cell begins */
    int last_session; /* of that cell, if it begins here */
    bool linked;
    double chance; /* of having a partner, in the session where that is likeliest */
};

struct tracking {
    int session_count;
    struct tracked_session *sessions;
    int line_count;
    struct tracked_line *lines; /* by session, group and unit */
    struct pool pool;
};

/* ---- sessions.c ---- */

/* Reads the result at the path of the session with this index, and adds its units' lines. */
bool tracking_read(struct tracking *tracking, int index, int threads, sieve_error *error);

/* ---- cells.c ---- */

/* Gives every line its cell and its probability. */
bool tracking_link(struct tracking *tracking, const sieve_observer *observer, sieve_error *error);
