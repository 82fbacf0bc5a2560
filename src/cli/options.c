/* The options that the commands share: one table for parsing and for help. */
#include "cli/cli.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* They are applied in this order, so a later kind overrides an earlier one. */
static const struct option_entry {
    enum option_flag flag;
    char letter; /* or 0 */
    const char *name, *value, *help;
} OPTIONS[] = {
    {OPTION_PRM, 'p', "prm", "FILE.prm", "read settings from a file"},
    {OPTION_SET, 's', "set", "KEY=VALUE", "change one setting; may be repeated"},
    {OPTION_MODEL, 'm', "model", "MODEL", "apply the model of an earlier result"},
    {OPTION_FROM, 0, "from", "PATH", "read a phy folder, or a .clu, .cut, .npy or .json file"},
    {OPTION_MERGE, 0, "merge", "A,B", "merge these units; may be repeated"},
    {OPTION_SPLIT, 0, "split", "UNIT", "split this unit in two; may be repeated"},
    {OPTION_LABEL, 0, "label", "U=VERDICT", "good, multi-unit, noise or unsure; may be repeated"},
    {OPTION_OUTPUT, 'o', "output", "DIR", "the result folder, which must be new or empty"},
    {OPTION_FORCE, 0, "force", NULL, "replace an earlier result in DIR, but never other files"},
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
        printf(" [%s]%s", command->operands[i], i + 1 == command->repeated_operand ? "..." : "");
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

static bool add_operand(const struct command *command, const char *operand, struct request *request,
                        sieve_error *error)
{
    const char *hint = strchr(operand, '=') ? " (each setting needs its own -s)" : "";
    const char *const *names = command->operands;
    const int place = request->operand_count++;
    request->operands[place] = operand;
    if (command->repeated_operand)
        return place == 0 || !*hint || access(operand, F_OK) == 0 ||
               usage_error(command, error, "'%s' is not a valid %s%s", operand,
                           names[command->repeated_operand - 1], hint);
    if (place < MOST_OPERANDS && names[place])
        return true;
    if (place == 0)
        return usage_error(command, error, "%s takes only options, not '%s'%s", command->name,
                           operand, hint);
    if (place == 1)
        return usage_error(command, error, "%s takes one %s, but was given '%s' and '%s'%s",
                           command->name, names[0], request->operands[0], operand, hint);
    return usage_error(command, error, "%s takes %s and %s, but was also given '%s'%s",
                       command->name, names[0], names[1], operand, hint);
}

static bool parse(const struct command *command, int count, char **arguments,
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
        if (code == OPERAND && !add_operand(command, optarg, request, error))
            return false;
        request->help |= code == 'h';
        request->given |= flag_of(code);
        request->options[request->option_count] = (struct given_option){flag_of(code), optarg};
        request->option_count += (flag_of(code) & OPTIONS_WITH_VALUES) != 0;
    }
    for (int i = optind; i < count; i++) /* after "--" */
        if (!add_operand(command, arguments[i], request, error))
            return false;
    return true;
}

static bool apply_option(const struct command *command, struct given_option option,
                         sieve_settings *settings, sieve_error *error)
{
    switch (option.flag) {
    case OPTION_PRM:
        return sieve_settings_load(settings, option.value, error);
    case OPTION_SET:
        return assign(command, option.value, settings, error);
    case OPTION_MODEL:
        return sieve_settings_set(settings, "input.model", option.value, error);
    case OPTION_OUTPUT:
        return sieve_settings_set(settings, "output.dir", option.value, error);
    default:
        return true;
    }
}

static bool apply(const struct command *command, struct request *request, sieve_error *error)
{
    sieve_settings *settings = request->settings;
    const char *const *operands = request->operands;
    bool done =
        !command->takes_prm || !operands[0] || sieve_settings_load(settings, operands[0], error);
    for (int kind = 0; kind < OPTION_COUNT; kind++)
        for (int i = 0; done && i < request->option_count; i++)
            done = request->options[i].flag != OPTIONS[kind].flag ||
                   apply_option(command, request->options[i], settings, error);
    const bool inputs = command->repeated_operand == 1 && operands[0];
    done = done && (!inputs || sieve_settings_set(settings, "input.path", "", error));
    for (int i = 0; done && i < request->operand_count; i++)
        if (inputs)
            done = sieve_settings_add_input(settings, operands[i], error);
        else if (i < MOST_OPERANDS && command->keys[i])
            done = sieve_settings_set(settings, command->keys[i], operands[i], error);
    return done;
}

bool request_parse(const struct command *command, int count, char **arguments,
                   struct request *request, sieve_error *error)
{
    request->operands = (const char **)calloc(count, sizeof *request->operands);
    request->options = calloc(count, sizeof *request->options);
    if (!request->operands || !request->options) {
        *error = (sieve_error){SIEVE_NO_MEMORY, "out of memory"};
        return false;
    }
    return parse(command, count, arguments, request, error) &&
           (request->help || apply(command, request, error));
}

void request_free(struct request *request)
{
    sieve_settings_free(request->settings);
    free((void *)request->operands);
    free(request->options);
}
