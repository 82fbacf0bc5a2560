/* A library that the tests preload into the program, to bring about what is otherwise hard to:
 *
 *     DISK_FULL_AT=N     the disk is full from the N-th flush on
 *     KILL_AT=N          the process is killed, with no chance to clean up, at the N-th flush
 *     HOST_SETS_LOCALE   the locale is taken from the environment, as many host programs do */
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

static bool has_come(const char *variable, long flushes)
{
    const char *text = getenv(variable);
    return text && flushes >= strtol(text, NULL, 10);
}

int fsync(int fd)
{
    static atomic_long count;
    const long flushes = ++count;
    if (has_come("KILL_AT", flushes))
        raise(SIGKILL);
    if (!has_come("DISK_FULL_AT", flushes))
        return fdatasync(fd);
    errno = ENOSPC;
    return -1;
}

__attribute__((constructor)) static void set_locale(void)
{
    if (getenv("HOST_SETS_LOCALE"))
        setlocale(LC_ALL, "");
}
