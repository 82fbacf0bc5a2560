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

/* Gives its path, and loads nothing. */
bool module_find(const struct module *module, struct pool *pool, const char **found,
                 sieve_error *error);

/* Gives the address of its entry. A module is never closed: its libraries leave threads and exit
 * handlers in it. */
bool module_load(const struct module *module, void **entry, sieve_error *error);
