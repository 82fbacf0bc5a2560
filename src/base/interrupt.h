/* Cleaning up when Ctrl-C, `kill` or a closed terminal ends the process. A signal that the host
 * program handles or ignores is left to it. */
#pragma once

#include <signal.h>

/* Until interrupt_unwatch, such a signal first calls `clean_up` on this thread, and then takes its
 * course. `clean_up` may call only async-signal-safe functions. One context is watched at a
 * time. */
void interrupt_watch(void (*clean_up)(const void *context), const void *context);
void interrupt_unwatch(const void *context);

/* Makes those signals wait until the end of the scope, for steps that must not stop halfway. */
#define HOLD_INTERRUPTS __attribute__((unused)) AUTO(interrupt_hold) hold = interrupt_hold_enter()
struct interrupt_hold {
    sigset_t callers;
};
struct interrupt_hold interrupt_hold_enter(void);
void interrupt_hold_free(struct interrupt_hold *hold);
