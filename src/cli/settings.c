#include "cli/cli.h"

#include <string.h>

enum { INDENT = 4, TEXT_WIDTH = 76 };

static const char PAGE_HEAD[] =
    "# Settings\n\n"
    "The defaults suit most data. Change a setting with `-s KEY=VALUE`, or in a\n"
    "[settings file](prm.md). `spikesieve settings` prints this same reference.\n";

static void print_wrapped(const char *text)
{
    while (*text) {
        int length = (int)strnlen(text, TEXT_WIDTH);
        const char *space = memrchr(text, ' ', (size_t)length + 1);
        if (text[length] && space)
            length = (int)(space - text);
        printf("%*s%.*s\n", INDENT, "", length, text);
        text += length + strspn(text + length, " ");
    }
}

static void print_entry(void *context, const sieve_key *key)
{
    (void)context;
    char values[512];
    snprintf(values, sizeof values, "Takes %s.", key->allowed);
    printf("%s = %s\n", key->name, *key->initial ? key->initial : "(none)");
    print_wrapped(key->help);
    print_wrapped(values);
}

/* The context holds the name of the previous key, so that each new group gets a heading. */
static void print_table_row(void *context, const sieve_key *key)
{
    char *previous = context;
    const int group = (int)strcspn(key->name, ".");
    if (strncmp(previous, key->name, (size_t)group + 1) != 0)
        printf("\n## %.*s\n\n| Key | Default | Values | Meaning |\n|---|---|---|---|\n", group,
               key->name);
    snprintf(previous, TEXT_WIDTH, "%s", key->name);
    const char *tick = *key->initial ? "`" : "";
    printf("| `%s` | %s%s%s | %s | %s |\n", key->name, tick, key->initial, tick, key->allowed,
           key->help);
}

static bool run(const struct request *request, sieve_error *error)
{
    if (!(request->given & OPTION_MARKDOWN))
        return sieve_keys_visit(request->operands[0], print_entry, NULL, error);
    char previous[TEXT_WIDTH] = "";
    fputs(PAGE_HEAD, stdout);
    return sieve_keys_visit(request->operands[0], print_table_row, previous, error);
}

const struct command SETTINGS_COMMAND = {
    .name = "settings",
    .summary = "describe the settings",
    .operands = {"KEY or group"},
    .details = "Prints each setting with its default, its meaning and the values that it takes.\n"
               "Name a key or a group of keys to see only those.\n\n"
               "  spikesieve settings cluster",
    .options = OPTION_MARKDOWN,
    .run = run,
};
