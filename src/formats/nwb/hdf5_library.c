#include "formats/nwb/hdf5_library.h"

#include "formats/hdf5_file_name.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

struct hdf5 hdf5;
static char load_failure[256];

static bool find_symbols(void *library)
{
    TRY(library);
#define FIND(symbol) TRY(hdf5.symbol = dlsym(library, #symbol));
    HDF5_FUNCTIONS(FIND)
    HDF5_VARIABLES(FIND)
    return true;
}

static void load(void)
{
    if (!find_symbols(dlopen(HDF5_FILE_NAME, RTLD_LAZY | RTLD_LOCAL)))
        snprintf(load_failure, sizeof load_failure, "%s", dlerror());
}

/* HDF5's own locks fail on many network file systems. We write only where nobody else does. */
static bool start_and_run(const void *context, void *answer, sieve_error *error)
{
    const struct subprocess_job *job = context;
    setenv("HDF5_USE_FILE_LOCKING", "FALSE", true);
    hdf5.H5open();
    hdf5.H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return job->run(job->context, answer, error);
}

bool hdf5_run(const struct subprocess_job *job, sieve_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (*load_failure)
        return FAIL(error, SIEVE_SYSTEM, "NWB files need the HDF5 library (%s); install it",
                    load_failure);
    struct subprocess_job started = *job;
    started.run = start_and_run;
    started.context = job;
    return subprocess_run(&started, error);
}

hid_t hdf5_type(enum dtype dtype)
{
    const hid_t *const types[] = {
        [DTYPE_INT8] = hdf5.H5T_STD_I8LE_g,      [DTYPE_UINT8] = hdf5.H5T_STD_U8LE_g,
        [DTYPE_INT16] = hdf5.H5T_STD_I16LE_g,    [DTYPE_UINT16] = hdf5.H5T_STD_U16LE_g,
        [DTYPE_INT32] = hdf5.H5T_STD_I32LE_g,    [DTYPE_UINT32] = hdf5.H5T_STD_U32LE_g,
        [DTYPE_INT64] = hdf5.H5T_STD_I64LE_g,    [DTYPE_UINT64] = hdf5.H5T_STD_U64LE_g,
        [DTYPE_FLOAT32] = hdf5.H5T_IEEE_F32LE_g, [DTYPE_FLOAT64] = hdf5.H5T_IEEE_F64LE_g};
    return types[dtype] ? *types[dtype] : -1;
}
