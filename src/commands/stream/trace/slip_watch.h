/* Noticing that a pipe has lost values, and cutting the frames anew. A loss spoils the fit of every
 * group at once, so a search for one is made whenever most of the spikes fit worse than before. */
#pragma once

#include "base/task.h"
#include "commands/stream/trace/rewiring.h"
#include "pipeline/online/slip_search.h"

struct slip_watch {
    struct rewiring *rewiring; /* the caller sets this, and it gets the slip that is found */

    int conversions;  /* that the groups had made when they were last looked at */
    int64_t next;     /* the ticks until the next search, if the fit stays in doubt */
    int64_t interval; /* the ticks that were last waited */

    int64_t gathered; /* frames of the search's input, which has room only while there is doubt */
    struct slip_search search;
    struct task task;
};

/* Takes the input as it comes. */
void slip_watch_push(struct slip_watch *watch, const char *frames, int64_t count);

/* Call this several times a second. With `waits`, a search is made at once. A slip that is found
 * counts as a new conversion for each group that has a model. */
bool slip_watch_tick(struct slip_watch *watch, bool waits, sieve_error *error);

void slip_watch_free(struct slip_watch *watch);
