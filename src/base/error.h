/* A function that can fail returns false and describes the failure in its last argument. */
#pragma once

#include "spikesieve.h"

void error_set(sieve_error *error, sieve_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts context, such as a file's name, and ": " before the message. */
void error_prefix(sieve_error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Appends "; " and the remedy to a message about bad input. Always returns false. */
bool error_add_remedy(sieve_error *error, const char *remedy);

/* Use it as `return FAIL(error, SIEVE_BAD_INPUT, "...")`. It is a macro so that static analysers
 * can see that its value is false. */
#define FAIL(error, status, ...) (error_set(error, status, __VA_ARGS__), false)

/* Returns false from the calling function if the condition is false. Anything that the function
 * owns must therefore be declared with AUTO (see memory.h). */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        if (!(call))                                                                               \
            return false;                                                                          \
    } while (0)
