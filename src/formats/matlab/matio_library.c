#include "formats/matlab/matio_library.h"

#include "formats/matio_file_name.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static struct matio matio;
static char load_failure[256];
static _Thread_local char complaint[128];

static void keep_complaint(int level, const char *message)
{
    if (level & (MATIO_LOG_LEVEL_ERROR | MATIO_LOG_LEVEL_CRITICAL) && !*complaint)
        snprintf(complaint, sizeof complaint, "%.*s", (int)strcspn(message, "\n"), message);
}

static bool find_functions(void *library)
{
#define FIND(function) TRY(matio.function = dlsym(library, #function));
    MATIO_FUNCTIONS(FIND)
    return true;
}

static void load(void)
{
    void *library = dlopen(MATIO_FILE_NAME, RTLD_LAZY | RTLD_LOCAL);
    if (!library || !find_functions(library)) {
        snprintf(load_failure, sizeof load_failure, "%s", dlerror());
        return;
    }
    /* The cast suits both older versions of matio, whose message is not const, and newer ones. */
    matio.Mat_LogInitFunc("spikesieve", (void *)keep_complaint);
}

const struct matio *matio_load(sieve_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    *complaint = '\0';
    if (!*load_failure)
        return &matio;
    error_set(error, SIEVE_SYSTEM, "MATLAB files need the matio library (%s); install it",
              load_failure);
    return NULL;
}

const char *matio_complaint(void)
{
    return *complaint ? complaint : NULL;
}
