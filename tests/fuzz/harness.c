#include "harness.h"

#include "settings/table.h"

#include <fnmatch.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARK "\n@@ "

enum { MOST_FILES = 24, LONGEST_NAME = 80 };

static void require(bool condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "fuzz: %s\n", what);
        abort();
    }
}

static void drop_note(void *context, const char *message)
{
    (void)context;
    require(strlen(message) > 0, "an empty note");
}

const sieve_observer FUZZ_OBSERVER = {.note = drop_note};

const char *bundle_path(struct bundle *bundle, const char *name)
{
    const char *path = pool_print(&bundle->pool, "%s/%s", bundle->folder, name);
    require(path, "out of memory");
    return path;
}

const char *bundle_find(struct bundle *bundle, const char *name)
{
    const char *path = bundle_path(bundle, name);
    return access(path, F_OK) == 0 ? path : NULL;
}

static char *terminated(struct bundle *bundle, struct text text)
{
    char *copy = pool_print(&bundle->pool, "%.*s", (int)(text.end - text.start), text.start);
    require(copy, "out of memory");
    return copy;
}

static void apply_settings(struct bundle *bundle, struct text lines)
{
    sieve_error refused;
    for (struct text line; line_next(&lines, &line);) {
        char *value = terminated(bundle, line), *key = strsep(&value, "=");
        if (value)
            sieve_settings_set(bundle->settings, key, value, &refused);
    }
}

static void confine(struct sieve_settings *settings)
{
    sieve_error unused;
    for (const struct key *key = KEYS; key->name; key++)
        if (key->type == KEY_PATH || key->type == KEY_INPUTS || key->type == KEY_TABLE)
            key_assign(key, "", "", settings, &unused);
    settings->compute.device = DEVICE_CPU;
    settings->compute.threads = 1;
}

/* A name that could lead out of the folder is passed over. */
static void write_file(struct bundle *bundle, const char *name, struct text bytes)
{
    if (strlen(name) > LONGEST_NAME || strstr(name, "..") ||
        fnmatch("+([-A-Za-z0-9_./])", name, FNM_EXTMATCH) != 0)
        return;
    char *path = (char *)bundle_path(bundle, name);
    for (char *slash = path + strlen(bundle->folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "we");
    if (!file)
        return;
    fwrite(bytes.start, 1, (size_t)(bytes.end - bytes.start), file);
    require(fclose(file) == 0, "cannot write a scratch file");
    if (!bundle->first) {
        bundle->first = path;
        bundle->bytes = bytes;
    }
}

static void unpack(struct bundle *bundle, struct text rest)
{
    for (int count = 0; count < MOST_FILES && text_take(&rest, &MARK[count == 0]); count++) {
        const char *name_end = memchr(rest.start, '\n', (size_t)(rest.end - rest.start));
        if (!name_end)
            return;
        const char *name = terminated(bundle, (struct text){rest.start, name_end});
        const char *start = name_end + 1;
        const char *next = memmem(start, (size_t)(rest.end - start), MARK, strlen(MARK));
        rest.start = next ? next : rest.end;
        if (strcmp(name, "-s") == 0)
            apply_settings(bundle, (struct text){start, rest.start});
        else
            write_file(bundle, name, (struct text){start, rest.start});
    }
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sieve_error error = {0};
    struct bundle bundle = {.settings = sieve_settings_create(&error)};
    const char *scratch = getenv("TMPDIR");
    char *folder =
        pool_print(&bundle.pool, "%s/spikesieve-fuzz-XXXXXX", scratch ? scratch : P_tmpdir);
    require(bundle.settings && folder && mkdtemp(folder), "cannot make a scratch folder");
    bundle.folder = folder;
    unpack(&bundle, (struct text){(const char *)data, (const char *)data + size});
    confine(bundle.settings);
    if (bundle.first && !fuzz_target(&bundle, &error))
        require(error.status != SIEVE_OK && *error.message, "a failure without a message");
    require(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0, "cannot clean up");
    sieve_settings_free(bundle.settings);
    pool_free(&bundle.pool);
    return 0;
}
