#include "cli/cli.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

static const struct command *const COMMANDS[] = {
    &SORT_COMMAND,    &EXPORT_COMMAND,   &STREAM_COMMAND,
    &COMPARE_COMMAND, &KNN_COMMAND,      &SIMULATE_COMMAND,
    &SWEEP_COMMAND, &INFO_COMMAND,    &SETTINGS_COMMAND, NULL};

static void print_help(FILE *file)
{
    fputs("usage: spikesieve COMMAND [OPTION]...\n\n"
          "Sorts extracellular spikes into units.\n\n",
          file);
    for (const struct command *const *command = COMMANDS; *command; command++)
        fprintf(file, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\n`spikesieve COMMAND --help` describes a command, and `spikesieve --version` gives the "
          "version.\nExit status: 0 done, 2 bad usage or settings, 1 anything else.\n",
          file);
}

static bool run_command(const struct command *command, int count, char **arguments,
                        sieve_error *error)
{
    struct request request = {.settings = sieve_settings_create(error), .observer = console_open()};
    bool done = request.settings && request_parse(command, count, arguments, &request, error);
    if (done && request.help)
        command_print_help(command);
    else if (done)
        done = command->run(&request, error);
    sieve_settings_free(request.settings);
    return done;
}

static bool run(int count, char **arguments, sieve_error *error)
{
    const char *name = arguments[0];
    for (const struct command *const *command = COMMANDS; *command; command++)
        if (strcmp(name, (*command)->name) == 0)
            return run_command(*command, count, arguments, error);
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        print_help(stdout);
    else if (strcmp(name, "--version") == 0)
        printf("spikesieve %s\n", sieve_version());
    else
        return usage_error(NULL, error, "'%s' is not a command, as `sort` is", name);
    return true;
}

/* Commands print without checking: a stream remembers its failures. */
static bool flush_stdout(sieve_error *error)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    error->status = SIEVE_SYSTEM;
    snprintf(error->message, sizeof error->message, "cannot write to stdout: %s", strerror(errno));
    return false;
}

int main(int count, char **arguments)
{
    if (count < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    /* A write past the limit on file size then fails like any other, and is cleaned up after. */
    signal(SIGXFSZ, SIG_IGN);

    sieve_error error = {0};
    if (run(count - 1, arguments + 1, &error) && flush_stdout(&error)) {
        console_clear_bar();
        return EXIT_DONE;
    }
    console_say(error.message);
    return error.status == SIEVE_BAD_SETTING ? EXIT_USAGE : EXIT_FAILED;
}
