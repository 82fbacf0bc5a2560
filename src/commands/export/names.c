#include "commands/export/names.h"

#include "input/recording.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_BASE = 200, LONGEST_EXTENSION = 16 };

/* Open Ephys and Intan give their files and folders the same names in every session. */
static const char FIXED_NAME[] =
    "@(structure.oebin|info.rh[ds]|recording+([0-9])|experiment+([0-9])|Record Node *([0-9]))";
static const char STREAM_FILE[] = "continuous/*/continuous.dat";

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* Shortens the path to the folder whose name the user chose. False if it needs no shortening. */
static bool climb_to_session(char *path)
{
    const size_t length = strlen(path);
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        if (fnmatch(STREAM_FILE, slash + 1, FNM_PATHNAME) == 0) {
            *slash = '\0';
            break;
        }
    for (char *slash; (slash = strrchr(path, '/')) && matches(FIXED_NAME, slash + 1);)
        *slash = '\0';
    return strlen(path) < length;
}

/* A copy in which the folders are spelt out, if they still exist. A file's own name is kept even if
 * it is a link's. */
static char *full_path(const char *path, struct pool *pool)
{
    const char *name = basename(path);
    char folder[PATH_MAX], real[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    return realpath(folder, real) ? pool_print(pool, "%s%s%s", real, *name ? "/" : "", name)
                                  : pool_print(pool, "/%s", path);
}

/* TT1.ntt is named TT1. Axona's trial.4 and Klusters' trial.spk.4 are trial_4, with the base
 * trial. */
static bool name_group(struct export_group *group, struct pool *pool, sieve_error *error)
{
    char *path = full_path(group->path, pool);
    TRY(pool_check(pool, error));
    const bool is_folder = climb_to_session(path);
    char *base = strcmp(group->path, "-") == 0 ? strchr(path, '\0') : basename(path);
    for (char *letter = base; *letter; letter++)
        *letter = isascii(*letter) && iscntrl(*letter) ? '_' : *letter;
    char *dot = is_folder ? NULL : strrchr(base, '.');
    const bool numbered = dot && matches("*.+([0-9])", base);
    const bool two_extensions = matches("*.@(spk|fet).+([0-9])", base);
    group->extension = pool_print(pool, "%.*s", LONGEST_EXTENSION, dot ? dot : "");
    if (dot)
        dot[two_extensions ? -(int)strlen(".spk") : 0] = '\0';
    group->base = pool_print(pool, "%.*s", LONGEST_BASE, *base ? base : "spikes");
    TRY(pool_check(pool, error));
    group->name =
        numbered ? pool_print(pool, "%s_%s", group->base, group->extension + 1) : group->base;
    return pool_check(pool, error);
}

bool names_choose(struct export_group *groups, int count, struct pool *pool, sieve_error *error)
{
    bool shared = false;
    for (int i = 0; i < count; i++) {
        TRY(name_group(&groups[i], pool, error));
        for (int earlier = 0; !shared && earlier < i; earlier++)
            shared = strcmp(groups[earlier].name, groups[i].name) == 0;
    }
    for (int i = 0; shared && i < count; i++)
        groups[i].name = pool_print(pool, "%s_%d", groups[i].name, groups[i].number);
    return pool_check(pool, error);
}

bool names_choose_for_wires(const struct recording *recording, struct export_group *groups,
                            int count, struct pool *pool, sieve_error *error)
{
    struct export_group *wires = TAKE(pool, struct export_group, count);
    TRY(pool_check(pool, error));
    for (int i = 0; i < count; i++) {
        const bool single = recording && groups[i].columns && groups[i].channels == 1;
        const struct dataset *file =
            single ? recording_channel_file(recording, groups[i].columns[0]) : NULL;
        if (!file)
            return true;
        wires[i] = (struct export_group){.number = groups[i].number, .path = file->path};
    }
    TRY(names_choose(wires, count, pool, error));
    for (int i = 0; i < count; i++)
        groups[i].name = wires[i].name;
    return true;
}

bool names_choose_for_sessions(struct export_group *groups, int count, struct pool *pool,
                               sieve_error *error)
{
    for (struct export_group *group = groups; group < groups + count; group++) {
        group->base = "sessions";
        group->name = pool_print(pool, "%s_%d", group->base, group->number);
    }
    return pool_check(pool, error);
}
