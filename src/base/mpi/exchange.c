/* The MPI module: all that the program asks of MPI. It calls nothing in the library. An error in an
 * exchange, such as a lost rank, ends the whole job, as MPI has it by default. */
#include "base/ranks.h"

#include <mpi.h>
#include <time.h>

static bool join(int *own, int *count)
{
    int provided = 0;
    return MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided) == MPI_SUCCESS &&
           MPI_Comm_rank(MPI_COMM_WORLD, own) == MPI_SUCCESS &&
           MPI_Comm_size(MPI_COMM_WORLD, count) == MPI_SUCCESS;
}

/* A rank may wait here for hours, and MPI's own wait would keep a core busy all that time. */
static int least(int value)
{
    const struct timespec nap = {.tv_nsec = 2000000};
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD, &request);
    for (int done = 0; !done; nanosleep(&nap, NULL))
        MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return value;
}

static void broadcast(void *bytes, int size, int root)
{
    MPI_Bcast(bytes, size, MPI_BYTE, root, MPI_COMM_WORLD);
}

static void leave(void)
{
    MPI_Finalize();
}

const struct exchange sieve_mpi = {join, least, broadcast, leave};
