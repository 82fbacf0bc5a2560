#include "base/ranks.h"

#include "base/memory.h"
#include "base/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* Open MPI's own plug-ins look for its symbols among the global ones. */
static const struct module MPI_MODULE = {.title = "MPI",
                                         .file = "libspikesieve-mpi.so",
                                         .entry = MPI_MODULE_ENTRY,
                                         .build_folder = "src/base/mpi",
                                         .flags = RTLD_NOW | RTLD_GLOBAL,
                                         .needs = "Open MPI",
                                         .otherwise = "start one process, without mpirun",
                                         .status = SIEVE_SYSTEM};

sieve_launch sieve_launch_find(void)
{
    static const char *const VARIABLES[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                               {"PMI_RANK", "PMI_SIZE"},
                                               {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    const char *choice = getenv("SPIKESIEVE_MPI");
    for (int i = 0; i < LENGTH(VARIABLES) && !(choice && strcmp(choice, "off") == 0); i++) {
        const char *rank = getenv(VARIABLES[i][0]), *count = getenv(VARIABLES[i][1]);
        if (rank && count)
            return (sieve_launch){(int)strtol(rank, NULL, 10), (int)strtol(count, NULL, 10)};
    }
    return (sieve_launch){0, 1};
}

static bool join(sieve_ranks *ranks, sieve_error *error)
{
    void *entry = NULL;
    TRY(module_load(&MPI_MODULE, &entry, error));
    ranks->exchange = entry;
    if (!ranks->exchange->join(&ranks->own, &ranks->count))
        return FAIL(error, SIEVE_SYSTEM, "MPI cannot start; check its installation");
    const int started = sieve_launch_find().count;
    if (ranks->count == started)
        return true;
    ranks->exchange->leave();
    return FAIL(error, SIEVE_SYSTEM,
                "%d processes were started, but MPI joins %d; start them with the mpirun of the "
                "MPI that spikesieve was built with",
                started, ranks->count);
}

sieve_ranks *sieve_ranks_join(sieve_error *error)
{
    sieve_ranks *ranks = calloc(1, sizeof *ranks);
    if (!ranks)
        error_set(error, SIEVE_NO_MEMORY, "out of memory");
    else if (join(ranks, error))
        return ranks;
    free(ranks);
    return NULL;
}

bool sieve_ranks_agree(sieve_ranks *ranks, bool succeeded, sieve_error *error)
{
    if (!ranks)
        return succeeded;
    if (ranks->failure.status == SIEVE_OK) {
        const int first = ranks->exchange->least(succeeded ? ranks->count : ranks->own);
        if (first == ranks->count)
            return true;
        if (first == ranks->own)
            ranks->failure = *error;
        ranks->exchange->broadcast(&ranks->failure, sizeof ranks->failure, first);
        if (first > 0)
            error_prefix(&ranks->failure, "rank %d", first);
    }
    *error = ranks->failure;
    return false;
}

bool ranks_share_plan(sieve_ranks *ranks, uint64_t digest, void *bytes, size_t size,
                      sieve_error *error)
{
    if (!ranks)
        return true;
    TRY(sieve_ranks_agree(ranks, true, error));
    uint64_t first = digest;
    ranks->exchange->broadcast(&first, sizeof first, 0);
    const bool alike =
        digest == first ||
        FAIL(error, SIEVE_BAD_SETTING,
             "its settings or files are not those of rank 0; give all ranks one command and one "
             "file system, or set SPIKESIEVE_MPI=off for each to work on its own");
    TRY(sieve_ranks_agree(ranks, alike, error));
    ranks->exchange->broadcast(bytes, (int)size, 0);
    return true;
}

/* MPI counts bytes in an int. */
static void broadcast_long(const sieve_ranks *ranks, char *bytes, size_t size, int root)
{
    for (size_t done = 0; done < size; done += INT_MAX)
        ranks->exchange->broadcast(bytes + done,
                                   size - done < INT_MAX ? (int)(size - done) : INT_MAX, root);
}

bool ranks_gather(sieve_ranks *ranks, const struct dynamic_array *own, struct dynamic_array *all,
                  sieve_error *error)
{
    if (!ranks)
        return own->bytes == 0 || dynamic_array_append(all, own->items, own->bytes, error);
    TRY(sieve_ranks_agree(ranks, true, error));
    for (int root = 0; root < ranks->count; root++) {
        size_t size = own->bytes;
        ranks->exchange->broadcast(&size, sizeof size, root);
        if (size == 0)
            continue;
        const bool has_room = root == ranks->own
                                  ? dynamic_array_append(all, own->items, size, error)
                                  : dynamic_array_extend(all, size, error);
        TRY(sieve_ranks_agree(ranks, has_room, error));
        broadcast_long(ranks, (char *)all->items + all->bytes - size, size, root);
    }
    return true;
}

void sieve_ranks_leave(sieve_ranks *ranks)
{
    if (ranks)
        ranks->exchange->leave();
    free(ranks);
}
