/* Two libraries take their settings from the environment as they are loaded, and the C library
 * forgets a variable that is set this early. So the program starts itself again, with both.
 *
 * OpenBLAS would start a thread for each core. We never use them, yet each spins for a tenth of a
 * second and maps 128 MB, which under a limit on the address space hangs the process.
 *
 * An idle OpenMP thread would spin for several milliseconds. On a shared machine it takes that time
 * from the thread that it waits for, and two sorts side by side take twice as long as they need.
 * A stream keeps the long spin, as waking its threads would delay every answer. */
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static char NO_BLAS_THREADS[] = "OPENBLAS_NUM_THREADS=1", BRIEF_SPIN[] = "GOMP_SPINCOUNT=10000";

/* The first entry of a name is the one that counts. */
static const char *find_entry(char *const *environment, const char *start)
{
    while (*environment && strncmp(*environment, start, strlen(start)) != 0)
        environment++;
    return *environment;
}

static void start_again(int count, char **arguments, char **environment)
{
    const char *blas = find_entry(environment, "OPENBLAS_NUM_THREADS=");
    const bool spin_chosen = (count > 1 && strcmp(arguments[1], "stream") == 0) ||
                             find_entry(environment, "GOMP_SPINCOUNT=") ||
                             find_entry(environment, "OMP_WAIT_POLICY=");
    const bool is_loader = getauxval(AT_BASE) == 0; /* as after `ld.so spikesieve` */
    if ((blas && strcmp(blas, NO_BLAS_THREADS) == 0 && spin_chosen) || is_loader)
        return;
    size_t length = 0;
    while (environment[length])
        length++;
    char **longer = (char **)calloc(length + 3, sizeof *longer);
    if (!longer)
        return;
    longer[0] = NO_BLAS_THREADS;
    memcpy((void *)(longer + 1), (const void *)environment, length * sizeof *longer);
    longer[length + 1] = spin_chosen ? NULL : BRIEF_SPIN;
    char program[PATH_MAX] = ""; /* by its own name, which is what `ps` will show */
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        execve(program, arguments, longer);
    free((void *)longer);
}

/* The loader calls this before any library's constructor. */
__attribute__((used, section(".preinit_array"))) static void (*const FIRST)(int, char **,
                                                                            char **) = start_again;
