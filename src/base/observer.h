/* Telling the caller what is going on, and timing it. */
#pragma once

#include "base/error.h"

void observer_note(const sieve_observer *observer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void observer_progress(const sieve_observer *observer, const char *stage, double fraction);

/* Fails once the caller has asked for a stop. Any thread may call it. */
bool observer_allows(const sieve_observer *observer, sieve_error *error);

/* Seconds on a clock that never steps back. */
double clock_seconds(void);
