/* Sessions of the same electrodes that are sorted as one. Their spikes lie one session after
 * another, on a common clock that never steps back. */
#pragma once

#include <stdint.h>

/* A drifting model lists each of them, and the whole. */
enum { SESSIONS_LIMIT = 255 };

/* One group's share of a session. */
struct session_span {
    const char *path;     /* of its file, or a recording's first. NULL if the group has none */
    int64_t first, count; /* of the group's spikes */
    double start, stop;   /* on the common clock, for all the groups; NaN without times */
    double shift;         /* added to the session's own clock, it gives the common one */
    int64_t first_frame, frames; /* of a recording, or 0 */
};

/* A view. It is empty for an input of one session. */
struct sessions {
    int count;
    struct session_span *list;
};
