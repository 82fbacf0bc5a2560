#include "cli/cli.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const struct command *const COMMANDS[] = {&SORT_COMMAND,
                                                 &EXPORT_COMMAND,
                                                 &CURATE_COMMAND,
                                                 &TRACK_COMMAND,
                                                 &STREAM_COMMAND,
                                                 &REPORT_COMMAND,
                                                 &COMPARE_COMMAND,
                                                 &KNN_COMMAND,
                                                 &SIMULATE_COMMAND,
                                                 &SWEEP_COMMAND,
                                                 &INFO_COMMAND,
                                                 &SETTINGS_COMMAND,
                                                 NULL};

/* Under mpirun, only rank 0 prints messages and exits with a failure. */
static struct {
    sieve_launch launch;
    sieve_ranks *ranks; /* once they have been joined */
} job;

/* A rank that cannot reach rank 0 waits this many seconds for it to end the job. */
enum { SECONDS_FOR_RANK_0 = 10 };

static void print_help(FILE *file)
{
    fputs("usage: spikesieve COMMAND [OPTION]...\n\n"
          "Sorts extracellular spikes into units.\n\n",
          file);
    for (const struct command *const *command = COMMANDS; *command; command++)
        fprintf(file, "  %-10s%s\n", (*command)->name, (*command)->summary);
    fputs("\n`spikesieve COMMAND --help` describes a command, and `spikesieve --version` gives the "
          "version.\nThe exit status is 0 on success, 2 for bad usage or settings, and otherwise "
          "1.\n",
          file);
}

static bool join_ranks(const struct command *command, sieve_error *error)
{
    if (job.launch.count <= 1)
        return true;
    if (command->shares_ranks)
        return (job.ranks = sieve_ranks_join(error));
    return usage_error(command, error,
                       "%s cannot be shared among %d ranks, as sort and sweep can; start one "
                       "process, or set SPIKESIEVE_MPI=off for each to work on its own",
                       command->name, job.launch.count);
}

static bool run_command(const struct command *command, int count, char **arguments,
                        sieve_error *error)
{
    if (!join_ranks(command, error))
        return false;
    struct request request = {.settings = sieve_settings_create(error), .observer = console_open()};
    bool done = request.settings && request_parse(command, count, arguments, &request, error);
    if (done)
        sieve_settings_share(request.settings, job.ranks);
    if (done && request.help)
        command_print_help(command);
    else if (done)
        done = command->run(&request, error);
    request_free(&request);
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
        return usage_error(NULL, error,
                           "'%s' is not a command; to sort a file, put `sort` before it", name);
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

    job.launch = sieve_launch_find();
    const bool leads = job.launch.rank == 0;
    if (!leads && !freopen("/dev/null", "w", stdout))
        return EXIT_FAILED;

    sieve_error error = {0};
    const bool ran = run(count - 1, arguments + 1, &error) && flush_stdout(&error);
    const bool done = sieve_ranks_agree(job.ranks, ran, &error);
    console_clear_bar();
    if (!done && !leads && !job.ranks)
        sleep(SECONDS_FOR_RANK_0);
    const bool reports = !done && (leads || !job.ranks);
    if (reports)
        console_say(error.message);
    sieve_ranks_leave(job.ranks);
    return !reports ? EXIT_DONE : error.status == SIEVE_BAD_SETTING ? EXIT_USAGE : EXIT_FAILED;
}
