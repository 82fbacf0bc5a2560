/* Telling the caller what is going on, and timing it. */
#pragma once

#include "spikesieve.h"

void observer_note(const sieve_observer *observer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void observer_progress(const sieve_observer *observer, const char *stage, double fraction);

/* Seconds on a clock that never steps back. */
double clock_seconds(void);
