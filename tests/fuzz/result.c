/* A stored result, in `out`, is exported as output.export asks: with the first file as its input,
 * and then with none. */
#include "harness.h"

/* Or the export would look for the input wherever run.prm says. */
static bool forget_input(const char *path, sieve_error *error)
{
    sieve_settings *stored = sieve_settings_create(error);
    const bool loaded = stored && sieve_settings_load(stored, path, error) &&
                        sieve_settings_set(stored, "input.path", "-", error);
    FILE *file = loaded ? fopen(path, "we") : NULL;
    if (file)
        settings_write(stored, file);
    sieve_settings_free(stored);
    return file && fclose(file) == 0;
}

bool fuzz_target(struct bundle *bundle, sieve_error *error)
{
    sieve_settings *settings = bundle->settings;
    const char *result = bundle_path(bundle, "out");
    settings->input.path = bundle->first;
    sieve_export(result, settings, false, &FUZZ_OBSERVER, error);
    settings->input.path = NULL;
    settings->output.dir = bundle_path(bundle, "without");
    return forget_input(bundle_path(bundle, "out/run.prm"), error) &&
           sieve_export(result, settings, false, &FUZZ_OBSERVER, error);
}
