/* One value from its text. Defaults, .prm files and sieve_settings_set all come through here. */
#include "settings/table.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(enum dtype) == sizeof(int), "choices are stored as int");

bool number_parse(const char *text, double *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtod(text, &end);
    const bool vanished = errno == ERANGE && *number == 0;
    /* libconfig marks a 64-bit integer with an L. */
    return end != text && end[strspn(end, "L \t\r\n")] == '\0' && isfinite(*number) && !vanished;
}

static struct description describe_choices(const struct key *key)
{
    struct description description = {"one of"};
    if (key->type == KEY_CHOICES)
        description = (struct description){"a list, with commas, of"};
    const char *separator = " ";
    for (int i = 0; i < LENGTH(key->choices); i++) {
        const char *choice = key->choices[i];
        if (!choice)
            continue;
        const size_t used = strlen(description.text);
        snprintf(description.text + used, sizeof description.text - used, "%s%.*s", separator,
                 (int)strcspn(choice, " "), choice);
        separator = ", ";
    }
    return description;
}

struct description key_allowed(const struct key *key)
{
    if (key->type == KEY_CHOICE || key->type == KEY_CHOICES)
        return describe_choices(key);
    if (key->type == KEY_NAME)
        return (struct description){"a name"};
    if (key->type == KEY_PATH)
        return (struct description){"a path"};
    if (key->type == KEY_INPUTS)
        return (struct description){"a path or, in a .prm file, a list of them"};
    if (key->type == KEY_GROUPS)
        return (struct description){
            "auto, a size such as 4 or every 4, or lists such as ((0, 1), (2, 3))"};
    if (key->type == KEY_GPUS)
        return (struct description){"auto, a card's number, or a list of up to 32 such as (0, 1)"};
    if (key->type == KEY_TABLE)
        return (struct description){
            "rows such as ((0, 4.5), (8, 0)), or a .npy or text file's path"};
    struct description description;
    snprintf(description.text, sizeof description.text, "%sa %snumber from %.15g to %.15g",
             key->automatic ? "auto or " : "", key->type == KEY_WHOLE ? "whole " : "", key->least,
             key->most);
    return description;
}

bool key_refuse(const struct key *key, const char *text, sieve_error *error)
{
    return FAIL(error, SIEVE_BAD_SETTING, "%s must be %s, not '%.100s'", key->name,
                key_allowed(key).text, text);
}

/* Whole numbers are read as double too: their ranges end below 2^53, so none is rounded. */
static bool assign_number(const struct key *key, const char *text, void *field)
{
    double number = AUTOMATIC;
    if (!key->automatic || strcasecmp(text, "auto") != 0) {
        TRY(number_parse(text, &number) && number >= key->least && number <= key->most);
        TRY(key->type == KEY_REAL || number == floor(number));
    }
    if (key->type == KEY_REAL)
        *(double *)field = number;
    else if (key->size == sizeof(int64_t))
        *(int64_t *)field = (int64_t)number;
    else
        *(int *)field = (int)number;
    return true;
}

static bool assign_choice(const struct key *key, const char *text, int *field)
{
    for (int i = 0; i < LENGTH(key->choices); i++) {
        for (const char *word = key->choices[i]; word && *word; word += strspn(word, " ")) {
            const size_t length = strcspn(word, " ");
            if (length == strlen(text) && strncasecmp(word, text, length) == 0) {
                *field = i;
                return true;
            }
            word += length;
        }
    }
    return false;
}

/* Sets a bit for each word. Brackets and quotes, as around a list in a file, are treated as
 * separators. */
static bool assign_choices(const struct key *key, const char *text, unsigned *field,
                           sieve_error *error)
{
    const char between[] = ", ()[]\"";
    unsigned chosen = 0;
    for (text += strspn(text, between); *text; text += strspn(text, between)) {
        const int length = (int)strcspn(text, between);
        char word[64];
        snprintf(word, sizeof word, "%.*s", length, text);
        int choice = 0;
        if (!assign_choice(key, word, &choice))
            return key_refuse(key, word, error);
        chosen |= 1U << choice;
        text += length;
    }
    *field = chosen;
    return true;
}

/* Empty text means no path. A shell expands `~/` neither in a file nor after `key=`, so we do it
 * here. */
static bool assign_path(const char *text, const char *folder, struct pool *pool, const char **field,
                        sieve_error *error)
{
    const char *home = getenv("HOME");
    if (text[0] == '/' || strcmp(text, "-") == 0) {
        folder = "";
    } else if (home && strncmp(text, "~/", 2) == 0) {
        folder = home;
        text++;
    }
    *field = text[0] ? pool_print(pool, "%s%s", folder, text) : NULL;
    return pool_check(pool, error);
}

bool settings_add_input(struct sieve_settings *settings, const char *text, const char *folder,
                        sieve_error *error)
{
    struct input_settings *input = &settings->input;
    if (!text[0])
        return FAIL(error, SIEVE_BAD_SETTING, "an input's name is empty; name a file");
    if (!input->path)
        return assign_path(text, folder, &settings->pool, &input->path, error);
    if (input->extra_count + 1 == MOST_INPUTS)
        return FAIL(error, SIEVE_BAD_SETTING, "a run takes up to %d files; sort them in parts",
                    MOST_INPUTS);
    struct extra_path *added = TAKE(&settings->pool, struct extra_path, 1);
    TRY(pool_check(&settings->pool, error) &&
        assign_path(text, folder, &settings->pool, &added->path, error));
    if (input->extra_paths)
        input->extra_paths->last->next = added;
    else
        input->extra_paths = added;
    input->extra_paths->last = added;
    input->extra_count++;
    return true;
}

static bool assign_group_size(const char *text, struct groups_setting *groups)
{
    static const struct key size = {.type = KEY_WHOLE, .least = 1, .most = 4096, .automatic = true};
    const char word[] = "every";
    int every = 0;
    TRY(assign_number(&size, text + (strncasecmp(text, word, strlen(word)) ? 0 : strlen(word)),
                      &every));
    *groups = (struct groups_setting){.every = every};
    return true;
}

bool gpus_append(struct gpus_setting *gpus, const char *text)
{
    static const struct key gpu = {.type = KEY_WHOLE, .most = 1023};
    return text && gpus->count < MOST_GPUS &&
           assign_number(&gpu, text, &gpus->numbers[gpus->count++]);
}

/* As CUDA_VISIBLE_DEVICES has them: 0,1. */
static bool assign_gpus(const char *text, struct gpus_setting *field)
{
    struct gpus_setting gpus = {0};
    for (bool more = strcasecmp(text, "auto") != 0; more; text += more) {
        char number[16];
        const int length = (int)strcspn(text, ",");
        TRY(snprintf(number, sizeof number, "%.*s", length, text) < (int)sizeof number &&
            gpus_append(&gpus, number));
        text += length;
        more = *text == ',';
    }
    *field = gpus;
    return true;
}

bool key_assign(const struct key *key, const char *text, const char *folder,
                struct sieve_settings *settings, sieve_error *error)
{
    void *field = (char *)settings + key->offset;
    if (key->type == KEY_CHOICES)
        return assign_choices(key, text, field, error);
    if (key->type == KEY_GROUPS)
        return assign_group_size(text, field) || key_refuse(key, text, error);
    if (key->type == KEY_GPUS)
        return assign_gpus(text, field) || key_refuse(key, text, error);
    if (key->type == KEY_INPUTS) {
        settings->input.extra_paths = NULL;
        settings->input.extra_count = 0;
    }
    if (key->type == KEY_NAME)
        return assign_path(text, "", &settings->pool, field, error);
    if (key->type == KEY_PATH || key->type == KEY_INPUTS)
        return assign_path(text, folder, &settings->pool, field, error);
    if (key->type == KEY_TABLE) {
        struct table_setting *table = field;
        *table = (struct table_setting){0};
        return assign_path(text, folder, &settings->pool, &table->path, error);
    }
    if (key->type == KEY_CHOICE ? assign_choice(key, text, field) : assign_number(key, text, field))
        return true;
    return key_refuse(key, text, error);
}
