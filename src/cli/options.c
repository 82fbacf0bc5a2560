/* The options that the commands share: one table for parsing and for help. */
#include "cli/cli.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct option_entry {
    enum option_flag flag;
    char letter; /* or 0 */
    const char *name, *value, *help;
} OPTIONS[] = {
    {OPTION_PRM, 'p', "prm", "FILE.prm", "read settings from a file"},
    {OPTION_SET, 's', "set", "KEY=VALUE", "set one key, over any file; may be repeated"},
    {OPTION_MODEL, 'm', "model", "MODEL", "apply a model.json, or a result folder's, and fit none"},
    {OPTION_OUTPUT, 'o', "output", "DIR", "the result folder, which must be new or empty"},
    {OPTION_FORCE, 0, "force", NULL, "replace an earlier result in DIR (never anything else)"},
    {OPTION_MARKDOWN, 0, "markdown", NULL, "print the reference page"},
};

/* What getopt_long returns: OPERAND, a letter, or FIRST_LONG plus an index into OPTIONS. */
enum { OPTION_COUNT = sizeof OPTIONS / sizeof *OPTIONS, OPERAND = 1, FIRST_LONG = 256 };

bool usage_error(const struct command *command, sieve_error *error, const char *format, ...)
{
    char problem[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    error->status = SIEVE_BAD_SETTING;
    snprintf(error->message, sizeof error->message, "%s; see `spikesieve %s%s--help`", problem,
             command ? command->name : "", command ? " " : "");
    return false;
}

void command_print_help(const struct command *command)
{
    printf("usage: spikesieve %s [OPTION]...", command->name);
    for (int i = 0; i < MOST_OPERANDS && command->operands[i]; i++)
        printf(" [%s]%s", command->operands[i],
               command->takes_inputs || (command->takes_list && i > 0) ? "..." : "");
    printf("\n\n%s\n\n", command->details);
    for (const struct option_entry *entry = OPTIONS; entry < OPTIONS + OPTION_COUNT; entry++) {
        if (!(command->options & entry->flag))
            continue;
        int width = entry->letter ? printf("  -%c, ", entry->letter) : printf("      ");
        width += printf("--%s %s", entry->name, entry->value ? entry->value : "");
        printf("%*s%s\n", 24 - width, "", entry->help);
    }
}

struct grammar {
    char letters[2 * OPTION_COUNT + sizeof "-:h"];
    struct option names[OPTION_COUNT + 2];
};

/* "-" has operands returned in their place, and ":" leaves the messages to us. */
static struct grammar grammar_of(const struct command *command)
{
    struct grammar grammar = {"-:h", {{"help", no_argument, NULL, 'h'}}};
    char *letter = grammar.letters + strlen(grammar.letters);
    struct option *name = grammar.names + 1;
    for (int i = 0; i < OPTION_COUNT; i++) {
        const struct option_entry *entry = &OPTIONS[i];
        if (!(command->options & entry->flag))
            continue;
        *name++ = (struct option){entry->name, entry->value ? required_argument : no_argument, NULL,
                                  FIRST_LONG + i};
        if (entry->letter)
            *letter++ = entry->letter;
        if (entry->letter && entry->value)
            *letter++ = ':';
    }
    return grammar;
}

static unsigned flag_of(int code)
{
    for (int i = 0; i < OPTION_COUNT; i++)
        if (code == FIRST_LONG + i || code == OPTIONS[i].letter)
            return OPTIONS[i].flag;
    return 0;
}

static bool set_unquoted(sieve_settings *settings, const char *key, const char *value,
                         sieve_error *error)
{
    const size_t length = strlen(value);
    if (length < 2 || value[0] != '"' || value[length - 1] != '"')
        return sieve_settings_set(settings, key, value, error);
    char *inside = strndup(value + 1, length - 2);
    if (!inside)
        *error = (sieve_error){SIEVE_NO_MEMORY, "out of memory"};
    const bool set = inside && sieve_settings_set(settings, key, inside, error);
    free(inside);
    return set;
}

/* Spaces may stand around the =, and quotes around the value, as they do in a file. */
static bool assign(const struct command *command, const char *assignment, sieve_settings *settings,
                   sieve_error *error)
{
    const char *equals = strchr(assignment, '=');
    if (!equals)
        return usage_error(command, error, "-s takes KEY=VALUE, such as seed=2, not '%s'",
                           assignment);
    int length = (int)(equals - assignment);
    while (length > 0 && assignment[length - 1] == ' ')
        length--;
    char key[128];
    snprintf(key, sizeof key, "%.*s", length, assignment);
    return set_unquoted(settings, key, equals + 1 + strspn(equals + 1, " "), error);
}

static bool take_operand(const struct command *command, const char *operand,
                         struct request *request, sieve_error *error)
{
    const char *hint = strchr(operand, '=') ? " (each setting needs its own -s)" : "";
    if (command->takes_inputs && request->operands[0])
        return !*hint || access(operand, F_OK) == 0 ||
               usage_error(command, error, "there is no file '%s'%s", operand, hint);
    if (command->takes_list && request->operands[0]) {
        const size_t used = strlen(request->list), room = sizeof request->list - used;
        return (!*hint && (size_t)snprintf(request->list + used, room, "%s,", operand) < room) ||
               usage_error(command, error, "'%s' is no %s%s", operand, command->operands[1], hint);
    }
    if (!command->operands[0])
        return usage_error(command, error, "%s takes only options, not '%s'%s", command->name,
                           operand, hint);
    for (int i = 0; i < MOST_OPERANDS && command->operands[i]; i++)
        if (!request->operands[i]) {
            request->operands[i] = operand;
            return true;
        }
    if (command->operands[1])
        return usage_error(command, error, "%s takes %s and %s, but was also given '%s'%s",
                           command->name, command->operands[0], command->operands[1], operand,
                           hint);
    return usage_error(command, error, "%s takes one %s, but was given '%s' and '%s'%s",
                       command->name, command->operands[0], request->operands[0], operand, hint);
}

/* Checks the whole line, and notes what it holds. */
static bool survey(const struct command *command, int count, char **arguments,
                   struct request *request, sieve_error *error)
{
    const struct grammar grammar = grammar_of(command);
    for (int code, place = 1;
         (code = getopt_long(count, arguments, grammar.letters, grammar.names, NULL)) != -1;
         place = optind) {
        if (code == '?')
            return usage_error(command, error, "%s has no option %s", command->name,
                               arguments[place]);
        if (code == ':')
            return usage_error(command, error, "%s needs a value", arguments[place]);
        if (code == OPERAND && !take_operand(command, optarg, request, error))
            return false;
        request->help |= code == 'h';
        request->given |= flag_of(code);
    }
    for (int i = optind; i < count; i++) /* after "--" */
        if (!take_operand(command, arguments[i], request, error))
            return false;
    return true;
}

/* Applies, in their order, the options of one kind. */
static bool apply(const struct command *command, int count, char **arguments, enum option_flag flag,
                  sieve_settings *settings, sieve_error *error)
{
    const struct grammar grammar = grammar_of(command);
    optind = 0; /* starts getopt again */
    for (int code;
         (code = getopt_long(count, arguments, grammar.letters, grammar.names, NULL)) != -1;) {
        if (flag_of(code) != flag)
            continue;
        const char *key = flag == OPTION_MODEL ? "input.model" : "output.dir";
        const bool applied = flag == OPTION_PRM ? sieve_settings_load(settings, optarg, error)
                             : flag == OPTION_SET
                                 ? assign(command, optarg, settings, error)
                                 : sieve_settings_set(settings, key, optarg, error);
        if (!applied)
            return false;
    }
    return true;
}

static bool apply_inputs(const struct command *command, int count, char **arguments,
                         sieve_settings *settings, sieve_error *error)
{
    const struct grammar grammar = grammar_of(command);
    bool applied = sieve_settings_set(settings, "input.path", "", error);
    optind = 0;
    for (int code; applied && (code = getopt_long(count, arguments, grammar.letters, grammar.names,
                                                  NULL)) != -1;)
        applied = code != OPERAND || sieve_settings_add_input(settings, optarg, error);
    for (int i = optind; applied && i < count; i++)
        applied = sieve_settings_add_input(settings, arguments[i], error);
    return applied;
}

bool request_parse(const struct command *command, int count, char **arguments,
                   struct request *request, sieve_error *error)
{
    if (!survey(command, count, arguments, request, error))
        return false;
    if (!request->help && command->takes_prm && request->operands[0] &&
        !sieve_settings_load(request->settings, request->operands[0], error))
        return false;
    return request->help ||
           (apply(command, count, arguments, OPTION_PRM, request->settings, error) &&
            apply(command, count, arguments, OPTION_SET, request->settings, error) &&
            apply(command, count, arguments, OPTION_MODEL, request->settings, error) &&
            apply(command, count, arguments, OPTION_OUTPUT, request->settings, error) &&
            (!command->takes_inputs || !request->operands[0] ||
             apply_inputs(command, count, arguments, request->settings, error)));
}
