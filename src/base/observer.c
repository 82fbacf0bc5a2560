#include "base/observer.h"

#include <stdarg.h>
#include <time.h>

void observer_note(const sieve_observer *observer, const char *format, ...)
{
    if (!observer || !observer->note)
        return;
    char message[sizeof((sieve_error *)0)->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    observer->note(observer->context, message);
}

void observer_progress(const sieve_observer *observer, const char *stage, double fraction)
{
    if (observer && observer->progress)
        observer->progress(observer->context, stage, fraction);
}

bool observer_allows(const sieve_observer *observer, sieve_error *error)
{
    return !observer || !observer->stop || !__atomic_load_n(observer->stop, __ATOMIC_RELAXED) ||
           FAIL(error, SIEVE_STOPPED, "stopped, as asked");
}

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}
