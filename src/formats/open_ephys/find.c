#include "formats/open_ephys/open_ephys.h"

#include <glob.h>
#include <string.h>

enum { NAMED_RECORDINGS = 6 };

/* The folders run session/Record Node/experiment/recording/continuous/stream. */
static const char *const patterns[] = {
    "structure.oebin",       "*/structure.oebin", "*/*/structure.oebin",
    "*/*/*/structure.oebin", "continuous.dat",    "*/continuous.dat",
};

struct matches {
    glob_t found;
};

static void matches_free(struct matches *matches)
{
    globfree(&matches->found);
}

static bool refuse_several(const char *folder, const glob_t *found, sieve_error *error)
{
    char list[sizeof error->message / 2] = "";
    for (size_t i = 0; i < found->gl_pathc && i < NAMED_RECORDINGS; i++) {
        const char *inside = found->gl_pathv[i] + strlen(folder);
        inside += strspn(inside, "/");
        snprintf(list + strlen(list), sizeof list - strlen(list), "%s%.*s", i ? ", " : "",
                 (int)(strrchr(inside, '/') ? strrchr(inside, '/') - inside : 0), inside);
    }
    return FAIL(error, SIEVE_BAD_INPUT,
                "%s: holds %zu Open Ephys recordings; name the folder of one, or several to sort "
                "them end to end: %s%s",
                folder, found->gl_pathc, list, found->gl_pathc > NAMED_RECORDINGS ? ", ..." : "");
}

bool open_ephys_find(const char *folder, struct pool *pool, const char **path, sieve_error *error)
{
    const size_t length = strlen(folder);
    char *literal = TAKE(pool, char, 2 * length + 1), *end = literal;
    TRY(pool_check(pool, error));
    for (const char *at = folder; *at; *end++ = *at++)
        if (strchr("*?[\\", *at))
            *end++ = '\\';
    *path = NULL;
    for (int i = 0; !*path && i < LENGTH(patterns); i++) {
        const char *pattern =
            pool_print(pool, "%s%s%s", literal, folder[length - 1] == '/' ? "" : "/", patterns[i]);
        TRY(pool_check(pool, error));
        AUTO(matches) matches = {0};
        if (glob(pattern, 0, NULL, &matches.found) != 0)
            continue;
        if (matches.found.gl_pathc > 1)
            return refuse_several(folder, &matches.found, error);
        *path = pool_print(pool, "%s", matches.found.gl_pathv[0]);
    }
    return pool_check(pool, error);
}
