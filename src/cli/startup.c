/* As it is loaded, OpenBLAS starts a thread for each core, and each maps 128 MB. We never use them,
 * and under a limit on the address space they abort or hang the process before main is reached.
 * Only a variable in the environment stops them, and the C library forgets one that is set this
 * early. So under a limit the program starts itself again, with the variable. */
#include <cblas.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static char NO_BLAS_THREADS[] = "OPENBLAS_NUM_THREADS=1";

static void start_without_blas_threads(int count, char **arguments, char **environment)
{
    (void)count;
    struct rlimit space, data;
    if (getrlimit(RLIMIT_AS, &space) != 0 || getrlimit(RLIMIT_DATA, &data) != 0 ||
        (space.rlim_cur == RLIM_INFINITY && data.rlim_cur == RLIM_INFINITY))
        return;
    size_t length = 0;
    for (; environment[length]; length++)
        if (strcmp(environment[length], NO_BLAS_THREADS) == 0)
            return;
    char **longer = (char **)calloc(length + 2, sizeof *longer);
    if (!longer)
        return;
    longer[0] = NO_BLAS_THREADS; /* the first of a name is the one that counts */
    memcpy((void *)(longer + 1), (const void *)environment, length * sizeof *longer);
    char program[PATH_MAX] = ""; /* by its own name, which is what `ps` will show */
    if (readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        execve(program, arguments, longer);
    free((void *)longer);
}

/* The loader calls this before any library's constructor. */
__attribute__((used, section(".preinit_array"))) static void (*const FIRST)(int, char **, char **) =
    start_without_blas_threads;

/* Where they did start, they spin for a tenth of a second on the cores that our own threads need.
 * This ends them, as OpenBLAS itself does before a fork. A build without threads lacks it. */
extern int blas_thread_shutdown_(void) __attribute__((weak));

__attribute__((constructor)) static void end_blas_threads(void)
{
    if (blas_thread_shutdown_ && openblas_get_parallel() == OPENBLAS_THREAD) {
        openblas_set_num_threads(1);
        blas_thread_shutdown_();
    }
}
