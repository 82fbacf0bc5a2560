#include "compute/gpu_module.h"

#include "compute/install_paths.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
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

/* Only whole paths reach dlopen, whose own search could lead to the working directory. */
bool gpu_module_find(struct pool *pool, const char **found, sieve_error *error)
{
    char path[PATH_MAX];
    const char *folder = own_folder(path);
    const char *places[] = {
        folder ? pool_print(pool, "%s/cuda/" GPU_MODULE_FILE, folder) : NULL,
        folder ? pool_print(pool, "%s/" GPU_MODULE_FILE, folder) : NULL,
        MODULE_DIRECTORY "/" GPU_MODULE_FILE,
    };
    TRY(pool_check(pool, error));
    for (int i = 0; i < LENGTH(places); i++)
        if (places[i] && access(places[i], F_OK) == 0) {
            *found = places[i];
            return true;
        }
    return FAIL(error, SIEVE_DEVICE,
                "the GPU module " GPU_MODULE_FILE " is neither beside the program nor in %s; "
                "build with the CUDA toolkit installed, or set compute.device = cpu",
                MODULE_DIRECTORY);
}

bool gpu_module_open(const struct card_request *request, struct device **device, sieve_error *error)
{
    AUTO(pool) pool = {0};
    const char *path = NULL;
    TRY(gpu_module_find(&pool, &path, error));
    /* It is never closed: the CUDA runtime leaves threads and exit handlers in it. */
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    gpu_module_entry *entry = module ? (gpu_module_entry *)dlsym(module, GPU_MODULE_ENTRY) : NULL;
    if (!entry)
        return FAIL(error, SIEVE_DEVICE,
                    "the GPU module cannot be loaded (%s); check the CUDA installation, or set "
                    "compute.device = cpu",
                    dlerror());
    return entry(OPERATIONS_VERSION, request, device, error);
}
