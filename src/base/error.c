#include "base/error.h"

#include <stdarg.h>
#include <string.h>

void error_set(sieve_error *error, sieve_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error->status = status;
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void error_prefix(sieve_error *error, const char *format, ...)
{
    const sieve_error cause = *error;
    char context[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    error_set(error, cause.status, "%s: %s", context, cause.message);
}

bool error_add_remedy(sieve_error *error, const char *remedy)
{
    const sieve_error cause = *error;
    if (cause.status == SIEVE_BAD_INPUT)
        error_set(error, cause.status, "%s; %s", cause.message, remedy);
    return false;
}
