#include "base/module.h"

#include "base/install_paths.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The folder of the program or shared library that holds this code, written into `path`. NULL for
 * a library that was loaded by a relative name, as the working directory may have changed since. */
static const char *own_folder(char path[PATH_MAX])
{
    static const char landmark = 0;
    Dl_info symbol;
    struct link_map *binary = NULL;
    if (!dladdr1(&landmark, &symbol, (void **)&binary, RTLD_DL_LINKMAP))
        return NULL;
    const char *name = binary->l_name[0] ? binary->l_name : "/proc/self/exe";
    return name[0] == '/' && realpath(name, path) ? dirname(path) : NULL;
}

/* The prefix of a program that lies in BINARY_DIRECTORY, else NULL. */
static const char *own_prefix(const char *folder, struct pool *pool)
{
    const char ending[] = "/" BINARY_DIRECTORY;
    const int length = (int)strlen(folder) - (int)strlen(ending);
    return length >= 0 && strcmp(folder + length, ending) == 0
               ? pool_print(pool, "%.*s", length, folder)
               : NULL;
}

/* Only whole paths reach dlopen, whose own search could lead to the working directory. The
 * places are those of a build, a wheel, an installed library and an installed program, all of which
 * may be moved, and last the one that was configured. */
bool module_find(const struct module *module, struct pool *pool, const char **found,
                 sieve_error *error)
{
    char path[PATH_MAX];
    const char *folder = own_folder(path);
    const char *prefix = folder ? own_prefix(folder, pool) : NULL;
    const char *places[] = {
        folder ? pool_print(pool, "%s/%s/%s", folder, module->build_folder, module->file) : NULL,
        folder ? pool_print(pool, "%s/%s", folder, module->file) : NULL,
        folder ? pool_print(pool, "%s/spikesieve/%s", folder, module->file) : NULL,
        prefix ? pool_print(pool, "%s/%s/%s", prefix, MODULES_IN_PREFIX, module->file) : NULL,
        pool_print(pool, "%s/%s", MODULE_DIRECTORY, module->file),
    };
    TRY(pool_check(pool, error));
    for (int i = 0; i < LENGTH(places); i++)
        if (places[i] && access(places[i], F_OK) == 0) {
            *found = places[i];
            return true;
        }
    return FAIL(error, module->status,
                "the %s module %s is neither beside the program nor in %s; build with %s "
                "installed, or %s",
                module->title, module->file, MODULE_DIRECTORY, module->needs, module->otherwise);
}

bool module_load(const struct module *module, void **entry, sieve_error *error)
{
    AUTO(pool) pool = {0};
    const char *path = NULL;
    TRY(module_find(module, &pool, &path, error));
    void *library = dlopen(path, module->flags);
    *entry = library ? dlsym(library, module->entry) : NULL;
    return *entry || FAIL(error, module->status,
                          "the %s module cannot be loaded (%s); check that %s is installed, or %s",
                          module->title, dlerror(), module->needs, module->otherwise);
}
