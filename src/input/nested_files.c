#include "input/nested_files.h"

#include <string.h>

enum { NAMED_FOLDERS = 6 };

#define OPEN_EPHYS                                                                                 \
    "Open Ephys recordings; name the folder of one, or several to sort them end to end"
#define SPIKEGLX "SpikeGLX recordings; name the folder of one probe"

/* Open Ephys's folders run session/Record Node/experiment/recording, and then continuous/stream or
 * spikes/detector/electrode. SpikeGLX's run session/run/probe. */
static const struct place {
    const char *pattern;
    const char *several; /* what files in several folders are, or NULL if they go together */
    bool names_folder;
} places[] = {
    {"structure.oebin", OPEN_EPHYS, false},
    {"*/structure.oebin", OPEN_EPHYS, false},
    {"*/*/structure.oebin", OPEN_EPHYS, false},
    {"*/*/*/structure.oebin", OPEN_EPHYS, false},
    {"continuous.dat", OPEN_EPHYS, false},
    {"*/continuous.dat", OPEN_EPHYS, false},
    {"*/*.ap.meta", SPIKEGLX, true},
    {"*/*/*.ap.meta", SPIKEGLX, true},
    {"*/*.continuous", "recordings in the legacy format of Open Ephys; name the folder of one",
     true},
    {"*.nidq.bin", NULL, false},
    {"*/electrode_indices.npy", NULL, false},
    {"*/*/electrode_indices.npy", NULL, false},
};

void nested_files_free(struct nested_files *files)
{
    globfree(&files->found);
}

/* With the slash that ends it. */
static int folder_length(const char *path)
{
    return (int)(basename(path) - path);
}

/* `folder` is the first `length` bytes, in which no character is special. */
static bool match(const char *folder, size_t length, const char *pattern, struct pool *pool,
                  glob_t *found)
{
    char *literal = TAKE(pool, char, (int64_t)(2 * length + strlen(pattern) + 2)), *end = literal;
    TRY(literal);
    for (const char *at = folder; at < folder + length; *end++ = *at++)
        if (strchr("*?[\\", *at))
            *end++ = '\\';
    if (length > 0 && folder[length - 1] != '/')
        *end++ = '/';
    memcpy(end, pattern, strlen(pattern) + 1);
    globfree(found);
    *found = (glob_t){0};
    return glob(literal, 0, NULL, found) == 0;
}

static bool check_one_folder(const char *folder, const struct place *place, const glob_t *found,
                             sieve_error *error)
{
    char list[sizeof error->message / 2] = "";
    int count = 0;
    for (size_t i = 0; i < found->gl_pathc; i++) {
        const char *path = found->gl_pathv[i];
        if (i > 0 && strncmp(path, found->gl_pathv[i - 1], folder_length(path)) == 0)
            continue;
        const char *inside = path + strlen(folder) + strspn(path + strlen(folder), "/");
        if (count++ < NAMED_FOLDERS)
            snprintf(list + strlen(list), sizeof list - strlen(list), "%s%.*s", *list ? ", " : "",
                     folder_length(inside) - (folder_length(inside) > 0), inside);
    }
    return count == 1 || FAIL(error, SIEVE_BAD_INPUT, "%s: holds %d %s: %s%s", folder, count,
                              place->several, list, count > NAMED_FOLDERS ? ", ..." : "");
}

/* An Open Ephys recording may have traces, cut spikes, or both. */
static void choose_traces_or_spikes(const char *structure, const sieve_observer *observer,
                                    struct pool *pool, struct nested_files *files)
{
    const int length = folder_length(structure);
    AUTO(nested_files) others = {0};
    if (!match(structure, length, "spikes/*/*/electrode_indices.npy", pool, &others.found))
        return;
    const char *spikes = pool_print(pool, "%.*sspikes", length, structure);
    if (!match(structure, length, "continuous/*/continuous.dat", pool, &others.found))
        files->folder = spikes;
    else if (spikes)
        observer_note(observer,
                      "%s: its recording is sorted; to sort the spikes that the rig cut, name %s",
                      structure, spikes);
}

bool nested_files_find(const char *folder, const sieve_observer *observer, struct pool *pool,
                       struct nested_files *files, sieve_error *error)
{
    for (const struct place *place = places; place < places + LENGTH(places); place++) {
        if (!match(folder, strlen(folder), place->pattern, pool, &files->found))
            continue;
        const char *first = files->found.gl_pathv[0];
        TRY(!place->several || check_one_folder(folder, place, &files->found, error));
        if (place->names_folder)
            files->folder = pool_print(pool, "%.*s", folder_length(first), first);
        if (strcmp(basename(first), "structure.oebin") == 0)
            choose_traces_or_spikes(first, observer, pool, files);
        break;
    }
    return pool_check(pool, error);
}
