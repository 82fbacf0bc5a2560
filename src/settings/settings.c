/* Making settings, and finding keys by name. */
#include "base/plain_locale.h"
#include "settings/grid.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 64 };

bool key_is_in(const struct key *key, const char *topic)
{
    const size_t length = strlen(topic);
    return strncasecmp(key->name, topic, length) == 0 &&
           (key->name[length] == '\0' || key->name[length] == '.');
}

bool key_is_among(const struct key *key, const char *const *topics)
{
    if (!topics)
        return !key_is_in(key, "output") && !key_is_in(key, "stream") && !key_is_in(key, "knn");
    while (*topics && !key_is_in(key, *topics))
        topics++;
    return *topics;
}

/* Levenshtein's distance, one row of its table at a time. */
static int edit_distance(const char *typed, const char *name)
{
    const int length = (int)strnlen(name, LONGEST_NAME);
    int row[LONGEST_NAME + 1] = {0};
    for (int j = 0; j <= length; j++)
        row[j] = j;
    for (int i = 0; i < LONGEST_NAME && typed[i]; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= length; j++) {
            const int replaced = diagonal + (tolower((unsigned char)typed[i]) != name[j - 1]);
            diagonal = row[j];
            row[j] = (int)smaller(replaced, 1 + smaller(row[j], row[j - 1]));
        }
    }
    return row[length];
}

static const char *without_group(const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

/* The part after the group's name has the most weight, so that a key is found even if its group is
 * missing or wrong. If no group is close, the first such key in the table is taken. */
static const struct key *nearest_key(const char *typed)
{
    const struct key *nearest = KEYS;
    int least = INT_MAX;
    for (const struct key *key = KEYS; key->name; key++) {
        const int whole = edit_distance(typed, key->name);
        const int last = edit_distance(without_group(typed), without_group(key->name));
        const int distance =
            LONGEST_NAME * (int)smaller(whole, 2 * last + 1) + (int)smaller(whole, 3);
        if (distance < least) {
            least = distance;
            nearest = key;
        }
    }
    return nearest;
}

const struct key *key_find(const char *name, sieve_error *error)
{
    for (const struct key *key = KEYS; key->name; key++) {
        if (strcasecmp(key->name, name) == 0)
            return key;
        if (key_is_in(key, name)) {
            error_set(error, SIEVE_BAD_SETTING, "%s is a group: set one of its keys, such as %s",
                      name, key->name);
            return NULL;
        }
    }
    error_set(error, SIEVE_BAD_SETTING,
              "unknown key '%.100s'; did you mean %s? `spikesieve settings` lists them all", name,
              nearest_key(name)->name);
    return NULL;
}

bool sieve_keys_visit(const char *topic, void (*visit)(void *context, const sieve_key *key),
                      void *context, sieve_error *error)
{
    USE_PLAIN_LOCALE;
    bool found = false;
    for (const struct key *key = KEYS; key->name; key++) {
        if (topic && !key_is_in(key, topic))
            continue;
        const struct description allowed = key_allowed(key);
        visit(context, &(sieve_key){key->name, key->initial, allowed.text, key->help});
        found = true;
    }
    return found || !topic || key_find(topic, error);
}

sieve_settings *sieve_settings_create(sieve_error *error)
{
    sieve_settings *settings = calloc(1, sizeof *settings);
    if (!settings) {
        error_set(error, SIEVE_NO_MEMORY, "out of memory");
        return NULL;
    }
    for (const struct key *key = KEYS; key->name; key++) {
        if (!sieve_settings_set(settings, key->name, key->initial, error)) {
            sieve_settings_free(settings);
            return NULL;
        }
    }
    return settings;
}

void sieve_settings_free(sieve_settings *settings)
{
    if (settings)
        pool_free(&settings->pool);
    free(settings);
}

bool sieve_settings_set(sieve_settings *settings, const char *key, const char *value,
                        sieve_error *error)
{
    USE_PLAIN_LOCALE;
    const struct key *found = key_find(key, error);
    TRY(found);
    grid_pin(settings->grid, found);
    const bool takes_list =
        found->type == KEY_TABLE || found->type == KEY_GROUPS || found->type == KEY_GPUS;
    if (takes_list && (value[0] == '(' || value[0] == '['))
        return settings_parse_list(found, value, settings, error);
    return key_assign(found, value, "", settings, error);
}

bool sieve_settings_add_input(sieve_settings *settings, const char *path, sieve_error *error)
{
    return settings_add_input(settings, path, "", error);
}

void sieve_settings_share(sieve_settings *settings, sieve_ranks *ranks)
{
    settings->ranks = ranks;
}
