/* Optional parts of the program, which are loaded only when a job needs them. */
#pragma once

#include "base/memory.h"

struct module {
    const char *title, *file, *entry;
    const char *build_folder; /* where a build leaves it, from the program's folder */
    int flags;                /* for dlopen */
    const char *needs;        /* what must be installed for it */
    const char *otherwise;    /* how to do without it */
    sieve_status status;      /* of a failure */
};

/* Finds the module's path without loading it. */
bool module_find(const struct module *module, struct pool *pool, const char **found,
                 sieve_error *error);

/* Loads the module and returns the address of its entry point. A module is never unloaded, because
 * its libraries leave threads and exit handlers that run its code. */
bool module_load(const struct module *module, void **entry, sieve_error *error);
