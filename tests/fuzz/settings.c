/* The first file is a .prm, and the harness has tried any `-s`. What loads must load again once it
 * has been written as a run.prm. */
#include "harness.h"

#include <stdlib.h>

bool fuzz_target(struct bundle *bundle, sieve_error *error)
{
    TRY(sieve_settings_load(bundle->settings, bundle->first, error));
    const char *path = bundle_path(bundle, "written.prm");
    FILE *file = fopen(path, "we");
    if (!file)
        return FAIL(error, SIEVE_SYSTEM, "the bundle has a folder of that name");
    settings_write(bundle->settings, file);
    if (fclose(file) == 0 && !sieve_settings_load(bundle->settings, path, error)) {
        fprintf(stderr, "fuzz: %s\n", error->message);
        abort();
    }
    return true;
}
