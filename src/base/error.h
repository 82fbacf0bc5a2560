/* A function that can fail returns false and describes the failure in its last argument. */
#pragma once

#include "spikesieve.h"

void error_set(sieve_error *error, sieve_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts context, such as a file's name, and ": " before the message. */
void error_prefix(sieve_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Puts "; " and the remedy after a message of bad input. Always false. */
bool error_add_remedy(sieve_error *error, const char *remedy);

/* `return FAIL(error, SIEVE_BAD_INPUT, "...")`. A macro, so that analysers see the false. */
#define FAIL(error, status, ...) (error_set(error, status, __VA_ARGS__), false)

/* Passes a failure up. Whatever the function holds must be AUTO (see memory.h). */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        if (!(call))                                                                               \
            return false;                                                                          \
    } while (0)
