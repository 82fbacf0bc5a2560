/* Runs a job in a child process, for a library that may crash or spin on a damaged file. */
#pragma once

#include "base/error.h"

struct subprocess_job {
    /* Fills `answer`. Whatever else it does to the memory is lost with the child. */
    bool (*run)(const void *context, void *answer, sieve_error *error);
    const void *context;
    void *answer;
    size_t size; /* of the answer */

    int seconds;               /* of CPU time, after which the child is killed */
    const char *crash_message; /* the message if it dies */
};

bool subprocess_run(const struct subprocess_job *job, sieve_error *error);
