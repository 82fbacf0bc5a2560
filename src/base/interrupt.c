#include "base/interrupt.h"

#include "base/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static const int SIGNALS[] = {SIGHUP, SIGINT, SIGTERM};

static struct {
    const void *_Atomic context;
    void (*clean_up)(const void *context);
    pthread_t thread;
    pid_t process; /* a child that the caller forks meanwhile has nothing to clean up */
} watch;

/* The watching thread cleans up, so that it cannot be writing meanwhile. */
static void handle(int number)
{
    const void *context = watch.process == getpid() ? watch.context : NULL;
    if (context && !pthread_equal(pthread_self(), watch.thread)) {
        pthread_kill(watch.thread, number);
        return;
    }
    if (context)
        watch.clean_up(context);
    signal(number, SIG_DFL);
    raise(number);
}

static sigset_t signal_set(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (int i = 0; i < LENGTH(SIGNALS); i++)
        sigaddset(&set, SIGNALS[i]);
    return set;
}

static void replace_handlers(sighandler_t from, sighandler_t to)
{
    const struct sigaction next = {
        .sa_handler = to, .sa_mask = signal_set(), .sa_flags = SA_RESTART};
    for (int i = 0; i < LENGTH(SIGNALS); i++) {
        struct sigaction present;
        if (sigaction(SIGNALS[i], NULL, &present) == 0 && present.sa_handler == from)
            sigaction(SIGNALS[i], &next, NULL);
    }
}

void interrupt_watch(void (*clean_up)(const void *context), const void *context)
{
    const void *none = NULL;
    if (!atomic_compare_exchange_strong(&watch.context, &none, context))
        return;
    watch.clean_up = clean_up;
    watch.thread = pthread_self();
    watch.process = getpid();
    replace_handlers(SIG_DFL, handle);
}

void interrupt_unwatch(const void *context)
{
    if (watch.context != context)
        return;
    replace_handlers(handle, SIG_DFL);
    watch.context = NULL;
}

struct interrupt_hold interrupt_hold_enter(void)
{
    struct interrupt_hold hold;
    const sigset_t set = signal_set();
    pthread_sigmask(SIG_BLOCK, &set, &hold.callers);
    return hold;
}

void interrupt_hold_free(struct interrupt_hold *hold)
{
    pthread_sigmask(SIG_SETMASK, &hold->callers, NULL);
}
