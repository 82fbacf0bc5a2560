/* What the fuzz targets share. An input is a bundle of files, each opened by a line `@@ NAME`. The
 * one named `-s` holds settings, a KEY=VALUE a line. */
#pragma once

#include "formats/text/line.h"
#include "settings/settings.h"

/* A bundle, unpacked into a scratch folder. */
struct bundle {
    const char *folder;
    const char *first; /* the path of its first file */
    struct text bytes; /* and what that holds */

    /* They use one CPU thread, and name no file whatever the bundle says. */
    struct sieve_settings *settings;
    struct pool pool;
};

/* Each target defines this. It may fail, but must not crash, hang, leak or give no message. */
bool fuzz_target(struct bundle *bundle, sieve_error *error);

/* The path of a file in the folder. The second gives NULL if there is no such file. */
const char *bundle_path(struct bundle *bundle, const char *name);
const char *bundle_find(struct bundle *bundle, const char *name);

/* Formats every note, and drops it. */
extern const sieve_observer FUZZ_OBSERVER;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
