/* What the files of this folder share: the table of keys, and their values as text. */
#pragma once

#include "settings/settings.h"

enum key_type {
    KEY_WHOLE,
    KEY_REAL,
    KEY_CHOICE,
    KEY_CHOICES,
    KEY_NAME,
    KEY_PATH,
    KEY_INPUTS,
    KEY_TABLE,
    KEY_GPUS,
    KEY_GROUPS
};

struct key {
    const char *name;
    size_t offset, size; /* of its field in sieve_settings */
    enum key_type type;
    const char *initial;
    double least, most;
    bool automatic; /* a number that may also be `auto` */

    /* By enumerator, or NULL. Each is a name and, after spaces, its other spellings. */
    const char *choices[24];
    const char *help;
};

/* A sort writes this into its run.prm, so that a later release can tell which defaults it had. */
enum { PRM_FORMAT_VERSION = 3 };

/* Ends with a key that has no name. The keys of a group are adjacent. */
extern const struct key KEYS[];

/* Whether `topic` is the key's name or its group's. */
bool key_is_in(const struct key *key, const char *topic);
/* The same for any of several, which end with NULL. */
bool key_is_among(const struct key *key, const char *const *topics);

/* In the place of a list of topics: every key that a sort or a sweep's run may depend on. */
#define TOPICS_OF_A_RUN NULL

/* As a .prm file has it. */
void key_write_value(const struct key *key, const struct sieve_settings *settings, FILE *file);

/* NULL if there is no such key; the error then suggests the nearest. */
const struct key *key_find(const char *name, sieve_error *error);

struct description {
    char text[256];
};

/* The values that the key takes, in words. */
struct description key_allowed(const struct key *key);

/* Fails, saying what the key takes instead of `text`. */
bool key_refuse(const struct key *key, const char *text, sieve_error *error);

/* False unless the whole text is one finite number. */
bool number_parse(const char *text, double *number);

/* Sets the key's field from text. A relative path is put after `folder`, which is empty or ends
 * with a slash. A table is taken as a path here; lists are for settings_parse_list. */
bool key_assign(const struct key *key, const char *text, const char *folder,
                struct sieve_settings *settings, sieve_error *error);
bool settings_add_input(struct sieve_settings *settings, const char *text, const char *folder,
                        sieve_error *error);
bool gpus_append(struct gpus_setting *gpus, const char *text);
bool settings_parse_list(const struct key *key, const char *text, struct sieve_settings *settings,
                         sieve_error *error);

/* Rewrites the text of a .prm file so that libconfig reads it without loss. In the result a bare
 * word or number is an array of one string, every list is in round brackets, and a dot in a name
 * is a NAME_DOT. Lines keep their numbers. On failure `line` is the place. */
enum { NAME_DOT = '*' };
bool syntax_prepare(const char *text, struct pool *pool, const char **prepared, int *line,
                    sieve_error *error);
