/* The program: a thin layer over spikesieve.h. Results go to stdout, all else to stderr. */
#pragma once

#include "spikesieve.h"

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2 };

/* The options, besides --help. Each command names those that it takes. */
enum option_flag {
    OPTION_PRM = 1 << 0,
    OPTION_SET = 1 << 1,
    OPTION_OUTPUT = 1 << 2,
    OPTION_FORCE = 1 << 3,
    OPTION_MARKDOWN = 1 << 4,
    OPTION_MODEL = 1 << 5,
    OPTION_FROM = 1 << 6,
    OPTION_MERGE = 1 << 7,
    OPTION_SPLIT = 1 << 8,
    OPTION_LABEL = 1 << 9,
    OPTIONS_OF_EDITS = OPTION_FROM | OPTION_MERGE | OPTION_SPLIT | OPTION_LABEL,
    OPTIONS_WITH_VALUES = OPTIONS_OF_EDITS | OPTION_PRM | OPTION_SET | OPTION_OUTPUT | OPTION_MODEL,
    OPTIONS_OF_A_RUN = OPTION_PRM | OPTION_SET | OPTION_OUTPUT | OPTION_FORCE,
};

enum { MOST_OPERANDS = 2 };

struct given_option {
    unsigned flag;
    const char *value;
};

/* A parsed command line. */
struct request {
    sieve_settings *settings;     /* the defaults, then each -p, then each -s, -m and -o */
    const char **operands;        /* ends with NULL */
    struct given_option *options; /* those that have a value */
    int operand_count, option_count;
    unsigned given; /* of option_flag */
    bool help;
    const sieve_observer *observer;
};

struct command {
    const char *name, *summary;
    const char *operands[MOST_OPERANDS]; /* the names of those that it takes, all optional */
    const char *keys[MOST_OPERANDS];     /* the setting that each one sets, or NULL */
    const char *details;                 /* for --help */
    unsigned options;
    int repeated_operand; /* from 1, or 0 for none. If it is 1, the operands are input files */
    bool takes_prm;       /* whether its operand is read as the first -p */
    bool shares_ranks;    /* whether it can run under mpirun */
    bool (*run)(const struct request *request, sieve_error *error);
};

extern const struct command SORT_COMMAND, CURATE_COMMAND, TRACK_COMMAND, EXPORT_COMMAND,
    STREAM_COMMAND, REPORT_COMMAND, COMPARE_COMMAND, KNN_COMMAND, SIMULATE_COMMAND, SWEEP_COMMAND,
    INFO_COMMAND, SETTINGS_COMMAND;

/* Prints the table of units and frees the result. False if that is NULL. */
bool sort_print_result(sieve_result *result);

/* ---- options.c ---- */

/* Fills a request that has its settings. arguments[0] is the command's name. */
bool request_parse(const struct command *command, int count, char **arguments,
                   struct request *request, sieve_error *error);
void request_free(struct request *request);
void command_print_help(const struct command *command);

/* Fails, pointing to the help of `command`, or of the program if that is NULL. */
bool usage_error(const struct command *command, sieve_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* ---- console.c ---- */

/* Returns the one console, which prints notes and a progress bar on stderr. */
const sieve_observer *console_open(void);
void console_say(const char *message);

/* Draws a line in the bar's place. */
void console_show_status(const char *status);

/* Call before writing to stdout, which may be the same terminal. */
void console_clear_bar(void);
